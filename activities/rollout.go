package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Rollouts are the activities of rollouts. They reach hubs only by questions, so any worker of a fleet can run them.
type Rollouts struct {
	*Environment

	// rosters holds the last roster read for each rollout's name.
	rosters sync.Map
	// queues has the task queues of the sites that may have moved.
	queues cached.TTL[string]
	// planned lets the pages of a dry run choose the sites once.
	planned atomic.Pointer[dryRun]
}

func refusalIn(err error) (why string, is bool) {
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if ok && failure.Type() == contract.ErrorRefused {
		return failure.Message(), true
	}
	return "", false
}

// DrawUpRoster chooses a rollout's sites, stores them on the hubs, and pins its policies.
func (r *Rollouts) DrawUpRoster(ctx context.Context, order wire.RosterOrder) (wire.Drawn, error) {
	defer keepAlive(ctx)()
	name, silent := order.Request.Name, silence{}
	if problems := order.Request.Problems(); len(problems) > 0 {
		return wire.Drawn{}, refusal(problems[0].String())
	}
	// The roster of a later rollout of this name must stay.
	if known, err := r.checkRollout(ctx, checkpointQuery{Rollout: name, ID: order.ID}, silent); err != nil || known.Ending != "" {
		return wire.Drawn{}, err
	}
	if err := r.leaveLate(ctx, order, silent); err != nil {
		return wire.Drawn{}, err
	}
	chosen, err := r.choose(ctx, order.Request, silent)
	if err != nil {
		return wire.Drawn{}, err
	}
	roster := chosen.roster
	roster.ID = order.ID
	drawn := wire.Drawn{RosterRef: roster.Ref(name), Pin: chosen.pin, Undoes: chosen.undoes}
	absent := standing{Roster: rollout.Roster{Absent: roster.Absent}, silent: silent}
	if drawn.Away = absent.away(); chosen.undoes != nil || roster.StepsDone > 0 {
		drawn.Request = &chosen.request
		drawn.Request.Sites, drawn.Request.Canaries = nil, nil
	}
	r.rosters.Delete(name)
	return drawn, r.storeRoster(ctx, name, roster, silent)
}

// leaveLate takes a hub for silent that has yet to apply the commit of a rollout in Git.
func (r *Rollouts) leaveLate(ctx context.Context, order wire.RosterOrder, silent silence) error {
	for _, hub := range silent.without(r.Hubs.among(order.Late...)) {
		if err := r.checkCaughtUp(ctx, hub, order.Request, order.ID); err != nil {
			silent[hub.Name] = err
		}
	}
	return ctx.Err()
}

// PickSites only answers. The workflow writes the answer down before any site hears of it.
func (r *Rollouts) PickSites(ctx context.Context, picking wire.Picking) (wire.Answer, error) {
	defer keepAlive(ctx)()
	ref, silent := picking.Roster, silence{}
	known, err := r.checkRollout(ctx, checkpointQuery{ref.Rollout, ref.ID, picking.Serial}, silent)
	if err != nil || known.Ending != "" || known.Serial > picking.Serial {
		return wire.Answer{}, err
	}
	q := viewQuery{Roster: ref}
	if picking.Pins != nil {
		q.Policies = picking.Steps.Policies
	}
	s, err := r.survey(ctx, q, unfinished(picking.Marks), silent)
	if err != nil {
		return wire.Answer{}, err
	}
	for _, hub := range ref.Hubs {
		if view, answers := s.views[hub]; answers && picking.Pins != nil && view.Pin != picking.Pins[hub] {
			return wire.Answer{Changed: true}, nil
		}
	}
	for {
		answer, err := rollout.Pick(s.Roster, picking.Question)
		if answer.Away = s.away(); err == nil {
			answer, err = r.judgeStarts(ctx, s, picking, answer)
		}
		// The places of a hub that has just fallen silent go to the others.
		if err == nil || silent.take(err) != nil {
			return answer, err
		}
		s.markAway()
	}
}

