package health

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/internal/auth"
)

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
