package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// catchingUp is the telling of a backlog, which goes on beside the repository's other work.
type catchingUp struct {
	done   workflow.Future
	cancel workflow.CancelFunc
}

func (c *catchingUp) ended() bool { return c != nil && c.done.IsReady() }

// catchUp starts to tell the units that a large commit left untold. It goes by what each unit
// has, and not by a list, so it can be stopped for any new commit and started again.
func (r *repo) catchUp(ctx workflow.Context) {
	if r.Status.Backlog == 0 || r.catching != nil {
		return
	}
	options := workflow.GetActivityOptions(asWait(ctx, fmt.Sprintf("Tell about %d units of commit %.10s, a few at a time", r.Status.Backlog, r.Status.Commit)))
	options.WaitForCancellation = true
	ctx, cancel := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	r.catching = &catchingUp{workflow.ExecuteActivity(ctx, repos.CatchUp, wire.Dispatch{
		Repo: r.Status.Name, Witnesses: r.Witnesses, Head: r.Status.Commit, At: workflow.Now(ctx),
	}), cancel}
}

// stopCatchingUp waits for the end. A revision that came after a newer one had ended its unit would start that again.
func (r *repo) stopCatchingUp(ctx workflow.Context) error {
	if r.catching == nil {
		return nil
	}
	r.catching.cancel()
	if err := workflow.Await(ctx, r.catching.ended); err != nil {
		return err
	}
	// One that was cut short, or failed, is started again.
	_ = r.takeCatchUp(ctx)
	return nil
}

func (r *repo) takeCatchUp(ctx workflow.Context) error {
	if !r.catching.ended() {
		return nil
	}
	err := r.catching.done.Get(ctx, nil)
	if r.catching = nil; err == nil {
		// It went by the visibility store, which lags, so an audit follows soon.
		r.Status.Backlog, r.NextAudit = 0, workflow.Now(ctx).Add(defaultPoll)
	}
	return err
}
