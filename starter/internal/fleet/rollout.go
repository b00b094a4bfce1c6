package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/pace"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// RolloutCommands are those that a running rollout takes.
var RolloutCommands = []string{
	contract.CommandPause, contract.CommandResume, contract.CommandAbort,
	contract.CommandApprove, contract.CommandRetryFailed, contract.CommandSetConcurrency,
}

// StartRollout starts a rollout, and returns its status once it has chosen its sites. It may take
// the name of one that has ended. An empty By becomes the user of this process.
func (c *Client) StartRollout(ctx context.Context, request contract.RolloutRequest) (contract.RolloutStatus, error) {
	request.By = auth.Sender(ctx, request.By)
	if err := checkRollout(request); err != nil {
		return contract.RolloutStatus{}, err
	}
	if why := request.Unconfirmed(); why != "" {
		return contract.RolloutStatus{}, Errorf(ErrRefused, "the rollout is not started: %s", why)
	}
	id := contract.RolloutWorkflowID(request.Name)
	token, err := c.vouch(ctx, auth.TermsFor(id, contract.WorkflowRollout, request))
	if err != nil {
		return contract.RolloutStatus{}, err
	}
	across, err := c.acrossHubs(ctx)
	if err != nil {
		return contract.RolloutStatus{}, err
	}
	_, err = c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: across.hub.TaskQueue(), Priority: pace.Ahead,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo:                                     map[string]any{wire.MemoOrigin: wire.OriginOf(request)},
	}, contract.WorkflowRollout, contract.RolloutInput{Request: request, Approval: token})
	if errors.As(err, new(*serviceerror.WorkflowExecutionAlreadyStarted)) {
		if err = nil; !c.runsAlready(ctx, request) {
			err = Errorf(ErrRefused, "the rollout %s has not ended, and has another file; abort it, or choose another name", request.Name)
		}
	}
	if err != nil {
		return contract.RolloutStatus{}, err
	}
	return awaitStart(ctx, func() (contract.RolloutStatus, bool, error) {
		status, err := c.latestRollout(ctx, request.Name)
		if err == nil && status.Phase == contract.RolloutRefused {
			err = Errorf(ErrRefused, "the rollout %s was refused: %s", request.Name, status.Message)
		}
		return status, status.Phase != contract.RolloutPlanning, err
	})
}

// GetRollout returns the status of the latest rollout of that name, running or ended. A start that
// was refused does not take the place of an earlier rollout, whose Refusal then tells of it.
func (c *Client) GetRollout(ctx context.Context, name string) (contract.RolloutStatus, error) {
	latest, err := c.latestRollout(ctx, name)
	if err != nil {
		return c.orAwaited(ctx, name, latest, err)
	}
	run, err := c.unlessRefused(ctx, latest)
	return c.orAwaited(ctx, name, run.RolloutStatus, err)
}

func (c *Client) latestRollout(ctx context.Context, name string) (contract.RolloutStatus, error) {
	status, err := c.askRollout(ctx, name)
	// A run inherits the memo of the one before it, and a list shows that.
	if run := endedRun(err); visibility.Memo(run.GetMemo(), contract.MemoStatus, &status) {
		return endedIfCutShort(status, run), nil
	}
	if err != nil || status.Phase.Ended() {
		return status, err
	}
	run, err := visibility.Latest(ctx, c.temporal, contract.RolloutWorkflowID(name))
	return endedIfCutShort(status, run), err
}

func (c *Client) askRollout(ctx context.Context, name string) (contract.RolloutStatus, error) {
	status, err := queryPatiently[contract.RolloutStatus](ctx, c, contract.KindRollout, name)
	if errors.Is(err, ErrNotFound) && endedRun(err) == nil {
		err = Errorf(ErrNotFound, "no rollout named %s is on record", name)
	}
	return status, err
}

// endedIfCutShort speaks for a workflow that had no chance to say that it has ended.
func endedIfCutShort(status contract.RolloutStatus, run visibility.Run) contract.RolloutStatus {
	how := map[enums.WorkflowExecutionStatus]string{
		enums.WORKFLOW_EXECUTION_STATUS_TERMINATED: "terminated", enums.WORKFLOW_EXECUTION_STATUS_CANCELED: "cancelled",
		enums.WORKFLOW_EXECUTION_STATUS_FAILED: "failed", enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT: "timed out",
	}[run.GetStatus()]
	if how != "" && !status.Phase.Ended() {
		status.Phase, status.Since = contract.RolloutAborted, run.GetCloseTime().AsTime()
		status.Active, status.EstimatedEnd = nil, time.Time{}
		status.Message = how + " in Temporal: no further site starts, and those that were under way go on to their own deadlines"
		status.Reason, status.Params = contract.ReasonTerminated, contract.Params{"detail": status.Message}
	}
	return status
}

