package contract

import "time"

// WorkflowHistory takes a UnitID and returns a History.
const WorkflowHistory = "History"

// History is what has happened to a site, as the hub records it. It outlives the site's workflow.
type History struct {
	// Events are in order, the oldest first.
	Events []Event `json:"events"`
	// Omitted counts the events that have made room for newer ones.
	Omitted int `json:"omitted,omitempty"`
}

// EventType is what an event is about.
type EventType string

// The types of event.
const (
	// EventCommit is a commit that changed the site.
	EventCommit EventType = "commit"
	// EventPhase is the start of a phase.
	EventPhase EventType = "phase"
	// EventUpgrade is the start or the end of an upgrade.
	EventUpgrade EventType = "upgrade"
	// EventEnforcement is a policy that a rollout enforced, or the policies that a new site was configured with.
	EventEnforcement EventType = "enforcement"
	// EventRollout is how a rollout ended on the site.
	EventRollout EventType = "rollout"
	// EventCommand is a command that was accepted, such as a confirmation.
	EventCommand EventType = "command"
)

// Event is one line of a History.
type Event struct {
	At   time.Time `json:"at"`
	Type EventType `json:"type"`
	// Text says what happened.
	Text string `json:"text"`
	// Phase is the phase that began, and Command the command that was accepted.
	Phase   Phase  `json:"phase,omitempty"`
	Command string `json:"command,omitempty"`
	Commit  string `json:"commit,omitempty"`
	// Rollout and Run name the rollout that did it.
	Rollout string `json:"rollout,omitempty"`
	Run     string `json:"run,omitempty"`
	// Policies has the PinnedPolicy.Content of each "<namespace>/<name>" from Git that an enforcement is about.
	Policies map[string]string `json:"policies,omitempty"`
	// By, SelfDeclared, Via and Reason are as in a Confirmation. For a commit they are its author and subject.
	By           string `json:"by,omitempty"`
	SelfDeclared bool   `json:"selfDeclared,omitempty"`
	Via          string `json:"via,omitempty"`
	Reason       string `json:"reason,omitempty"`
}
