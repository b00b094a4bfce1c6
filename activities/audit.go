package activities

import (
	"context"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// audit adds to due what comparing commits cannot find: a unit whose workflow was terminated or
// has another revision, and one that only Temporal or the hub still knows of.
func (r *Repos) audit(ctx context.Context, repo string, plan *gitrepo.Plan, due map[contract.UnitID]contract.Revision) (again bool, err error) {
	fleet, err := Fleet(ctx, r.Environment)
	if err != nil {
		return false, err
	}
	known := map[contract.UnitID]bool{}
	for id, revision := range plan.Revisions {
		known[id] = !revision.Removed
	}
	for id, unit := range fleet {
		if unit.Repo != repo {
			continue
		}
		known[id] = known[id] || !unit.Removed
		if unit.Upgrade != "" {
			if err := r.freeIfAbandoned(ctx, id, unit.Upgrade); err != nil {
				return false, err
			}
		}
	}
	// A hub that is out of reach must not keep commits from their workflows.
	ledgers, err := store.Ledgers(ctx, r.Hub)
	if again = err != nil; again {
		r.Log.Warn("the audit cannot read the hub, and will be repeated", zap.String("repo", repo), zap.Error(err))
	}
	again = again || r.auditCheckpoints(ctx, fleet)
	for _, ledger := range ledgers {
		if ledger.Repo != repo {
			continue
		}
		unit, running := fleet[ledger.Unit]
		if !running && !ledger.Finished {
			known[ledger.Unit] = true
		}
		// Temporal's data, or the hub, has been restored from a backup.
		if unit.Incarnation != "" && (unit.Incarnation != ledger.Incarnation || ledger.Tombstone != nil && !unit.Confirmed) {
			if err := r.Temporal.SignalWorkflow(ctx, ledger.Unit.String(), "", contract.SignalAudit, nil); err != nil && !visibility.IsNotFound(err) {
				return false, err
			}
		}
	}
	for id, matters := range known {
		revision := revisionOf(plan, id)
		if matters && fleet[id].Stamp != revision.Stamp() {
			due[id] = revision
		}
		// Only another audit can tell such a unit that it is gone, once every file is readable.
		if _, planned := plan.Revisions[id]; matters && !planned && !revision.Removed {
			again = true
		}
	}
	return again, nil
}

// freeIfAbandoned releases a site whose upgrade ended without saying so.
func (r *Repos) freeIfAbandoned(ctx context.Context, site contract.UnitID, upgrade string) error {
	run, err := visibility.Latest(ctx, r.Temporal, contract.UpgradeWorkflowID(site.Name))
	if err != nil || visibility.IsRunning(run) {
		return err
	}
	err = r.Temporal.SignalWorkflow(ctx, site.String(), "", contract.SignalUpgradeEnded, contract.UpgradeEnded{ID: upgrade})
	if visibility.IsNotFound(err) {
		return nil
	}
	return err
}
