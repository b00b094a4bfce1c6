package unit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const (
	// Retention is how long the workflow of a deprovisioned unit stays once Git has dropped it too.
	Retention = 30 * 24 * time.Hour
	// MoveTime is how long other units get to take over the objects of a set that is gone from Git.
	MoveTime = 30 * time.Second
)

// ShowRemoval is all that the unit does about a commit that removes it.
func (u *Unit) ShowRemoval(workflow.Context) error {
	u.Hold(contract.PendingDeprovision, contract.ReasonRemovedFromGit, "kind", string(u.ID.Kind), "name", u.ID.Name)
	return nil
}

// Hold is Enter for a unit that its hub's paths have dropped, and that so neither applies nor watches anything.
func (u *Unit) Hold(phase contract.Phase, reason contract.Reason, params ...string) {
	u.Observed.Applies, u.Observed.Fingerprint, u.Shown.Commit = u.Desired.Applies, "", u.Desired.Revision.Commit
	u.Desired.Looks++
	u.Enter(phase, reason, params...)
}

// AwaitConfirmation keeps a unit that is gone from Git as it is, until somebody confirms or Git brings it
// back. It ends only for a unit that has nothing on the hub.
func (u *Unit) AwaitConfirmation(ctx workflow.Context) error {
	for {
		forgotten, err := Work(ctx, u, "See whether anything is on the hub", flow.Units.Forget, u.Claim())
		if err = cmp.Or(err, u.Check(ctx)); err != nil {
			return err
		}
		if forgotten {
			u.Enter(contract.Deprovisioned, contract.ReasonNothingOnHub)
			return nil
		}
		var again time.Time
		if u.ID.Kind != contract.KindSite && u.Now().Sub(u.Shown.Since) < MoveTime {
			again = u.Now().Add(MoveTime)
		}
		if err := u.Sleep(ctx, again); err != nil {
			return err
		}
	}
}

// WriteTombstone comes first, since a write that is already under way reads the tombstone and stops.
func (u *Unit) WriteTombstone(ctx workflow.Context) error {
	if u.Observed.Ledger == wire.LedgerTombstone {
		return nil
	}
	request := wire.TombstoneRequest{Claim: u.Claim(), Confirmation: *u.Desired.Confirmation, Version: u.Shown.Version}
	if request.Confirmation.Mode == contract.ModeReinstall {
		request.Revision = u.Observed.Good
	}
	ledger, err := Work(ctx, u, "Write the tombstone", flow.Units.Entomb, request)
	if flow.IsOfType(err, contract.ErrorRefused) {
		return u.refuseReinstall(ctx, flow.CauseOf(err))
	}
	// Another confirmation may have taken the place of this one meanwhile.
	if err = cmp.Or(err, u.Check(ctx)); err != nil {
		return err
	}
	if u.follow(wire.Enrolment{Ledger: ledger}); ledger.Tombstone != nil {
		return nil
	}
	const void = "the confirmation was for an earlier provisioning, and nothing was deleted"
	u.Desired.Confirmation = nil
	u.Inbox.Refuse(contract.CommandDeprovision, errors.New(void))
	u.NoteOutcome(contract.CommandDeprovision, void)
	u.Enter(contract.Pending, contract.ReasonReadingLedger)
	return u.AwaitWrite(ctx)
}

// refuseReinstall leaves the unit as it was, for a reinstall that the hub has shown could not be carried through.
func (u *Unit) refuseReinstall(ctx workflow.Context, why string) error {
	found, err := Local(ctx, u, "Read the ledger on the hub", flow.Units.Enrol, u.Claim())
	if err = cmp.Or(err, u.Check(ctx)); err != nil {
		return err
	}
	// The confirmation has ended a pause, which the ledger still has.
	u.Desired.Confirmation, u.Desired.Paused = nil, found.Paused
	u.follow(found)
	u.Inbox.Refuse(contract.CommandReinstall, errors.New(why))
	u.NoteOutcome(contract.CommandReinstall, why)
	u.Enter(contract.Pending, contract.ReasonReadingLedger)
	return u.AwaitWrite(ctx)
}

// AwaitWrite waits for the write that the deprovision overtook, if there is one.
func (u *Unit) AwaitWrite(ctx workflow.Context) error {
	if u.inFlight == nil {
		return nil
	}
	if u.Desired.Confirmation != nil {
		u.Enter(contract.Detaching, contract.ReasonAwaitingWrite)
	}
	err := u.Await(ctx, u.inFlight)
	u.inFlight = nil
	return err
}

