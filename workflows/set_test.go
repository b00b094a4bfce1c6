package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

func onEachSet(t *testing.T, script func(*testing.T, *world)) {
	for _, unit := range []contract.UnitID{contract.PolicySet("ztp", "common"), contract.Resources("fleet", "policies")} {
		t.Run(string(unit.Kind), func(t *testing.T) { onUnit(t, unit, func(w *world) { script(t, w) }) })
	}
}

func TestASetWaitsForItsNamespaceThenPropagatesAndReports(t *testing.T) {
	onEachSet(t, func(t *testing.T, w *world) {
		w.missing = "Namespace ztp does not exist"
		w.push("v1")
		w.is(contract.Blocked, "Namespace ztp")
		w.missing, w.propagation.Waiting = "", "waiting for the hub to place Policy ztp/common-base"
		w.wake()
		w.is(contract.Propagating, "common-base")
		w.propagation = wire.Propagation{Compliance: &contract.Compliance{Clusters: 3, Compliant: 1, NonCompliant: []string{"oslo"}, Unknown: []string{"bergen"}}}
		w.wake()
		require.Equal(t, 3, w.is(contract.Ready, "clusters that comply: 1 of 3", "not compliant: oslo", "no verdict from: bergen").Compliance.Clusters)
	})
}

func TestASetThatIsGoneFromGitIsHeldUntilConfirmed(t *testing.T) {
	onEachSet(t, func(t *testing.T, w *world) {
		w.push("v1")
		w.send(w.removal())
		w.after(24 * time.Hour)
		w.is(contract.PendingDeprovision, "--confirm "+w.unit.Name)
		require.Equal(t, "v1", w.applied)
		calls := len(w.calls)
		w.command(contract.CommandDeprovision, w.confirmation())
		w.is(contract.Deprovisioned)
		require.Equal(t, []string{"Entomb", "Detach", "Delete"}, w.since(calls))
	})
}

func TestASetWhoseObjectsMovedToAnotherEnds(t *testing.T) {
	onEachSet(t, func(t *testing.T, w *world) {
		w.push("v1")
		w.send(w.removal())
		w.applied = ""
		w.after(unit.MoveTime)
		require.True(t, w.ended)
	})
}

func TestAPruneDeletesOnlyWhatWasHeldWhenItWasConfirmed(t *testing.T) {
	onEachSet(t, func(t *testing.T, w *world) {
		prune := contract.Command{Confirm: w.unit.Name, Mode: contract.ModePrune}
		w.push("v1")
		require.ErrorContains(t, w.update(contract.CommandDeprovision, prune), "holds nothing")

		w.dropped = "one object"
		w.push("v2")
		w.dropped = "two objects"
		w.command(contract.CommandDeprovision, prune)
		require.Empty(t, w.pruned)

		w.command(contract.CommandDeprovision, prune)
		require.Equal(t, []string{"two objects"}, w.pruned)
		require.Nil(t, w.is(contract.Ready).Deprovision)
	})
}
