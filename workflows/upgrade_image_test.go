package workflows

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	toRollBack = `{"action":"rollback"}`
	toFinalize = `{"action":"finalize"}`
	toDiscard  = `{"action":"discard"}`
	toPrepare  = `"action":"prepare",`
	// untilPivot is what the agent does in an upgrade that nothing stops.
	untilPivot = "prep started, prep completed, pivoted to 4.20.2"
)

var confirmsOslo = contract.UpgradeCommand{Confirm: "oslo", By: "kari", Reason: "no calls"}

func TestAPivotIsSilentAndLooksDoneEarlyAndOnlyTheAgentEndsIt(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t, "hold-stage", "reboot")
	w.hub.policies = []upgrade.SitePolicy{{Name: "ztp.ptp"}, {Name: "ztp.dns", Verdict: "Compliant"}}
	w.upgrade(seeded("", ""), func() {
		s := w.reaches(contract.UpgradePivoting, "silent")
		require.False(t, s.Stalled)
		require.True(t, w.hub.held)
		require.ErrorContains(t, w.update(contract.CommandRollback, confirmsOslo), "not been seen on the new system")
		require.True(t, w.reaches(contract.UpgradePivoting, "stalled").Stalled)

		w.fault("hold-stage", "restore")
		w.continueAsNew("nothing-listens", nil)
		s = w.reaches(contract.UpgradePivoting, "Restore of application data")
		require.Equal(t, s.OperatorsTotal, s.OperatorsAtTarget)
		require.Equal(t, contract.UpgradeStateProgressing, s.State)

		w.fault("hold-stage", "")
		w.reaches(contract.UpgradePolicies, "has not reported on the policies ztp.ptp")
		require.False(t, w.hub.held)
		w.hub.policies[0].Verdict = "NonCompliant"
		w.touch()
		s = w.reaches(contract.UpgradeCompleted, "the cluster is at 4.20.2", "`rollback` works until 2", "does not comply with ztp.ptp")
		require.False(t, s.RollbackUntil.IsZero())
		require.Zero(t, s.FinalizeAt)
		require.Positive(t, upgradeFinishOf(t, s, upgrade.StageUpgrade).Seconds)
		require.Equal(t, []contract.UpgradeStage{{Name: "Prep", State: "completed"}, {Name: "Upgrade", State: "completed"}}, s.Stages)
	})
	w.agentDid(untilPivot)
}

func TestAPreparationIsKeptForTheWindowAndFinalizingEndsTheWayBack(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t)
	w.ends(toRollBack, contract.UpgradeRefused, "stage: ", "no upgrade in hand")
	require.True(t, w.ends(toFinalize, contract.UpgradeCompleted, "idle").Unchanged)
	w.ends(seeded(toPrepare, ""), contract.UpgradePrepared, "ready to pivot")
	require.Zero(t, w.hub.holds)
	w.agentDid("prep started, prep completed")
	require.True(t, w.ends(seeded(toPrepare, ""), contract.UpgradePrepared).Unchanged)
	w.ends(seeded("", `"agentTimeout":"1h",`), contract.UpgradeRefused, "with another seed", "`discard`")
	w.ends(toFinalize, contract.UpgradeRefused, "it has prepared for 4.20.2")

	s := w.ends(seeded("", `"finalizeAfter":"72h",`), contract.UpgradeCompleted, "until it is finalized at")
	require.WithinDuration(t, s.Since.Add(72*time.Hour), s.FinalizeAt, time.Minute)
	w.agentDid("pivoted to 4.20.2")
	w.ends(toDiscard, contract.UpgradeRefused, "`rollback` or `finalize`")
	w.ends(`{"action":"finalize","to":"4.20.3"}`, contract.UpgradeRefused, "it has upgraded to 4.20.2")
	w.fault("degraded-after-upgrade", "dns")
	w.settle()
	w.ends(toFinalize, contract.UpgradeRefused, "dns is not healthy")
	w.fault("degraded-after-upgrade", "")
	w.settle()
	require.Zero(t, w.ends(toFinalize, contract.UpgradeCompleted, "finalized").RollbackUntil)
	w.ends(toRollBack, contract.UpgradeRefused)
	require.True(t, w.ends(seeded("", `"finalizeAfter":"1h",`), contract.UpgradeCompleted, "no way back").Unchanged)
	w.agentDid("finalized")
}

