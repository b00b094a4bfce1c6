package unit

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Start opens a run on the given state, which is zero unless the run was started with one.
func Start(ctx workflow.Context, state *wire.UnitState, given bool, kind Kind) (*Unit, error) {
	info := workflow.GetInfo(ctx)
	id, err := contract.ParseUnitID(info.WorkflowExecution.ID)
	if err != nil {
		return nil, flow.Refused(err)
	}
	// A state that was typed could hold a confirmation. A retry or a schedule hands it to a run that looks continued.
	continued := info.ContinuedExecutionRunID != "" && info.Attempt <= 1 && info.CronSchedule == ""
	if given && !continued && state.Predecessor == "" {
		return nil, flow.Refused(errors.New("a unit's workflow takes no input; `ztpflow sync` starts it again"))
	}
	checkGeneration(ctx, !given || state.Generation == wire.Generation)
	u := &Unit{UnitState: state, ID: id, Now: func() time.Time { return workflow.Now(ctx) }, kind: kind, log: workflow.GetLogger(ctx)}
	if !given {
		u.Generation = wire.Generation
		u.Enter(contract.Pending, contract.ReasonAwaitingDefinition)
	}
	return u, u.openInbox(ctx)
}

// checkGeneration panics in a run of another release. That fails only the task, so the run stays as it is.
func checkGeneration(ctx workflow.Context, inputIsOurs bool) {
	ours := false
	defer func() {
		if !ours {
			flow.ReportOldRun(ctx)
		}
	}()
	// An earlier generation's history has no such marker, and the SDK itself may panic at that.
	generation, err := flow.Once(ctx, "Note the generation", func() int { return wire.Generation })
	if ours = err == nil && generation == wire.Generation && inputIsOurs; !ours {
		panic(workflow.GetInfo(ctx).WorkflowExecution.ID + " was started by another release, and waits to be handed over")
	}
}

// TakeOver goes on from a run of an earlier generation, if there is one. Until it has read that run's
// history, the unit takes no signal and shows what the run last showed. inherit, if set, gets a site's part.
func (u *Unit) TakeOver(ctx workflow.Context, inherit func(wire.Site)) error {
	if u.Predecessor == "" {
		return nil
	}
	var left wire.Inheritance
	reading := flow.Endlessly(flow.AsWork(ctx, "Read what the last release's run knew"), 10*time.Second)
	predecessor := wire.Predecessor{Unit: u.ID, Run: u.Predecessor}
	if err := workflow.ExecuteActivity(reading, flow.Units.ReadPredecessor, predecessor).Get(ctx, &left); err != nil {
		return err
	}
	if *u.UnitState = left.State.UnitState; u.Shown.Phase == "" {
		u.Enter(contract.Pending, contract.ReasonAwaitingDefinition)
	}
	if inherit != nil {
		inherit(left.State.Site)
	}
	for _, signal := range left.Signals {
		u.Inbox.Deliver(signal.Name, signal.Payload)
	}
	return nil
}

// CheckTakenOver refuses an update that comes during TakeOver.
func (u *Unit) CheckTakenOver() error {
	if u.Predecessor != "" {
		return fmt.Errorf("%s is being handed over from the last release of ztpflow; send this again in a moment", u.ID.Name)
	}
	return nil
}

// AwaitGit holds a unit that has yet to get its first revision.
func (u *Unit) AwaitGit(ctx workflow.Context) error {
	if u.Observed.From != nil {
		if err := u.askGit(ctx); err != nil {
			return err
		}
	}
	return u.Sleep(ctx, time.Time{})
}

// ReadLedger asks the hub who the unit is, since the hub outlives any workflow.
func (u *Unit) ReadLedger(ctx workflow.Context) error {
	if u.Shown.Phase == contract.Pending {
		u.Enter(contract.Pending, contract.ReasonReadingLedger)
	}
	found, err := Local(ctx, u, "Read the ledger on the hub", flow.Units.Enrol, u.Claim())
	if err == nil {
		u.follow(found)
	}
	return err
}

// rereadLedger is for when the hub knows better than this run, as after a reset or a restore. A confirmation
// is put to it again: a ledger that was lost takes it, and one of a later incarnation refuses it.
func (u *Unit) rereadLedger() {
	u.Observed.Ledger, u.Observed.Teardown = "", wire.TeardownStep{}
	u.StartOver()
}

// follow takes the ledger's word for the unit's incarnation and its tombstone.
func (u *Unit) follow(found wire.Enrolment) {
	if u.Observed.Home = found.Home; found.Home != nil {
		return
	}
	if u.Observed.From = nil; found.MovedAway() {
		u.Desired.Confirmation = nil
		u.rereadLedger()
		return
	}
	isNew := found.Incarnation != u.Observed.Incarnation
	if isNew {
		u.Begin(found.Incarnation)
		u.Desired.Paused = u.Desired.Paused || found.Paused
	}
	u.Observed.Ledger = wire.LedgerLive
	if found.Tombstone != nil {
		u.Observed.Ledger, u.Desired.Confirmation = wire.LedgerTombstone, found.Tombstone
	}
	if found.Finished {
		u.Observed.Teardown.Phase = contract.Deprovisioned
	}
	u.kind.Enrolled(found, isNew)
}
