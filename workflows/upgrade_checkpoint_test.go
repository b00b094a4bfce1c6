package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestUpgradeRecordsAPauseAndAnAbortOnceTheHubAnswers(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "request", "ignore")
	w.upgrade(upgradeEUS, func() {
		w.after(time.Hour)
		w.hubDown = true
		w.signal(contract.CommandPause, nil)
		w.after(5 * time.Minute)
		w.hubDown = false
		w.after(2 * time.Minute)
		require.Equal(t, wire.UpgradeCheckpoint{ID: "one", Pauses: 1}, w.checkpoint)

		w.hubDown = true
		w.signal(contract.CommandAbort, contract.UpgradeCommand{By: "kari"})
		w.after(5 * time.Minute)
		w.is(contract.UpgradeAborting, "is withdrawn", "waiting for the hub")
		w.hubDown = false
		w.after(2 * time.Minute)
		w.is(contract.UpgradeAborted, "kari")
		require.Equal(t, contract.UpgradeAborted, w.checkpoint.Outcome)
	})
}

func TestRestoredUpgradeTakesThePauseAndTheEndThatTheHubKnowsOf(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers)
	w.upgrade(upgradeEUS, func() {
		w.after(5 * time.Minute)
		w.signal(wire.SignalCheckpoint, wire.UpgradeCheckpoint{ID: "another", Outcome: contract.UpgradeAborted})
		w.signal(wire.SignalCheckpoint, wire.UpgradeCheckpoint{ID: "one", Pauses: 1})
		w.after(upgradeRun)
		w.is(contract.UpgradeRequesting, "paused")

		w.signal(wire.SignalCheckpoint, wire.UpgradeCheckpoint{ID: "one", Outcome: contract.UpgradeAborted, Message: "aborted by kari"})
		w.after(time.Minute)
		w.is(contract.UpgradeAborted, "aborted by kari", "restored", "the pools are unpaused")
		require.Equal(t, 1, w.count("UpgradeRequestUpdate"))
	})
}
