package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/internal/auth"
)

const (
	approvalKeyVariable = "ZTPFLOW_APPROVAL_KEY"
	requireApprovalFlag = "require-approval"

	// approvalsQueue never has a task. An API that expects approvals polls it, and Temporal tells the workers who does.
	approvalsQueue = "ztpflow-approvals"
	// longPoll is above the minute for which Temporal holds a poll.
	longPoll          = 70 * time.Second
	approvalsInterval = 10 * time.Second
)

// chooseApprovals fills in the default of --require-approval, and the keys.
func (s *serveFlags) chooseApprovals() error {
	a := &s.access
	a.approvalKeys = strings.Fields(os.Getenv(approvalKeyVariable))
	if !s.set.Changed(requireApprovalFlag) && !s.observe {
		// A worker has a key only to check what an API with authentication approves.
		a.requireApproval = a.authenticates() || !s.parts.api && len(a.approvalKeys) > 0
	}
	switch {
	case len(a.approvalKeys) > 0:
	case !s.temporal.outside():
		// The API and the worker are this process, and an approval need not outlive it.
		a.approvalKeys = auth.Keys{rand.Text() + rand.Text()}
	case a.requireApproval:
		return usageErrorf("a fleet with authentication takes a destructive command only with an approval, and that needs %s; "+
			"make one with 'openssl rand -hex 32' and give it to the API and every worker, or give them all --%s=false",
			approvalKeyVariable, requireApprovalFlag)
	}
	if err := a.approvalKeys.Check(); err != nil {
		return usageErrorf("%s: %w", approvalKeyVariable, err)
	}
	return nil
}

// agreeOnApprovals stops a worker that was told nothing of approvals, if an API in its namespace expects them.
// Only workers enforce them, so one such worker would leave the whole fleet open.
func (p *process) agreeOnApprovals(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	p.onStop(cancel)
	switch flags := p.flags; {
	case flags.access.requireApproval && flags.parts.api:
		go wait.UntilWithContext(ctx, p.expectApprovals, time.Second)
	case flags.parts.worker && flags.temporal.outside() && !flags.access.requireApproval && !flags.set.Changed(requireApprovalFlag):
		if err := p.checkNobodyExpectsApprovals(ctx); err != nil {
			return err
		}
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := p.checkNobodyExpectsApprovals(ctx); err != nil {
				p.fail(err)
			}
		}, approvalsInterval)
	}
	return nil
}

func (p *process) expectApprovals(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	_, err := p.temporal.WorkflowService().PollActivityTaskQueue(ctx, &workflowservice.PollActivityTaskQueueRequest{
		Namespace: p.flags.temporal.namespace, TaskQueue: &taskqueue.TaskQueue{Name: approvalsQueue}, Identity: auth.Self(),
	})
	if err != nil {
		p.log.Debug("cannot tell the workers that approvals are expected", zap.Error(err))
	}
}

func (p *process) checkNobodyExpectsApprovals(ctx context.Context) error {
	described, err := p.temporal.DescribeTaskQueue(ctx, approvalsQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		p.log.Debug("cannot ask whether an API expects approvals", zap.Error(err))
	}
	if apis := described.GetPollers(); len(apis) > 0 {
		return fmt.Errorf("the API of %q has authentication and expects approvals, which this worker would not ask for; "+
			"give both the same settings and the same %s, or give this one --%s=false",
			apis[0].GetIdentity(), approvalKeyVariable, requireApprovalFlag)
	}
	return nil
}