// TellSites sends each site its operation, and returns the ids of those that have no workflow.
func (r *Rollouts) TellSites(ctx context.Context, orders wire.Orders) (missing []string, err error) {
	defer keepAlive(ctx)()
	// A cancellation must reach the sites while the hub is down.
	var known wire.RolloutCheckpoint
	var sites map[string]rollout.Site
	if len(orders.Sites) > 0 && !orders.Sites[0].Cancel {
		op := contract.OperationRef{Rollout: orders.Sites[0].Rollout, ID: orders.Sites[0].ID}
		orders.Roster.Rollout, orders.Roster.ID = op.Rollout, op.RosterID()
		if known, err = r.checkRollout(ctx, checkpointQuery{op.Rollout, op.RosterID(), orders.Serial}, nil); err != nil {
			return nil, err
		}
		if sites, err = r.sitesByName(ctx, orders); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, order := range orders.Sites {
		site := sites[order.Site]
		order.OperationSteps, order.Cancel = site.Steps(orders.Steps), order.Cancel || known.Ending != ""
		order.Pin = cmp.Or(order.Pin, orders.Pins[site.Hub])
		group.Go(func() error {
			err := r.Temporal.SignalWorkflow(ctx, contract.Site(order.Site).String(), "", contract.SignalOperation, order.Operation)
			if visibility.IsNotFound(err) {
				mu.Lock()
				defer mu.Unlock()
				missing, err = append(missing, order.ID), nil
			}
			return err
		})
	}
	err = group.Wait()
	return missing, err
}

// sitesByName returns the roster's sites if the orders need their versions or their hubs, and else nil.
func (r *Rollouts) sitesByName(ctx context.Context, orders wire.Orders) (map[string]rollout.Site, error) {
	if !orders.Steps.Upgrade.ToGit() && orders.Pins == nil {
		return nil, nil
	}
	roster, err := r.roster(ctx, orders.Roster)
	sites := make(map[string]rollout.Site, len(roster.Sites))
	for _, site := range roster.Sites {
		sites[site.Name] = site
	}
	return sites, err
}

// FindBlocker says which of the named rollouts has not completed, or "" if all have.
func (r *Rollouts) FindBlocker(ctx context.Context, names []string) (string, error) {
	for _, name := range names {
		run, err := visibility.Latest(ctx, r.Temporal, contract.RolloutWorkflowID(name))
		status := contract.RolloutStatus{Phase: contract.RolloutPlanning}
		visibility.Memo(run.GetMemo(), contract.MemoStatus, &status)
		if err == nil && (run == nil || status.Phase == contract.RolloutRefused) {
			// The hubs keep its end beyond Temporal's retention.
			var last wire.RolloutCheckpoint
			last, err = r.latestCheckpoint(ctx, name, nil)
			status.Phase = last.Ending
		}
		switch {
		case err != nil || status.Phase == "":
			return fmt.Sprintf("waiting for rollout %s, which has not been started", name), err
		case status.Phase == contract.RolloutCompleted:
		case visibility.IsRunning(run):
			return fmt.Sprintf("waiting for rollout %s, which is %s", name, status.Phase), nil
		default:
			return fmt.Sprintf("waiting for rollout %s, which ended without completing; start it anew", name), nil
		}
	}
	return "", nil
}

// InspectUpgrade words an upgrade's status as a report to a rollout.
func (u *Units) InspectUpgrade(ctx context.Context, inspection wire.Inspection) (contract.OperationReport, error) {
	defer keepAlive(ctx)()
	id := contract.UpgradeWorkflowID(inspection.Site)
	status, err := query[contract.UpgradeStatus](ctx, u.Environment, id)
	if err != nil && !visibility.IsNotFound(err) {
		return contract.OperationReport{}, err
	}
	if status.ID != inspection.ID || inspection.Ended && !status.Phase.Ended() {
		const message = "its workflow did not start, or was terminated"
		return contract.OperationReport{Result: contract.SiteFailed, Cause: "lost their upgrade", Message: message}, nil
	}
	if endedByFreeze(status, inspection) {
		return contract.OperationReport{Result: contract.SitePending, Message: "its upgrade waits for a turn after the freeze"}, nil
	}
	frozen := u.freezeAhead(ctx, inspection, status)
	if frozen != "" && isMidway(status) {
		return contract.OperationReport{Result: contract.SiteRunning, Frozen: true}, nil
	}
	inspection.Withdraw = cmp.Or(frozen, inspection.Withdraw)
	unstarted := status.Phase == contract.UpgradePreflight || status.Phase == contract.UpgradeRequesting ||
		status.Phase == contract.UpgradePreparing
	if inspection.Withdraw != "" && unstarted {
		err = u.signalIfRunning(ctx, id, contract.CommandAbort, contract.UpgradeCommand{By: "ztpflow", Reason: inspection.Withdraw})
	}
	if frozen != "" {
		return contract.OperationReport{Result: contract.SiteRunning, Frozen: true}, err
	}
	report := rollout.ReportOn(status)
	report.Finishing = inspection.Withdraw != "" && !unstarted && status.Phase != contract.UpgradeAborting && !status.Phase.Ended()
	return report, err
}
