package contract

import (
	"strconv"
	"time"
)

// Phase is where a unit is in its life. It is the value of the search attribute ZtpPhase.
type Phase string

// The phases. Installing, Configuring, Failed, PendingMove and Moving are a site's; Propagating is a policy set's.
const (
	Pending            Phase = "Pending"
	Blocked            Phase = "Blocked"
	Installing         Phase = "Installing"
	Configuring        Phase = "Configuring"
	Propagating        Phase = "Propagating"
	Ready              Phase = "Ready"
	Failed             Phase = "Failed"
	PendingMove        Phase = "PendingMove"
	Moving             Phase = "Moving"
	PendingDeprovision Phase = "PendingDeprovision"
	Detaching          Phase = "Detaching"
	Deleting           Phase = "Deleting"
	Deprovisioned      Phase = "Deprovisioned"
	// Observed is the phase of every unit on a server that only observes.
	Observed Phase = "Observed"
)

// Phases returns every phase, in the order of a unit's life.
func Phases() []Phase {
	return []Phase{
		Pending, Blocked, Installing, Configuring, Propagating, Ready, Failed, PendingMove, Moving,
		PendingDeprovision, Detaching, Deleting, Deprovisioned, Observed,
	}
}

// Observation is how a unit in Git compares with the hub.
type Observation string

// The observations.
const (
	Identical Observation = "identical"
	Differs   Observation = "differs"
	OnlyInGit Observation = "only in Git"
	OnlyOnHub Observation = "only on the hub"
)

// Summary is a unit's line in a list.
type Summary struct {
	UnitID
	Repo string `json:"repo"`
	// Hub is the unit's, on a server that names its hubs. A set that is on several has Hubs instead.
	Hub   string `json:"hub,omitempty"`
	Phase Phase  `json:"phase"`
	// Message says what the unit waits for, or what it has reached.
	Message string `json:"message"`
	// Reason and Params are what Message is made from.
	Reason Reason `json:"reason,omitempty"`
	Params Params `json:"params,omitempty"`
	// Since is when the unit entered its phase.
	Since time.Time `json:"since"`
	// Commit is the last commit that changed the unit, and that the unit has acted on.
	Commit string `json:"commit"`
	Digest string `json:"digest,omitempty"`
	// Removed is true while Git does not define the unit for its hub.
	Removed bool `json:"removed,omitempty"`
	// MoveTo names the hub whose paths define a removed site.
	MoveTo string `json:"moveTo,omitempty"`
	// Stale is true while the unit's definition in Git, or a part of it, cannot be used. What it last defined stays.
	Stale bool `json:"stale,omitempty"`
	// Stalled is true when a wait has passed its deadline, and at once with Trouble. The wait goes on.
	Stalled bool    `json:"stalled,omitempty"`
	Trouble Trouble `json:"trouble,omitempty"`
	Paused  bool    `json:"paused,omitempty"`
	// Queued is the place that a Pending site got in the queue for an install slot. It is not counted down.
	Queued int `json:"queued,omitempty"`
	// Unavailable is true for a Ready site whose cluster does not answer the hub.
	Unavailable bool `json:"unavailable,omitempty"`
	// HeldBack counts the changes that were not made. Status.Held names them.
	HeldBack int `json:"heldBack,omitempty"`
	// Drifted counts what differs on the hub and was not reverted. Status.Drift names it.
	Drifted int `json:"drifted,omitempty"`
	// TrackedBy names the other tool that holds the unit's objects, until CommandAdopt.
	TrackedBy string `json:"trackedBy,omitempty"`
	// Labels are to select by. A site has its ManagedCluster's or, until the hub has that, those in Git. With TrackedBy a set
	// has those of one of its objects, and any unit has LabelTracker.
	Labels map[string]string `json:"labels,omitempty"`
	// Observation is set by a server that only observes.
	Observation Observation `json:"observation,omitempty"`
	// Version is a site's OpenShift version, as the hub reports it.
	Version string `json:"version,omitempty"`
	// VersionInGit is that of the site's image set in Git. If it is not Version, only a rollout or an upgrade changes that.
	VersionInGit string      `json:"versionInGit,omitempty"`
	Compliance   *Compliance `json:"compliance,omitempty"`
	// Outages are those that bear on the unit now. The API adds them, and no workflow stores them.
	Outages []Outage `json:"outages,omitempty"`
	// Hubs has a set on each hub that reads it. The other fields are then those of the hub where it has come least far, with
	// the totals of all. The API adds them too.
	Hubs []OnHub `json:"hubs,omitempty"`
}

// OnHub is how a policy set, or resources, stand on one hub.
type OnHub struct {
	Hub        string      `json:"hub"`
	Phase      Phase       `json:"phase"`
	Message    string      `json:"message"`
	Commit     string      `json:"commit"`
	Conditions []string    `json:"conditions,omitempty"`
	Compliance *Compliance `json:"compliance,omitempty"`
}

