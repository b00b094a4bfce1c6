package upgrade

import (
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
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
	u.inbox.Drain()
}

func (u *upgrader) pauseUnrecorded() bool { return u.Status.Paused && u.Pauses > u.PausesStored }

// checkpointEnd tells the hub the outcome, and reports whether there is no need to try again.
func (u *upgrader) checkpointEnd(ctx workflow.Context, end outcome) bool {
	if u.Restored != nil || workflow.GetVersion(ctx, "checkpoint-end", workflow.DefaultVersion, 1) != 1 {
		return true
	}
	return u.checkpoint(ctx, wire.UpgradeCheckpoint{Outcome: end.phase, Message: end.message}) == nil
}

// insistOnCheckpoint tries for a bounded time, since the site stays held meanwhile.
func (u *upgrader) insistOnCheckpoint(ctx workflow.Context, end outcome) bool {
	u.say(contract.ReasonRecordingOutcome, "detail", end.message)
	u.publish(ctx)
	giveUp := workflow.Now(ctx).Add(cleanUpTimeout)
	var backoff flow.Backoff
	for workflow.Now(ctx).Before(giveUp) {
		if workflow.Sleep(ctx, backoff.Next("checkpoint", flow.LongestRetry)) == nil && u.checkpointEnd(ctx, end) {
			return true
		}
	}
	return false
}

func (u *upgrader) checkpoint(ctx workflow.Context, checkpoint wire.UpgradeCheckpoint) error {
	checkpoint.ID = u.Status.ID
	input := wire.UpgradeCheckpointing{Site: u.Status.Site, UpgradeCheckpoint: checkpoint}
	ctx = flow.AsAttempt(ctx, "Record on the hub how the upgrade stands")
	return workflow.ExecuteActivity(ctx, flow.Units.CheckpointUpgrade, input).Get(ctx, nil)
}

// catchUp takes what the hub knows and the upgrade does not. It only ever stops the upgrade.
func (u *upgrader) catchUp(known wire.UpgradeCheckpoint) {
	switch {
	case known.ID != u.Status.ID || u.Status.Phase.Ended():
	case known.Outcome.Ended():
		u.Restored, u.woken = &known, true
	case known.Pauses > u.Pauses:
		u.Status.Paused, u.Pauses, u.PausesStored, u.woken = true, known.Pauses, known.Pauses, true
	}
}
