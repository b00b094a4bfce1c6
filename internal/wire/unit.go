package wire

import (
	"cmp"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// Generation counts the forms that the workflows of units have had. A run of an earlier one is not
// replayed: it is handed over to a new run.
const Generation = 2

// UnitState is what one run of a unit's workflow hands to the next.
type UnitState struct {
	Generation int `json:"generation"`
	// Predecessor is the run of an earlier generation to take over from. Nothing else is set with it.
	Predecessor string `json:"predecessor,omitempty"`

	Desired  Desired        `json:"desired"`
	Observed Observed       `json:"observed"`
	Shown    Shown          `json:"shown"`
	History  PendingHistory `json:"history,omitzero"`
}

// Desired is what Git and people ask of a unit. Handlers write it, and do nothing else.
type Desired struct {
	// Revision is the newest that has arrived. Path and Removed are from the last one that said.
	Revision contract.Revision `json:"revision"`
	Path     string            `json:"path,omitempty"`
	Removed  bool              `json:"removed,omitempty"`
	// Elsewhere has the newest revision of a site from each repository of other hubs.
	Elsewhere []contract.Revision `json:"elsewhere,omitempty"`
	// Trailer is the commit of the last trailer that was acted on.
	Trailer      string                 `json:"trailer,omitempty"`
	Paused       bool                   `json:"paused,omitempty"`
	Confirmation *contract.Confirmation `json:"confirmation,omitempty"`
	// Requests are by command.
	Requests map[string]*Request `json:"requests,omitempty"`
	// Applies and Looks go up whenever something calls for one. Observed has the counts that were served.
	Applies int `json:"applies"`
	Looks   int `json:"looks"`
}

// IsOwn reports whether a revision is from the unit's repository. Another gets the unit only by defining it
// after that one has removed it.
func (d *Desired) IsOwn(r contract.Revision) bool {
	mine := d.Revision.Repo
	return r.Repo != "" && (mine == "" || mine == r.Repo || d.Removed && r.Digest != "")
}

// Take notes a revision of the unit's own repository, and reports whether that says anything new.
func (d *Desired) Take(r contract.Revision) (changed bool) {
	if changed = r.Stamp() != d.Revision.Stamp(); changed {
		d.Revision, d.Path = r, cmp.Or(r.Path, d.Path)
		// An unreadable definition says nothing about whether the unit is there.
		d.Removed = r.Removed || d.Removed && r.Digest == ""
		d.Applies++
	}
	d.Revision.At, d.Revision.Hub = r.At, r.Hub
	return changed
}

// Ask notes a command, in place of any earlier one of its name.
func (d *Desired) Ask(command string, request Request) {
	if d.Requests == nil {
		d.Requests = map[string]*Request{}
	}
	d.Requests[command] = &request
}

// Asked reports whether a command has yet to be carried out.
func (d *Desired) Asked(command string) bool { return d.Requests[command] != nil }

// Served drops a request that was carried out, unless another has taken its place meanwhile.
func (d *Desired) Served(command string, request *Request) {
	if d.Requests[command] == request {
		delete(d.Requests, command)
	}
}

// Observed is what a unit knows of the hub. Activities' results write it.
type Observed struct {
	Incarnation string `json:"incarnation,omitempty"`
	// Former are the incarnations that the unit has left behind, the latest first.
	Former []string    `json:"former,omitempty"`
	Ledger LedgerState `json:"ledger,omitempty"`
	// Home is the other hub on which a site must go on, and From the one that it has come from.
	Home *contract.Hub `json:"home,omitempty"`
	From *contract.Hub `json:"from,omitempty"`

	// Good is the last revision that could be applied, and Applied what that apply left undone.
	Good    contract.Revision `json:"good,omitzero"`
	Applied Applied           `json:"applied,omitzero"`
	// Problems are those of the newest revision.
	Problems []contract.Problem `json:"problems,omitempty"`
	Drift    DriftCount         `json:"drift,omitzero"`

	Watch Watch `json:"watch,omitzero"`
	Look  Look  `json:"look,omitzero"`
	// Fingerprint is that of the look which the watcher compares the hub with. It is empty while an activity watches.
	Fingerprint string `json:"fingerprint,omitempty"`

	Applies  int          `json:"applies"`
	Looks    int          `json:"looks"`
	Teardown TeardownStep `json:"teardown,omitzero"`
}

// LedgerState is what a unit's ledger said when it was last read. It is empty while it has to be read.
type LedgerState string

// The states of a ledger.
const (
	LedgerLive      LedgerState = "live"
	LedgerTombstone LedgerState = "tombstone"
)

// Begin forgets all that belonged to the last incarnation.
func (s *UnitState) Begin(incarnation string) {
	s.Observed = Observed{Incarnation: incarnation, Former: s.Observed.Former}
	s.Shown.Version, s.Shown.Compliance, s.Desired.Requests = "", nil, nil
	s.Desired.Applies++
	s.Desired.Looks++
}

// Take keeps what an apply left, apart from its look.
func (o *Observed) Take(applied Applied) {
	watch := applied.Watch
	if applied.Changes == nil {
		// What the last good revision left is still on the hub, and the render may succeed on a later try.
		watch.Policies, watch.Footprint, watch.Shape = o.Watch.Policies, o.Watch.Footprint, o.Watch.Shape
		o.Applied.Refused = o.Applied.Refused || applied.Refused
	} else {
		applied.Watch, applied.Look, applied.Problems, applied.LabelsInGit = Watch{}, Look{}, nil, nil
		o.Applied = applied
	}
	o.Watch = watch
}

// TakeAdoption notes that no other tool tracks the unit any more. It pauses a unit that an apply would change.
func (s *UnitState) TakeAdoption(adopted Adopted) {
	last := &s.Observed.Applied
	last.TrackedBy, last.Labels, last.Waiting, s.Observed.Watch.Needs = "", nil, nil, nil
	if len(adopted.Pending) > 0 {
		s.Desired.Paused, last.Drift, last.Drifted = true, adopted.Pending, len(adopted.Pending)
	}
	s.Desired.Applies++
	s.Desired.Looks++
}

// Confirm starts a teardown, unless one is under way that this one does not override. It reports whether it did.
func (s *UnitState) Confirm(c contract.Confirmation) bool {
	if !c.Overrides(s.Desired.Confirmation) {
		return false
	}
	s.Desired.Confirmation, s.Desired.Paused, s.Desired.Requests = &c, false, nil
	s.Observed.Ledger, s.Observed.Teardown = "", TeardownStep{}
	return true
}

// Retire notes that the present incarnation has been torn down and left behind.
func (o *Observed) Retire() { o.Former = contract.Listed(slices.Insert(o.Former, 0, o.Incarnation)) }

// DriftCount is what a unit remembers in order not to fight the hub's controllers.
type DriftCount struct {
	Reverted []Reverted `json:"reverted,omitempty"`
	// Applies counts the recent applies that drift has caused, and AppliedAt is the last.
	Applies   int       `json:"applies,omitempty"`
	AppliedAt time.Time `json:"appliedAt,omitzero"`
}

// RevertsAllowed is how often the same drift is put back.
const RevertsAllowed = 3

// Reverted is one change on the hub that was put back.
type Reverted struct {
	What  string    `json:"what"`
	Times int       `json:"times"`
	At    time.Time `json:"at"`
}

// Shown is the part of a status that follows neither from Desired nor from Observed.
type Shown struct {
	Phase  contract.Phase  `json:"phase"`
	Reason contract.Reason `json:"reason,omitempty"`
	Params contract.Params `json:"params,omitempty"`
	Since  time.Time       `json:"since"`
	// Wait tells the current wait from the last, and Deadline is when it counts as stalled.
	Wait         string    `json:"wait,omitempty"`
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	Deadline     time.Time `json:"deadline,omitzero"`

	Commit     string               `json:"commit,omitempty"`
	Digest     string               `json:"digest,omitempty"`
	Version    string               `json:"version,omitempty"`
	Labels     map[string]string    `json:"labels,omitempty"`
	Compliance *contract.Compliance `json:"compliance,omitempty"`
	Error      string               `json:"error,omitempty"`
	Refusal    *contract.Refusal    `json:"refusal,omitempty"`
}

// PendingHistory is a unit's history, on its way to the hub.
type PendingHistory struct {
	// Phase is the last that was noted.
	Phase      contract.Phase   `json:"phase,omitempty"`
	Unrecorded []contract.Event `json:"unrecorded,omitempty"`
	// Retry is when to try again after a failure, and Failures how many there have been in a row.
	Retry    time.Time `json:"retry,omitzero"`
	Failures int       `json:"failures,omitempty"`
}
