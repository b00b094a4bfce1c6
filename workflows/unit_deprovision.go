package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// mourning is how long the workflow of a deprovisioned unit stays once Git has dropped it too.
	mourning = 30 * 24 * time.Hour
	// handover is how long other units get to take over the objects of a set that is gone.
	handover = 30 * time.Second
)

// hold keeps a unit that is gone from Git as it is, until somebody confirms or Git brings it
// back. Only a unit with nothing on the hub just ends.
func (u *unit) hold(ctx workflow.Context) error {
	u.enterHold()
	forgotten, err := work(ctx, u, "See whether anything is on the hub", units.Forget, u.claim())
	switch {
	case err != nil:
		return err
	case u.news:
		return errAgain
	case forgotten:
		u.enter(contract.Deprovisioned, "gone from Git, with nothing on the hub; defining it again provisions it")
		return errEnded
	case u.Status.Kind != contract.KindSite && u.clock().Sub(u.Status.Since) < handover:
		return u.sleep(ctx, handover)
	default:
		return u.sleep(ctx, 0)
	}
}

func (u *unit) enterHold() {
	u.Status.Busy, u.Status.Commit, u.Life.Current, u.Life.Watched = false, u.Revision.Commit, false, false
	u.enter(contract.PendingDeprovision, fmt.Sprintf(
		"gone from Git, and nothing has been deleted; put it back, or confirm with `ztpflow %s deprovision %s --confirm %[2]s`", u.Status.Kind, u.Status.Name))
}

// deprovision takes a unit from its confirmation to its end.
func (u *unit) deprovision(ctx workflow.Context) error {
	if u.Life.Reviving {
		return u.revive(ctx)
	}
	return inOrder(ctx, u.entomb, u.awaitInFlight, u.force, u.detach, u.delete, u.mourn)
}

// entomb comes first, since a write that is already under way reads the tombstone and stops.
func (u *unit) entomb(ctx workflow.Context) error {
	if u.Life.Entombed {
		return nil
	}
	confirmed := u.Status.Deprovision
	ledger, err := work(ctx, u, "Write the tombstone", units.Entomb, wire.TombstoneRequest{Claim: u.claim(), Confirmation: *confirmed})
	if err != nil || u.Status.Deprovision != confirmed {
		return cmp.Or(err, errAgain)
	}
	if u.follow(ledger); u.Life.Entombed {
		return nil
	}
	u.Status.Deprovision = nil
	const void = "the confirmation was for an earlier provisioning, and nothing was deleted"
	u.refuse(contract.CommandDeprovision, errors.New(void))
	u.noteOutcome(contract.CommandDeprovision, void)
	u.enter(contract.Pending, "reading the hub again")
	return cmp.Or(u.awaitInFlight(ctx), errAgain)
}

func (u *unit) awaitInFlight(ctx workflow.Context) error {
	if u.inFlight == nil {
		return nil
	}
	if u.Life.Entombed {
		u.enter(contract.Detaching, "waiting for a write that was already under way to end")
	}
	err := u.await(ctx, u.inFlight.IsReady)
	u.inFlight = nil
	return err
}

func (u *unit) detach(ctx workflow.Context) error {
	if u.Life.Teardown.Phase == "" {
		u.Life.Teardown.TeardownState = wire.TeardownState{Phase: contract.Detaching, Message: "starting to detach"}
	}
	return u.tearDown(contract.Detaching, func(known wire.TeardownWait) (wire.TeardownStep, error) {
		return wait(ctx, u, known.Known.Message, units.Detach, known)
	})
}

func (u *unit) delete(ctx workflow.Context) error {
	return u.tearDown(contract.Deleting, func(known wire.TeardownWait) (wire.TeardownStep, error) {
		return wait(ctx, u, known.Known.Message, units.Delete, known)
	})
}

func (u *unit) tearDown(phase contract.Phase, advance func(wire.TeardownWait) (wire.TeardownStep, error)) error {
	for u.Life.Teardown.Phase == phase {
		known, confirmed := u.Life.Teardown, u.Status.Deprovision
		u.waitIn(phase, cmp.Or(known.Step, "start"), known.Deadline, known.Message)
		next, err := advance(wire.TeardownWait{Owner: u.owner(), Known: known.TeardownState})
		// A deprovision that has taken the place of a reinstall starts over.
		if err != nil || u.Status.Deprovision != confirmed {
			return cmp.Or(err, errAgain)
		}
		u.Life.Teardown, u.Life.Current = next, false
	}
	return nil
}

// mourn keeps a deprovisioned unit so, whatever Git says, and sweeps up any write that lands late.
// Only a reinstall goes straight on.
func (u *unit) mourn(ctx workflow.Context) error {
	if u.Life.Teardown.Phase != contract.Deprovisioned {
		return errAgain // The sweep found something of an earlier step.
	}
	if u.reinstalling() {
		u.reprovision()
		return errAgain
	}
	u.enter(contract.Deprovisioned, u.epitaph())
	deletedSite := u.Status.Kind == contract.KindSite && u.Status.Deprovision.Mode == contract.ModeDelete
	u.Status.Version, u.Status.Compliance = "", nil
	if deletedSite {
		u.Life.Watch = wire.Watch{Remains: true, Unit: u.Status.UnitID}
		if err := u.look(ctx); err != nil {
			return err
		}
		if u.Life.Look.Remains && !u.Life.Reviving {
			u.Life.Teardown = wire.TeardownStep{}
			return errAgain
		}
	}
	var longest time.Duration
	if u.Status.Removed {
		longest = mourning
	}
	timedOut, err := u.sleepUntil(ctx, longest, func() bool { return deletedSite && !u.Life.Current })
	if timedOut && !u.news {
		return errEnded
	}
	return err
}

// reinstalling is false for a reinstall that has been carried out already, and has come back with a backup of the hub.
func (u *unit) reinstalling() bool {
	d := u.Status.Deprovision
	return d != nil && d.Mode == contract.ModeReinstall && !slices.Contains(u.Former, d.Incarnation)
}

func (u *unit) epitaph() string {
	text := "deleted from the hub"
	if u.Status.Deprovision.Mode == contract.ModeRelease {
		text = "released: its objects stay on the hub, without the marks of ztpflow"
	} else if u.Status.Kind == contract.KindSite {
		text += "; its machines were not wiped by ztpflow, and an installed cluster keeps running"
	}
	if u.Life.Teardown.Message != "" {
		text += "; " + u.Life.Teardown.Message
	}
	if !u.Status.Removed {
		text += "; Git still defines it, and only `reprovision` applies it again"
	}
	return text
}

func (u *unit) revive(ctx workflow.Context) error {
	ledger, err := work(ctx, u, "Lift the tombstone", units.Revive, u.claim())
	if err != nil {
		return err
	}
	if ledger.Incarnation != u.Status.Incarnation {
		u.Former = contract.Listed(slices.Insert(u.Former, 0, u.Status.Incarnation))
	}
	u.Status.Deprovision, u.Life.Reviving, u.Status.Busy = nil, false, true
	u.follow(ledger)
	return errAgain
}
