package upgrade

import "strings"

// checkUpgradeable reads the operators as well as the ClusterVersion, which can lag behind them.
func checkUpgradeable(a attempt) []finding {
	var found []finding
	cluster := a.ClusterVersion.Status.Conditions.Get("Upgradeable")
	explained := cluster.Reason == adminAckRequired
	for _, o := range a.Operators {
		if o.notUpgradeable() {
			found = append(found, stop("%s has %s", o.Metadata.Name, o.Status.Conditions.Get("Upgradeable").describe()))
			explained = explained || cluster.Reason != "MultipleReasons" && strings.Contains(cluster.Message, o.Metadata.Name)
		}
	}
	if cluster.Status == isFalse && !explained {
		found = append(found, stop("the cluster has %s", cluster.describe()))
	}
	if !a.move.laterMinor {
		for i, f := range found {
			found[i] = warn("%s (this bars only a minor update)", f.Message)
		}
	}
	return found
}