func TestAFailedPrepEndsWithItsCauseAndTheNextAttemptClearsIt(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t, "prep", "private-seed")
	s := w.ends(seeded("", ""), contract.UpgradeFailed, "Prep failed", "unauthorized")
	require.Less(t, s.Since.Sub(s.Started), 10*time.Minute)
	require.Equal(t, contract.UpgradeStateFailing, s.State)
	w.hub.content.PullSecret = new("e30=")
	w.ends(seeded(toPrepare, `"pullSecret":"seeds/login",`), contract.UpgradePrepared)
	w.ends(toDiscard, contract.UpgradeCompleted, "discarded")
	w.agentDid("prep started, prep failed, aborted, prep started, prep completed, aborted")
}

func TestAnAutomaticRollbackIsRecognisedAndIsNeverSuccess(t *testing.T) {
	t.Parallel()
	for trigger, cause := range map[string]string{
		"post-reboot-config": "postpivot failure", "upgrade-completion": "restore failure", "init-monitor": "Init Monitor timeout",
		"uncontrolled": "Uncontrolled rollback",
	} {
		t.Run(trigger, func(t *testing.T) {
			t.Parallel()
			w := newImageWorld(t, "pivot", trigger)
			s := w.ends(seeded("", `"finalizeAfter":"1h",`), contract.UpgradeRolledBack, "back to 4.18.5", cause)
			require.False(t, s.Succeeded())
			require.Equal(t, "4.18.5", s.Version)
			require.Zero(t, s.FinalizeAt)
			w.ends(seeded("", ""), contract.UpgradeRefused, "`discard`")
			w.ends(toRollBack, contract.UpgradeRefused)
			w.ends(toDiscard, contract.UpgradeCompleted)
			w.agentDid(untilPivot + ", rolled back to 4.18.5, aborted")
		})
	}
}

func TestAFailureWithNoRollbackSaysWhereTheClusterIs(t *testing.T) {
	t.Parallel()
	newImageWorld(t, "pivot", "backup").ends(seeded("", ""), contract.UpgradeFailed, "still at 4.18.5", "PartiallyFailed")

	const off = `"annotations":{"auto-rollback-on-failure.lca.openshift.io/init-monitor":"Disabled",` +
		`"auto-rollback-on-failure.lca.openshift.io/upgrade-completion":"Disabled"},`
	w := newImageWorld(t, "pivot", "upgrade-completion")
	require.Equal(t, "4.20.2", w.ends(seeded("", off), contract.UpgradeFailed, "on the new system").Version)
	w.ends(toDiscard, contract.UpgradeRefused, "it would take `rollback`")
	require.True(t, w.ends(toRollBack, contract.UpgradeRolledBack, "back at 4.18.5").Succeeded())
	w.ends(toFinalize, contract.UpgradeCompleted)
	w.ends(seeded("", ""), contract.UpgradeRolledBack, "restore failure")
}

func TestARunningUpgradeTakesARollbackThatNamesItsSite(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t, "hold-stage", "restore")
	w.upgrade(seeded("", ""), func() {
		w.reaches(contract.UpgradePivoting)
		require.ErrorContains(t, w.update(contract.CommandRollback, nil), "set confirm to oslo")
		w.fault("hold-stage", "rollback")
		require.NoError(t, w.update(contract.CommandRollback, confirmsOslo))
		require.False(t, w.reaches(contract.UpgradeRollingBack, "silent").Stalled)
		require.ErrorContains(t, w.update(contract.CommandFinalize, confirmsOslo), "being rolled back")
		w.continueAsNew("nothing-listens", nil)
		w.fault("hold-stage", "")
		require.False(t, w.reaches(contract.UpgradeRolledBack, "back at 4.18.5", "kari", "no calls").Succeeded())
	})
	w.agentDid(untilPivot + ", rolled back to 4.18.5")
}

