package announce

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	firstRetry = 2 * time.Second
	lastRetry  = 5 * time.Minute
	// A run hands over early, since the memory of a fleet in trouble makes each event large.
	maxEvents       = 500
	maxHistoryBytes = 2 << 20
)

// once sets the options of an activity that the workflow itself tries again.
func once(ctx workflow.Context, timeout time.Duration) workflow.Context {
	options := workflow.ActivityOptions{StartToCloseTimeout: timeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}}
	return workflow.WithActivityOptions(ctx, options)
}

func nextRetry(last time.Duration) time.Duration { return min(max(2*last, firstRetry), lastRetry) }

func historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() >= maxEvents || info.GetCurrentHistorySize() >= maxHistoryBytes
}

// takeLooks empties the signal's channel, and reports whether it held any.
func takeLooks(ctx workflow.Context) (asked bool) {
	for looks := workflow.GetSignalChannel(ctx, signalLook); looks.ReceiveAsync(nil); {
		asked = true
	}
	return asked
}

// awaitLook waits for a signal, or until the given time if that is not zero.
func awaitLook(ctx workflow.Context, until time.Time) error {
	looks := workflow.GetSignalChannel(ctx, signalLook)
	asked := func() bool { return looks.Len() > 0 }
	if until.IsZero() {
		return workflow.Await(ctx, asked)
	}
	left := until.Sub(workflow.Now(ctx))
	if left <= 0 {
		return ctx.Err()
	}
	_, err := workflow.AwaitWithTimeout(ctx, left, asked)
	return err
}
