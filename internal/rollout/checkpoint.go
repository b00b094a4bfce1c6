package rollout

import (
	"strconv"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// Stop is why a rollout starts no site. The zero value is that of one that does.
type Stop struct {
	// Ending is the outcome, once it is decided, and Why its reason.
	Ending contract.RolloutPhase `json:"ending,omitempty"`
	Why    string                `json:"why,omitempty"`
	Paused bool                  `json:"paused,omitempty"`
	Halted string                `json:"halted,omitempty"`
	// Idle is true once no site is running either.
	Idle bool `json:"idle,omitempty"`
}

// Checkpoint is what the hub keeps of the latest rollout of a name. It tells a workflow that was
// restored from a backup what has happened since.
type Checkpoint struct {
	Rollout string `json:"rollout"`
	// ID is that of the roster: the rollout's start, in Unix milliseconds.
	ID string `json:"id"`
	// Serial counts the rollout's checkpoints. At tells two apart that a restore gave one number.
	Serial int       `json:"serial,omitempty"`
	At     time.Time `json:"at,omitzero"`
	Stop
	Board Board `json:"board,omitzero"`
}

// Is reports whether both are the same checkpoint.
func (c Checkpoint) Is(other Checkpoint) bool {
	return c.ID == other.ID && c.Serial == other.Serial && c.At.Equal(other.At)
}

// For returns what the checkpoint says of the rollout of its name with the given id.
func (c Checkpoint) For(id string) Checkpoint {
	// Both are ours, and an empty one counts as the earliest.
	stored, _ := strconv.ParseInt(c.ID, 10, 64)
	asked, _ := strconv.ParseInt(id, 10, 64)
	switch {
	case stored == asked:
		return c
	case stored < asked:
		return Checkpoint{Rollout: c.Rollout, ID: id}
	default:
		return Checkpoint{Rollout: c.Rollout, ID: id, Stop: Stop{
			Ending: contract.RolloutAborted, Why: "it had ended, and a later rollout has taken its name",
		}}
	}
}

// Finished reports whether a site has a result that only retry-failed changes.
func (m Marks) Finished(site int) bool {
	return m.Result(site) == contract.SiteSucceeded || m.Result(site) == contract.SiteFailed
}

// CatchUp takes the finished sites of a later board of the same rollout, except those to skip.
func (b *Board) CatchUp(later Board, skip map[int]bool) {
	if len(later.Marks) != len(b.Marks) {
		return
	}
	for site, mark := range later.Marks {
		switch cause := int(mark) - markFailed; {
		case skip[site]:
		case mark == markSucceeded:
			b.set(site, markSucceeded)
		case later.Marks.Finished(site) && cause < len(later.Causes):
			c := later.Causes[cause]
			b.Record(site, c.Example, contract.OperationReport{Result: contract.SiteFailed, Cause: c.Cause, Message: c.Message})
		}
	}
}
