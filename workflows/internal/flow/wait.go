package flow

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// MaxEvents is the length of history at which a run continues as new.
const MaxEvents = 1000

// HistoryIsLong reports whether the run should continue as new.
func HistoryIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() >= MaxEvents || info.GetContinueAsNewSuggested()
}

// Wait blocks until a signal arrives, woken is true, or the time has come, if one is given.
func (in *Inbox) Wait(ctx workflow.Context, until time.Time, woken func() bool) error {
	due := func() bool { return false }
	if !until.IsZero() {
		timed, cancel := workflow.WithCancel(ctx)
		defer cancel()
		due = workflow.NewTimer(timed, until.Sub(workflow.Now(ctx))).IsReady
	}
	return workflow.Await(ctx, func() bool { return woken() || in.Pending() || due() })
}

// Settle leaves no update unanswered and no signal untaken, before a run ends.
func (in *Inbox) Settle(ctx workflow.Context) error {
	if err := workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) }); err != nil {
		return err
	}
	in.Drain()
	return nil
}

// Alarm is one timer for all of a workflow's deadlines. It may ring early, so a deadline that only
// moves later costs no event.
type Alarm struct {
	at     time.Time
	timer  workflow.Future
	cancel workflow.CancelFunc
}

// Rang reports whether the timer has fired.
func (a *Alarm) Rang() bool { return a.timer != nil && a.timer.IsReady() }

// Set makes the alarm ring no later than the deadline. One that has passed turns it off.
func (a *Alarm) Set(ctx workflow.Context, deadline time.Time) {
	left := deadline.Sub(workflow.Now(ctx))
	if a.timer != nil && (a.Rang() || left <= 0 || deadline.Before(a.at)) {
		a.cancel()
		a.timer = nil
	}
	if a.timer == nil && left > 0 {
		ctx, a.cancel = workflow.WithCancel(ctx)
		a.at, a.timer = deadline, workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: "Deadline of the wait"})
	}
}

// Earliest passes over zero times.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// LongestRetry is the usual bound on the pause before a failed step is tried again.
const LongestRetry = time.Minute

// Backoff counts the failures in a row of one step.
type Backoff struct {
	Step     string
	failures int
}

// Next returns how long to wait before the step is tried again.
func (b *Backoff) Next(step string, longest time.Duration) time.Duration {
	if b.Step != step {
		*b = Backoff{Step: step}
	}
	b.failures++
	return Doubled(time.Second, b.failures-1, longest)
}

// Doubled returns first, doubled that many times, up to longest.
func Doubled(first time.Duration, times int, longest time.Duration) time.Duration {
	return min(first<<min(times, 20), longest)
}
