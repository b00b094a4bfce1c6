package upgrade

import (
	"slices"
	"strings"
)

func checkJump(a attempt) (found []finding) {
	if a.move.jump {
		found = append(found, stop("%s is more than one minor above %s; go one minor at a time, or EUS to EUS with a via version",
			a.target, a.ClusterVersion.Status.Desired.Version))
	}
	if a.target == a.request.Via && moveBetween(a.request.Via, a.request.To).jump {
		found = append(found, stop("%s is more than one minor above the via version %s", a.request.To, a.request.Via))
	}
	return found
}

func checkDowngrade(a attempt) (found []finding) {
	switch current := a.ClusterVersion.Status.Desired.Version; {
	case a.move.down && a.ClusterVersion.rollsBackTo(a.target):
		found = append(found, stop("%s is below %s; the cluster would accept it as a rollback to its previous version", a.target, current))
	case a.move.down:
		found = append(found, stop("%s is below %s, and the cluster would refuse it", a.target, current))
	}
	if a.target == a.request.Via && moveBetween(a.request.Via, a.request.To).down {
		found = append(found, stop("%s is below the via version %s", a.request.To, a.request.Via))
	}
	return found
}

// maxOffered is how many of the versions on offer a finding names.
const maxOffered = 5

func checkOffered(a attempt) []finding {
	cv := a.ClusterVersion
	var offered []string
	for _, release := range cv.Status.AvailableUpdates {
		offered = append(offered, release.Version)
	}
	_, conditional := cv.conditional(a.target)
	retrieved := cv.Status.Conditions.Get("RetrievedUpdates")
	switch {
	case Image(a.request, a.target) != "":
		return nil
	case a.request.Channel != "" && a.request.Channel != cv.Spec.Channel:
		return []finding{warn("what the channel %s offers is known only once it is set; the upgrade then waits until it lists %s",
			a.request.Channel, a.target)}
	case conditional || slices.Contains(offered, a.target):
		return nil
	case retrieved.Status == isFalse:
		return []finding{stop("the cluster has no update graph (%s); give the release's image", retrieved.describe())}
	case len(offered) == 0:
		offered = []string{"nothing"}
	case len(offered) > maxOffered:
		offered = append(offered[:maxOffered], "...")
	}
	return []finding{stop("%s is not offered in the channel %q, which offers %s; "+
		"choose another version or channel, or give the release's image",
		a.target, clip(cv.Spec.Channel), clip(strings.Join(offered, ", ")))}
}

// checkRecommended is a guard that only clients have: the cluster itself accepts such an update.
func checkRecommended(a attempt) []finding {
	update, found := a.ClusterVersion.conditional(a.target)
	if recommended := update.Conditions.Get("Recommended"); found && recommended.Status != isTrue {
		return []finding{stop("%s has known risks for this cluster: %s", a.target, recommended.describe())}
	}
	return nil
}
