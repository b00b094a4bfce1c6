package health

import (
	"context"
	"errors"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// A note is a value in the memo of a workflow that does nothing. Temporal lets only one such
// workflow run under an id, and neither writing nor reading it needs a worker.
const memoNote = "note"

func noteOptions[T any](id, summary string, value T) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: id, TaskQueue: taskQueue, StaticSummary: summary, Memo: map[string]any{memoNote: value},
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
}

// addNote reports false if the id has a note already.
func addNote(ctx context.Context, temporal client.Client, options client.StartWorkflowOptions) (added bool, err error) {
	_, err = temporal.ExecuteWorkflow(ctx, options, workflowNote)
	if errors.As(err, new(*serviceerror.WorkflowExecutionAlreadyStarted)) {
		return false, nil
	}
	return err == nil, err
}

// Announced remembers which outages have been announced and have not ended, for all processes.
type Announced struct{ Temporal client.Client }

const outagePrefix = "outage/"

// List returns them.
func (a Announced) List(ctx context.Context) (outages []contract.Outage, err error) {
	err = visibility.List(ctx, a.Temporal, visibility.RunningOfType(workflowNote), func(run visibility.Run) error {
		var outage contract.Outage
		if visibility.Memo(run.GetMemo(), memoNote, &outage) && run.GetExecution().GetWorkflowId() == outagePrefix+outage.Key() {
			outages = append(outages, outage)
		}
		return nil
	})
	return outages, err
}

// Add reports false if another process was first.
func (a Announced) Add(ctx context.Context, outage contract.Outage) (first bool, err error) {
	return addNote(ctx, a.Temporal, noteOptions(outagePrefix+outage.Key(), "An outage that has been announced.", outage))
}

// Remove reports false if another process was first.
func (a Announced) Remove(ctx context.Context, outage contract.Outage) (first bool, err error) {
	err = a.Temporal.TerminateWorkflow(ctx, outagePrefix+outage.Key(), "", "the outage is over")
	if visibility.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
