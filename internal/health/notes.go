package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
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

const (
	// approvalsQueue never has a task. An API that expects approvals polls it, and Temporal tells the workers who does.
	approvalsQueue = "ztpflow-approvals"
	// longPoll is above the minute for which Temporal holds a poll.
	longPoll = 70 * time.Second
)

// ExpectApprovals tells the workers that this process expects approvals, until the context ends.
func ExpectApprovals(ctx context.Context, temporal client.Client, namespace string, log *zap.Logger) {
	request := &workflowservice.PollActivityTaskQueueRequest{
		Namespace: namespace, TaskQueue: &taskqueue.TaskQueue{Name: approvalsQueue}, Identity: auth.Self(),
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, longPoll)
		defer cancel()
		if _, err := temporal.WorkflowService().PollActivityTaskQueue(ctx, request); err != nil {
			log.Debug("cannot tell the workers that approvals are expected", zap.Error(err))
		}
	}, time.Second)
}

// CheckNobodyExpectsApprovals fails if a process has lately been in ExpectApprovals.
func CheckNobodyExpectsApprovals(ctx context.Context, temporal client.Client, log *zap.Logger) error {
	described, err := temporal.DescribeTaskQueue(ctx, approvalsQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		log.Debug("cannot ask whether an API expects approvals", zap.Error(err))
	}
	if apis := described.GetPollers(); len(apis) > 0 {
		return fmt.Errorf("the API of %q has authentication and expects approvals, which this worker would not ask for; "+
			"give both the same settings and the same ZTPFLOW_APPROVAL_KEY, or give this one --require-approval=false",
			apis[0].GetIdentity())
	}
	return nil
}
