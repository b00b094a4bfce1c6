package activities

import (
	"context"
	"maps"

	enumspb "go.temporal.io/api/enums/v1"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// survey is what Temporal and the hub know of the units.
type survey struct {
	// elsewhere are the sites of other hubs.
	fleet, elsewhere dispatch.Fleet
	ledgers          []*wire.Ledger
	// A hub that is out of reach must not keep commits from their workflows, so its error stands apart.
	err, hubErr error
}

func (r *Repos) survey(ctx context.Context) (s survey) {
	if s.fleet, s.elsewhere, s.err = fleets(ctx, r.Environment, visibility.RunningUnits); s.err == nil {
		s.ledgers, s.hubErr = store.Ledgers(ctx, r.Hub)
	}
	return s
}

// audit adds to due what comparing commits cannot find, and tells the workflows that are behind the hub.
// It reports whether it must be repeated.
func (r *Repos) audit(ctx context.Context, repo string, plan *gitrepo.Plan, s survey, due dispatch.Due) (again bool, err error) {
	if s.err != nil {
		return false, s.err
	}
	fleet, hubErr := s.fleet, s.hubErr
	if hubErr == nil {
		hubErr = r.auditCheckpoints(ctx, fleet)
	}
	if hubErr != nil {
		r.Log.Warn("the audit cannot compare with the hub, and will be repeated", zap.String("repo", repo), zap.Error(hubErr))
	}
	found := dispatch.Audit(repo, plan, fleet, s.ledgers)
	dispatch.AuditElsewhere(r.Self, repo, plan, s.elsewhere, found.Due)
	maps.Copy(due, found.Due)
	// The first hub's units learn its name when it gets one.
	for id, unit := range fleet {
		if unit.Repo == repo && unit.Hub != r.Self.Name {
			due[id] = dispatch.RevisionOf(plan, id)
		}
	}
	for _, site := range found.Upgrading {
		if err := r.freeIfAbandoned(ctx, site, fleet[site].Upgrade); err != nil {
			return false, err
		}
	}
	for _, id := range found.Behind {
		if err := r.signalIfRunning(ctx, r.Self.UnitWorkflowID(id), contract.SignalAudit, nil); err != nil {
			return false, err
		}
	}
	return found.Again || hubErr != nil, nil
}

// freeIfAbandoned releases a site whose upgrade ended without saying so.
func (r *Repos) freeIfAbandoned(ctx context.Context, site contract.UnitID, upgrade string) error {
	run, err := visibility.Latest(ctx, r.Temporal, contract.UpgradeWorkflowID(site.Name))
	if err != nil || visibility.IsRunning(run) {
		return err
	}
	var outline contract.UpgradeOutline
	visibility.Memo(run.GetMemo(), contract.MemoUpgrade, &outline)
	ended := contract.UpgradeEnded{ID: upgrade, Unfinished: outline.Unfinished}
	return r.signalIfRunning(ctx, site.String(), contract.SignalUpgradeEnded, ended)
}

// auditCheckpoints reaches the restored rollouts and upgrades that only wait, and so take no step
// that would check.
func (e *Environment) auditCheckpoints(ctx context.Context, fleet dispatch.Fleet) error {
	checkpoints, err := store.RolloutCheckpoints(ctx, e.Hub)
	for i := 0; err == nil && i < len(checkpoints); i++ {
		err = e.auditRollout(ctx, checkpoints[i])
	}
	if err == nil && len(checkpoints) > 0 {
		e.deleteSharedBindings(ctx)
	}
	for id, unit := range fleet {
		if err == nil && unit.Upgrade != "" {
			err = e.auditUpgrade(ctx, id.Name, unit.Upgrade)
		}
	}
	return err
}

func (e *Environment) auditRollout(ctx context.Context, checkpoint wire.RolloutCheckpoint) error {
	id := contract.RolloutWorkflowID(checkpoint.Rollout)
	run, err := visibility.Latest(ctx, e.Temporal, id)
	switch {
	case visibility.IsRunning(run):
		return e.signalIfRunning(ctx, id, wire.SignalCheckpoint, checkpoint)
	case run.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED && checkpoint.Ending == "":
		checkpoint.Serial++
		checkpoint.Ending, checkpoint.Why = contract.RolloutAborted, "its workflow was terminated"
		_, err = store.WriteRolloutCheckpoint(ctx, e.Hub, checkpoint)
	}
	return err
}

func (e *Environment) auditUpgrade(ctx context.Context, site, id string) error {
	checkpoint, err := store.UpgradeCheckpoint(ctx, e.Hub, site, id)
	if err != nil || checkpoint.Outcome == "" && checkpoint.Pauses == 0 {
		return err
	}
	return e.signalIfRunning(ctx, contract.UpgradeWorkflowID(site), wire.SignalCheckpoint, checkpoint)
}
