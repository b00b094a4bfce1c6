package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The sizes of pages, which keep each within the bound on a payload.
const (
	reportPage      = 400
	planPage        = 40
	findingsPerSite = 5
)

// page returns the bounds of one page, and the offset of the next.
func page(offset, size, total int) (from, to, next int) {
	from = min(max(offset, 0), total)
	if to = min(from+size, total); to < total {
		next = to
	}
	return from, to, next
}

// ReportRollout returns one page of a rollout's results.
func (r *Rollouts) ReportRollout(ctx context.Context, request contract.RolloutReportRequest) (contract.RolloutReport, error) {
	defer keepAlive(ctx)()
	report := contract.RolloutReport{Sites: []contract.RolloutSite{}}
	id := contract.RolloutWorkflowID(request.Name)
	results, err := visibility.QueryRun[wire.Results](ctx, r.Temporal, id, request.Execution, wire.QueryResults)
	if err != nil || results.Roster.Sites == 0 {
		return report, err
	}
	roster, err := r.roster(ctx, results.Roster)
	if err != nil {
		return report, err
	}
	from, to, next := page(request.Offset, reportPage, len(roster.Sites))
	for i := from; i < to; i++ {
		report.Sites = append(report.Sites, contract.RolloutSite{
			Name: roster.Sites[i].Name, Canary: i < roster.Canaries, Result: results.Board.Marks.Result(i), Cause: results.Board.Cause(i),
		})
		if step := results.Board.Steps.Of(i); step < len(results.StepNames) {
			report.Sites[i-from].Step = results.StepNames[step]
		}
	}
	report.Next = next
	return report, nil
}

// PlanRollout returns one page of what a request would do.
func (r *Rollouts) PlanRollout(ctx context.Context, request contract.RolloutPlanRequest) (contract.RolloutPlan, error) {
	defer keepAlive(ctx)()
	if request.Offset == 0 {
		r.undos.Delete(request.Request.Undo)
	}
	chosen, err := r.choose(ctx, request.Request)
	if err != nil {
		return contract.RolloutPlan{}, err
	}
	roster, err := r.withFreezes(ctx, chosen.roster)
	if err != nil {
		return contract.RolloutPlan{}, err
	}
	request.Request = chosen.request
	question := wire.Question{Window: chosen.request.Window, Expected: contract.Duration(chosen.request.ExpectedDuration)}
	from, to, next := page(request.Offset, planPage, len(roster.Sites))
	sites := make([]contract.PlannedSite, to-from)
	plan := contract.RolloutPlan{Total: len(roster.Sites), Unmanaged: roster.Unmanaged, Sites: sites, Undoes: chosen.undoes, Next: next}
	plan.Steps = chosen.request.StepNames()
	// Of a plan only the first step can be checked now.
	checked := chosen.request.Steps()
	if len(chosen.request.Plan) > 0 {
		checked = chosen.request.At(0)
	}
	frozen := checked.Disruptive() || slices.ContainsFunc(chosen.request.Plan, func(s contract.RolloutStep) bool { return s.Action == "" })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, site := range roster.Sites[from:to] {
		group.Go(func() (err error) {
			planned := &plan.Sites[i]
			*planned = contract.PlannedSite{Name: site.Name, Canary: from+i < roster.Canaries, TimeZone: site.Zone, Version: site.Version}
			if !frozen {
				site.Frozen = nil
			}
			turn, err := site.NextTurn(question, time.Now())
			if err != nil {
				return err
			}
			if question.Window != nil || turn.Freeze != nil {
				planned.EarliestStart = turn.From
			}
			shortfall, err := r.shortfall(ctx, site, request.Request.Steps(), chosen.policies)
			if err != nil {
				return err
			}
			var findings []string
			if shortfall.Skip == "" {
				findings, err = r.findings(ctx, site.Name, site.Steps(checked).Upgrade)
			}
			if turn.From.IsZero() {
				findings = append(findings, "it would wait for "+turn.Freeze.String())
			}
			if planned.Skipped = shortfall.Finding != ""; planned.Skipped {
				findings = append([]string{shortfall.Finding}, findings...)
			}
			if more := len(findings) - findingsPerSite; more > 0 {
				findings = append(findings[:findingsPerSite], fmt.Sprintf("%d more; run `ztpflow upgrade check %s`", more, site.Name))
			}
			planned.Findings = clipped(findings)
			return err
		})
	}
	return plan, group.Wait()
}

func (r *Rollouts) findings(ctx context.Context, site string, request *contract.UpgradeRequest) ([]string, error) {
	status, err := query[contract.Status](ctx, r.Environment, contract.Site(site).String())
	switch {
	case visibility.IsNotFound(err):
		return []string{"there is no such site"}, nil
	case err != nil:
		return nil, err
	case status.Phase != contract.Ready:
		return []string{fmt.Sprintf("it is %s: %s", status.Phase, status.Message)}, nil
	case status.Paused:
		return []string{"it is paused"}, nil
	}
	// A site that is Ready without a ClusterDeployment is an imported one.
	if verdict, _, err := install.Read(ctx, r.Hub, site, wire.ShapeImported); err != nil || verdict.Message != "" {
		return []string{verdict.Message}, err
	}
	if request == nil {
		return nil, nil
	}
	report, err := r.Upgrades.UpgradeCheck(ctx, contract.UpgradeCheckRequest{Site: site, Request: *request})
	if unreachable, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return []string{unreachable.Message()}, nil
	}
	if len(report.Findings) > 0 && report.Findings[0].Check == contract.UpgradeCheckOnly {
		return []string{"it would pass over the first step, among the sites that " + request.Only.Unmet()}, err
	}
	return upgrade.Obstacles(slices.DeleteFunc(report.Findings, isFreeze)), err
}
