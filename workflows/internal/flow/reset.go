package flow

import (
	"errors"

	"go.temporal.io/sdk/workflow"
)

// ErrReset refuses a harmful command that a reset may have brought.
var ErrReset = errors.New("the workflow has been reset, which repeats earlier commands, refused ones too; " +
	"if you mean this one, send it again")

// resets finds the commands that a reset brings. Temporal copies every later signal and update into the
// new run's first task, and does not mark them. So the first task of a reset run that has a harmful
// command takes none.
type resets struct {
	// run is the last reset run that was noticed, and task the length of the history at that moment.
	run  string
	task int
}

// WasReset is not deterministic, so only a side effect may act on it.
func WasReset(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.OriginalRunID != "" && info.OriginalRunID != info.WorkflowExecution.RunID
}

// mayHaveRepeated reports whether a command that arrives now may be a copy. It is for a side effect.
func (r *resets) mayHaveRepeated(ctx workflow.Context) bool {
	return WasReset(ctx) && (r.run != workflow.GetInfo(ctx).WorkflowExecution.RunID || r.refusing(ctx))
}

func (r *resets) notice(ctx workflow.Context, run string) {
	r.run, r.task = run, workflow.GetInfo(ctx).GetCurrentHistoryLength()
}

// refusing reports whether this task has refused a command for the reset.
func (r *resets) refusing(ctx workflow.Context) bool {
	return r.run != "" && r.task == workflow.GetInfo(ctx).GetCurrentHistoryLength()
}
