package upgrade

import "cmp"

func checkUnderWay(a attempt) []finding {
	cv := a.ClusterVersion
	var found []finding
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