func TestAnOrdinaryUpgradeTakesNoRollback(t *testing.T) {
	t.Parallel()
	w := newUpgradeWorld(t, upgradeSingleNode, "hold", "etcd")
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Minute)
		require.ErrorContains(t, w.update(contract.CommandRollback, confirmsOslo), "not image-based")
	})
}

func TestAFinalizeOfARunningUpgradeWaitsForItsOperators(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t, "degraded-after-upgrade", "dns")
	w.upgrade(seeded("", `"finalizeAfter":"1h",`), func() {
		w.reaches(contract.UpgradeOperators, "dns")
		require.NoError(t, w.update(contract.CommandFinalize, confirmsOslo))
		require.Equal(t, []string{"dns"}, w.reaches(contract.UpgradeOperators).Stuck)
		w.fault("degraded-after-upgrade", "")
		require.Zero(t, w.reaches(contract.UpgradeCompleted, "finalized by kari").FinalizeAt)
	})
	w.agentDid(untilPivot + ", finalized")
}

func TestUnhealthyOperatorsAreRolledBackAtTheRequestsDeadline(t *testing.T) {
	t.Parallel()
	request := seeded("", `"rollbackAfter":"1h",`)
	w := newImageWorld(t, "degraded-after-upgrade", "dns")
	w.upgrade(request, func() {
		w.reaches(contract.UpgradeOperators, "dns")
		w.after(time.Hour)
		w.reaches(contract.UpgradeRolledBack, "by order of ztpflow", "not healthy after 1h: dns")
	})

	w = newImageWorld(t, "hold-stage", "restore")
	w.upgrade(request, func() {
		w.after(3 * time.Hour)
		require.Nil(t, w.is(contract.UpgradePivoting).Rollback, "only the restore is slow")
	})

	w = newImageWorld(t, "degraded-after-upgrade", "dns", "rollback", "expired")
	w.upgrade(request, func() {
		w.after(3 * time.Hour)
		require.Nil(t, w.is(contract.UpgradeOperators).Rollback)
		require.ErrorContains(t, w.update(contract.CommandRollback, confirmsOslo), "rollback-expiry")
	})
}

func TestALateRollbackNeedsAnOverrideAndAFailedOneSaysWhy(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t, "rollback", "expired,fail")
	w.ends(seeded("", ""), contract.UpgradeCompleted)
	w.ends(toRollBack, contract.UpgradeRefused, "rollback-expiry: ")
	s := w.ends(`{"action":"rollback","override":["rollback-expiry"]}`, contract.UpgradeFailed, "the rollback failed", "ostree")
	require.Len(t, s.Overridden, 1)
}

func TestAFailedFinalizeSaysWhyAndCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t)
	w.ends(seeded("", ""), contract.UpgradeCompleted)
	w.fault("oadp", "storage-down")
	w.ends(toFinalize, contract.UpgradeFailed, "could not clean up", "S3")
	w.fault("oadp", "")
	w.ends(toFinalize, contract.UpgradeCompleted, "finalized")
	w.agentDid(untilPivot + ", finalized")
}

func TestAnAbortSaysWhatTheAgentStillDoes(t *testing.T) {
	t.Parallel()
	for held, want := range map[string][2]string{
		"prep":        {"Prep is stopped", "prep started, aborted"},
		"next-stages": {"the preparation stays", "prep started, prep completed"},
		"backup":      {"told to stop", "prep started, prep completed, aborted"},
		"export":      {"all the same", untilPivot},
		"reboot":      {"COULD NOT BE STOPPED", untilPivot},
		"restore":     {"has pivoted to 4.20.2", untilPivot},
	} {
		t.Run(held, func(t *testing.T) {
			t.Parallel()
			w := newImageWorld(t, "hold-stage", held)
			w.upgrade(seeded("", ""), func() {
				w.after(50 * time.Minute)
				require.NoError(t, w.update(contract.CommandAbort, nil))
				w.reaches(contract.UpgradeAborted, want[0])
			})
			w.fault("hold-stage", "")
			w.agentDid(want[1])
		})
	}
}

