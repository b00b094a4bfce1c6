package upgrade

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// errRollBack ends the step in hand, so that the steps of a rollback can follow.
var errRollBack = errors.New("the upgrade is to be rolled back")

// byDeadline is who orders the rollback that a request's rollbackAfter asks for.
const byDeadline = "ztpflow"

func (u *upgrader) imageCommands(ctx workflow.Context) []flow.Command[contract.UpgradeCommand] {
	example := fmt.Sprintf(`{"confirm":%q,"reason":"why"}`, u.Status.Site)
	return []flow.Command[contract.UpgradeCommand]{{
		Name: contract.CommandRollback, Description: "Reboot an image-based upgrade into the old system.", Example: example,
		Check:  func(c contract.UpgradeCommand) error { return u.checkRollback(ctx, c) },
		Record: func(c contract.UpgradeCommand, from flow.Sender) { u.Status.Rollback = new(orderOf(ctx, c, from)) },
	}, {
		Name: contract.CommandFinalize, Description: "End the way back, after an image-based upgrade's last step.", Example: example,
		Check:  func(c contract.UpgradeCommand) error { return u.checkAfterPivot(contract.UpgradeActionFinalize, c) },
		Record: func(c contract.UpgradeCommand, from flow.Sender) { u.Status.Finalize = new(orderOf(ctx, c, from)) },
	}}
}

func (u *upgrader) checkAfterPivot(action contract.UpgradeAction, c contract.UpgradeCommand) error {
	switch {
	case !u.request.ImageBased():
		return errors.New("the running upgrade is not image-based")
	case u.request.Action != "":
		return fmt.Errorf("the %s is running; wait for its end", u.request.Title(u.Status.Site))
	case u.ending:
		return errors.New("the upgrade is ending; send this again in a moment")
	case u.Status.Rollback != nil:
		return errors.New("the upgrade is being rolled back")
	case u.Status.Phase == contract.UpgradeFinalizing:
		return errors.New("the upgrade is being finalized")
	case !u.Image.Cleared || !verdicts.RollBack.Applies(u.Image.Last):
		return errors.New("the cluster has not been seen on the new system; before the reboot, `abort` stops the upgrade")
	default:
		return action.CheckConfirmed(u.Status.Site, c.Confirm)
	}
}

func (u *upgrader) checkRollback(ctx workflow.Context, c contract.UpgradeCommand) error {
	if err := u.checkAfterPivot(contract.UpgradeActionRollback, c); err != nil || !u.rollbackExpired(ctx) {
		return err
	}
	return fmt.Errorf("the old system's certificates have expired; `abort` the upgrade, and roll back with --override %s",
		contract.UpgradeCheckExpiry)
}

func (u *upgrader) rollbackExpired(ctx workflow.Context) bool {
	return !u.Status.RollbackUntil.IsZero() && workflow.Now(ctx).After(u.Status.RollbackUntil)
}

func (u *upgrader) rollbackOrdered() bool { return u.Status.Rollback != nil && !u.Image.RollingBack }

// takeLifecycle keeps what must outlast a reboot, during which the agent says nothing.
func (u *upgrader) takeLifecycle(ctx workflow.Context, l wire.Lifecycle) {
	if l.State == "" || l.State == wire.LifecycleAbsent || l.State == wire.LifecycleStarting {
		return
	}
	if u.Image.Last = l; u.Image.PivotedAt.IsZero() && verdicts.RollBack.Applies(l) {
		u.Image.PivotedAt = workflow.Now(ctx)
	}
}

// healthyBy is when the request wants a rollback unless the operators are healthy, or zero.
func (u *upgrader) healthyBy() time.Time {
	phases := []contract.UpgradePhase{contract.UpgradePivoting, contract.UpgradeOperators, contract.UpgradePools}
	applies := !u.Image.PivotedAt.IsZero() && slices.Contains(phases, u.Status.Phase)
	if seed := u.request.Seed; applies && seed != nil && seed.RollbackAfter != "" {
		return u.Image.PivotedAt.Add(contract.Duration(seed.RollbackAfter))
	}
	return time.Time{}
}

// turnsBack returns errRollBack if the last reading shows someone else's rollback, or calls for one of ours.
func (u *upgrader) turnsBack(ctx workflow.Context) error {
	l, due := u.reading.Lifecycle, u.healthyBy()
	if u.request.Action != "" || !u.Image.Cleared || u.Image.RollingBack {
		return nil
	}
	var unhealthy []string
	for _, o := range u.reading.Report.Operators {
		if o.Role != contract.UpgradeRoleDone && !slices.Contains(u.skipped(), o.Name) {
			unhealthy = append(unhealthy, o.Name)
		}
	}
	var order contract.UpgradeCommand
	switch {
	case l.State == wire.LifecycleRollingBack || l.State == wire.LifecycleRolledBack || l.State == wire.LifecycleRollbackFailed:
		order.By = "someone on the cluster"
	case due.IsZero() || workflow.Now(ctx).Before(due) || len(unhealthy) == 0 || !verdicts.RollBack.Applies(l) || u.rollbackExpired(ctx):
		return nil
	default:
		order.By = byDeadline
		order.Reason = fmt.Sprintf("not healthy after %s: %s",
			u.request.Seed.RollbackAfter, strings.Join(contract.Listed(unhealthy), ", "))
	}
	u.Status.Rollback = &contract.UpgradeOrder{UpgradeCommand: order, At: workflow.Now(ctx)}
	return errRollBack
}
