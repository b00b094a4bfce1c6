package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Advance returns the clocks that run at now, and the waits with their times.
func Advance(cs wire.Clocks, waits []Wait, now time.Time) (running wire.Clocks, timed []contract.UpgradeWait) {
	for _, w := range waits {
		clock := wire.Clock{Kind: w.Kind, Name: w.Name, Since: now}
		if i := cs.Find(w.Kind, w.Name); i >= 0 && (cs[i].Reached || !w.Reached) {
			clock = cs[i]
		}
		if clock.Reached = clock.Reached || w.Reached; clock.Reached || !w.Queued {
			running = append(running, clock)
		}
		if !w.Queued {
			deadline := clock.Since.Add(w.Limit)
			timed = append(timed, contract.UpgradeWait{
				Kind: w.Kind, Name: w.Name, Message: w.Message, Since: clock.Since, Deadline: deadline, Stalled: !now.Before(deadline),
			})
		}
	}
	return running, timed
}

// Headline says in one sentence what is waited for. Stalled waits hide the others, and a named one
// hides the wait on the cluster as a whole, which it explains.
func Headline(waits []contract.UpgradeWait, diagnoses []contract.UpgradeDiagnosis) string {
	prefer := func(keep func(contract.UpgradeWait) bool) bool {
		kept := slices.DeleteFunc(slices.Clone(waits), func(w contract.UpgradeWait) bool { return !keep(w) })
		if len(kept) > 0 {
			waits = kept
		}
		return len(kept) > 0
	}
	stalled := prefer(func(w contract.UpgradeWait) bool { return w.Stalled })
	named := prefer(func(w contract.UpgradeWait) bool { return w.Kind != contract.UpgradeOfCluster })
	var parts []string
	for _, w := range waits {
		part := w.Message
		switch {
		case named && !stalled && w.Kind == contract.UpgradeOfOperator:
			part = w.Name
		case w.Kind == contract.UpgradeOfOperator:
			part = w.Name + ": " + w.Message
		case named:
			part = fmt.Sprintf("%s %s: %s", w.Kind, w.Name, w.Message)
		}
		for _, d := range diagnoses {
			if w.Kind == contract.UpgradeOfOperator && d.Operator == w.Name && len(d.MissingAPIs) > 0 {
				part = fmt.Sprintf("%s: the cluster does not serve %s, which its pods need; %s",
					w.Name, strings.Join(d.MissingAPIs, ", "), w.Message)
			}
		}
		parts = append(parts, part)
	}
	switch {
	case stalled && named:
		return "stalled on " + strings.Join(parts, "; ")
	case stalled:
		return "stalled: " + strings.Join(parts, "; ")
	case named:
		return "waiting on " + strings.Join(parts, ", ")
	default:
		return parts[0]
	}
}