// Conditions names what stands beside a unit's phase, such as "paused" and "2 held".
func (s Summary) Conditions() (words []string) {
	add := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	add(Unverified(s.Outages), "unverified")
	add(s.Paused, "paused")
	add(s.Stalled && s.Trouble == "", "stalled")
	add(s.Trouble != "", string(s.Trouble))
	add(s.Stale, "stale")
	add(s.Unavailable, "unavailable")
	add(s.Queued > 0, "queued")
	add(s.HeldBack > 0, strconv.Itoa(s.HeldBack)+" held")
	add(s.Drifted > 0 && s.Phase != Observed, "drifted")
	add(s.VersionDiffers(), s.VersionInGit+" in Git")
	add(s.TrackedBy != "", "tracked by "+s.TrackedBy)
	return words
}

// Page is a part of a list of units.
type Page struct {
	Units []Summary `json:"units"`
	// Next names the page that follows, and is empty on the last.
	Next string `json:"next,omitempty"`
}

// Status is all that a unit says about itself. Its lists are cut to MaxListed entries.
type Status struct {
	Summary
	// Path is the file that defines the unit.
	Path string `json:"path,omitempty"`
	// Busy is true while the unit has received a revision and has not yet acted on it.
	Busy bool `json:"busy,omitempty"`
	// WaitingSince is when the wait that Message names began.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	// Percent is the progress of an install. The API fills it from the wait's latest Progress.
	Percent *int `json:"percent,omitempty"`
	// Problems say why the unit is stale.
	Problems []Problem `json:"problems,omitempty"`
	// Error is the last failure of a step that is being tried again. Message repeats it.
	Error string `json:"error,omitempty"`
	// Held are the changes that were not made, each with its reason.
	Held []string `json:"held,omitempty"`
	// Unaccepted says what harm the held changes could do that CommandAccept would let through.
	Unaccepted []string `json:"unaccepted,omitempty"`
	// Replaces are the sites whose machines those changes would install over.
	Replaces []string `json:"replaces,omitempty"`
	// Dropped are the held objects that Git no longer defines, which ModePrune would delete.
	Dropped []ObjectRef `json:"dropped,omitempty"`
	// RemovedNodes are the nodes that Git no longer defines, each of which CommandRemoveNode would delete.
	RemovedNodes []string `json:"removedNodes,omitempty"`
	// Removing is the one among them that is being drained and deleted.
	Removing string `json:"removing,omitempty"`
	// Finalizers are those that a teardown waits for, which CommandForce would remove.
	Finalizers []string `json:"finalizers,omitempty"`
	// Drift says what differs on the hub, and why it was not reverted.
	Drift []string `json:"drift,omitempty"`
	// Changes counts what the last apply did.
	Changes *ChangeCount `json:"changes,omitempty"`
	// Refusal is the last command that was refused.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Deprovision is the confirmation under which the unit is, or was, deprovisioned.
	Deprovision *Confirmation `json:"deprovision,omitempty"`
	// Upgrade is the id of the upgrade that holds a site.
	Upgrade string `json:"upgrade,omitempty"`
	// Rollout is the name of the rollout that is working on a site.
	Rollout string `json:"rollout,omitempty"`
	// Move is a site's latest, which may have ended.
	Move *Move `json:"move,omitempty"`
	// Incarnation tells this provisioning of the unit from earlier and later ones.
	Incarnation string `json:"incarnation,omitempty"`
	// Workflow is the id of a set's workflow on a hub other than the fleet's first. The API adds it.
	Workflow string `json:"workflow,omitempty"`
}

// LabelTracker is the entry of Summary.Labels with the name of the application that tracks a unit.
const LabelTracker = "ztpflow.io/tracker"

// MaxListed bounds the lists in a status, which keeps every payload small.
const MaxListed = 20

// Progress is the heartbeat detail of a unit's wait. It changes too often to enter history.
type Progress struct {
	Percent *int `json:"percent,omitempty"`
	// Message, if set, is newer than the message in the unit's status.
	Message string `json:"message,omitempty"`
}

// ChangeCount counts the objects of one apply by what happened to them.
type ChangeCount struct {
	Created    int `json:"created"`
	Configured int `json:"configured"`
	Unchanged  int `json:"unchanged"`
	Deleted    int `json:"deleted"`
	Skipped    int `json:"skipped"`
}

// Compliance counts the clusters that a set's policies are placed on.
type Compliance struct {
	Clusters int `json:"clusters"`
	// Compliant clusters comply with every policy of the set that is placed on them.
	Compliant int `json:"compliant"`
	// NonCompliant names, up to MaxListed, the clusters that violate a policy.
	NonCompliant []string `json:"nonCompliant,omitempty"`
	// Unknown names, up to MaxListed, the clusters that are offline or have given no verdict.
	Unknown []string `json:"unknown,omitempty"`
}

// Refusal records a command that was not carried out. A signal has no other way to answer.
type Refusal struct {
	Command string    `json:"command"`
	Reason  string    `json:"reason"`
	At      time.Time `json:"at"`
}
