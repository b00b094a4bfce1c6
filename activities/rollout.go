package activities

import (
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
}

// DrawUpRoster chooses a rollout's sites, and stores them on the hub.
func (r *Rollouts) DrawUpRoster(ctx context.Context, order wire.RosterOrder) (wire.RosterRef, error) {
	defer keepAlive(ctx)()
	name := order.Request.Name
	// The roster of a later rollout of this name must stay.
	if known, err := r.checkRollout(ctx, name, order.ID, 0); err != nil || known.Ending != "" {
		return wire.RosterRef{}, err
	}
	roster, err := r.choose(ctx, order.Request)
	if err == nil {
		_, err = store.WriteRolloutCheckpoint(ctx, r.Hub, wire.RolloutCheckpoint{Rollout: name, ID: order.ID})
	}
	if err != nil {
		return wire.RosterRef{}, err
	}
	roster.ID = order.ID
	r.rosters.Delete(name)
	ref := wire.RosterRef{Rollout: name, ID: order.ID, Sites: len(roster.Sites), Canaries: roster.Canaries, Unmanaged: roster.Unmanaged}
	return ref, store.WriteRoster(ctx, r.Hub, name, roster)
}

func (r *Rollouts) choose(ctx context.Context, request contract.RolloutRequest) (rollout.Roster, error) {
	if problems := request.Problems(); len(problems) > 0 {
		return rollout.Roster{}, refusal(problems[0].String())
	}
	unknown, err := policy.Unknown(ctx, r.Hub, request.Policies)
	if err != nil {
		return rollout.Roster{}, err
	}
	if len(unknown) > 0 {
		const fix = "; check the name, or run `ztpflow sync --wait` first"
		return rollout.Roster{}, refusal("the hub has no policy named " + strings.Join(unknown, ", ") + fix)
	}
	clusters, err := store.Clusters(ctx, r.Hub)
	if err != nil {
		return rollout.Roster{}, err
	}
	roster, err := rollout.Choose(request, clusters)
	if err != nil {
		return roster, refusal(err.Error())
	}
	return roster, nil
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
	return rollout.Pick(roster, picking.Question)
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
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, order := range orders.Sites {
		order.OperationSteps, order.Cancel = orders.Steps, order.Cancel || known.Ending != ""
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
		if run == nil && err == nil {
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
	firstHop := status.Request.Via == "" || status.Target == status.Request.Via
	unstarted := status.Phase == contract.UpgradePreflight || status.Phase == contract.UpgradeRequesting && firstHop
	if inspection.Withdraw != "" && unstarted {
		err = u.signalIfRunning(ctx, id, contract.CommandAbort, contract.UpgradeCommand{By: "ztpflow", Reason: inspection.Withdraw})
	}
	return rollout.ReportOn(status), err
}
