// Package unit is the life that sites, policy sets and resources share. A unit holds what is desired
// of it, what it has observed, and one job, which a pure function chooses from those two.
package unit

import (
	"errors"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Unit is one run of a unit's workflow.
type Unit struct {
	*wire.UnitState
	ID    contract.UnitID
	Inbox flow.Inbox
	Now   func() time.Time

	kind Kind
	log  log.Logger
	// job names the one in hand. It is empty once something has arrived that makes it start over.
	job string
	// inFlight is a write that a deprovision overtook, and has to wait for.
	inFlight workflow.Future
	backoff  flow.Backoff
	alarm    flow.Alarm
	// published is the memo that was last written, so that only a change costs an event.
	published string
	lastEvent time.Time
}

// Kind is what a kind of unit adds to the shared life.
type Kind interface {
	// Next chooses the job. It changes nothing, and calls this package's Next for the shared ones.
	Next() string
	// Due is when Next may choose another job though nothing has arrived. It may be zero.
	Due() time.Time
	// Looked is told of each look at the hub, and Enrolled of each ledger that is read.
	Looked(wire.Look)
	Enrolled(found wire.Enrolment, newIncarnation bool)
	// Describe adds to the status, and Mark to the memo's bookmark.
	Describe(*contract.Status)
	Mark(*wire.Bookmark)
}

// Jobs are lines of steps, by name. A job always begins at its first step, so each step passes at once
// if what it brings about holds already.
type Jobs map[string][]func(workflow.Context) error

// ErrSuperseded ends a job because Next now chooses another, or the same one from its start.
var ErrSuperseded = errors.New("another job comes first")

// failure is an activity that failed. The unit shows it, and tries the job again without end.
type failure struct {
	step string
	error
}

func (f failure) Unwrap() error { return f.error }

// Live runs one job after another, until the unit ends or its history is long. state is what the next run gets.
func Live[State any](ctx workflow.Context, u *Unit, jobs Jobs, state *State) error {
	for {
		u.Inbox.Drain()
		if u.Observed.Home != nil {
			there, err := u.relocate(ctx)
			if err != nil {
				return err
			}
			return workflow.NewContinueAsNewError(there, u.ID.Kind.Workflow(), state)
		}
		if u.mustContinueAsNew(ctx) {
			if err := u.settle(ctx); err != nil {
				return err
			}
			return workflow.NewContinueAsNewError(ctx, u.ID.Kind.Workflow(), state)
		}
		u.job = u.kind.Next()
		err := u.run(ctx, jobs[u.job])
		failed, retry := errors.AsType[failure](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case retry:
			u.Shown.Error = flow.CauseOf(failed)
			err = u.Sleep(ctx, u.Now().Add(u.backoff.Next(failed.step, flow.LongestRetry)))
		case err == nil && endsTheUnit(u.job):
			// What arrives at the last moment may call the end off.
			if err := u.settle(ctx); err != nil || !u.superseded() {
				return err
			}
		}
		if err != nil && !errors.Is(err, ErrSuperseded) {
			return err
		}
	}
}

func (u *Unit) run(ctx workflow.Context, steps []func(workflow.Context) error) error {
	for _, step := range steps {
		if err := u.Check(ctx); err != nil {
			return err
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// StartOver ends the job in hand, for something that arrived which its steps may not reflect.
func (u *Unit) StartOver() { u.job = "" }

func (u *Unit) superseded() bool { return u.job != u.kind.Next() }

// Check returns ErrSuperseded if the job in hand must not go on.
func (u *Unit) Check(ctx workflow.Context) error {
	if u.superseded() || u.Observed.Home != nil || u.mustContinueAsNew(ctx) {
		return ErrSuperseded
	}
	return nil
}

func (u *Unit) mustContinueAsNew(ctx workflow.Context) bool {
	return flow.HistoryIsLong(ctx) && (u.inFlight == nil || u.inFlight.IsReady())
}

func (u *Unit) settle(ctx workflow.Context) error {
	u.record(ctx)
	if err := u.Inbox.Settle(ctx); err != nil {
		return err
	}
	return u.publish(ctx)
}

// Owner is who the unit writes to the hub as.
func (u *Unit) Owner() wire.Owner { return wire.Owner{Unit: u.ID, Incarnation: u.Observed.Incarnation} }

// Claim is Owner with the unit's repository.
func (u *Unit) Claim() wire.Claim {
	return wire.Claim{Owner: u.Owner(), Repo: u.Desired.Revision.Repo, From: u.Observed.From}
}
