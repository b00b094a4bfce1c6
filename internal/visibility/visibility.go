// Package visibility reads workflows from outside: their lists, memos, search attributes and queries.
package visibility

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/ztpflow/ztpflow/contract"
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
func Query[T any](ctx context.Context, temporal client.Client, workflowID, query string) (T, error) {
	return QueryRun[T](ctx, temporal, workflowID, "", query)
}

// QueryRun is Query for one run, or for the latest if runID is empty.
func QueryRun[T any](ctx context.Context, temporal client.Client, workflowID, runID, query string) (result T, err error) {
	answer, err := temporal.QueryWorkflow(ctx, workflowID, runID, query)
	// Temporal refuses a query to such a run. One that was already waiting reaches a worker, and fails there.
	if runID == "" && (errors.As(err, new(*serviceerror.WorkflowNotReady)) || errors.As(err, new(*serviceerror.QueryFailed))) {
		run, _ := Latest(ctx, temporal, workflowID) // Without it, the query's own error stands.
		switch run.GetStatus() {
		case enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
			return result, &EndedError{run}
		case enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
			// A worker hands an earlier release's run over as soon as it meets it.
			if AwaitsHandover(run) {
				AwaitHandover(ctx, temporal, workflowID, HandoverTime)
			}
			// A new run may have begun in between.
			answer, err = temporal.QueryWorkflow(ctx, workflowID, "", query)
		}
	}
	if err == nil {
		err = answer.Get(&result)
	}
	return result, err
}

// PageSize is the most that Temporal lists at once.
const PageSize = 1000

// Run is what Temporal shows of a workflow's run. Reading it needs no worker, and adds no event.
type Run = *workflow.WorkflowExecutionInfo

// List calls visit with each run that matches a query, the newest first. The list can be a moment behind.
func List(ctx context.Context, temporal client.Client, query string, visit func(Run) error) error {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: PageSize}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := temporal.ListWorkflow(ctx, request)
		if err != nil {
			return fmt.Errorf("list the workflows: %w", err)
		}
		for _, run := range page.GetExecutions() {
			if err := visit(run); err != nil {
				return err
			}
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	return nil
}

// Runs returns the last run of each workflow that has had an id, the newest first. Like List, it can be a moment behind.
func Runs(ctx context.Context, temporal client.Client, workflowID string) (runs []Run, err error) {
	quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(workflowID)
	err = List(ctx, temporal, "WorkflowId = '"+quoted+"' AND ExecutionStatus != 'ContinuedAsNew'", func(run Run) error {
		runs = append(runs, run)
		return nil
	})
	slices.SortStableFunc(runs, func(a, b Run) int { return b.GetStartTime().AsTime().Compare(a.GetStartTime().AsTime()) })
	return runs, err
}

// RunningUnits is the query for the running workflows of all units.
var RunningUnits = RunningOfType(contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources)

// RunningOfType is the query for the running workflows of the given types.
func RunningOfType(types ...string) string {
	return fmt.Sprintf("ExecutionStatus = 'Running' AND WorkflowType IN ('%s')", strings.Join(types, "', '"))
}

// Latest returns a workflow's latest run as it is now, or nil if it has none.
func Latest(ctx context.Context, temporal client.Client, workflowID string) (Run, error) {
	described, err := temporal.DescribeWorkflowExecution(ctx, workflowID, "")
	if IsNotFound(err) {
		return nil, nil
	}
	return described.GetWorkflowExecutionInfo(), err
}

// IsRunning is false for a nil run.
func IsRunning(run Run) bool { return run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING }

// Memo decodes a field of a memo, and reports false if that is missing or of another type.
func Memo[T any](memo *common.Memo, field string, into *T) bool {
	return decode(memo.GetFields()[field], into)
}

// Attribute returns a run's search attribute, or the zero value if that is not set.
func Attribute[T any](run Run, name string) (value T) {
	decode(run.GetSearchAttributes().GetIndexedFields()[name], &value)
	return value
}

func decode[T any](payload *common.Payload, into *T) bool {
	return payload != nil && converter.GetDefaultDataConverter().FromPayload(payload, into) == nil
}
