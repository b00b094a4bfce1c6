package workflows

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/wire"
	upgradelife "github.com/ztpflow/ztpflow/workflows/internal/upgrade"
)

const (
	upgradeToPatch = `{"to":"4.18.6"}`
	upgradeToMinor = `{"to":"4.19.3"}`
	upgradeEUS     = `{"to":"4.20.2","via":"4.19.3","channel":"eus-4.20"}`
)

func upgradeFinishOf(t *testing.T, s contract.UpgradeStatus, name string) contract.UpgradeFinish {
	t.Helper()
	i := slices.IndexFunc(s.Finished, func(f contract.UpgradeFinish) bool { return f.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	return s.Finished[i]
}

func TestUpgradeOfASingleNodeRidesOutBothOutages(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode)
	w.upgrade(upgradeToMinor, func() {
		for !w.ended {
			require.False(t, ask[contract.UpgradeStatus](w.stage).Stalled)
			w.after(time.Minute)
		}
		s := w.is(contract.UpgradeCompleted, "4.19.3")
		require.Equal(t, 2, w.outagesSeen)
		require.Equal(t, contract.UpgradeStateComplete, s.State)
		require.Len(t, s.Finished, s.OperatorsTotal+2)
		require.Positive(t, upgradeFinishOf(t, s, "olm").Seconds, "the operator that is new in this release")
		require.Regexp(t, `\| operator machine-config \| 4.19.3 \| .* \| \d+m\d+s \|`, upgradelife.Details(s))
	})
}

func TestUpgradeWaitsForWorkersAfterHistorySaysCompleted(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold-pool", "worker")
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		s := w.is(contract.UpgradePools, "waiting on pool worker: 0 of 2 machines")
		require.Equal(t, "4.18.6", s.Version)
		w.after(time.Hour)
		require.Equal(t, []string{"worker"}, w.is(contract.UpgradePools, "stalled").Stuck)
		w.fault("hold-pool", "")
		w.after(upgradeRun)
		w.is(contract.UpgradeCompleted)
	})
}

func TestUpgradeDoesNotTrustOneReadingThatSaysComplete(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold-pool", "worker")
	lied := false
	w.tamper = func(q wire.Query, r *wire.Reading) {
		if r.Completed && r.Started() && !lied {
			lied, r.Report.Pools, r.Fingerprint.Stage = true, nil, "stale"
		}
	}
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		require.True(t, lied)
		w.is(contract.UpgradePools, "worker")
	})
}

func TestUpgradeIsRefusedWithEveryFindingAndChangesNothing(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode, "not-upgradeable", "storage", "degraded", "dns")
	w.upgrade(`{"to":"4.19.3","channel":"fast-4.19"}`, func() {
		w.after(time.Minute)
		w.is(contract.UpgradeRefused, "upgradeable: storage has Upgradeable=False: alpha versions", "operators: dns is not healthy")
		require.Equal(t, []string{"UpgradeWatch", "CheckpointUpgrade"}, w.calls)
	})
}

func TestUpgradeRefusesABadRequestAndStillFreesTheSite(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode)
	w.upgrade(`{"to":"4.19"}`, func() {
		w.after(time.Minute)
		w.is(contract.UpgradeRefused, "full version")
	})
}

func TestUpgradeRecordsAnOverrideAndStartsWhenTheClustersOwnObstacleGoes(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode, "not-upgradeable", "storage", "not-recommended", "4.19.3")
	w.upgrade(`{"to":"4.19.3","override":["upgradeable","recommended"]}`, func() {
		w.after(time.Hour)
		w.is(contract.UpgradeRequesting, "stalled: the update has not started: the cluster refuses", "ClusterVersionUpgradeable")
		w.fault("not-upgradeable", "")
		w.after(upgradeRun)
		s := w.is(contract.UpgradeCompleted)
		require.Len(t, s.Overridden, 2)
		require.Equal(t, "recommended", s.Overridden[1].Check)
	})
}

func TestUpgradeByImageNeedsNoGraphAndForcePassesTheClustersPreconditions(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode, "graph", "unreachable", "not-upgradeable", "storage")
	w.upgrade(fmt.Sprintf(`{"to":"4.19.77","image":"mirror.example.com/ocp@sha256:%064d","force":true,"override":["upgradeable"]}`, 7), func() {
		w.after(upgradeRun)
		require.Equal(t, "4.19.77", w.is(contract.UpgradeCompleted).Version)
	})
}

