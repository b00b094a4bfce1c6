package upgrade

import (
	"slices"
	"strings"
)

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
