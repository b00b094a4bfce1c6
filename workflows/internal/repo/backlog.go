package repo

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// backlogRun is the telling of a backlog, which goes on beside the repository's other work.
type backlogRun struct {
	done   workflow.Future
	cancel workflow.CancelFunc
}

func (c *backlogRun) ended() bool { return c != nil && c.done.IsReady() }

// catchUp starts to tell the units that a large commit left untold. It goes by what each unit
// has, and not by a list, so it can be stopped for any new commit and started again.
func (r *repo) catchUp(ctx workflow.Context) {
	if r.Status.Backlog == 0 || r.backlog != nil {
		return
	}
	summary := fmt.Sprintf("Send commit %.10s to about %d units, a few at a time", r.Status.Commit, r.Status.Backlog)
	options := workflow.GetActivityOptions(flow.AsWait(ctx, summary))
	options.WaitForCancellation = true
	ctx, cancel := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	r.backlog = &backlogRun{workflow.ExecuteActivity(ctx, flow.Repos.CatchUp, wire.Dispatch{
		Repo: r.Status.Name, Witnesses: r.Witnesses, Head: r.Status.Commit, At: workflow.Now(ctx),
	}), cancel}
}

// stopCatchingUp waits for the cancellation: a late signal-with-start would restart a workflow that has ended.
func (r *repo) stopCatchingUp(ctx workflow.Context) error {
	if r.backlog == nil {
		return nil
	}
	r.backlog.cancel()
	if err := workflow.Await(ctx, r.backlog.ended); err != nil {
		return err
	}
	// One that was cut short, or failed, is started again.
	_ = r.takeCatchUp(ctx)
	return nil
}

func (r *repo) takeCatchUp(ctx workflow.Context) error {
	if !r.backlog.ended() {
		return nil
	}
	err := r.backlog.done.Get(ctx, nil)
	if r.backlog = nil; err == nil {
		// It went by the visibility store, which lags, so an audit follows soon.
		r.Status.Backlog, r.NextAudit = 0, workflow.Now(ctx).Add(defaultPoll)
	}
	return err
}
