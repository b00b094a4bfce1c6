package upgrade

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// checkUpgradeable reads the operators as well as the ClusterVersion, which can lag behind them.
func checkUpgradeable(a attempt) (found []finding) {
	cluster := a.ClusterVersion.Status.Conditions.Get("Upgradeable")
	explained := cluster.Reason == adminAckRequired
	for _, o := range a.Operators {
		if o.notUpgradeable() {
			found = append(found, stopFor(o.Metadata.Name, "has "+o.Status.Conditions.Get("Upgradeable").describe()))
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

func stopFor(operator, what string) finding {
	return finding{Operator: operator, Message: operator + " " + what}
}

const adminAckRequired = "AdminAckRequired"

// OpenGates returns the keys of the current minor's admin gates that nobody has acknowledged.
func (s Snapshot) OpenGates() []string {
	parts := strings.SplitN(s.ClusterVersion.Status.Desired.Version, ".", 3)
	prefix := "ack-" + strings.Join(parts[:min(len(parts), 2)], ".") + "-"
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.AdminGates)), func(key string) bool {
		return !strings.HasPrefix(key, prefix) || s.AdminAcks[key] == "true"
	})
}

func checkAdminAcks(a attempt) (found []finding) {
	for _, key := range a.request.Acknowledge {
		if _, known := a.AdminGates[key]; !known {
			found = append(found, warn("%s is not an admin gate of %s", key, a.ClusterVersion.Status.Desired.Version))
		}
	}
	if !a.move.laterMinor {
		return found
	}
	open := a.OpenGates()
	for _, key := range open {
		if slices.Contains(a.request.Acknowledge, key) {
			found = append(found, warn("the request acknowledges %s: %s", key, clip(a.AdminGates[key])))
		} else {
			found = append(found, stop("%s is not acknowledged: %s", key, clip(a.AdminGates[key])))
		}
	}
	// A file seldom holds the ConfigMaps, and then the condition is all that there is.
	if c := a.ClusterVersion.Status.Conditions.Get("Upgradeable"); len(open) == 0 && c.Status == isFalse && c.Reason == adminAckRequired {
		found = append(found, stop("the cluster has %s", c.describe()))
	}
	return found
}

func checkUnderWay(a attempt) (found []finding) {
	cv := a.ClusterVersion
	if progressing := cv.Status.Conditions.Get("Progressing"); progressing.Status == isTrue || cv.latest().State != "Completed" {
		found = append(found, stop("the update to %s has not finished: %s", cv.Status.Desired.Version, progressing.describe()))
	}
	if cv.Spec.DesiredUpdate.Version == a.target {
		return found
	}
	// The spec keeps the last request for ever, so only one that differs from the status is pending.
	other, desired := cv.Spec.DesiredUpdate, cv.Status.Desired
	byVersion := other.Version != "" && other.Version != desired.Version
	byImage := other.Version == "" && other.Image != "" && other.Image != desired.Image &&
		other.Image != cmp.Or(Image(a.request, a.target), cv.ImageOf(a.target))
	if byVersion || byImage {
		found = append(found, stop("an update to %s is requested and has not started; this upgrade would replace the request",
			clip(cmp.Or(other.Version, other.Image))))
	}
	if invalid := cv.Status.Conditions.Get("Invalid"); invalid.Status == isTrue {
		found = append(found, stop("the cluster has %s", invalid.describe()))
	}
	return found
}

func checkOperators(a attempt) (found []finding) {
	for _, o := range a.Operators {
		if o.unavailable() || o.degraded() {
			trouble, _ := o.trouble()
			found = append(found, stopFor(o.Metadata.Name, "is not healthy: "+trouble.describe()))
		}
	}
	if failing := a.ClusterVersion.Status.Conditions.Get("Failing"); failing.Status == isTrue && len(found) == 0 {
		found = append(found, stop("the cluster has %s", failing.describe()))
	}
	// These are only warnings, since a release can bring a new operator.
	named := slices.Sorted(maps.Keys(a.request.Deadlines.Operators))
	for _, gate := range a.request.Gates {
		if gate.Operator != "" && !slices.Contains(named, gate.Operator) {
			named = append(named, gate.Operator)
		}
	}
	for _, name := range named {
		if _, exists := a.Operator(name); !exists {
			found = append(found, warn("the request names the operator %s, which the cluster does not have", name))
		}
	}
	return found
}

func checkPools(a attempt) (found []finding) {
	for _, p := range a.Pools {
		switch row := p.row(); {
		case row.Degraded:
			found = append(found, stop("pool %s has %s", row.Name, row.Message))
		case p.Held(): // Between the hops of EUS to EUS it is meant to be paused and pending.
		case row.Paused:
			found = append(found, stop("pool %s is paused, and the upgrade would wait until someone unpauses it", row.Name))
		case row.Pending:
			found = append(found, stop("pool %s is still updating (%d of %d machines)", row.Name, row.Updated, row.Machines))
		}
	}
	return found
}
