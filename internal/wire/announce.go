package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// NotifierState is that of the workflow "notifications", and what one run hands to the next.
type NotifierState struct {
	Memory TroubleMarks `json:"memory"`
	// LookAt is when to compare again with no signal, or zero.
	LookAt   time.Time     `json:"lookAt,omitzero"`
	Interval time.Duration `json:"interval,omitempty"`
	// Sending never changes, since its receiver may have it already. All later news joins Waiting.
	Sending *Notification `json:"sending,omitempty"`
	Waiting News          `json:"waiting,omitempty"`
	// SendAt is the earliest time for the next request.
	SendAt time.Time     `json:"sendAt,omitzero"`
	Retry  time.Duration `json:"retry,omitempty"`
}

// TroubleMarks holds the marks of the troubles that have been taken note of.
type TroubleMarks struct {
	Present []byte `json:"present,omitempty"`
	// Fading were missing from the last list. One list can miss a workflow that is beginning a
	// new run, so it takes two to forget it.
	Fading []byte `json:"fading,omitempty"`
}

// TroubleComparison is what has changed since the marks were taken.
type TroubleComparison struct {
	Memory TroubleMarks `json:"memory"`
	News   News         `json:"news,omitempty"`
	// Deferred counts the troubles for which the memory has no room. They are news once it has.
	Deferred int           `json:"deferred,omitempty"`
	Interval time.Duration `json:"interval"`
}

// Notification is the body of a request to the webhook.
type Notification struct {
	// ID stays the same when a request is repeated.
	ID     string `json:"id"`
	Source string `json:"source"`
	// Text is what a chat shows.
	Text   string `json:"text"`
	Events News   `json:"events"`
}

// News has one group for each event that occurred.
type News []NewsGroup

// NewsEvent is a reason to call a person.
type NewsEvent string

// The events.
const (
	EventFailed             NewsEvent = "Failed"
	EventStalled            NewsEvent = "Stalled"
	EventPendingDeprovision NewsEvent = "PendingDeprovision"
	EventPendingMove        NewsEvent = "PendingMove"
	EventOutage             NewsEvent = "Outage"
	EventOutageEnded        NewsEvent = "OutageEnded"
)

// NewsGroup is all that one event has happened to.
type NewsGroup struct {
	Event NewsEvent `json:"event"`
	Count int       `json:"count"`
	// Items are the first contract.MaxListed.
	Items []NewsItem `json:"items"`
}

// NewsItem is a unit, an upgrade, a rollout or an outage.
type NewsItem struct {
	contract.UnitID
	Repo    string    `json:"repo,omitempty"`
	Hub     string    `json:"hub,omitempty"`
	Phase   string    `json:"phase"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	Commit  string    `json:"commit,omitempty"`
}

// ReporterState is that of the workflow "commitstatus/<repo>", and what one run hands to the next.
type ReporterState struct {
	// Shown is the last status that the host took. Settled is true if it is its commit's last.
	Shown   CommitStatus `json:"shown,omitzero"`
	Settled bool         `json:"settled,omitempty"`
	// Due is true while there may be something to tell.
	Due   bool          `json:"due,omitempty"`
	Retry time.Duration `json:"retry,omitempty"`
}

// CommitState is the verdict of a CommitStatus.
type CommitState string

// The states.
const (
	CommitPending CommitState = "pending"
	CommitSuccess CommitState = "success"
	CommitFailure CommitState = "failure"
)

// CommitStatus is what a Git host shows beside a commit.
type CommitStatus struct {
	Repo        string      `json:"repo"`
	Commit      string      `json:"commit"`
	State       CommitState `json:"state"`
	Description string      `json:"description"`
	// Superseded is true if the branch has moved on from the commit.
	Superseded bool `json:"superseded,omitempty"`
	// Rollout is set if it is the result of a rollout, which has a status of its own.
	Rollout string `json:"rollout,omitempty"`
}
