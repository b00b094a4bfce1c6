package workflows

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (w *world) hasTrouble(trouble contract.Trouble) {
	w.t.Helper()
	status := w.status()
	require.Equal(w.t, trouble, status.Trouble, status.Message)
	require.Equal(w.t, trouble != "", status.Stalled, "which alerts and notifications go by")
}

func TestAHostsErrorNeedsAPersonAtOnce(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.bringTo(contract.Installing)
		w.install.Trouble = contract.TroubleHost
		w.reach(wire.StagePreparing, "HTTP 401")
		w.hasTrouble(contract.TroubleHost)
		require.Equal(t, []string{"host error"}, w.is(contract.Installing, "HTTP 401").Conditions())
		w.install.Trouble = ""
		w.reach(wire.StagePreparing, "booting")
		w.hasTrouble("")

		w.install.Trouble, w.install.Joining = contract.TroubleHost, "waiting for worker w to join: HTTP 401"
		w.reach(wire.StageAvailable, "")
		w.hasTrouble(contract.TroubleHost)
	})
}

func TestAHalfUpgradedClusterNeedsAPersonUntilItIsFollowedOrArrives(t *testing.T) {
	t.Parallel()
	for _, arrival := range []string{"4.19.10", "4.20.0"} {
		onSite(t, func(w *world) {
			upgrade := func(ended contract.UpgradeEnded) {
				require.NoError(t, w.update(contract.CommandUpgrade, contract.UpgradeRequest{To: "4.19.10"}))
				w.after(moment)
				w.hasTrouble("")
				w.endUpgrade(ended)
			}
			w.install.Version = "4.19.9"
			w.bringTo(contract.Ready)
			upgrade(contract.UpgradeEnded{Outcome: "Aborted", Version: "4.19.9"})
			w.hasTrouble("")
			upgrade(contract.UpgradeEnded{Outcome: "Aborted", Version: "4.19.9", Unfinished: "4.19.10"})
			w.is(contract.Ready, "ztpflow upgrade start oslo --to 4.19.10")
			w.hasTrouble(contract.TroubleHalfUpgraded)
			upgrade(contract.UpgradeEnded{Outcome: "Refused"})
			w.continueAsNew(contract.SignalWake, nil)
			w.after(moment)
			w.reach(wire.StageImporting, "it reboots")
			w.hasTrouble(contract.TroubleHalfUpgraded)
			w.install.Version = arrival
			w.reach(wire.StageAvailable, "")
			w.hasTrouble("")
		})
	}
}

func TestAStaleUnitsMessageHasItsFirstError(t *testing.T) {
	t.Parallel()
	onUnit(t, contract.PolicySet("ztp", "du"), func(w *world) {
		w.push("v1")
		w.send(w.unreadable())
		w.is(contract.Ready, "stale: oslo.yaml:3: not YAML")
		w.push("v2")
		require.NotContains(t, w.status().Message, "stale")
	})
}

func TestARepeatedDeprovisionIsOnRecordOnce(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.bringTo(contract.Deprovisioned)
		require.NoError(t, w.update(contract.CommandDeprovision, w.confirmation()))
		w.after(moment)
		require.Len(t, slices.DeleteFunc(w.recorded, func(e contract.Event) bool { return e.Command != contract.CommandDeprovision }), 1)
	})
}
