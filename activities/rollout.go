package activities

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Rollouts are the activities of rollouts.
type Rollouts struct {
	*Environment
	Upgrades *Upgrades

	// rosters holds the last roster read for each rollout's name.
	rosters sync.Map
	// undos holds the last rollout.Undo of each name, so that the pages of a dry run read the sites' histories once.
	undos sync.Map
}

// DrawUpRoster chooses a rollout's sites, stores them on the hub, and pins its policies.
func (r *Rollouts) DrawUpRoster(ctx context.Context, order wire.RosterOrder) (wire.Drawn, error) {
	defer keepAlive(ctx)()
	name := order.Request.Name
	// The roster of a later rollout of this name must stay.
	if known, err := r.checkRollout(ctx, name, order.ID, 0); err != nil || known.Ending != "" {
		return wire.Drawn{}, err
	}
	r.undos.Delete(order.Request.Undo)
	chosen, err := r.choose(ctx, order.Request)
	if err == nil {
		_, err = store.WriteRolloutCheckpoint(ctx, r.Hub, wire.RolloutCheckpoint{Rollout: name, ID: order.ID})
	}
	if err != nil {
		return wire.Drawn{}, err
	}
	roster := chosen.roster
	roster.ID = order.ID
	r.rosters.Delete(name)
	drawn := wire.Drawn{Pin: chosen.policies.pin, Undoes: chosen.undoes, RosterRef: wire.RosterRef{
		Rollout: name, ID: order.ID, Sites: len(roster.Sites), Canaries: roster.Canaries, Unmanaged: roster.Unmanaged,
		Rules: wire.RolloutRules,
	}}
	if chosen.undoes != nil || roster.StepsDone > 0 {
		drawn.Request = &chosen.request
		drawn.Request.Sites, drawn.Request.Canaries = nil, nil
	}
	return drawn, store.WriteRoster(ctx, r.Hub, name, roster)
}

// choice is what a request comes to now.
type choice struct {
	// request has all that an undo takes over, and none of the steps that are done.
	request  contract.RolloutRequest
	roster   rollout.Roster
	policies namedPolicies
	undoes   *contract.RolloutUndo
}

func (r *Rollouts) choose(ctx context.Context, request contract.RolloutRequest) (c choice, err error) {
	if problems := request.Problems(); len(problems) > 0 {
		return c, refusal(problems[0].String())
	}
	var undo rollout.Undo
	if c.request = request; request.Undo != "" {
		if kept, ok := r.undos.Load(request.Undo); ok {
			undo, _ = kept.(rollout.Undo)
		} else if undo, err = r.planUndo(ctx, request.Undo); err != nil {
			return c, err
		}
		r.undos.Store(request.Undo, undo)
		c.request, c.undoes = undo.Complete(request), &undo.RolloutUndo
		for _, canary := range request.Canaries {
			if _, touched := undo.Sites[canary]; !touched {
				return c, refusal("the rollout " + request.Undo + " enforced nothing on " + canary + "; choose another canary")
			}
		}
	}
	if c.policies, err = r.findPolicies(ctx, c.request.Policies); err != nil {
		return c, err
	}
	clusters, err := store.Clusters(ctx, r.Hub)
	if err != nil {
		return c, err
	}
	if c.roster, err = rollout.Choose(c.request, clusters); err != nil {
		return c, refusal(err.Error())
	}
	if err := r.carryOn(ctx, &c); err != nil {
		return c, err
	}
	for i, site := range c.roster.Sites {
		c.roster.Sites[i].Skip = undo.Sites[site.Name]
	}
	if err := r.pinVersions(ctx, c.request, c.roster.Sites); err != nil {
		return c, err
	}
	return c, r.refuseIfIdle(ctx, c)
}

func (r *Rollouts) findPolicies(ctx context.Context, names []string) (namedPolicies, error) {
	now, err := r.readPolicies(ctx, names)
	if err != nil {
		return now, err
	}
	unmatched := rollout.Unmatched(names, now.pin)
	switch unknown, err := policy.Unknown(ctx, r.Hub, unmatched); {
	case err != nil:
		return now, err
	case len(unknown) > 0:
		const fix = "; check the name, or run `ztpflow sync --wait` first"
		return now, refusal("the hub has no policy named " + strings.Join(unknown, ", ") + fix)
	case len(unmatched) > 0:
		return now, fmt.Errorf("the watch of the hub does not show policy %s yet", unmatched[0])
	case len(now.pin) > contract.MaxPinnedPolicies:
		return now, refusal(fmt.Sprintf("the names match %d policies, and a rollout takes %d; split it",
			len(now.pin), contract.MaxPinnedPolicies))
	default:
		return now, nil
	}
}

