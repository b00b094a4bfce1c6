package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// RosterRef is a roster, as a workflow refers to it.
type RosterRef struct {
	Rollout   string `json:"rollout"`
	ID        string `json:"id"`
	Sites     int    `json:"sites"`
	Canaries  int    `json:"canaries,omitempty"`
	Unmanaged int    `json:"unmanaged,omitempty"`
}

// RosterOrder asks for the roster of a new rollout.
type RosterOrder struct {
	ID      string                  `json:"id"`
	Request contract.RolloutRequest `json:"request"`
}

// Picking asks which of a roster's sites may start.
type Picking struct {
	Roster RosterRef `json:"roster"`
	// Serial is that of the rollout's last checkpoint.
	Serial int `json:"serial,omitempty"`
	Question
}

// Question asks which sites may start.
type Question struct {
	Marks Marks `json:"marks"`
	// Among limits the choice to the roster's first sites: the canaries, or all.
	Among int `json:"among"`
	// Free is how many may start, of Concurrency at once.
	Free        int                      `json:"free"`
	Concurrency int                      `json:"concurrency"`
	Spread      []contract.RolloutSpread `json:"spread,omitempty"`
	Window      *contract.RolloutWindow  `json:"window,omitempty"`
	// Expected must fit in a site's window. Typical is how long sites do take.
	Expected time.Duration `json:"expected,omitempty"`
	Typical  time.Duration `json:"typical,omitempty"`
	Now      time.Time     `json:"now"`
}

// Answer is the sites that may start, in the roster's order.
type Answer struct {
	Starts []Start `json:"starts,omitempty"`
	// NextOpening is when the next window of a site that could not start opens.
	NextOpening time.Time `json:"nextOpening,omitzero"`
	// Capped counts the sites that wait for a neighbour.
	Capped int `json:"capped,omitempty"`
	// End estimates when the last site will be done.
	End time.Time `json:"end,omitzero"`
}

// Start is a site that may start.
type Start struct {
	Site int    `json:"site"`
	Name string `json:"name"`
	// Closes is the end of its window, if there is one.
	Closes time.Time `json:"closes,omitzero"`
}

// Orders are operations for some sites, with the steps that they share.
type Orders struct {
	Steps contract.OperationSteps `json:"steps"`
	Sites []Order                 `json:"sites"`
	// Serial is that of the rollout's last checkpoint.
	Serial int `json:"serial,omitempty"`
}

// Order is one site's operation, without its steps.
type Order struct {
	Site string `json:"site"`
	contract.Operation
}

// Marking is a change to a site's ManagedCluster.
type Marking struct {
	Owner
	Marks contract.ClusterMarks `json:"marks"`
	// Operation is set for the marks at an operation's start.
	Operation *contract.OperationRef `json:"operation,omitempty"`
}

// Inspection asks how the upgrade of an operation stands.
type Inspection struct {
	Site string `json:"site"`
	ID   string `json:"id"`
	// Ended is true once the upgrade no longer holds the site.
	Ended bool `json:"ended,omitempty"`
	// Withdraw is the reason to abort it, if its cluster has not started.
	Withdraw string `json:"withdraw,omitempty"`
}

// Results are a rollout's results by index, and the roster that gives those their names.
type Results struct {
	Roster RosterRef `json:"roster"`
	Board  Board     `json:"board"`
}