func TestUpgradeStalledFor48HoursNamesStorageAloneAndKeepsItsHistoryShort(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold", "storage")
	w.upgrade(upgradeToPatch, func() {
		w.after(30 * time.Minute)
		reached := w.is(contract.UpgradeOperators, "waiting on storage").Waits[0].Since
		// A link that drops every ten minutes is what makes a long stall costly.
		for range 48 * 6 {
			w.offline(true)
			w.after(2 * time.Minute)
			w.offline(false)
			w.after(8 * time.Minute)
		}
		s := w.is(contract.UpgradeOperators, "stalled on storage: it reports 4.18.5, not 4.18.6")
		require.Equal(t, []string{"storage"}, s.Stuck)
		require.True(t, reached.Equal(s.Waits[0].Since), "the clock is carried from run to run")
		require.Contains(t, s.Diagnoses[0].Message, "no missing API")
		require.Greater(t, w.runs, 3)
		require.Less(t, w.longestRun, 2000)

		w.fault("hold", "")
		w.after(upgradeRun)
		require.Greater(t, upgradeFinishOf(t, w.is(contract.UpgradeCompleted), "storage").Seconds, (48 * time.Hour).Seconds())
		require.Equal(t, 1, w.count("UpgradeRequestUpdate"))
	})
}

func TestUpgradeGivesEachOperatorItsOwnDeadline(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold", "storage,ingress,dns")
	w.upgrade(`{"to":"4.18.6","deadlines":{"operator":"2h","operators":{"ingress":"10m","dns":"1m"}}}`, func() {
		w.after(time.Hour)
		require.Equal(t, []string{"ingress"}, w.is(contract.UpgradeOperators).Stuck, "the turn of dns has not come")
		w.after(2 * time.Hour)
		require.Equal(t, []string{"ingress", "storage"}, w.is(contract.UpgradeOperators).Stuck)
	})
}

func TestUpgradeNamesAMissingAPIUntilItIsServed(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "missing-api", "machineosconfigs")
	w.upgrade(upgradeToMinor, func() {
		w.after(3 * time.Hour)
		s := w.is(contract.UpgradeOperators, "does not serve machineosconfigs.machineconfiguration.openshift.io,")
		require.Equal(t, contract.UpgradeStateFailing, s.State)
		require.Empty(t, s.PoolsPending)
		require.Less(t, w.count("UpgradeDiagnose"), 15)
		w.fault("missing-api", "")
		w.after(upgradeRun)
		w.is(contract.UpgradeCompleted)
	})
}

func TestUpgradeOfAClusterThatDoesNotAnswerStallsAndGoesOnWaiting(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode)
	w.offline(true)
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		require.Equal(t, contract.UpgradeStateUnknown, w.is(contract.UpgradePreflight, "stalled: the cluster cannot be read").State)
		w.offline(false)
		w.after(upgradeRun)
		w.is(contract.UpgradeCompleted)
	})
}

func TestUpgradeEUSToEUSKeepsWorkersPausedAndWaitsAtTheSecondHopsGate(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "admin-gate", "4.19")
	w.upgrade(upgradeEUS, func() {
		w.after(2 * time.Hour)
		s := w.is(contract.UpgradeRequesting, "stalled: 4.20.2 cannot be requested yet", "ack-4.19-api-removals")
		require.Equal(t, []string{"worker"}, s.PausedPools)
		require.Equal(t, contract.UpgradePool{Name: "worker", Machines: 2, Pending: true, Paused: true}, s.Pools[1])
		w.fault("admin-gate", "")
		w.after(upgradeRun)
		require.Empty(t, w.is(contract.UpgradeCompleted).PausedPools)
		require.Equal(t, contract.UpgradeStateComplete, w.cluster("4.20.2").Report.State)
	})
}

func TestUpgradeRepeatsAChangeWhoseAnswerWasLost(t *testing.T) {
	for _, activity := range []string{"UpgradeSetChannel", "UpgradeHoldPools", "UpgradeRequestUpdate", "UpgradeReleasePools"} {
		w := newUpgradeWorld(t, upgradeWithWorkers, "admin-gate", "4.18,4.19")
		w.lost = activity
		w.upgrade(`{"to":"4.20.2","via":"4.19.3","channel":"eus-4.20","acknowledge":["ack-4.18-api-removals","ack-4.19-api-removals"]}`, func() {
			w.after(2 * upgradeRun)
			w.is(contract.UpgradeCompleted)
			require.Empty(t, w.lost)
			require.Equal(t, 3, w.cluster("4.20.2").Updates)
		})
	}
}

