package upgrade

import (
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// imageSteps is the life of an image-based upgrade, or of one of its actions. The truth about the stage is on
// the cluster, so a step that the Lifecycle Agent is past changes nothing.
func (u *upgrader) imageSteps() []step {
	r := u.request
	// A query with no target is about the version that the cluster runs.
	current, target := wire.Query{}, wire.Query{Target: r.To}
	arrived := func() bool { return u.Image.Arrived }
	preflight := []step{{"preflight", contract.UpgradePreflight, wire.Query{Checks: true}, u.imagePreflight, nil}}
	prepare := []step{
		{"prep/clear", contract.UpgradePreparing, target, u.clearFailedPrep, arrived},
		{"prep/request", contract.UpgradePreparing, target, u.requestPrep, arrived},
		{"prep", contract.UpgradePreparing, target, u.awaitPrep, arrived},
	}
	rollback := []step{
		{"rollback", contract.UpgradeRollingBack, current, u.awaitRollback, nil},
		{"rollback/operators", contract.UpgradeRollingBack, current, u.awaitPools, nil},
	}
	policies := wire.Query{Target: r.To, Policies: true}
	finalize := func(query wire.Query, unless func() bool) []step {
		return []step{
			{"finalize/request", contract.UpgradeFinalizing, query, u.requestFinalize, unless},
			{"finalize", contract.UpgradeFinalizing, query, u.awaitCleanup, unless},
		}
	}
	switch {
	case u.Image.RollingBack:
		return slices.Concat([]step{{"rollback/request", contract.UpgradeRollingBack, current, u.requestRollback, nil}}, rollback)
	case r.Action == contract.UpgradeActionRollback:
		request := step{"rollback/request", contract.UpgradeRequesting, current, u.requestRollback, nil}
		return slices.Concat(preflight, []step{request}, rollback)
	case r.Action == contract.UpgradeActionPrepare:
		return slices.Concat(preflight, prepare)
	case r.Action == contract.UpgradeActionFinalize:
		return slices.Concat(preflight, finalize(current, nil))
	case r.Action == contract.UpgradeActionDiscard:
		return slices.Concat(preflight, []step{
			{"discard/request", contract.UpgradeDiscarding, current, u.requestDiscard, nil},
			{"discard", contract.UpgradeDiscarding, current, u.awaitCleanup, nil},
		})
	}
	return slices.Concat(preflight, prepare,
		[]step{
			{"pivot/request", contract.UpgradeRequesting, wire.Query{Target: r.To, Checks: true}, u.requestPivot, arrived},
			{"pivot", contract.UpgradePivoting, target, u.awaitPivot, arrived},
			{"allow-import", contract.UpgradeOperators, target, u.allowImport, nil},
			{"operators", contract.UpgradeOperators, target, u.awaitOperators, nil},
		},
		u.lastSteps(),
		[]step{{"policies", contract.UpgradePolicies, policies, u.awaitPolicies, nil}},
		finalize(policies, func() bool { return u.Status.Finalize == nil }))
}

func (u *upgrader) imagePreflight(ctx workflow.Context) error {
	if err := u.preflight(ctx); err != nil {
		return err
	}
	u.noteOverrides(ctx)
	u.Image.Cleared, u.Image.Arrived = true, verdicts.Arrived(u.reading.Lifecycle, u.reading.Started())
	// An upgrade that was terminated may have left the annotation.
	u.Image.ImportHeld = u.request.Action != contract.UpgradeActionPrepare
	return nil
}

// transition is the change that asks the agent for a stage, if it is where that starts.
func (u *upgrader) transition(t verdicts.Transition, what string, activity any) change {
	return change{
		what: what, activity: activity,
		ready:    func(r wire.Reading) []verdicts.Wait { return u.deadlines.Ready(t, r) },
		needless: func() bool { return !t.Applies(u.reading.Lifecycle) },
		before:   func() { u.Image.Changed = true },
	}
}

func (u *upgrader) clearFailedPrep(ctx workflow.Context) error {
	return u.change(ctx, u.transition(verdicts.Retry, "discard the Prep that failed", flow.Upgrades.UpgradeClearPrep))
}

func (u *upgrader) requestPrep(ctx workflow.Context) error {
	return u.change(ctx, u.transition(verdicts.Prepare, "start Prep for "+u.request.To, flow.Upgrades.UpgradePrepare))
}

// requestPivot waits for a clear preflight again, since Prep may be days old.
func (u *upgrader) requestPivot(ctx workflow.Context) error {
	c := u.transition(verdicts.Pivot, "pivot to "+u.request.To, flow.Upgrades.UpgradePivot)
	c.ready = func(r wire.Reading) []verdicts.Wait {
		if waits := u.deadlines.Ready(verdicts.Pivot, r); len(waits) > 0 || !verdicts.Pivot.Applies(r.Lifecycle) {
			return waits
		}
		return u.deadlines.Clearance(r)
	}
	return u.change(ctx, c)
}

func (u *upgrader) requestRollback(ctx workflow.Context) error {
	return u.change(ctx, u.transition(verdicts.RollBack, "roll back", flow.Upgrades.UpgradeRollBack))
}

func (u *upgrader) requestFinalize(ctx workflow.Context) error {
	return u.change(ctx, u.transition(verdicts.Finalize, "finalize", flow.Upgrades.UpgradeFinalize))
}

func (u *upgrader) requestDiscard(ctx workflow.Context) error {
	return u.change(ctx, u.transition(verdicts.Discard, "discard what the Lifecycle Agent has", flow.Upgrades.UpgradeDiscard))
}

func (u *upgrader) allowImport(ctx workflow.Context) error {
	err := u.change(ctx, change{what: allowImport, activity: flow.Upgrades.UpgradeAllowImport})
	u.Image.ImportHeld = err != nil
	return err
}

// awaitStage follows a stage to its end, which may be the upgrade's.
func (u *upgrader) awaitStage(ctx workflow.Context, stage string, judge func(wire.Reading) verdicts.Progress) error {
	var last verdicts.Progress
	err := u.await(ctx, func(r wire.Reading) []verdicts.Wait {
		if last = judge(r); len(last.Waits) == 0 && last.Outcome == "" {
			u.noteFinish(ctx, contract.UpgradeOfStage, stage)
		}
		return last.Waits
	})
	if err == nil && last.Outcome != "" {
		return outcome{last.Outcome, contract.Clip(last.Message)}
	}
	return err
}

func (u *upgrader) awaitPrep(ctx workflow.Context) error {
	return u.awaitStage(ctx, verdicts.StagePrep, u.deadlines.Preparation)
}

func (u *upgrader) awaitPivot(ctx workflow.Context) error {
	return u.awaitStage(ctx, verdicts.StageUpgrade, func(r wire.Reading) verdicts.Progress {
		return u.deadlines.Pivoting(r, !u.Image.PivotedAt.IsZero())
	})
}

func (u *upgrader) awaitRollback(ctx workflow.Context) error {
	return u.awaitStage(ctx, verdicts.StageRollback, u.deadlines.Rollback)
}

// awaitCleanup believes a failure only when a second reading shows it: an agent that tries again still shows the last one at first.
func (u *upgrader) awaitCleanup(ctx workflow.Context) error {
	err := u.awaitStage(ctx, verdicts.StageIdle, u.deadlines.Cleanup)
	if end, ended := errors.AsType[outcome](err); !ended || end.phase != contract.UpgradeFailed {
		return err
	}
	u.forget()
	u.query.Confirm = true
	return u.awaitStage(ctx, verdicts.StageIdle, u.deadlines.Cleanup)
}

// awaitPolicies enforces nothing, and so waits only for verdicts. It reads them twice, since the hub places a new version's policies late.
func (u *upgrader) awaitPolicies(ctx workflow.Context) error {
	return u.awaitTwice(ctx, u.deadlines.Policies)
}
