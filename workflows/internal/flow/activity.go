// Package flow holds what all of ztpflow's workflows share: how they take commands, wait, call
// activities and show themselves in Temporal.
package flow

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
)

// These only name activities, and are never called.
var (
	Units    *activities.Units
	Repos    *activities.Repos
	Rollouts *activities.Rollouts
	Upgrades *activities.Upgrades

	RolloutFiles *activities.RolloutFiles
)

// Activity is one of their methods.
type Activity[In, Out any] = func(context.Context, In) (Out, error)

// RunsOn returns the hub whose task queue the workflow is on, and whose workers take its steps.
func RunsOn(ctx workflow.Context) contract.Hub {
	return contract.HubOfQueue(workflow.GetInfo(ctx).TaskQueueName)
}

// AsWork sets the options of a step that ends by itself. It gives up after a few attempts, so
// that the workflow can say what is failing before it tries again.
func AsWork(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           RunsOn(ctx).TaskQueue(),
		StartToCloseTimeout: time.Hour,
		HeartbeatTimeout:    20 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumAttempts: 3},
		Summary:             summaryLine(summary),
	})
}

// AsWait sets the options of a step that waits for the hub.
func AsWait(ctx workflow.Context, summary string) workflow.Context {
	options := workflow.GetActivityOptions(AsWork(ctx, summary))
	options.TaskQueue = RunsOn(ctx).WaitTaskQueue()
	options.StartToCloseTimeout, options.HeartbeatTimeout = 365*24*time.Hour, 30*time.Second
	return workflow.WithActivityOptions(ctx, options)
}

// AsMove sets the options of a step that needs two hubs. A worker that serves only one declines it at once, and the
// next attempt goes to the worker that has waited longest. The site is paused meanwhile, so a dead worker is missed soon.
func AsMove(ctx workflow.Context, summary string) workflow.Context {
	options := workflow.GetActivityOptions(AsWait(ctx, summary))
	options.HeartbeatTimeout, options.WaitForCancellation = 6*time.Second, true
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 50 * time.Millisecond, BackoffCoefficient: 1, MaximumAttempts: 30}
	return workflow.WithActivityOptions(ctx, options)
}

// AsAttempt sets the options of a single short try. With no heartbeat, the activity's context ends
// when Temporal gives it up, so it cannot change a cluster after an abort has cleaned up.
func AsAttempt(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: RunsOn(ctx).TaskQueue(), StartToCloseTimeout: 30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, Summary: summaryLine(summary),
	})
}

// AsLocal sets the options of a step that runs in the workflow's own task, and is tried once.
func AsLocal(ctx workflow.Context, summary string, timeout time.Duration) workflow.Context {
	return workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: timeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, Summary: summaryLine(summary),
	})
}

// Endlessly has Temporal try an activity again for as long as it fails, with pauses up to longest.
func Endlessly(ctx workflow.Context, longest time.Duration) workflow.Context {
	return workflow.WithRetryPolicy(ctx, temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumInterval: longest})
}

// CauseOf returns what an activity said, without Temporal's wrapping.
func CauseOf(err error) string {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return contract.Clip(failure.Message())
	}
	if _, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		return "the worker stopped answering"
	}
	return contract.Clip(err.Error())
}

// IsOfType reports whether an activity failed with the given type of error.
func IsOfType(err error, name string) bool {
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && failure.Type() == name
}

// Once records what decide returns, and gives the same on every replay.
func Once[T any](ctx workflow.Context, summary string, decide func() T) (result T, err error) {
	options := workflow.SideEffectOptions{Summary: summary}
	err = workflow.SideEffectWithOptions(ctx, options, func(workflow.Context) any { return decide() }).Get(&result)
	return result, err
}
