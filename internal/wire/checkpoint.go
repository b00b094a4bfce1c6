package wire

import (
	"cmp"
	"strconv"
	"strings"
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

// RolloutCheckpoint is what the hub keeps of the latest rollout of a name. It tells a workflow that was
// restored from a backup what has happened since.
type RolloutCheckpoint struct {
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
func (c RolloutCheckpoint) Is(other RolloutCheckpoint) bool {
	return c.ID == other.ID && c.Serial == other.Serial && c.At.Equal(other.At)
}

// CompareRuns orders the ids of a name's rollouts by their start.
func CompareRuns(a, b string) int {
	// Both are ours, and an empty one counts as the earliest.
	first, _ := strconv.ParseInt(a, 10, 64)
	second, _ := strconv.ParseInt(b, 10, 64)
	return cmp.Compare(first, second)
}

// After reports whether it knows more than another hub's checkpoint of the same name. An end outweighs any serial.
func (c RolloutCheckpoint) After(other RolloutCheckpoint) bool {
	if order := CompareRuns(c.ID, other.ID); order != 0 {
		return order > 0
	}
	if ended := c.Ending != ""; ended != (other.Ending != "") {
		return ended
	}
	return c.Serial > other.Serial
}

// For returns what the checkpoint says of the rollout of its name with the given id.
func (c RolloutCheckpoint) For(id string) RolloutCheckpoint {
	switch CompareRuns(c.ID, id) {
	case 0:
		return c
	case -1:
		return RolloutCheckpoint{Rollout: c.Rollout, ID: id}
	default:
		return RolloutCheckpoint{Rollout: c.Rollout, ID: id, Stop: Stop{
			Ending: contract.RolloutAborted, Why: "it had ended, and a later rollout has taken its name",
		}}
	}
}

// UpgradeCheckpoint is what the hub keeps of a site's latest upgrade. It tells a workflow that was
// restored from a backup what has happened since.
type UpgradeCheckpoint struct {
	// ID starts with the second at which the site accepted the upgrade.
	ID string `json:"id"`
	// Pauses counts the times that it was paused.
	Pauses  int                   `json:"pauses,omitempty"`
	Outcome contract.UpgradePhase `json:"outcome,omitempty"`
	Message string                `json:"message,omitempty"`
}

// For returns what the checkpoint says of its site's upgrade with the given id.
func (c UpgradeCheckpoint) For(id string) UpgradeCheckpoint {
	stored, _, _ := strings.Cut(c.ID, "-")
	asked, _, _ := strings.Cut(id, "-")
	switch {
	case c.ID == id:
		return c
	case stored > asked:
		message := "it had ended, and the later upgrade " + c.ID + " has run"
		return UpgradeCheckpoint{ID: id, Outcome: contract.UpgradeSuperseded, Message: message}
	default:
		return UpgradeCheckpoint{ID: id}
	}
}

// UpgradeCheckpointing is the checkpoint of a site's upgrade.
type UpgradeCheckpointing struct {
	Site string `json:"site"`
	UpgradeCheckpoint
}
