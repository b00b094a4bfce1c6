package workflows

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// longestErrand is above the time that the hub's own timeouts allow, so that no write outlives its errand.
	longestErrand = 10 * time.Minute
	firstRetry    = time.Second
	lastRetry     = time.Minute
	// lastRefusedRetry is the longest pause before the hub is asked again for what it refused.
	lastRefusedRetry = 5 * time.Minute
)

// work runs an activity that may write to the hub, and waits for it whatever arrives. Only a
// deprovision overtakes it: that fences the write with a tombstone, and then waits for it too.
func work[In, Out any](ctx workflow.Context, u *unit, summary string, activity func(context.Context, In) (Out, error), in In) (Out, error) {
	return overtakable[Out](ctx, u, summary, func() workflow.Future { return workflow.ExecuteActivity(asWork(ctx, summary), activity, in) })
}

// errand is work of a few requests, as a local activity. It costs one event where work costs six,
// but while it runs the unit takes signals only every few seconds.
func errand[In, Out any](ctx workflow.Context, u *unit, summary string, activity func(context.Context, In) (Out, error), in In) (Out, error) {
	u.onErrand = true
	defer func() { u.onErrand = false }()
	return overtakable[Out](ctx, u, summary, func() workflow.Future {
		return workflow.ExecuteLocalActivity(asErrand(ctx, summary, longestErrand), activity, in)
	})
}

func overtakable[Out any](ctx workflow.Context, u *unit, summary string, start func() workflow.Future) (out Out, err error) {
	// What arrived during the last step may have made this one wrong.
	if u.news {
		return out, errAgain
	}
	future := start()
	living := u.Status.Deprovision == nil
	overtaken := func() bool { return living && u.Status.Deprovision != nil }
	if err := u.await(ctx, func() bool { return future.IsReady() || overtaken() }); err != nil {
		return out, err
	}
	if overtaken() {
		u.inFlight = future
		return out, errAgain
	}
	err = future.Get(ctx, &out)
	return out, u.outcome(ctx, summary, err)
}

// wait runs an activity that waits for the hub, and leaves it as soon as there is news.
func wait[In, Out any](ctx workflow.Context, u *unit, summary string, activity func(context.Context, In) (Out, error), in In) (out Out, err error) {
	if u.interrupted(ctx) {
		return out, errAgain
	}
	// A wait may last for hours, and an earlier failure is no news for that long.
	u.Life.Watched, u.Status.Error = false, ""
	waiting, cancel := workflow.WithCancel(ctx)
	future := workflow.ExecuteActivity(asWait(waiting, summary), activity, in)
	if err := u.await(ctx, func() bool { return future.IsReady() || u.interrupted(ctx) }); err != nil {
		return out, err
	}
	if !future.IsReady() {
		cancel()
		return out, errAgain
	}
	err = future.Get(ctx, &out)
	return out, u.outcome(ctx, summary, err)
}

func (u *unit) interrupted(ctx workflow.Context) bool {
	return u.news || historyIsLong(ctx) || !u.Cutoff.IsZero() && !u.clock().Before(u.Cutoff)
}

// failure is a step that keeps failing.
type failure struct {
	step  string
	delay time.Duration
}

// next returns how long to wait before the step is tried again.
func (f *failure) next(step string, longest time.Duration) time.Duration {
	if f.step != step {
		*f = failure{step: step}
	}
	f.delay = min(max(2*f.delay, firstRetry), longest)
	return f.delay
}

// doubling returns first, doubled that many times, up to longest.
func doubling(first time.Duration, times int, longest time.Duration) time.Duration {
	return min(first<<min(times, 20), longest)
}

// outcome turns an activity's failure into a wait that says what failed. Work is never dropped.
func (u *unit) outcome(ctx workflow.Context, step string, err error) error {
	refusal, _ := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case err == nil:
		if u.Status.Error = ""; u.failure.step == step {
			u.failure = failure{}
		}
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case refusal != nil && refusal.Type() == wire.ErrorFenced:
		u.doubt()
		return errAgain
	default:
		u.Status.Error = causeOf(err)
		return u.sleep(ctx, u.failure.next(step, lastRetry))
	}
}

