package announce

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// notifier is the workflow "notifications".
type notifier struct{ wire.NotifierState }

// notifications tells the webhook of each trouble once. It goes on taking note while the webhook
// is down, so a trouble that ends meanwhile is told too.
func notifications(ctx workflow.Context, carried wire.NotifierState) error {
	n := &notifier{carried}
	for {
		// A look that is planned serves them all, and keeps its distance from the last.
		if takeLooks(ctx) && n.LookAt.IsZero() {
			n.LookAt = workflow.Now(ctx)
		}
		switch {
		case historyIsLong(ctx):
			return workflow.NewContinueAsNewError(ctx, workflowNotifications, n.NotifierState)
		// Sending comes first, or a steady stream of signals would keep it from its turn.
		case n.hasNews() && !workflow.Now(ctx).Before(n.SendAt):
			n.send(ctx)
		case !n.LookAt.IsZero() && !workflow.Now(ctx).Before(n.LookAt):
			n.look(ctx)
		default:
			if err := awaitLook(ctx, n.nextTask()); err != nil {
				return err
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (n *notifier) hasNews() bool { return n.Sending != nil || len(n.Waiting) > 0 }

func (n *notifier) nextTask() time.Time {
	if n.hasNews() && (n.LookAt.IsZero() || n.SendAt.Before(n.LookAt)) {
		return n.SendAt
	}
	return n.LookAt
}

func (n *notifier) look(ctx workflow.Context) {
	var result wire.TroubleComparison
	if err := workflow.ExecuteActivity(once(ctx, lookTimeout), activityCompare, n.Memory).Get(ctx, &result); err != nil {
		n.LookAt = workflow.Now(ctx).Add(max(n.Interval, firstRetry))
		return
	}
	n.Memory, n.Interval, n.Waiting, n.LookAt = result.Memory, result.Interval, sumOf(n.Waiting, result.News), time.Time{}
	// A worker may never see the state that this look saw, and so not signal its end.
	if len(result.News) > 0 || len(n.Memory.Fading) > 0 {
		n.LookAt = workflow.Now(ctx).Add(n.Interval)
	}
}

func (n *notifier) send(ctx workflow.Context) {
	if n.Sending == nil {
		info := workflow.GetInfo(ctx)
		id := fmt.Sprintf("%s-%d", info.OriginalRunID, workflow.Now(ctx).UnixMilli())
		n.Sending, n.Waiting = &wire.Notification{ID: id, Events: n.Waiting}, nil
	}
	if err := workflow.ExecuteActivity(once(ctx, 3*requestTimeout), activityNotify, *n.Sending).Get(ctx, nil); err != nil {
		n.Retry = nextRetry(n.Retry)
		n.SendAt = workflow.Now(ctx).Add(n.Retry)
		return
	}
	n.Sending, n.Retry, n.SendAt = nil, 0, workflow.Now(ctx).Add(n.Interval)
}
