package unit

import (
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const (
	// contestWindow is how soon the same drift must come back to count towards wire.RevertsAllowed.
	contestWindow = 6 * time.Hour
	// promptApplies is how many applies drift causes with no pause. The pauses then double up to longestDriftPause.
	promptApplies     = 8
	longestDriftPause = 10 * time.Minute
)

// driftDue is the earliest time at which drift causes another apply.
func driftDue(d wire.DriftCount) time.Time {
	if d.Applies < promptApplies {
		return time.Time{}
	}
	return d.AppliedAt.Add(flow.Doubled(time.Second, d.Applies-promptApplies, longestDriftPause))
}

func driftIsDue(o *wire.Observed, now time.Time) bool {
	return o.Look.Drifted && !now.Before(driftDue(o.Drift))
}

func countDriftApply(d *wire.DriftCount, now time.Time) {
	if now.Sub(d.AppliedAt) > 2*longestDriftPause {
		d.Applies = 0
	}
	d.Applies, d.AppliedAt = d.Applies+1, now
}

// contested returns the drift that is no longer put back, until a new revision or a retry.
func contested(d wire.DriftCount) (names []string) {
	for _, r := range d.Reverted {
		if r.Times >= wire.RevertsAllowed {
			names = append(names, r.What)
		}
	}
	return names
}

func countReverts(d *wire.DriftCount, names []string, now time.Time) {
	d.Reverted = slices.DeleteFunc(d.Reverted, func(r wire.Reverted) bool {
		return r.Times < wire.RevertsAllowed && now.Sub(r.At) > contestWindow
	})
	for _, name := range names {
		i := slices.IndexFunc(d.Reverted, func(r wire.Reverted) bool { return r.What == name })
		if i < 0 {
			i, d.Reverted = len(d.Reverted), append(d.Reverted, wire.Reverted{What: name})
		}
		d.Reverted[i].Times++
		d.Reverted[i].At = now
	}
	d.Reverted = d.Reverted[max(0, len(d.Reverted)-2*contract.MaxListed):]
}
