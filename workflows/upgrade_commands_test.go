package workflows

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	upgradelife "github.com/ztpflow/ztpflow/workflows/internal/upgrade"
)

func TestUpgradePauseHoldsTheNextChangeAndNotTheWatching(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers)
	w.upgrade(upgradeEUS, func() {
		w.after(5 * time.Minute)
		require.NoError(t, w.update(contract.CommandPause, nil))
		w.after(24 * time.Hour)
		s := w.is(contract.UpgradeRequesting, "paused; on `resume` it will request 4.20.2")
		require.Equal(t, "4.19.3", s.Version)
		require.False(t, s.Stalled)
		w.continueAsNew("nothing-listens", nil)
		w.signal(contract.CommandPause, nil)
		w.after(time.Hour)
		require.Equal(t, 1, w.count("UpgradeRequestUpdate"))
		w.signal(contract.CommandResume, nil)
		w.after(upgradeRun)
		w.is(contract.UpgradeCompleted)
	})
}

func TestUpgradeChecksAgainAfterAPause(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers)
	w.upgrade(upgradeEUS, func() {
		w.after(5 * time.Minute)
		w.signal(contract.CommandPause, nil)
		w.after(upgradeRun)
		w.fault("degraded", "etcd")
		w.signal(contract.CommandResume, nil)
		w.after(time.Minute)
		w.is(contract.UpgradeRequesting, "etcd is not healthy")
	})
}

func TestUpgradeAbortWithdrawsARequestThatHasNotStarted(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "request", "refuse")
	w.upgrade(upgradeEUS, func() {
		w.after(time.Hour)
		require.Equal(t, contract.UpgradeStateBlocked, w.is(contract.UpgradeRequesting, "could not be pulled").State)
		w.signal(contract.CommandAbort, contract.UpgradeCommand{By: "kari"})
		w.after(time.Minute)
		w.is(contract.UpgradeAborted, "aborted by kari", "4.19.3 had not started, and is withdrawn", "the pools are unpaused", "the channel stays eus-4.20")
		w.fault("request", "")
		w.settle()
		after := w.cluster("4.19.3")
		require.Equal(t, contract.UpgradeStateIdle, after.Report.State)
		require.False(t, after.Report.Pools[1].Paused)
	})
}

func TestUpgradeAbortSaysThatAStartedUpdateCannotBeUndone(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode, "hold", "storage")
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		w.continueAsNew(contract.CommandAbort, nil)
		w.after(time.Minute)
		w.is(contract.UpgradeAborted, "4.18.6 has started and cannot be undone")
		require.Zero(t, w.count("UpgradeWithdraw"))
	})
}

func TestUpgradeAbortNoticesAStartThatItHadNotSeen(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "request", "ignore", "hold", "storage")
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		w.fault("request", "")
		w.settle()
		w.signal(contract.CommandAbort, nil)
		w.after(time.Second)
		w.is(contract.UpgradeAborted, "has started and cannot be undone")
		require.Equal(t, 1, w.count("UpgradeWithdraw"))
	})
}

func TestUpgradeAbortReportsWhatItCouldNotPutBack(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "request", "refuse")
	w.upgrade(upgradeEUS, func() {
		w.after(time.Hour)
		w.offline(true)
		w.signal(contract.CommandAbort, nil)
		w.after(time.Minute)
		w.is(contract.UpgradeAborting, "cannot withdraw the request")
		require.ErrorContains(t, w.update(contract.CommandPause, nil), "being aborted")
		w.after(time.Hour)
		require.Equal(t, []string{"worker"}, w.is(contract.UpgradeAborted, "COULD NOT BE WITHDRAWN", "POOLS MAY STILL BE PAUSED").PausedPools)
	})
}

func TestUpgradeCancelledInTemporalCleansUpLikeAnAbort(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold", "storage")
	w.upgrade(upgradeEUS, func() {
		w.after(time.Hour)
		w.env.CancelWorkflow()
		w.after(time.Minute)
		w.is(contract.UpgradeAborted, "a cancellation in Temporal", "the pools are unpaused")
		require.Empty(t, w.cluster("4.19.3").HeldPools)
	})
}

func TestUpgradeSkipSaysThatTheClusterItselfStillWaits(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold", "storage")
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		require.NoError(t, w.update(contract.CommandSkipOperator, contract.UpgradeCommand{Operator: "storage"}))
		require.Empty(t, w.is(contract.UpgradeOperators, "storage is skipped, but the cluster itself still waits").Stuck)
		w.after(4 * time.Hour)
		w.is(contract.UpgradeOperators, "stalled: operator storage is skipped")
	})
}

func TestUpgradeCompletesPastASkippedOperatorAndSubscription(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold-pool", "worker").subscribed()
	w.upgrade(upgradeToCSV("ptp.v1.5.0"), func() {
		w.after(time.Hour)
		w.fault("unavailable", "console")
		w.fault("hold-pool", "")
		w.after(time.Hour)
		require.Equal(t, []string{"console"}, w.is(contract.UpgradePools).Stuck)
		w.signal(contract.CommandSkipOperator, contract.UpgradeCommand{Operator: "console"})
		w.after(time.Hour)
		w.is(contract.UpgradeSubscriptions, "not approved, since it installs ptp.v2.0.0 and not ptp.v1.5.0")
		w.signal(contract.CommandSkipOperator, contract.UpgradeCommand{Operator: "timing/ptp"})
		w.after(time.Minute)
		w.is(contract.UpgradeCompleted, "not waited for: console, timing/ptp")
		require.Zero(t, w.count("UpgradeApprove"))
	})
}

func TestUpgradeRefusesABadCommandAlikeBySignalAndByUpdate(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold", "storage")
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		for payload, want := range map[string]string{
			`null`: "operator: is missing", `"storage"`: "not a JSON object", `{"name":"storage"}`: `unknown field "name"`, `{"operator":"storge"}`: "neither",
		} {
			require.ErrorContains(t, w.update(contract.CommandSkipOperator, json.RawMessage(payload)), want)
			w.signal(contract.CommandSkipOperator, json.RawMessage(payload))
			w.after(time.Second)
			s := w.is(contract.UpgradeOperators)
			require.Contains(t, s.Refusal.Reason, want)
			require.Empty(t, s.Skipped)
		}
	})
}

func TestUpgradeDetailsKeepAClustersTextAsText(t *testing.T) {
	const hostile = "[x](http://example.com) | <b>\n# y"
	details := upgradelife.Details(contract.UpgradeStatus{
		Message: hostile, Waits: []contract.UpgradeWait{{Name: hostile, Message: hostile}}, Finished: []contract.UpgradeFinish{{Name: hostile}},
		Overridden: []contract.UpgradeFinding{{Message: hostile}}, Refusal: &contract.Refusal{Reason: hostile},
	})
	for _, markup := range []string{"[x](", ") | <", " <b>", "\n#"} {
		require.NotContains(t, details, markup)
	}
}
