package contract

import "time"

// WorkflowFreeze takes a FreezeInput, and returns the Freezes as they are after it.
const WorkflowFreeze = "Freeze"

// The commands of a FreezeInput. With none, it only lists.
const (
	CommandFreeze    = "freeze"
	CommandEndFreeze = "end-freeze"
	// CommandOverrideFreeze lets one site out of the freezes that hold it now, for a time.
	CommandOverrideFreeze = "override-freeze"
)

// UpgradeCheckFreeze is the preflight check that refuses a frozen site. Only CommandOverrideFreeze gets past it.
const UpgradeCheckFreeze = "freeze"

// Freeze is a time in which ztpflow installs, enforces and upgrades nothing on some sites.
type Freeze struct {
	Name string `json:"name"`
	// Repo and File are set for a freeze from Git.
	Repo string    `json:"repo,omitempty"`
	File string    `json:"file,omitempty"`
	From time.Time `json:"from"`
	// To is zero for a freeze that lasts until CommandEndFreeze.
	To time.Time `json:"to,omitzero"`
	// Selectors are written as for kubectl. A site that matches any is frozen, and with none every site is.
	Selectors []string `json:"selectors,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	// By and Since say who made the freeze as it is now, and when.
	By    string    `json:"by,omitempty"`
	Since time.Time `json:"since"`
	// Stale is true while Git has an error that may hide the freeze's file. It stays as it last was.
	Stale bool `json:"stale,omitempty"`
}

// FreezeOverride lets a site out of the freezes that were in force at Since.
type FreezeOverride struct {
	Site   string    `json:"site"`
	Since  time.Time `json:"since"`
	To     time.Time `json:"to"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
}

// Freezes are those that are in force or to come, with their overrides. They are kept on every hub.
type Freezes struct {
	Freezes   []Freeze         `json:"freezes"`
	Overrides []FreezeOverride `json:"overrides"`
	// Events are the latest changes to both, the oldest first.
	Events []Event `json:"events"`
	// Away names the hubs that did not answer. Each takes every change before it next installs, enforces or upgrades anything.
	Away []string `json:"away,omitempty"`
}

// FreezeRequest is the payload of the three commands.
type FreezeRequest struct {
	// Name and Selectors are only for CommandFreeze. The name is made from the time unless it is set.
	Name      string   `json:"name,omitempty"`
	Selectors []string `json:"selectors,omitempty"`
	// For is a duration such as "4h", and To the same as a time. An override needs one of them.
	For string    `json:"for,omitempty"`
	To  time.Time `json:"to,omitzero"`
	// Reason is required, except by CommandEndFreeze.
	Reason string `json:"reason,omitempty"`
	// By is who asks, in their own words.
	By string `json:"by,omitempty"`
}

// FreezeInput is a command about freezes.
type FreezeInput struct {
	Command string `json:"command,omitempty"`
	// Target is the freeze to end, or the site to let out.
	Target string `json:"target,omitempty"`
	FreezeRequest
	// Approval is a token from the API, which vouches for the command and for who asks.
	Approval string `json:"approval,omitempty"`
}
