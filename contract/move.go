package contract

import (
	"cmp"
	"errors"
	"time"
)

// The commands that take a site to another hub.
const (
	// CommandMove needs Command.Confirm and Command.To.
	CommandMove = "move"
	// CommandAbortMove rolls a move back, unless the new hub has seen the cluster by then.
	CommandAbortMove = "abort-move"
)

// WorkflowMoveCheck takes a MoveCheckRequest and returns a MoveCheck.
const WorkflowMoveCheck = "MoveCheck"

// DefaultStepTimeout is that of a MoveOrder.
const DefaultStepTimeout = 15 * time.Minute

// MoveOrder says where a site is to go.
type MoveOrder struct {
	// To names the hub whose paths define the site. A rollout may leave it to Git.
	To string `json:"to,omitempty"`
	// StepTimeout is a duration such as "30m". A step that waits longer before the switch is confirmed rolls the move back.
	StepTimeout string `json:"stepTimeout,omitempty"`
}

// Timeout reads StepTimeout.
func (o MoveOrder) Timeout() (time.Duration, error) {
	timeout, err := time.ParseDuration(cmp.Or(o.StepTimeout, DefaultStepTimeout.String()))
	if err != nil || timeout <= 0 {
		return 0, errors.New("stepTimeout is not a time such as 90s, 10m or 2h")
	}
	return timeout, nil
}

// MoveStep is how far a move has come.
type MoveStep string

// The steps of a move, in order. A failure before MoveRelease leads to MoveRollBack.
const (
	MoveChecking MoveStep = "check"
	MoveCopy     MoveStep = "copy"
	MoveDeliver  MoveStep = "deliver"
	MoveSwitch   MoveStep = "switch"
	MoveRelease  MoveStep = "release"
	MoveActivate MoveStep = "activate"
	MoveRollBack MoveStep = "roll-back"
)

// The ends of a move.
const (
	MoveDone       MoveStep = "done"
	MoveRefused    MoveStep = "refused"
	MoveRolledBack MoveStep = "rolled-back"
)

// Move is one attempt to take a site from one hub to another.
type Move struct {
	ID   string    `json:"id"`
	From string    `json:"from"`
	At   time.Time `json:"at"`
	MoveOrder
	Step MoveStep `json:"step"`
	// Since is when the step began.
	Since time.Time `json:"since"`
	// Failure says why it was refused or rolled back, and FailedAt in which step.
	Failure  string   `json:"failure,omitempty"`
	FailedAt MoveStep `json:"failedAt,omitempty"`
	// Note names what the move has stopped waiting for, and left to a person.
	Note   string `json:"note,omitempty"`
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// UnderWay is false for nil.
func (m *Move) UnderWay() bool {
	return m != nil && m.Step != MoveDone && m.Step != MoveRefused && m.Step != MoveRolledBack
}

// Switched reports whether the new hub has seen the cluster. The move then only goes forward.
func (m *Move) Switched() bool {
	return m.Step == MoveRelease || m.Step == MoveActivate || m.Step == MoveDone
}

// MoveCheckRequest asks what a move would do.
type MoveCheckRequest struct {
	Site string `json:"site"`
	To   string `json:"to"`
}

// MoveCheck is what a move would do.
type MoveCheck struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Obstacles would refuse the move, or hold it.
	Obstacles []string `json:"obstacles,omitempty"`
	// Copy are the objects that would be copied, in order.
	Copy []ObjectRef `json:"copy,omitempty"`
}
