// Package query holds the short workflows that answer one question or take one command for a client,
// which has no access to Git or the hub.
package query

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// longestSync ends a Sync whose caller has gone without cancelling it.
const longestSync = time.Hour

// Sync has a repository look at Git, and answers with what came of it. As a workflow it lets a
// client with no access to Git or the hub read its own writes.
func Sync(ctx workflow.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	options := workflow.GetActivityOptions(flow.AsWait(ctx, "Sync repository "+request.Repo))
	options.ScheduleToCloseTimeout, options.StartToCloseTimeout = longestSync, longestSync
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 5 * time.Second}
	return answer(workflow.WithActivityOptions(ctx, options), flow.Repos.Sync, request)
}

// Preview answers with what a deprovision would do.
func Preview(ctx workflow.Context, request contract.PreviewRequest) (contract.Preview, error) {
	return answer(flow.AsWork(ctx, "List what would go"), flow.Units.Preview, request)
}

// MoveCheck answers with what a move would do.
func MoveCheck(ctx workflow.Context, request contract.MoveCheckRequest) (contract.MoveCheck, error) {
	check, err := answer(flow.AsMove(ctx, "Check both hubs"), flow.Units.CheckMove, request)
	if flow.IsOfType(err, wire.ErrorOneHub) {
		return contract.MoveCheck{To: request.To, Obstacles: []string{flow.CauseOf(err)}}, nil
	}
	return check, err
}

// History answers with what the hub has recorded of a unit.
func History(ctx workflow.Context, unit contract.UnitID) (contract.History, error) {
	return answer(flow.AsWork(ctx, "Read the history on the hub"), flow.Units.ReadHistory, unit)
}

// RolloutPlan answers with one page of what a rollout would do.
func RolloutPlan(ctx workflow.Context, request contract.RolloutPlanRequest) (contract.RolloutPlan, error) {
	return answer(flow.AsWait(ctx, "Check the sites"), flow.Rollouts.PlanRollout, request)
}

// RolloutReport answers with one page of a rollout's results.
func RolloutReport(ctx workflow.Context, request contract.RolloutReportRequest) (contract.RolloutReport, error) {
	return answer(flow.AsWork(ctx, "List the results"), flow.Rollouts.ReportRollout, request)
}

// Policies answers with the policies on a site. It is a workflow of its own, so that a verdict that
// changes costs a settled site no event.
func Policies(ctx workflow.Context, site contract.UnitID) ([]contract.PolicyState, error) {
	return answer(flow.AsWork(ctx, "List the policies"), flow.Units.SitePolicies, site)
}

// UpgradeCheck answers with how a live site stands towards a request.
func UpgradeCheck(ctx workflow.Context, check contract.UpgradeCheckRequest) (report contract.UpgradeReport, err error) {
	if err := check.Request.Validate(); err != nil {
		return report, flow.Refused(err)
	}
	ctx = flow.AsAttempt(ctx, "Check "+check.Site+" against "+check.Request.To)
	return answer(ctx, flow.Upgrades.UpgradeCheck, check)
}

// AskHub answers a worker that has no credentials for this hub. Its caller decides whether to ask again.
func AskHub(ctx workflow.Context, question wire.HubQuestion) (json.RawMessage, error) {
	options := workflow.GetActivityOptions(flow.AsWait(ctx, question.Name))
	options.ScheduleToCloseTimeout, options.RetryPolicy = question.Timeout, &temporal.RetryPolicy{MaximumAttempts: 1}
	return answer(workflow.WithActivityOptions(ctx, options), flow.Units.Answer, question)
}

func answer[In, Out any](ctx workflow.Context, activity flow.Activity[In, Out], in In) (out Out, err error) {
	err = workflow.ExecuteActivity(ctx, activity, in).Get(ctx, &out)
	return out, err
}
