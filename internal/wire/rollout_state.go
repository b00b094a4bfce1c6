package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// RolloutState is what one run of a rollout hands to the next. The names of its sites are on
// the hub, and only those under way are here.
type RolloutState struct {
	Status contract.RolloutStatus `json:"status"`
	Roster RosterRef              `json:"roster,omitzero"`
	Board  Board                  `json:"board,omitzero"`
	Active []ActiveSite           `json:"flights,omitempty"`
	// Launched counts the operations so far, and Took sums up the Finished ones that succeeded.
	Launched int           `json:"launched,omitempty"`
	Finished int           `json:"finished,omitempty"`
	Took     time.Duration `json:"took,omitempty"`

	// Blocker names a rollout that must complete first, and Unblocked is true once all have.
	Blocker      string `json:"blocker,omitempty"`
	Unblocked    bool   `json:"unblocked,omitempty"`
	PastCanaries bool   `json:"pastCanaries,omitempty"`
	Approved     bool   `json:"approved,omitempty"`
	// Paused is by command. Halted is why the rollout stopped itself, and Accepted the failures that it went on from.
	Paused   bool   `json:"paused,omitempty"`
	Halted   string `json:"halted,omitempty"`
	Accepted int    `json:"accepted,omitempty"`
	// Ending is the outcome, once it is decided, and Why its reason.
	Ending contract.RolloutPhase `json:"ending,omitempty"`
	Why    string                `json:"why,omitempty"`
	// Expires is the end of the request's Timeout.
	Expires time.Time `json:"expires,omitzero"`

	Checkpoints RolloutCheckpoints `json:"checkpoints,omitzero"`

	// Picked is the last answer, without its starts. NextPick is when to ask again, and zero for not at all.
	Picked   Answer    `json:"picked,omitzero"`
	PickedAt time.Time `json:"pickedAt,omitzero"`
	NextPick time.Time `json:"nextPick,omitzero"`
	// AskDeferred is when the sites that were busy get another turn.
	AskDeferred time.Time `json:"askDeferred,omitzero"`
}

// RolloutCheckpoints is a rollout's account of its checkpoint on the hub.
type RolloutCheckpoints struct {
	// Serial and Stop are those of the last one that the hub is known to have.
	Serial int  `json:"serial,omitempty"`
	Stop   Stop `json:"stop,omitzero"`
	// Pending is sent unchanged until the hub answers, so that an attempt whose answer was lost is
	// not taken for woken.
	Pending *RolloutCheckpoint `json:"pending,omitempty"`
	// Restored is true while the rollout is stopped on the hub's word.
	Restored bool `json:"restored,omitempty"`
}

// ActiveSite is a site that is under way. A thousand may be carried to the next run, so its keys are
// short, and its times are milliseconds since the rollout started.
type ActiveSite struct {
	Site int    `json:"i"`
	Name string `json:"n"`
	// Number makes the operation's id.
	Number   int   `json:"o"`
	Began    int64 `json:"b"`
	Deadline int64 `json:"d"`
	StartBy  int64 `json:"s,omitempty"`
	// Tell is when to send the site its operation next. It is 0 for a cancellation that has yet to be sent.
	Tell int64 `json:"t"`
}
