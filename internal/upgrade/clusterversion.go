package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

func (cv ClusterVersion) latest() HistoryEntry {
	if len(cv.Status.History) == 0 {
		return HistoryEntry{}
	}
	return cv.Status.History[0]
}

// completed returns the last version that was applied in full.
func (cv ClusterVersion) completed() string {
	entry, _ := first(cv.Status.History, func(e HistoryEntry) bool { return e.State == "Completed" })
	return entry.Version
}

// Started reports whether the cluster's latest update, finished or not, is to target.
func (cv ClusterVersion) Started(target string) bool { return cv.latest().Version == target }

// Requested reports whether the spec asks for target. A request by image alone is taken to.
func (cv ClusterVersion) Requested(target string) bool {
	u := cv.Spec.DesiredUpdate
	return u.Version == target || u.Version == "" && u.Image != "" && u.Image != cv.Status.Desired.Image
}

// refusal returns the condition by which the cluster refuses target. ReleaseAccepted lingers from
// whichever release was tried last, so its message must name this one.
func (cv ClusterVersion) refusal(target string) (Condition, bool) {
	if invalid := cv.Status.Conditions.Get("Invalid"); invalid.Status == isTrue {
		return invalid, true
	}
	accepted, image := cv.Status.Conditions.Get("ReleaseAccepted"), cv.Spec.DesiredUpdate.Image
	named := strings.Contains(accepted.Message, `version="`+target+`"`) ||
		image != "" && strings.Contains(accepted.Message, `image="`+image+`"`)
	return accepted, accepted.Status == isFalse && named
}

// rollsBackTo reports whether target is the one lower version that the cluster accepts.
func (cv ClusterVersion) rollsBackTo(target string) bool {
	previous, found := first(cv.Status.History, func(e HistoryEntry) bool { return e.Version != cv.Status.Desired.Version })
	return found && previous.Version == target && cv.moveTo(target).sameMinor
}

// ImageOf returns the image that the cluster knows for a version, or "". By version alone it would
// refuse a conditional update, and ignore a release that is only in its history.
func (cv ClusterVersion) ImageOf(version string) string {
	known := slices.Clone(cv.Status.AvailableUpdates)
	for _, update := range cv.Status.ConditionalUpdates {
		known = append(known, update.Release)
	}
	for _, entry := range cv.Status.History {
		known = append(known, entry.Release)
	}
	release, _ := first(known, func(r Release) bool { return r.Version == version })
	return release.Image
}

// move is how two versions lie to each other. All is false if either is not a semantic version.
type move struct {
	sameMinor, laterMinor, jump, down bool
}

func (cv ClusterVersion) moveTo(target string) move {
	return moveBetween(cv.Status.Desired.Version, target)
}

func moveBetween(current, target string) move {
	from, errFrom := semver.Parse(current)
	to, errTo := semver.Parse(target)
	if errFrom != nil || errTo != nil {
		return move{}
	}
	order := cmp.Or(cmp.Compare(to.Major, from.Major), cmp.Compare(to.Minor, from.Minor))
	fourToFive := from.Major == 4 && to.Major == 5 && to.Minor == 0
	return move{
		sameMinor:  order == 0,
		laterMinor: order > 0,
		jump:       to.Major == from.Major && to.Minor > from.Minor+1 || to.Major > from.Major && !fourToFive,
		down:       to.LT(from),
	}
}

func (cv ClusterVersion) conditional(version string) (ConditionalUpdate, bool) {
	return first(cv.Status.ConditionalUpdates, func(u ConditionalUpdate) bool { return u.Release.Version == version })
}