func (r *Rollouts) refuseIfIdle(ctx context.Context, c choice) error {
	var last rollout.Shortfall
	for _, site := range c.roster.Sites {
		var err error
		if last, err = r.shortfall(ctx, site, c.request.Steps(), c.policies); err != nil || last.Skip == "" {
			return err
		}
	}
	return refusal(fmt.Sprintf("it would do nothing, since every site would be skipped; as for %s, %s; "+
		"compare the policies' binding rules with the sites' labels in Git", c.roster.Sites[len(c.roster.Sites)-1].Name, last.Finding))
}

func (r *Rollouts) roster(ctx context.Context, ref wire.RosterRef) (rollout.Roster, error) {
	cached, _ := r.rosters.Load(ref.Rollout)
	if roster, ok := cached.(rollout.Roster); ok && roster.ID == ref.ID {
		return roster, nil
	}
	roster, err := store.Roster(ctx, r.Hub, ref.Rollout, ref.ID)
	if err == nil {
		r.rosters.Store(ref.Rollout, roster)
	}
	return roster, err
}

const skipsAtOnce = 250

// PickSites only answers. The workflow writes the answer down before any site hears of it.
func (r *Rollouts) PickSites(ctx context.Context, picking wire.Picking) (wire.Answer, error) {
	defer keepAlive(ctx)()
	known, err := r.checkRollout(ctx, picking.Roster.Rollout, picking.Roster.ID, picking.Serial)
	if err != nil || known.Ending != "" || known.Serial > picking.Serial {
		return wire.Answer{}, err
	}
	roster, err := r.roster(ctx, picking.Roster)
	if err != nil {
		return wire.Answer{}, err
	}
	if roster, err = r.withFreezes(ctx, roster); err != nil {
		return wire.Answer{}, err
	}
	answer, err := rollout.Pick(roster, picking.Question)
	if err == nil {
		err = r.skipOutdated(ctx, roster, &answer)
	}
	if err != nil || picking.Pin == "" || len(answer.Starts) == 0 {
		return answer, err
	}
	now, err := r.readPolicies(ctx, picking.Steps.Policies)
	if err != nil || now.pin.Digest() != picking.Pin {
		return wire.Answer{Changed: true}, err
	}
	for i, start := range answer.Starts {
		shortfall, err := r.shortfall(ctx, roster.Sites[start.Site], picking.Steps, now)
		if err != nil {
			return wire.Answer{}, err
		}
		// With a cause for each site, a whole answer could pass the bound on a payload.
		if answer.Starts[i].Skip = contract.ClipTo(cmp.Or(start.Skip, shortfall.Skip), 300); shortfall.Skip != "" && i >= skipsAtOnce {
			answer.Starts = answer.Starts[:i+1]
			break
		}
	}
	return answer, nil
}

// TellSites sends each site its operation, and returns the ids of those that have no workflow.
func (r *Rollouts) TellSites(ctx context.Context, orders wire.Orders) (missing []string, err error) {
	defer keepAlive(ctx)()
	// A cancellation must reach the sites while the hub is down.
	var known wire.RolloutCheckpoint
	if len(orders.Sites) > 0 && !orders.Sites[0].Cancel {
		op := contract.OperationRef{Rollout: orders.Sites[0].Rollout, ID: orders.Sites[0].ID}
		if known, err = r.checkRollout(ctx, op.Rollout, op.RosterID(), orders.Serial); err != nil {
			return nil, err
		}
	}
	sites, err := r.sitesByName(ctx, orders)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, order := range orders.Sites {
		order.OperationSteps, order.Cancel = sites[order.Site].Steps(orders.Steps), order.Cancel || known.Ending != ""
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

// FindBlocker says which of the named rollouts has not completed, or "" if all have.
func (r *Rollouts) FindBlocker(ctx context.Context, names []string) (string, error) {
	for _, name := range names {
		run, err := visibility.Latest(ctx, r.Temporal, contract.RolloutWorkflowID(name))
		status := contract.RolloutStatus{Phase: contract.RolloutPlanning}
		visibility.Memo(run.GetMemo(), contract.MemoStatus, &status)
		if err == nil && (run == nil || status.Phase == contract.RolloutRefused) {
			status.Phase, err = r.endingOnHub(ctx, name)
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

// endingOnHub returns how the latest rollout of a name ended, or "". The hub keeps that beyond Temporal's retention.
func (r *Rollouts) endingOnHub(ctx context.Context, name string) (contract.RolloutPhase, error) {
	checkpoints, err := store.RolloutCheckpoints(ctx, r.Hub)
	for _, checkpoint := range checkpoints {
		if checkpoint.Rollout == name {
			return checkpoint.Ending, err
		}
	}
	return "", err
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
