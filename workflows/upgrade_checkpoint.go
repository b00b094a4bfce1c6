package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// checkpointPause tells the hub of a pause, which a restored backup would forget.
func (u *upgrader) checkpointPause(ctx workflow.Context) {
	if !u.pauseUnrecorded() {
		return
	}
	pauses := u.Pauses
	if workflow.GetVersion(ctx, "checkpoint-pause", workflow.DefaultVersion, 1) != 1 ||
		u.checkpoint(ctx, wire.UpgradeCheckpoint{Pauses: pauses}) == nil {
		u.PausesStored = max(u.PausesStored, pauses)
	}
	u.inbox.drain()
}

func (u *upgrader) pauseUnrecorded() bool { return u.Status.Paused && u.Pauses > u.PausesStored }

// checkpointEnd tells the hub the outcome, and reports whether there is no need to try again.
func (u *upgrader) checkpointEnd(ctx workflow.Context, end upgradeEnd) bool {
	if u.Restored != nil || workflow.GetVersion(ctx, "checkpoint-end", workflow.DefaultVersion, 1) != 1 {
		return true
	}
	return u.checkpoint(ctx, wire.UpgradeCheckpoint{Outcome: end.outcome, Message: end.message}) == nil
}

// insistOnCheckpoint tries for a bounded time, since the site stays held meanwhile.
func (u *upgrader) insistOnCheckpoint(ctx workflow.Context, end upgradeEnd) bool {
	u.Status.Message = end.message + "; waiting for the hub, to record that"
	u.publish(ctx)
	giveUp := workflow.Now(ctx).Add(upgradeCleanUpPatience)
	for backoff := firstRetry; workflow.Now(ctx).Before(giveUp); backoff = min(2*backoff, lastRetry) {
		if workflow.Sleep(ctx, backoff) == nil && u.checkpointEnd(ctx, end) {
			return true
		}
	}
	return false
}

func (u *upgrader) checkpoint(ctx workflow.Context, checkpoint wire.UpgradeCheckpoint) error {
	checkpoint.ID = u.Status.ID
	input := wire.UpgradeCheckpointing{Site: u.Status.Site, UpgradeCheckpoint: checkpoint}
	ctx = upgradeAsShortWork(ctx, "Record on the hub how the upgrade stands")
	return workflow.ExecuteActivity(ctx, units.CheckpointUpgrade, input).Get(ctx, nil)
}

// catchUp takes what the hub knows and the upgrade does not. It only ever stops the upgrade.
func (u *upgrader) catchUp(known wire.UpgradeCheckpoint) {
	switch {
	case known.ID != u.Status.ID || u.Status.Phase.Ended():
	case known.Outcome.Ended():
		u.Restored, u.news = &known, true
	case known.Pauses > u.Pauses:
		u.Status.Paused, u.Pauses, u.PausesStored, u.news = true, known.Pauses, known.Pauses, true
	}
}
