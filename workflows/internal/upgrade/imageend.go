package upgrade

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const allowImport = "let the hub import the cluster again"

// imageOutcome is the end of an image-based upgrade that has taken all its steps.
func (u *upgrader) imageOutcome(ctx workflow.Context) outcome {
	s, end := &u.Status, outcome{phase: u.request.Goal()}
	s.Unchanged = !u.Image.Changed && u.Status.Rollback == nil && len(u.request.Subscriptions) == 0
	switch action := u.request.Action; {
	case s.Rollback != nil:
		end = outcome{contract.UpgradeRolledBack, "the cluster is back at " + s.Version + ", by order of " + s.Rollback.By}
		if s.Rollback.Reason != "" {
			end.message += ": " + s.Rollback.Reason
		}
	case action == contract.UpgradeActionRollback:
		end.message = "the cluster is back at " + s.Version
	case action == contract.UpgradeActionPrepare && s.Version == u.request.To:
		end.message = "the cluster is at " + s.Version + " already"
	case action == contract.UpgradeActionPrepare:
		end.message = "the cluster is ready to pivot to " + u.request.To + ", and runs as before"
	case action.Follows() && s.Unchanged:
		end.message = "the Lifecycle Agent is idle, and the cluster is at " + s.Version
	case action == contract.UpgradeActionFinalize:
		end.message = "finalized: the cluster stays at " + s.Version
	case action == contract.UpgradeActionDiscard:
		end.message = "discarded: the cluster stays at " + s.Version
	default:
		end.message = strings.Join(append([]string{u.completion(ctx), u.wayBack(ctx)}, u.nonCompliance()...), "; ")
	}
	end.message = contract.Clip(end.message)
	return end
}

// wayBack begins the soak, if there is to be one, and says how long a rollback works.
func (u *upgrader) wayBack(ctx workflow.Context) string {
	s := &u.Status
	switch {
	case s.Finalize != nil:
		return "finalized by " + s.Finalize.By
	case u.Image.Last.State != wire.LifecycleUpgraded:
		return "there is no way back"
	}
	text := "`rollback` works"
	if !s.RollbackUntil.IsZero() {
		text += " until " + s.RollbackUntil.Format(time.RFC3339) + ", or"
	}
	soak := contract.Duration(u.request.Seed.FinalizeAfter)
	if soak == 0 {
		return text + " until `finalize`"
	}
	s.FinalizeAt, s.Unchanged = workflow.Now(ctx).Add(soak), false
	return text + " until it is finalized at " + s.FinalizeAt.UTC().Format(time.RFC3339)
}

func (u *upgrader) nonCompliance() []string {
	if len(u.Status.NonCompliant) == 0 {
		return nil
	}
	return []string{"it does not comply with " + strings.Join(u.Status.NonCompliant, ", ") + ", which a rollout can enforce"}
}

// stopAgent is withdraw for an image-based upgrade.
func (u *upgrader) stopAgent(ctx workflow.Context) string {
	switch {
	case !u.Image.Cleared || u.request.Action.Follows() && !u.Image.Changed:
		return "nothing had been requested"
	case u.request.Action.Follows() || u.Image.RollingBack || u.Status.Finalize != nil && u.Image.Last.State != wire.LifecycleUpgraded:
		return "the Lifecycle Agent carries on with what it was asked, unwatched"
	}
	was := u.Image.Last
	if u.Image.PivotedAt.IsZero() && !u.Image.Arrived {
		if err := u.insist(ctx, "stop the Lifecycle Agent", flow.Upgrades.UpgradeStopAgent, &was); err != nil {
			return fmt.Sprintf("the Lifecycle Agent COULD NOT BE STOPPED, and carries on with what it was asked (%s)", flow.CauseOf(err))
		}
	}
	switch stopped := verdicts.Stop.Applies(was); {
	case stopped && was.State == wire.LifecyclePreparing:
		return "Prep is stopped, and the cluster runs as before"
	case stopped:
		return "the Lifecycle Agent is told to stop, but reboots into " + u.request.To + " all the same if it had finished its export"
	case verdicts.RollBack.Applies(was):
		return "the cluster has pivoted to " + u.request.To + ", and carries on unwatched; `rollback` goes back"
	case was.State == wire.LifecyclePrepared:
		return "the preparation stays, until `discard`"
	default:
		return "the Lifecycle Agent had nothing to stop"
	}
}

// releaseImport returns what to add to the outcome, if anything.
func (u *upgrader) releaseImport(ctx workflow.Context) string {
	if !u.Image.ImportHeld {
		return ""
	}
	if err := u.insist(ctx, allowImport, flow.Upgrades.UpgradeAllowImport, nil); err != nil {
		return "; the ManagedCluster MAY STILL HAVE THE ANNOTATION disable-auto-import (" + flow.CauseOf(err) + ")"
	}
	u.Image.ImportHeld = false
	return ""
}

// announce leaves a failure in the memo, where the notifier finds it after the workflow has closed.
// A rollback that a person ordered is none.
func (u *upgrader) announce(ctx workflow.Context) {
	s := u.status()
	ordered := s.Succeeded() || s.Rollback != nil && s.Rollback.By != byDeadline
	if s.Phase != contract.UpgradeFailed && (s.Phase != contract.UpgradeRolledBack || ordered) {
		return
	}
	news := wire.NewsItem{Message: s.Message, Since: s.Since}
	if err := workflow.UpsertMemo(ctx, map[string]any{contract.MemoStatus: news}); err != nil {
		workflow.GetLogger(ctx).Warn("cannot set the memo", "site", s.Site, "error", err)
	}
}
