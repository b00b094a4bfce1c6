// Package visibility reads workflows from outside: their lists, memos, search attributes and queries.
package visibility

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
)

// EndedError says that a workflow was terminated, or timed out, before it could answer any query.
type EndedError struct {
	Run Run
}

func (e *EndedError) Error() string {
	return fmt.Sprintf("the workflow %s has ended (%s)", e.Run.GetExecution().GetWorkflowId(), e.Run.GetStatus())
}

// IsNotFound reports whether Temporal has no such workflow, or none that could take the request.
func IsNotFound(err error) bool {
	return errors.As(err, new(*serviceerror.NotFound)) || errors.As(err, new(*EndedError))
}

// Query asks a workflow. One that has ended answers with its last state, unless its last run
// never had a workflow task: that is an *EndedError.
func Query[T any](ctx context.Context, temporal client.Client, workflowID, query string) (result T, err error) {
	answer, err := temporal.QueryWorkflow(ctx, workflowID, "", query)
	// Temporal refuses a query to such a run. One that was already waiting reaches a worker, and fails there.
	if errors.As(err, new(*serviceerror.WorkflowNotReady)) || errors.As(err, new(*serviceerror.QueryFailed)) {
		run, _ := Latest(ctx, temporal, workflowID) // Without it, the query's own error stands.
		switch run.GetStatus() {
		case enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
			return result, &EndedError{run}
		case enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
			// A new run may have begun in between.
			answer, err = temporal.QueryWorkflow(ctx, workflowID, "", query)
		}
	}
	if err == nil {
		err = answer.Get(&result)
	}
	return result, err
}
