package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func (w *world) endUpgrade(ended contract.UpgradeEnded) {
	w.t.Helper()
	ended.ID = w.status().Upgrade
	require.NotEmpty(w.t, ended.ID)
	w.signal(contract.SignalUpgradeEnded, ended)
	w.after(moment)
}

func (w *world) beginSoak() {
	w.bringTo(contract.Ready)
	require.NoError(w.t, w.update(contract.CommandUpgrade, decoded[contract.UpgradeRequest]([]byte(seeded("", "")))))
	w.after(moment)
	w.endUpgrade(contract.UpgradeEnded{Outcome: "Completed", Version: "4.20.2", FinalizeAt: w.env.Now().Add(24 * time.Hour)})
}

func TestASoakLeavesTheSiteToRolloutsAndEndsInAFinalizeThatIsTriedAgain(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.beginSoak()
		w.operate("one", contract.OperationSteps{Policies: []string{"new"}})
		w.reported(contract.SiteSucceeded, "")
		w.continueAsNew(contract.SignalWake, nil)
		w.after(23 * time.Hour)
		require.Equal(t, 1, w.count(contract.WorkflowUpgrade))
		w.after(time.Hour)
		w.endUpgrade(contract.UpgradeEnded{Outcome: "Refused"})
		require.Empty(t, w.status().Upgrade)
		w.after(time.Hour)
		w.endUpgrade(contract.UpgradeEnded{Outcome: "Completed"})
		w.after(48 * time.Hour)
		require.Equal(t, 3, w.count(contract.WorkflowUpgrade))
	})
}

func TestARollbackEndsASoakAndAPauseHoldsIt(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.beginSoak()
		rollback := contract.UpgradeRequest{Action: contract.UpgradeActionRollback}
		require.ErrorContains(t, w.update(contract.CommandUpgrade, rollback), "set confirm to")
		rollback.Confirm = w.status().Name
		require.NoError(t, w.update(contract.CommandUpgrade, rollback))
		w.after(moment)
		w.endUpgrade(contract.UpgradeEnded{Outcome: "RolledBack"})
		w.after(48 * time.Hour)
		require.Empty(t, w.status().Upgrade)
	})
	onSite(t, func(w *world) {
		w.beginSoak()
		w.signal(contract.CommandPause, nil)
		w.after(48 * time.Hour)
		require.Empty(t, w.status().Upgrade)
		w.signal(contract.CommandResume, nil)
		w.after(moment)
		require.NotEmpty(t, w.status().Upgrade)
	})
}
