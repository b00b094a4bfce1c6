package workflows

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestASiteWithNoManagedClusterIsReadyAndIsConfiguredIfOneComes(t *testing.T) {
	onSite(t, func(w *world) {
		w.policies = []string{"first"}
		w.push("v1")
		w.reach(wire.StageUnimported, "")
		require.Equal(t, contract.ReasonNotImported, w.is(contract.Ready, "not imported").Reason)
		require.True(t, w.lastApply.WasInstalled, "the ledger hears of the install")
		require.Equal(t, 2, w.count("Apply"))
		require.Empty(t, w.enforced)

		w.reach(wire.StageImporting, "waiting for the ManagedCluster")
		w.is(contract.Installing, "ManagedCluster")
		w.reach(wire.StageAvailable, "")
		w.is(contract.Configuring, "first")
	})
}

func TestNothingIsEnforcedOnAClusterThatWasRunningAsResources(t *testing.T) {
	onSite(t, func(w *world) {
		w.policies, w.install = []string{"first"}, wire.Install{Stage: wire.StageAvailable}
		w.push(badDigest)
		w.is(contract.Pending, "no master node")

		w.missing, w.withheld = "its resources are paused", true
		w.push("v1")
		w.is(contract.Blocked, "are paused")

		w.missing, w.withheld, w.inherited = "", false, true
		w.wake()
		w.is(contract.Ready, "only a rollout")
		require.Zero(t, w.count("Enforce")+w.count("MarkConfigured"))
	})
}
