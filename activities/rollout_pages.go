package activities

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/rollout"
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
			Name: roster.Sites[i].Name, Hub: roster.Sites[i].Hub, Canary: i < roster.Canaries,
			Result: results.Board.Marks.Result(i), Cause: results.Board.Cause(i),
		})
		if step := results.Board.Steps.Of(i); step < len(results.StepNames) {
			report.Sites[i-from].Step = results.StepNames[step]
		}
	}
	report.Next = next
	return report, nil
}

// dryRun is what a request came to at the first page of its plan.
type dryRun struct {
	choice
	request string
	at      time.Time
}

// dryRunTime is how long its later pages go by that.
const dryRunTime = time.Minute

func (r *Rollouts) chooseForPlan(ctx context.Context, request contract.RolloutPlanRequest) (choice, error) {
	if problems := request.Request.Problems(); len(problems) > 0 {
		return choice{}, refusal(problems[0].String())
	}
	key := kube.HashOf(request.Request)
	if last := r.planned.Load(); request.Offset > 0 && last != nil && last.request == key && time.Since(last.at) < dryRunTime {
		return last.choice, nil
	}
	silent := silence{}
	// A hub that hangs shows sooner with a short question.
	if r.Hubs.Several() {
		if _, err := r.latestCheckpoint(ctx, request.Request.Name, silent); err != nil {
			return choice{}, err
		}
	}
	chosen, err := r.choose(ctx, request.Request, silent)
	if err == nil {
		r.planned.Store(&dryRun{chosen, key, time.Now()})
	}
	return chosen, err
}

// PlanRollout returns one page of what a request would do.
func (r *Rollouts) PlanRollout(ctx context.Context, request contract.RolloutPlanRequest) (contract.RolloutPlan, error) {
	defer keepAlive(ctx)()
	chosen, err := r.chooseForPlan(ctx, request)
	if err != nil {
		return contract.RolloutPlan{}, err
	}
	roster := chosen.roster
	from, to, next := page(request.Offset, planPage, len(roster.Sites))
	plan := contract.RolloutPlan{
		Total: len(roster.Sites), Unmanaged: roster.Unmanaged, Away: roster.Absent, Undoes: chosen.undoes, Next: next,
		Sites: make([]contract.PlannedSite, to-from), Steps: chosen.request.StepNames(),
	}
	byHub := map[string][]int{}
	for i, site := range roster.Sites[from:to] {
		planned := &plan.Sites[i]
		*planned = contract.PlannedSite{
			Name: site.Name, Hub: site.Hub, Canary: from+i < roster.Canaries, TimeZone: site.Zone, Version: site.Version,
		}
		// This stands unless its hub has something else to say.
		if planned.Findings = []string{"there is no such site"}; roster.Awaits(site) {
			planned.Findings = []string{"no hub that answers has it, so it would wait for hub " + strings.Join(roster.Absent, " and ")}
		}
		byHub[site.Hub] = append(byHub[site.Hub], i)
	}
	chosen.request.Sites, chosen.request.Canaries = nil, nil
	group, ctx := errgroup.WithContext(ctx)
	for _, hub := range r.Hubs.among(slices.Collect(maps.Keys(byHub))...) {
		group.Go(func() error {
			q := forecastQuery{Request: chosen.request}
			for _, i := range byHub[hub.Name] {
				q.Sites = append(q.Sites, roster.Sites[from+i])
			}
			forecasts, err := askForecast.Ask(ctx, r.Hubs, hub, q)
			for n, i := range byHub[hub.Name] {
				if planned := &plan.Sites[i]; err != nil {
					planned.Findings = clipped([]string{"it would wait, since " + err.Error()})
				} else {
					f := forecasts[n]
					planned.EarliestStart, planned.Findings, planned.Skipped = f.EarliestStart, f.Findings, f.Skipped
				}
			}
			return silence{}.take(err)
		})
	}
	return plan, group.Wait()
}

var askForecast = newQuestion("forecast", listingTime, (*Environment).forecast)

// forecastQuery asks a hub when some of its sites would start, and what would fail or skip them now.
type forecastQuery struct {
	Request contract.RolloutRequest `json:"request"`
	Sites   []rollout.Site          `json:"sites"`
}

func (e *Environment) forecast(ctx context.Context, q forecastQuery) ([]contract.PlannedSite, error) {
	request, sites := q.Request, make([]contract.PlannedSite, len(q.Sites))
	policies, err := e.readPolicies(ctx, request.Policies)
	if err != nil {
		return nil, err
	}
	calendar, err := e.calendar(ctx, true)
	if err != nil {
		return nil, err
	}
	question := wire.Question{Window: request.Window, Expected: contract.Duration(request.ExpectedDuration)}
	// Of a plan only the first step can be checked now.
	checked := request.Steps()
	if len(request.Plan) > 0 {
		checked = request.At(0)
	}
	frozen := checked.Disruptive() || slices.ContainsFunc(request.Plan, func(s contract.RolloutStep) bool { return s.Action == "" })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, site := range q.Sites {
		group.Go(func() (err error) {
			planned := &sites[i]
			if frozen {
				if site.Frozen, err = e.spansOf(ctx, calendar, site.Name); err != nil {
					return err
				}
			}
			turn, err := site.NextTurn(question, time.Now())
			if err != nil {
				return err
			}
			if question.Window != nil || turn.Freeze != nil {
				planned.EarliestStart = turn.From
			}
			shortfall, err := e.shortfall(ctx, site, request.Steps(), policies)
			if err != nil {
				return err
			}
			var findings []string
			if shortfall.Skip == "" {
				findings, err = e.findings(ctx, site.Name, site.Steps(checked))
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
	return sites, group.Wait()
}

func (e *Environment) findings(ctx context.Context, site string, steps contract.OperationSteps) ([]string, error) {
	request, move := steps.Upgrade, steps.Move
	// A query would replay the history of every site in the fleet.
	run, err := visibility.Latest(ctx, e.Temporal, contract.Site(site).String())
	status := contract.Summary{Phase: contract.Pending, Message: "its workflow is starting"}
	visibility.Memo(run.GetMemo(), contract.MemoStatus, &status)
	switch {
	case err != nil:
		return nil, err
	case run == nil:
		return []string{"there is no such site"}, nil
	case move != nil && move.To != e.Self.Name && status.MoveTo != move.To:
		return []string{"Git does not define it under the paths of hub " + move.To + "; put it there first"}, nil
	case status.Phase != contract.Ready && (move == nil || status.Phase != contract.PendingMove):
		return []string{fmt.Sprintf("it is %s: %s", status.Phase, status.Message)}, nil
	case status.Paused:
		return []string{"it is paused"}, nil
	}
	// A site that is Ready without a ClusterDeployment is an imported one.
	if verdict, _, err := install.Read(ctx, e.Hub, site, wire.ShapeImported); err != nil || verdict.Message != "" {
		return []string{verdict.Message}, err
	}
	if request == nil {
		return nil, nil
	}
	report, err := NewUpgrades(e).UpgradeCheck(ctx, contract.UpgradeCheckRequest{Site: site, Request: *request})
	if unreachable, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return []string{unreachable.Message()}, nil
	}
	if len(report.Findings) > 0 && report.Findings[0].Check == contract.UpgradeCheckOnly {
		return []string{"it would pass over the first step, among the sites that " + request.Only.Unmet()}, err
	}
	return upgrade.Obstacles(slices.DeleteFunc(report.Findings, isFreeze)), err
}