// Force removes the finalizers of a force, if one was accepted, from what is being deleted at that moment.
// With a node, that is only the node's objects.
func (u *Unit) Force(ctx workflow.Context, node *wire.Node) error {
	request := u.Desired.Requests[contract.CommandForce]
	if request == nil {
		return nil
	}
	named := strings.Join(request.Names, ", ")
	forcing := wire.Forcing{Owner: u.Owner(), Finalizers: request.Names, Node: node}
	done, err := Work(ctx, u, "Remove the finalizers "+named, flow.Units.Force, forcing)
	if err != nil {
		return err
	}
	if u.Desired.Served(contract.CommandForce, request); len(done) > 0 {
		u.NoteOutcome(contract.CommandForce, "force removed "+strings.Join(done, "; "))
		return nil
	}
	u.Inbox.Refuse(contract.CommandForce,
		fmt.Errorf("nothing that is being deleted has any of the finalizers %s; take their names from the status", named))
	u.NoteOutcome(contract.CommandForce, "force removed nothing")
	return nil
}

// Detach deletes the unit's bindings and its ManagedCluster, and waits for them to go.
func (u *Unit) Detach(ctx workflow.Context) error {
	if err := u.Force(ctx, nil); err != nil {
		return err
	}
	u.Observed.Teardown.Phase = cmp.Or(u.Observed.Teardown.Phase, contract.Detaching)
	return u.tearDown(ctx, contract.Detaching, flow.Units.Detach)
}

// Delete deletes the rest of the unit in order.
func (u *Unit) Delete(ctx workflow.Context) error {
	return u.tearDown(ctx, contract.Deleting, flow.Units.Delete)
}

func (u *Unit) tearDown(ctx workflow.Context, phase contract.Phase, advance flow.Activity[wire.TeardownWait, wire.TeardownStep]) error {
	for u.Observed.Teardown.Phase == phase {
		known := u.Observed.Teardown
		wait := Waiting{Phase: phase, For: cmp.Or(known.Step, "start"), Timeout: known.Deadline}
		u.EnterWait(wait, contract.ReasonTearingDown, "detail", known.Message, "finalizers", known.Finalizers)
		next, err := Wait(ctx, u, advance, wire.TeardownWait{Owner: u.Owner(), Known: known.TeardownState})
		// A deprovision that has taken the place of a reinstall starts over.
		if err = cmp.Or(err, u.Check(ctx)); err != nil {
			return err
		}
		u.Observed.Teardown = next
		u.Desired.Looks++
	}
	return nil
}

// StayDeprovisioned keeps the unit so, whatever Git says. It ends once Git has not defined the unit for a long time.
func (u *Unit) StayDeprovisioned(ctx workflow.Context) error {
	d, o := &u.Desired, &u.Observed
	reason, isSite := contract.ReasonDeleted, u.ID.Kind == contract.KindSite
	if d.Confirmation.Mode == contract.ModeRelease {
		reason = contract.ReasonReleased
	}
	if d.Confirmation.Wipe {
		reason = contract.ReasonWiped
	}
	inGit := !d.Removed || d.MoveTo() != ""
	u.Enter(contract.Deprovisioned, reason, "detail", o.Teardown.Message, "site", flow.Flag(isSite), "inGit", flow.Flag(inGit))
	u.Shown.Version, u.Shown.Compliance = "", nil
	var end time.Time
	if !inGit {
		end = u.Now().Add(Retention)
	}
	if !isSite || d.Confirmation.Mode != contract.ModeDelete {
		return u.Sleep(ctx, end)
	}
	return u.awaitLateWrites(ctx, end)
}

// awaitLateWrites has the teardown run again if a write lands after it.
func (u *Unit) awaitLateWrites(ctx workflow.Context, end time.Time) error {
	o := &u.Observed
	o.Watch = wire.Watch{Remains: true, Unit: u.ID}
	outdated := func() bool { return o.Looks != u.Desired.Looks }
	for {
		if outdated() {
			if err := u.Look(ctx); err != nil {
				return err
			}
		}
		if o.Look.Remains && u.Check(ctx) == nil {
			o.Teardown = wire.TeardownStep{}
			return ErrSuperseded
		}
		if err := u.sleep(ctx, end, outdated); err != nil || !outdated() {
			return err
		}
	}
}

// ClearTombstone starts the unit's next incarnation.
func (u *Unit) ClearTombstone(ctx workflow.Context) error {
	// Commands are checked against this request, and a reinstall comes here without one.
	u.reprovision()
	ledger, err := Work(ctx, u, "Clear the tombstone", flow.Units.Revive, u.Claim())
	if err != nil {
		return err
	}
	if ledger.Incarnation != u.Observed.Incarnation {
		u.Observed.Retire()
	}
	delete(u.Desired.Requests, contract.CommandReprovision)
	u.Desired.Confirmation = nil
	u.follow(wire.Enrolment{Ledger: ledger})
	return nil
}

func (u *Unit) reprovision() {
	u.Desired.Ask(contract.CommandReprovision, wire.Request{})
	u.Observed.Watch = wire.Watch{}
	u.Enter(contract.Pending, contract.ReasonClearingTombstone)
}
