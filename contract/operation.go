package contract

import (
	"strings"
	"time"
)

// The signals between a rollout and its sites.
const (
	// SignalOperation carries an Operation to a site. Sending one again is harmless.
	SignalOperation = "operation"
	// SignalOperationReport carries an OperationReport to a rollout.
	SignalOperationReport = "operation-report"
)

// Operation is a rollout's work on one site. The site keeps its deadline and withdraws its
// enforcement, so a rollout that dies leaves nothing behind.
type Operation struct {
	ID      string `json:"id"`
	Rollout string `json:"rollout"`
	OperationSteps
	// Pin, if set, is the Digest that the policies must have.
	Pin string `json:"pin,omitempty"`
	// StartBy, if set, is when the rest of the site's window becomes too short.
	StartBy  time.Time `json:"startBy,omitzero"`
	Deadline time.Time `json:"deadline"`
	// Cancel ends the operation, as far as it can be taken back.
	Cancel bool `json:"cancel,omitempty"`
}

// OperationRef names an Operation.
type OperationRef struct {
	Rollout string `json:"rollout"`
	ID      string `json:"id"`
}

// RosterID tells the operation's rollout from the others of its name.
func (o OperationRef) RosterID() string {
	id, _, _ := strings.Cut(o.ID, "-")
	return id
}

// OperationSteps are those of a RolloutRequest.
type OperationSteps struct {
	// Move comes first, and the other steps then run on the new hub.
	Move      *MoveOrder      `json:"move,omitempty"`
	Upgrade   *UpgradeRequest `json:"upgrade,omitempty"`
	Policies  []string        `json:"policies,omitempty"`
	OnStart   ClusterMarks    `json:"onStart,omitzero"`
	OnSuccess ClusterMarks    `json:"onSuccess,omitzero"`
}

// OperationReport is how an operation stands. SitePending says that the site did not take it
// up, and may be asked again later.
type OperationReport struct {
	ID     string     `json:"id"`
	Result SiteResult `json:"result"`
	// Cause names no site, so that the sites that share it can be counted together.
	Cause   string `json:"cause,omitempty"`
	Message string `json:"message,omitempty"`
	// Changed comes with SitePending if the site withdrew because the policies no longer have the operation's Pin.
	Changed bool `json:"changed,omitempty"`
	// Frozen is true while a freeze stands before the next change of the site's upgrade.
	Frozen bool `json:"frozen,omitempty"`
	// Finishing is true once the operation has halted, and only an upgrade that cannot be taken back is left of it.
	Finishing bool `json:"finishing,omitempty"`
}