func TestUpgradeTakesUpAnUpdateAndPausedPoolsThatAnotherLeft(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers)
	require.NoError(t, w.client.HoldPools(t.Context(), "terminated"))
	require.NoError(t, w.client.RequestUpdate(t.Context(), contract.UpgradeRequest{To: "4.19.3"}, "4.19.3"))
	w.settle()
	w.upgrade(`{"to":"4.19.3","via":"4.18.9"}`, func() {
		w.after(upgradeRun)
		w.is(contract.UpgradeCompleted)
		require.Zero(t, w.count("UpgradeRequestUpdate"))
		require.Empty(t, w.cluster("4.19.3").HeldPools)
	})
}

func TestUpgradeEndsWhenSomeoneSendsTheClusterElsewhere(t *testing.T) {
	w := newUpgradeWorld(t, upgradeWithWorkers, "hold", "storage")
	w.upgrade(upgradeToPatch, func() {
		w.after(time.Hour)
		require.NoError(t, w.client.RequestUpdate(t.Context(), contract.UpgradeRequest{To: "4.18.9", Override: []string{"under-way"}}, "4.18.9"))
		w.touch()
		w.after(time.Hour)
		w.is(contract.UpgradeSuperseded, "from 4.18.6 to 4.18.9")
	})
}

func TestUpgradeWaitsForItsGates(t *testing.T) {
	w := newUpgradeWorld(t, upgradeSingleNode, "missing-api", "machineosconfigs", "not-upgradeable", "dns")
	w.upgrade(`{"to":"4.18.5","gates":[{"api":"machineosconfigs.machineconfiguration.openshift.io/v1"},{"operator":"dns","condition":"Upgradeable"}]}`, func() {
		w.after(time.Hour)
		require.Len(t, w.is(contract.UpgradeGates, "does not serve", "Upgradeable=False").Stuck, 2)
		w.fault("missing-api", "")
		w.after(time.Hour)
		require.Equal(t, []string{"dns:Upgradeable=True"}, w.is(contract.UpgradeGates).Stuck)
		w.fault("not-upgradeable", "")
		w.after(time.Hour)
		w.is(contract.UpgradeCompleted)
	})
}

// subscribed installs ptp.v1.0.1, with Manual approval.
func (w *upgradeWorld) subscribed() *upgradeWorld {
	w.fleet.Subscribe("oslo", spokes.Subscription{Namespace: "timing", Name: "ptp", Channel: "stable-1.0", Manual: true})
	w.settle()
	_, err := w.client.ApprovePlan(w.t.Context(), "timing", "ptp")
	require.NoError(w.t, err)
	w.settle()
	return w
}

func upgradeToCSV(csv string) string {
	return `{"to":"4.18.6","subscriptions":[{"namespace":"timing","name":"ptp","channel":"stable-2.0","csv":"` + csv + `"}]}`
}

func TestUpgradeApprovesPlansUpToTheExpectedCSVAndNoFurther(t *testing.T) {
	for csv, approvals := range map[string]int{"ptp.v2.0.0": 1, "ptp.v2.0.1": 2} {
		w := newUpgradeWorld(t, upgradeWithWorkers).subscribed()
		w.fault("hold-subscription", "ptp")
		w.upgrade(upgradeToCSV(csv), func() {
			w.after(2 * time.Hour)
			require.Equal(t, []string{"timing/ptp"}, w.is(contract.UpgradeSubscriptions, "ptp.v2.0.0 is Installing").Stuck)
			w.fault("hold-subscription", "")
			w.after(time.Hour)
			require.Greater(t, upgradeFinishOf(t, w.is(contract.UpgradeCompleted), "timing/ptp").Seconds, time.Hour.Seconds())
			w.settle()
			status, _ := w.fleet.Subscription("oslo", "timing", "ptp")
			require.Equal(t, csv, status.InstalledCSV)
			require.Equal(t, approvals, w.count("UpgradeApprove"))
		})
	}
}