// ListRollouts returns the latest rollout of each name, running or ended, sorted by name. Like
// List, it can be a moment behind.
func (c *Client) ListRollouts(ctx context.Context) ([]contract.RolloutStatus, error) {
	latest := map[string]contract.RolloutStatus{}
	query := fmt.Sprintf("%s = '%s' AND ExecutionStatus != 'ContinuedAsNew'", contract.AttrKind, contract.KindRollout)
	err := visibility.List(ctx, c.temporal, query, func(run visibility.Run) error {
		var status contract.RolloutStatus
		published, err := statusInMemo(run, &status)
		if other, seen := latest[status.Name]; published && (!seen || replaces(status, other)) {
			latest[status.Name] = endedIfCutShort(status, run)
		}
		return err
	})
	if err == nil {
		err = c.addAwaited(ctx, latest)
	}
	list := make([]contract.RolloutStatus, 0, len(latest))
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		list = append(list, latest[name])
	}
	return list, err
}

// replaces reports whether a list shows a rollout in place of another of its name.
func replaces(status, other contract.RolloutStatus) bool {
	if refused := status.Phase == contract.RolloutRefused; refused != (other.Phase == contract.RolloutRefused) {
		return !refused
	}
	return status.Started.After(other.Started)
}

// executeAcross is execute for what spans the hubs.
func executeAcross[Result, Request any](ctx context.Context, c *Client, idPrefix, workflowType string, request Request) (Result, error) {
	across, err := c.acrossHubs(ctx)
	if err != nil {
		return *new(Result), err
	}
	return execute[Result](ctx, across, idPrefix, workflowType, request)
}

// PlanRollout returns the whole of what a request would do. It changes nothing.
func (c *Client) PlanRollout(ctx context.Context, request contract.RolloutRequest) (contract.RolloutPlan, error) {
	if err := checkRollout(request); err != nil {
		return contract.RolloutPlan{}, err
	}
	sites := []contract.PlannedSite{}
	for ask := (contract.RolloutPlanRequest{Request: request}); ; {
		page, err := executeAcross[contract.RolloutPlan](ctx, c, "rollout-plan/", contract.WorkflowRolloutPlan, ask)
		if err != nil {
			return contract.RolloutPlan{}, err
		}
		sites = append(sites, page.Sites...)
		if ask.Offset = page.Next; page.Next == 0 {
			page.Sites = sites
			return page, nil
		}
	}
}

// ReportRollout returns the result of every site of a rollout, running or ended.
func (c *Client) ReportRollout(ctx context.Context, name string) ([]contract.RolloutSite, error) {
	return c.ReportRolloutRun(ctx, name, "")
}

// ReportRolloutRun is ReportRollout for the rollout of that name whose Run is given.
func (c *Client) ReportRolloutRun(ctx context.Context, name, run string) ([]contract.RolloutSite, error) {
	found, err := c.findRollout(ctx, name, run)
	if err != nil {
		return nil, err
	}
	sites := []contract.RolloutSite{}
	for ask := (contract.RolloutReportRequest{Name: name, Execution: found.execution}); ; {
		page, err := executeAcross[contract.RolloutReport](ctx, c, "rollout-report/", contract.WorkflowRolloutReport, ask)
		if err != nil {
			return nil, err
		}
		sites = append(sites, page.Sites...)
		if ask.Offset = page.Next; page.Next == 0 {
			return sites, nil
		}
	}
}

// CommandRollout gives a running rollout one of its commands, such as contract.CommandApprove, and
// returns its status once it has accepted. An empty By becomes the user of this process.
func (c *Client) CommandRollout(
	ctx context.Context, rollout, name string, command contract.RolloutCommand,
) (contract.RolloutStatus, error) {
	command.By = auth.Sender(ctx, command.By)
	if err := cmp.Or(checkName(rollout), checkRolloutCommand(name, command)); err != nil {
		return contract.RolloutStatus{}, err
	}
	status, err := update[contract.RolloutStatus](ctx, c, contract.UnitID{Kind: contract.KindRollout, Name: rollout}, name, command)
	if errors.Is(err, ErrNotFound) {
		return status, Errorf(ErrNotFound, "no rollout named %s is running", rollout)
	}
	return status, err
}

func checkRolloutCommand(name string, command contract.RolloutCommand) error {
	switch sets := name == contract.CommandSetConcurrency; {
	case !slices.Contains(RolloutCommands, name):
		return Errorf(ErrInvalid, "%.60q is not a command of a rollout; use one of %s", name, strings.Join(RolloutCommands, ", "))
	case sets && (command.Concurrency < 1 || command.Concurrency > contract.MaxRolloutConcurrency):
		return Errorf(ErrInvalid, "concurrency: must be from 1 to %d", contract.MaxRolloutConcurrency)
	case !sets && command.Concurrency != 0:
		return Errorf(ErrInvalid, "concurrency: %s does not take it; use %s", name, contract.CommandSetConcurrency)
	}
	return nil
}

func checkRollout(request contract.RolloutRequest) error {
	var texts []string
	for _, problem := range contract.Listed(request.Problems()) {
		texts = append(texts, problem.String())
	}
	if len(texts) > 0 {
		return Errorf(ErrInvalid, "%s", strings.Join(texts, "\n"))
	}
	return nil
}
