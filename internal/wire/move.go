package wire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// ErrorOneHub is the type of the error with which a worker declines a step that needs a hub which it does not serve.
const ErrorOneHub = "OneHub"

// NeedsBothHubs says what to do if no worker takes such a step.
func NeedsBothHubs(from, to string) string {
	return fmt.Sprintf("no worker serves both hub %s and hub %s; run one with `--hub %[1]s --hub %[2]s` while sites move", from, to)
}

// MoveWait asks for a move to go on until it no longer stands as it did.
type MoveWait struct {
	Owner
	MoveProgress
	// Stop, if set, is why the move must be rolled back.
	Stop      string                 `json:"stop,omitempty"`
	Operation *contract.OperationRef `json:"operation,omitempty"`
	// Vouched asks that the operation's rollout was started with an approval.
	Vouched bool `json:"vouched,omitempty"`
}

// MoveProgress is where a move stands.
type MoveProgress struct {
	Move    contract.Move `json:"move"`
	Waiting string        `json:"waiting,omitempty"`
	// Frozen is true while a freeze keeps the move from beginning.
	Frozen bool `json:"frozen,omitempty"`
	// Home is the new hub, once the move is done.
	Home *contract.Hub `json:"home,omitempty"`
}

// Departure asks for a site to change hub, if it has nothing on its own.
type Departure struct {
	Owner
	To string `json:"to"`
}

// Heard is what another hub's repository has last said of a site that it may define.
type Heard struct {
	Hub   contract.Hub `json:"hub"`
	Repo  string       `json:"repo"`
	Stamp string       `json:"stamp"`
}

// Whereabouts is what a hub tells another of a site. Ledger is nil if it has none, and History is set if the site has left.
type Whereabouts struct {
	Ledger  *Ledger          `json:"ledger,omitempty"`
	History contract.History `json:"history,omitzero"`
}

// MovedAway reports whether the site has left the ledger's hub for that of its Move.
func (l *Ledger) MovedAway() bool {
	return l.Move != nil && l.Tombstone != nil && l.Tombstone.Mode == contract.ModeMove
}

// Home reports whether the ledger, which lies on the named hub, is the site's own: it has not left, and is not on its way there.
func (l *Ledger) Home(hub string) bool {
	return !l.MovedAway() && (!l.Move.UnderWay() || l.Move.From == hub)
}

// Precedes reports whether a move is new to the ledger. One that a reset of the workflow brings back is not.
func (l *Ledger) Precedes(move contract.Move) bool {
	return l.Move == nil || l.Move.ID != move.ID && l.Move.At.Before(move.At)
}

// Leave gives the ledger the tombstone of a move that is done.
func (l *Ledger) Leave(move contract.Move) {
	l.Move, l.Finished, l.Machines = &move, true, nil
	l.Tombstone = &contract.Confirmation{
		Mode: contract.ModeMove, By: move.By, Reason: move.Reason, At: move.At, Incarnation: l.Incarnation,
	}
}

// Hear notes a revision from another hub, unless it is older than the last from there.
func (d *Desired) Hear(r contract.Revision) {
	r.Problems, r.Trailer = contract.Listed(r.Problems), nil
	switch i := slices.IndexFunc(d.Elsewhere, func(e contract.Revision) bool { return e.Hub.Is(r.Hub) && e.Repo == r.Repo }); {
	case i < 0:
		d.Elsewhere = contract.Listed(slices.Insert(d.Elsewhere, 0, r))
	case !r.At.Before(d.Elsewhere[i].At):
		d.Elsewhere[i] = r
	}
}

// DefinedElsewhere returns another hub's revision that defines the site, or nil.
func (d *Desired) DefinedElsewhere() *contract.Revision {
	if i := slices.IndexFunc(d.Elsewhere, func(r contract.Revision) bool { return r.Digest != "" }); i >= 0 {
		return &d.Elsewhere[i]
	}
	return nil
}

// MoveTo names the hub whose paths have a site that its own have dropped, or is empty.
func (d *Desired) MoveTo() string {
	if !d.Removed {
		return ""
	}
	if defined := d.DefinedElsewhere(); defined != nil {
		return defined.Hub.Name
	}
	to := d.Revision.MovedTo
	for _, r := range d.Elsewhere {
		switch {
		case !r.Removed:
			// Unreadable is not absent.
			return r.Hub.Name
		case r.Hub.Name == to && r.At.After(d.Revision.At):
			to = ""
		}
	}
	return to
}

// Heard lists the other hubs that may define the site, for their audits.
func (d *Desired) Heard() (heard []Heard) {
	for _, r := range d.Elsewhere {
		if !r.Removed {
			heard = append(heard, Heard{r.Hub, r.Repo, r.Stamp()})
		}
	}
	return heard
}

// Relocate readies the state for a run on another hub. All that was observed or asked stays behind.
func (s *UnitState) Relocate(from, to contract.Hub) {
	d, own, next := &s.Desired, s.Desired.Revision, contract.Revision{Hub: to}
	d.Elsewhere = slices.DeleteFunc(d.Elsewhere, func(r contract.Revision) bool {
		if r.Hub.Is(to) && next.Digest == "" {
			next = r
		}
		return r.Hub.Is(to)
	})
	if own.Repo != "" {
		own.Hub = contract.Hub{Name: cmp.Or(own.Hub.Name, from.Name), Added: from.Added}
		d.Hear(own)
	}
	d.Revision, d.Path, d.Removed, d.Confirmation, d.Requests = next, next.Path, next.Removed, nil, nil
	d.Applies++
	d.Looks++
	s.Observed = Observed{Incarnation: s.Observed.Incarnation, Former: s.Observed.Former, From: &from}
}

// CheckMovable says why a site with that status cannot begin a move to a hub.
func CheckMovable(s contract.Status, to string) error {
	switch {
	case to == "":
		return errors.New("name the hub in `to`")
	case s.Move.UnderWay():
		return fmt.Errorf("%s is moving to hub %s already", s.Name, s.Move.To)
	case to == s.Hub:
		return fmt.Errorf("%s is on hub %s already", s.Name, to)
	case s.Deprovision != nil:
		return fmt.Errorf("%s is %s; `reprovision` installs it on the hub that defines it", s.Name, s.Phase)
	case s.MoveTo == "":
		return fmt.Errorf("%s is not waiting for a move; first put its definition under the paths of hub %.60s, and of no other",
			s.Name, to)
	case s.MoveTo != to:
		return fmt.Errorf("the repository defines %s under hub %s, and not under %.60q", s.Name, s.MoveTo, to)
	case s.Paused:
		return fmt.Errorf("%s is paused; `resume` it first", s.Name)
	case s.Upgrade != "":
		return fmt.Errorf("%s is being upgraded; wait for that, or run `ztpflow upgrade abort %[1]s`", s.Name)
	case s.Rollout != "":
		return fmt.Errorf("rollout %s is working on %s; wait for it, or abort it", s.Rollout, s.Name)
	case s.Removing != "":
		return fmt.Errorf("%s is removing node %s; put it back under the paths of hub %s until that has ended", s.Name, s.Removing, s.Hub)
	default:
		return nil
	}
}
