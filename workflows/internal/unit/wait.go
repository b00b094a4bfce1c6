package unit

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const (
	// localTimeout is above the time that the hub's own timeouts allow, so that no write outlives its activity.
	localTimeout = 10 * time.Minute
	// longestRefusedRetry is the longest pause before the hub is asked again for what it refused.
	longestRefusedRetry = 5 * time.Minute
)

// Work runs an activity that may write to the hub, and waits for it whatever arrives. Only a
// deprovision overtakes it: that fences the write with a tombstone, and then waits for it too.
func Work[In, Out any](ctx workflow.Context, u *Unit, summary string, activity flow.Activity[In, Out], in In) (Out, error) {
	start := func() workflow.Future { return workflow.ExecuteActivity(flow.AsWork(ctx, summary), activity, in) }
	return write[Out](ctx, u, summary, start, u.publish)
}

// Local is Work of a few requests, as a local activity. It costs one event where Work costs six, but while it
// runs the unit takes signals only every few seconds. It is over before a new memo could be seen, so it writes none.
func Local[In, Out any](ctx workflow.Context, u *Unit, summary string, activity flow.Activity[In, Out], in In) (Out, error) {
	start := func() workflow.Future {
		return workflow.ExecuteLocalActivity(flow.AsLocal(ctx, summary, localTimeout), activity, in)
	}
	return write[Out](ctx, u, summary, start, func(workflow.Context) error { return nil })
}

type publisher func(workflow.Context) error

func write[Out any](ctx workflow.Context, u *Unit, step string, start func() workflow.Future, publish publisher) (Out, error) {
	var none Out
	// What arrived during the last activity may have made this one wrong.
	if u.job == "" {
		return none, ErrSuperseded
	}
	future, living := start(), u.Desired.Confirmation == nil
	overtaken := func() bool { return living && u.Desired.Confirmation != nil }
	if err := u.await(ctx, time.Time{}, publish, func() bool { return future.IsReady() || overtaken() }); err != nil {
		return none, err
	}
	if overtaken() {
		u.inFlight = future
		return none, ErrSuperseded
	}
	return resultOf[Out](ctx, u, step, future)
}

// Wait runs an activity that waits for the hub, and leaves it as soon as the job is superseded.
func Wait[In, Out any](ctx workflow.Context, u *Unit, activity flow.Activity[In, Out], in In) (none Out, err error) {
	if err := u.Check(ctx); err != nil {
		return none, err
	}
	// A wait may last for hours, and an earlier failure is no news for that long.
	u.Observed.Fingerprint, u.Shown.Error = "", ""
	waiting, cancel := workflow.WithCancel(ctx)
	future := workflow.ExecuteActivity(flow.AsWait(waiting, u.message()), activity, in)
	if err := u.sleep(ctx, time.Time{}, future.IsReady); err != nil {
		cancel()
		return none, err
	}
	return resultOf[Out](ctx, u, u.job, future)
}

func resultOf[Out any](ctx workflow.Context, u *Unit, step string, future workflow.Future) (out Out, err error) {
	switch err := future.Get(ctx, &out); {
	case flow.IsOfType(err, wire.ErrorFenced):
		u.rereadLedger()
		return out, ErrSuperseded
	case err != nil:
		return out, failure{step, err}
	}
	if u.Shown.Error = ""; u.backoff.Step == step {
		u.backoff = flow.Backoff{}
	}
	return out, nil
}

// Park waits, with no activity, until the watcher sees the hub change or something arrives. Either supersedes the job.
func (u *Unit) Park(ctx workflow.Context) error {
	o := &u.Observed
	if o.Fingerprint == "" {
		u.Desired.Looks++
		return ErrSuperseded
	}
	var reapply time.Time
	// Nothing on the hub shows that a right has been granted, or that a webhook has relented.
	if o.Applied.Refused && !u.Desired.Paused {
		reapply = u.Now().Add(u.backoff.Next("refused", longestRefusedRetry))
	}
	if due := driftDue(o.Drift); o.Look.Drifted && !u.Desired.Paused && due.After(u.Now()) {
		reapply = flow.Earliest(reapply, due)
	}
	if thaws := o.Applied.Thaws; !thaws.IsZero() && !u.Desired.Paused {
		// The worker's clock, which says whether a freeze holds, may be behind Temporal's.
		reapply = flow.Earliest(reapply, u.Now().Add(max(thaws.Sub(u.Now()), time.Second)))
	}
	if err := u.Sleep(ctx, reapply); err != nil {
		return err
	}
	if !driftIsDue(o, u.Now()) {
		u.Desired.Applies++
	}
	return ErrSuperseded
}

// Sleep waits until the given time, or for ever if that is zero, unless the job is superseded first.
func (u *Unit) Sleep(ctx workflow.Context, until time.Time) error {
	return u.sleep(ctx, until, func() bool { return false })
}

func (u *Unit) sleep(ctx workflow.Context, until time.Time, woken func() bool) error {
	over := func() bool { return woken() || !until.IsZero() && !u.Now().Before(until) }
	if err := u.await(ctx, until, u.publish, func() bool { return over() || u.Check(ctx) != nil }); err != nil || over() {
		return err
	}
	return ErrSuperseded
}

// Await waits for a future, whatever arrives.
func (u *Unit) Await(ctx workflow.Context, future workflow.Future) error {
	return u.await(ctx, time.Time{}, u.publish, future.IsReady)
}

// await is where a unit blocks. It takes signals, wakes for each deadline, and keeps the unit's history
// and what Temporal shows of it up to date.
func (u *Unit) await(ctx workflow.Context, until time.Time, publish publisher, done func() bool) error {
	for {
		if u.Inbox.Drain(); done() {
			return nil
		}
		if u.record(ctx) {
			continue
		}
		deadlines := []time.Time{until, u.Shown.Deadline, u.History.Retry, u.kind.Due()}
		u.alarm.Set(ctx, flow.Earliest(slices.DeleteFunc(deadlines, func(t time.Time) bool { return !t.After(u.Now()) })...))
		if err := publish(ctx); err != nil {
			return err
		}
		accepted := u.Inbox.Accepted
		woken := func() bool { return done() || u.alarm.Rang() || u.Inbox.Accepted != accepted }
		if err := u.Inbox.Wait(ctx, time.Time{}, woken); err != nil {
			return err
		}
	}
}