// sleep waits for news, or for the given time if that is not zero, and returns errAgain.
func (u *unit) sleep(ctx workflow.Context, longest time.Duration) error {
	_, err := u.sleepUntil(ctx, longest, func() bool { return false })
	return err
}

func (u *unit) sleepUntil(ctx workflow.Context, longest time.Duration, awake func() bool) (timedOut bool, err error) {
	rang := func() bool { return false }
	if longest > 0 {
		timed, cancel := workflow.WithCancel(ctx)
		defer cancel()
		rang = workflow.NewTimer(timed, longest).IsReady
	}
	if err := u.await(ctx, func() bool { return rang() || awake() || u.interrupted(ctx) }); err != nil {
		return false, err
	}
	return rang(), errAgain
}

// park waits, with no activity, until the watcher sees the hub change or there is news.
func (u *unit) park(ctx workflow.Context) error {
	if !u.Life.Watched {
		u.Life.Current = false
		return errAgain
	}
	// Nothing on the hub shows that a right has been granted, or that a webhook has relented.
	var longest time.Duration
	if u.Life.Refused && !u.Status.Paused {
		longest = u.failure.next("refused", lastRefusedRetry)
	}
	if lull := u.Life.Drift.nextLook().Sub(u.clock()); u.Life.Look.Drifted && lull > 0 && (longest == 0 || lull < longest) {
		_, err := u.sleepUntil(ctx, lull, func() bool { return !u.Life.Current })
		return err
	}
	timedOut, err := u.sleepUntil(ctx, longest, func() bool { return !u.Life.Current })
	u.Due = u.Due || timedOut
	return err
}

// look reads the hub live, unless the last reading still holds.
func (u *unit) look(ctx workflow.Context) error {
	if u.Life.Current {
		return nil
	}
	u.Life.Watch.Unit = u.Status.UnitID
	wakes := u.wakes
	look, err := work(ctx, u, "Look at the hub", units.Observe, u.Life.Watch)
	if err == nil {
		u.saw(look, wakes)
	}
	return err
}

// saw takes a reading that the watcher knows of. wakes is the count from before it was asked for.
func (u *unit) saw(look wire.Look, wakes int) {
	u.Life.Look, u.Life.Current, u.Life.Watched = look, u.wakes == wakes, true
}

// await is the one place where a unit blocks. It takes signals, marks a wait that has passed
// its deadline, and keeps the unit's history and what Temporal shows of it up to date.
func (u *unit) await(ctx workflow.Context, done func() bool) error {
	for {
		if u.inbox.drain(); done() {
			return nil
		}
		if u.record(ctx) {
			continue
		}
		u.Status.Stalled = !u.Deadline.IsZero() && !u.clock().Before(u.Deadline)
		ahead := slices.DeleteFunc([]time.Time{u.Deadline, u.Cutoff, u.HistoryRequest.Retry}, func(t time.Time) bool { return !t.After(u.clock()) })
		u.alarm.set(ctx, earliest(ahead...))
		if err := u.publish(ctx); err != nil {
			return err
		}
		news, noted := u.news, len(u.HistoryRequest.Unrecorded)
		if err := workflow.Await(ctx, func() bool {
			return done() || u.inbox.pending() || u.alarm.rang() || u.news != news || len(u.HistoryRequest.Unrecorded) != noted
		}); err != nil {
			return err
		}
	}
}

// alarm is one timer for all of a unit's deadlines. It may ring early, so a deadline that only
// moves later costs no event.
type alarm struct {
	at     time.Time
	timer  workflow.Future
	cancel workflow.CancelFunc
}

func (a *alarm) rang() bool { return a.timer != nil && a.timer.IsReady() }

func (a *alarm) set(ctx workflow.Context, deadline time.Time) {
	left := deadline.Sub(workflow.Now(ctx))
	if a.timer != nil && (a.rang() || left <= 0 || deadline.Before(a.at)) {
		a.cancel()
		a.timer = nil
	}
	if a.timer == nil && left > 0 {
		ctx, a.cancel = workflow.WithCancel(ctx)
		a.at, a.timer = deadline, workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: "Deadline of the wait"})
	}
}
