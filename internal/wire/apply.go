package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// ApplyRequest asks for one revision of a unit to be rendered and applied.
type ApplyRequest struct {
	Owner
	Revision contract.Revision `json:"revision"`
	// WasInstalled, WasConfigured, Prune, Settled and Contested are those of apply.Request.
	WasInstalled  bool     `json:"wasInstalled,omitempty"`
	WasConfigured bool     `json:"wasConfigured,omitempty"`
	Prune         string   `json:"prune,omitempty"`
	Settled       bool     `json:"settled,omitempty"`
	Contested     []string `json:"contested,omitempty"`
	// Accepted is set if somebody has accepted what this revision could harm.
	Accepted *Acceptance `json:"accepted,omitempty"`
	// Fallback is true for the last good revision, after which there is none to try.
	Fallback bool `json:"fallback,omitempty"`
	// Insist reverts drift even where it is otherwise only reported.
	Insist bool `json:"insist,omitempty"`
}

// Acceptance is somebody's word that the changes of one revision may go ahead, though they could harm a live cluster.
type Acceptance struct {
	// Replaces are the sites whose machines may be installed over.
	Replaces []string  `json:"replaces,omitempty"`
	At       time.Time `json:"at"`
}

// Applied is what came of an ApplyRequest. Its lists are cut to contract.MaxListed.
type Applied struct {
	// Problems are the revision's errors. Those that only the hub shows leave the rest of it to be applied.
	Problems []contract.Problem `json:"problems,omitempty"`
	// Changes is nil if the revision could not be applied at all.
	Changes *contract.ChangeCount `json:"changes,omitempty"`
	// Waiting says what must happen before the rest can be applied.
	Waiting []string `json:"waiting,omitempty"`
	// Held are the changes that were not made, each with its reason, and HeldBack counts them.
	Held     []string `json:"held,omitempty"`
	HeldBack int      `json:"heldBack,omitempty"`
	// Unaccepted says what an Acceptance would let through of them, and Replaces are the sites that it must name.
	Unaccepted []string `json:"unaccepted,omitempty"`
	Replaces   []string `json:"replaces,omitempty"`
	// Refused is true if the hub turned something down, and may take it later without any sign.
	Refused bool `json:"refused,omitempty"`
	// Dropped are the objects, and Nodes the hosts, that are held because Git no longer defines them. DroppedID identifies Dropped.
	Dropped   []contract.ObjectRef `json:"dropped,omitempty"`
	DroppedID string               `json:"droppedID,omitempty"`
	Nodes     []Node               `json:"nodes,omitempty"`
	// Reverted is the drift that was reverted. Drift is what was left, with the reason, and Drifted counts that.
	Reverted []string `json:"mended,omitempty"`
	Drift    []string `json:"drift,omitempty"`
	Drifted  int      `json:"drifted,omitempty"`
	// Frozen is true if a freeze is among Waiting. Thaws is when the first freeze ends that holds anything, if one has an end.
	Frozen bool      `json:"frozen,omitempty"`
	Thaws  time.Time `json:"thaws,omitzero"`
	// VersionInGit is that of a site's image set.
	VersionInGit string `json:"versionInGit,omitempty"`
	// ImageBased is true for a site that the image-based installer installs.
	ImageBased bool `json:"imageBased,omitempty"`
	// Unaccelerated is true for a site that asks for accelerated ZTP and does not get it. AwaitsTALM names the ConfigMap that it lacks.
	Unaccelerated bool   `json:"unaccelerated,omitempty"`
	AwaitsTALM    string `json:"awaitsTALM,omitempty"`
	// Inherited is that of Reached. Withheld is true while a site may do nothing, however far its cluster has come.
	Inherited bool `json:"inherited,omitempty"`
	Withheld  bool `json:"withheld,omitempty"`
	// Unsettled is true if an object has yet to be created.
	Unsettled bool `json:"unsettled,omitempty"`
	// Queued is a site's place in the queue for an install slot, if it has to wait.
	Queued int `json:"queued,omitempty"`
	// LabelsInGit are set for a site of which no ManagedCluster was seen.
	LabelsInGit map[string]string `json:"labelsInGit,omitempty"`
	// TrackedBy names the other tool that holds the unit, and Labels are what an adoption can select it by.
	TrackedBy string            `json:"trackedBy,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Machines are the Hashes of the unit's Claims, in a fleet of several hubs.
	Machines []string `json:"machines,omitempty"`
	// Author and Subject are the commit's.
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	// Watch is what the unit should look at from now on, and Look what it shows.
	Watch Watch `json:"watch"`
	Look  Look  `json:"look"`
}

// Adopted is what came of adopting a unit.
type Adopted struct {
	// Refusal says why nothing was adopted, and what to change.
	Refusal string `json:"refusal,omitempty"`
	// Objects counts those that changed hands.
	Objects int `json:"objects"`
	// Pending is what managing the unit would change. If there is any, the ledger has the unit paused.
	Pending []string `json:"pending,omitempty"`
}
