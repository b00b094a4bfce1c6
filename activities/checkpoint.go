package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// cancelIfEnded cancels a site's operation, which may be nil, if its rollout has ended. ended then says so.
func (e *Environment) cancelIfEnded(ctx context.Context, site string, op *contract.OperationRef) (ended, err error) {
	if op == nil {
		return nil, nil
	}
	checkpoint, err := store.RolloutCheckpoint(ctx, e.Hub, op.Rollout, op.RosterID())
	if err != nil || checkpoint.Ending == "" {
		return nil, err
	}
	cancel := contract.Operation{ID: op.ID, Rollout: op.Rollout, Cancel: true}
	return fmt.Errorf("rollout %s is %s: %s", op.Rollout, checkpoint.Ending, checkpoint.Why), errors.Join(
		e.signalIfRunning(ctx, contract.RolloutWorkflowID(op.Rollout), wire.SignalCheckpoint, checkpoint),
		e.signalIfRunning(ctx, contract.Site(site).String(), contract.SignalOperation, cancel),
	)
}

// checkOperation fails if a step is for a rollout that has ended.
func (e *Environment) checkOperation(ctx context.Context, site string, op *contract.OperationRef) error {
	ended, err := e.cancelIfEnded(ctx, site, op)
	return cmp.Or(err, ended)
}

// CheckpointUpgrade writes an upgrade's checkpoint.
func (u *Units) CheckpointUpgrade(ctx context.Context, c wire.UpgradeCheckpointing) error {
	return store.WriteUpgradeCheckpoint(ctx, u.Hub, c.Site, c.UpgradeCheckpoint)
}

// checkUpgrade fails if the hub knows that an upgrade must make no further change, and tells the upgrade.
func (e *Environment) checkUpgrade(ctx context.Context, c wire.UpgradeChange) error {
	id := contract.UpgradeWorkflowID(c.Site)
	checkpoint, err := store.UpgradeCheckpoint(ctx, e.Hub, c.Site, c.ID)
	if err == nil && checkpoint.Outcome == "" {
		// This comes before the deadline, since an abort unpauses pools.
		if !c.PassesFreeze {
			if err := e.checkNotFrozen(ctx, c.Site); err != nil {
				return err
			}
		}
		if c.Operation != nil && !c.Deadline.IsZero() && !time.Now().Before(c.Deadline) {
			abort := contract.UpgradeCommand{By: "ztpflow", Reason: "the site's time in rollout " + c.Operation.Rollout + " is up"}
			return errors.Join(errors.New(abort.Reason), e.signalIfRunning(ctx, id, contract.CommandAbort, abort))
		}
		var ended error
		if ended, err = e.cancelIfEnded(ctx, c.Site, c.Operation); ended != nil {
			abort := contract.UpgradeCommand{By: "ztpflow", Reason: "rollout " + c.Operation.Rollout + " has ended"}
			return errors.Join(ended, err, e.signalIfRunning(ctx, id, contract.CommandAbort, abort))
		}
	}
	if err != nil || checkpoint.Outcome == "" && checkpoint.Pauses <= c.Pauses {
		return err
	}
	return errors.Join(errors.New("the hub shows that the upgrade was stopped"),
		e.signalIfRunning(ctx, id, wire.SignalCheckpoint, checkpoint))
}