func TestThePivotWaitsForAResumeAndForHealth(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t, "hold-stage", "prep")
	w.upgrade(seeded("", ""), func() {
		require.False(t, w.reaches(contract.UpgradePreparing, "stage Prep: Precache job").Stalled)
		require.NoError(t, w.update(contract.CommandPause, nil))
		w.fault("hold-stage", "")
		w.reaches(contract.UpgradeRequesting, "paused")
		w.fault("degraded", "dns")
		w.settle()
		require.NoError(t, w.update(contract.CommandResume, nil))
		w.reaches(contract.UpgradeRequesting, "dns is not healthy")
		require.Zero(t, w.hub.holds)
		w.fault("degraded", "")
		w.reaches(contract.UpgradeCompleted)
	})
}

func TestARequestWhoseAnswerIsLostIsNotMadeTwice(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"UpgradePrepare", "UpgradePivot"} {
		w := newImageWorld(t)
		w.lost = lost
		w.ends(seeded("", ""), contract.UpgradeCompleted)
		require.Empty(t, w.lost)
		w.agentDid(untilPivot)
	}
}

func TestSomeoneElsesOrderToTheAgentIsNoSuccess(t *testing.T) {
	t.Parallel()
	order := func(w *upgradeWorld, transition upgrade.Transition) {
		_, err := w.client.Transit(context.Background(), contract.UpgradeRequest{Action: contract.UpgradeActionDiscard}, transition, nil)
		require.NoError(t, err)
		w.touch()
	}
	w := newImageWorld(t, "hold-stage", "prep")
	w.upgrade(seeded("", ""), func() {
		w.reaches(contract.UpgradePreparing)
		order(w, upgrade.Discard)
		w.reaches(contract.UpgradeSuperseded, "someone else")
	})
	w.agentDid("prep started, aborted")

	w = newImageWorld(t, "degraded-after-upgrade", "dns")
	w.upgrade(seeded("", ""), func() {
		w.reaches(contract.UpgradeOperators)
		order(w, upgrade.RollBack)
		w.reaches(contract.UpgradeRolledBack, "someone on the cluster")
	})
}

func TestAnAnnotationThatCannotBeRemovedIsNamed(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t, "hold-stage", "restore")
	w.upgrade(seeded("", ""), func() {
		w.reaches(contract.UpgradePivoting)
		w.hubDown = true
		require.NoError(t, w.update(contract.CommandAbort, nil))
		w.after(time.Hour)
		w.is(contract.UpgradeAborted, "MAY STILL HAVE THE ANNOTATION")
	})
	w.hubDown = false
	w.fault("hold-stage", "")
	w.ends(seeded("", ""), contract.UpgradeCompleted)
}

func TestOnlyThePivotAndARollbackByItselfWaitForAFreeze(t *testing.T) {
	t.Parallel()
	w := newImageWorld(t)
	var held []string
	scheduled := w.scheduled
	w.scheduled = func(name string, input []byte) {
		if change := decoded[wire.UpgradeChange](input); change.ID != "" && change.Request.ImageBased() && !change.PassesFreeze && name != "UpgradeAllowImport" {
			held = append(held, name)
		}
		scheduled(name, input)
	}
	w.ends(seeded("", ""), contract.UpgradeCompleted)
	w.ends(toRollBack, contract.UpgradeRolledBack)
	w.ends(toFinalize, contract.UpgradeCompleted)
	require.Equal(t, []string{"UpgradePivot", "UpgradeRollBack"}, held)
}
