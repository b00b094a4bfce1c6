// Package rolloutfile is the life of a rollout's file in Git, from a commit that changes it until its rollout has ended.
package rolloutfile

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

type follower struct {
	wire.FileState
	inbox flow.Inbox
	// woken is true if a signal has come since the last step began. quiet counts the steps since then.
	woken bool
	quiet int
}

// Life acts on each commit that changes the file. What must outlast it is in the file's record on the hub.
func Life(ctx workflow.Context, carried wire.FileState) error {
	f := &follower{FileState: carried}
	if err := f.setup(ctx); err != nil {
		return err
	}
	for f.inbox.Drain(); f.News.Name != "" && (f.woken || !f.Settled); f.inbox.Drain() {
		if flow.HistoryIsLong(ctx) {
			f.Settled = false
			return workflow.NewContinueAsNewError(ctx, wire.WorkflowRolloutFile, f.FileState)
		}
		if err := f.follow(ctx); err != nil {
			return err
		}
		if err := f.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) setup(ctx workflow.Context) error {
	wake := func(struct{}) { f.woken, f.quiet = true, 0 }
	f.inbox.Refuse = func(string, error) {}
	flow.Listen(ctx, &f.inbox, contract.SignalWake, "Look again now. No payload.", wake)
	flow.Listen(ctx, &f.inbox, wire.SignalFileNews, "Sent by ztpflow: what a commit says of the file.", func(news wire.FileNews) {
		f.News = f.News.Then(news)
		wake(struct{}{})
	})
	return workflow.SetQueryHandler(ctx, contract.QueryStatus, func() (wire.FileStatus, error) {
		status := f.Status
		status.Busy = status.Busy || f.inbox.Pending()
		return status, nil
	})
}

func (f *follower) follow(ctx workflow.Context) error {
	shown, state := f.Status, f.FileState
	f.woken, f.Status.Busy = false, true
	var next wire.FileState
	work := workflow.WithRetryPolicy(flow.AsWait(ctx, "Do as the file says"), temporal.RetryPolicy{MaximumAttempts: 1})
	if err := workflow.ExecuteActivity(work, flow.RolloutFiles.FollowRolloutFile, state).Get(ctx, &next); err != nil {
		next = state
		next.Status.Name, next.Status.Commit, next.Status.Note = f.News.Name, f.News.Commit, flow.CauseOf(err)
		next.Phase, next.Settled = "", false
	}
	if f.FileState = next; ctx.Err() != nil || f.Status == shown {
		return ctx.Err()
	}
	var page flow.Details
	page.Add(f.Status.Note != "", "%s", f.Status.Note)
	workflow.SetCurrentDetails(ctx, page.String())
	return workflow.UpsertMemo(ctx, map[string]any{wire.MemoFile: f.Status})
}

// await waits for a signal, and for the rollout's next phase if it runs, or else for the time to look again.
func (f *follower) await(ctx workflow.Context) error {
	if f.Settled || f.inbox.Pending() {
		return nil
	}
	if f.Phase == "" {
		// A commit is usually applied within seconds, and a new site may take hours.
		f.quiet++
		pause := flow.Doubled(time.Second, f.quiet/5, flow.LongestRetry)
		return f.inbox.Wait(ctx, workflow.Now(ctx).Add(pause), func() bool { return false })
	}
	waiting, cancel := workflow.WithCancel(flow.Endlessly(flow.AsWait(ctx, "Wait for the rollout's next phase"), flow.LongestRetry))
	defer cancel()
	return f.inbox.Wait(ctx, time.Time{}, workflow.ExecuteActivity(waiting, flow.RolloutFiles.AwaitRolloutPhase, f.FileState).IsReady)
}
