package workflows

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestDriftThatNeverEndsIsLookedIntoLessAndLess(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		before := w.count("Apply")
		w.drifting = true
		w.wake()
		w.after(24 * time.Hour)
		require.InDelta(t, 24*time.Hour/longestLull, w.count("Apply")-before, 25)
		require.Equal(t, []string{"rack"}, w.lastApply.Contested)

		w.drifting = false
		w.command(contract.CommandRetry, contract.Command{})
		require.True(t, w.lastApply.Insist)
		require.Empty(t, w.lastApply.Contested)
		calls := len(w.calls)
		w.after(24 * time.Hour)
		require.Empty(t, w.since(calls))
	})
}

func TestDriftIsMendedFromTheLastGoodRevision(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.push(badDigest)
		w.drifting = true
		w.wake()
		require.Equal(t, "v1", w.lastApply.Revision.Digest)
	})
}

func TestReinstallIsOneOperationThatADeprovisionCanEnd(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		first := w.status().Incarnation
		w.push(badDigest)
		require.ErrorContains(t, w.update(contract.CommandReinstall, w.confirmation()), "could not be installed again")
		w.push("v2")
		w.command(contract.CommandReinstall, w.confirmation())
		require.NotEqual(t, first, w.is(contract.Installing).Incarnation)

		w.stuck = contract.Deleting
		w.command(contract.CommandReinstall, w.confirmation())
		w.is(contract.Deleting)
		w.command(contract.CommandDeprovision, w.confirmation())
		applies := w.count("Apply")
		w.stuck = ""
		w.after(moment)
		require.Equal(t, contract.ModeDelete, w.is(contract.Deprovisioned).Deprovision.Mode)
		require.Equal(t, applies, w.count("Apply"))
		require.ErrorContains(t, w.update(contract.CommandReinstall, w.confirmation()), "only `reprovision`")
	})
}

func TestAReinstallThatTheHubWouldRefuseLeavesTheSiteAsItWas(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		before := w.status().Incarnation
		w.command(contract.CommandPause, contract.Command{})
		w.missing, w.ledger.Paused = "ClusterImageSet old does not exist", true
		w.command(contract.CommandReinstall, w.confirmation())
		status := w.is(contract.Ready)
		require.Contains(t, status.Refusal.Reason, w.missing)
		require.True(t, status.Paused)
		require.Nil(t, status.Deprovision)
		require.Equal(t, before, status.Incarnation)
		require.Zero(t, w.count("Detach"))
	})
}

func TestAReplayedReinstallAndForceTouchNoLaterProvisioning(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.reincarnate()
		w.signal(contract.CommandReinstall, w.confirmation())
		w.command(contract.CommandForce, contract.Command{Confirm: "oslo", Finalizers: []string{"example.com/hold"}})
		w.is(contract.Ready)
		require.Zero(t, w.count("Detach")+w.count("Force"))
	})
}

func TestOnlyARemovedWorkerCanBeConfirmed(t *testing.T) {
	onSite(t, func(w *world) {
		w.nodes = []wire.Node{{Name: "m2"}, {Name: "w1", Worker: true}, {Name: "w2", Worker: true}}
		w.bringTo(contract.Ready)
		for confirm, says := range map[string]string{"": "those are: m2, w1, w2", "oslo": "names no node", "m2": "is not a worker"} {
			require.ErrorContains(t, w.update(contract.CommandRemoveNode, contract.Command{Confirm: confirm}), says)
		}
		w.slow["RemoveNode"] = time.Hour
		require.NoError(t, w.update(contract.CommandRemoveNode, contract.Command{Confirm: "w1"}))
		require.ErrorContains(t, w.update(contract.CommandRemoveNode, contract.Command{Confirm: "w2"}), "one node goes at a time")
		require.ErrorContains(t, w.update(contract.CommandUpgrade, contract.UpgradeRequest{To: "4.19.3"}), "is removing node w1")
		w.continueAsNew(contract.SignalWake, nil)
		w.after(3 * time.Hour)
		require.Equal(t, []string{"m2", "w2"}, w.status().RemovedNodes)
	})
}

func TestHistoryWaitsForTheHubAndHoldsNothingUp(t *testing.T) {
	onSite(t, func(w *world) {
		w.recordFails = true
		w.bringTo(contract.Ready)
		w.continueAsNew(contract.CommandPause, contract.Command{By: "ops", Reason: "storm"})
		w.after(time.Hour)
		require.Empty(t, w.recorded)
		w.recordFails = false
		w.after(2 * time.Hour)
		var phases []contract.Phase
		for _, event := range w.recorded {
			phases = append(phases, event.Phase)
		}
		require.Equal(t, []contract.Phase{contract.Installing, contract.Configuring, contract.Ready}, slices.DeleteFunc(phases, func(p contract.Phase) bool { return p == "" }))
		last := w.recorded[len(w.recorded)-1]
		require.Equal(t, contract.Event{At: last.At, Type: contract.EventCommand, Text: "pause", Command: "pause", Commit: "commit1", By: "ops", SelfDeclared: true, Via: wire.ViaSignal, Reason: "storm"}, last)
	})
}

func TestAWorkflowFromABackupLearnsOfTheTombstone(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.PendingDeprovision)
		w.ledger.Tombstone, w.ledger.Finished = &contract.Confirmation{Mode: contract.ModeDelete}, true
		w.command(contract.SignalAudit, contract.Command{})
		w.is(contract.Deprovisioned)
	})
}

func TestAReinstallThatABackupOfTheHubBringsBackWipesNothing(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.stuck = contract.Deleting
		w.command(contract.CommandReinstall, w.confirmation())
		backup := w.ledger
		w.stuck = ""
		w.after(moment)
		w.reach(wire.StageAvailable, "")
		applies := w.count("Apply")

		w.ledger = backup
		w.command(contract.SignalAudit, contract.Command{})
		w.is(contract.Deprovisioned, "only `reprovision`")
		require.Equal(t, applies, w.count("Apply"))
	})
}

func TestAPausedSiteIsNotReinstalledFromARevisionThatItHasNotRendered(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.command(contract.CommandPause, contract.Command{})
		w.push(badDigest)
		require.ErrorContains(t, w.update(contract.CommandReinstall, w.confirmation()), "has not rendered")
	})
}
