package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const week = 7 * 24 * time.Hour

func TestAFrozenInstallNeverStallsAndStartsWhenTheFreezeEnds(t *testing.T) {
	w := newWorld(t, contract.Site("oslo"))
	var thaws time.Time
	w.stage.play = func(ctx workflow.Context, name string, input []byte) (any, error) {
		if name == "Apply" && workflow.Now(ctx).Before(thaws) {
			applied := wire.Applied{Changes: &contract.ChangeCount{}, Waiting: []string{"the freeze"}, Frozen: true, Thaws: thaws}
			applied.Look = w.look(applied.Watch)
			return applied, nil
		}
		return w.play(ctx, name, input)
	}
	w.run(contract.WorkflowSite, func() {
		thaws = w.env.Now().Add(week)
		w.push("v1")
		w.after(week - time.Hour)
		status := w.is(contract.Blocked, "the freeze")
		require.Equal(t, contract.ReasonFrozen, status.Reason)
		require.False(t, status.Stalled)
		require.Equal(t, 1, w.count("Apply"))
		w.after(time.Hour)
		w.is(contract.Installing)
	})
}

func TestASiteWhoseTimeAFreezeUsesUpGetsAnotherTurn(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.policies, w.upgrade = []string{"edited"}, contract.OperationReport{Result: contract.SiteRunning, Frozen: true}
		w.operate("one", contract.OperationSteps{Upgrade: &contract.UpgradeRequest{To: "4.19.3"}, Policies: []string{"edited"}})
		w.after(3 * time.Hour)
		require.Empty(t, w.reports, "it is not stalled")
		w.upgrade = contract.OperationReport{Result: contract.SiteSucceeded}
		w.signal(contract.SignalUpgradeEnded, contract.UpgradeEnded{ID: w.status().Upgrade})
		w.after(moment)
		w.reported(contract.SitePending, "")
		require.Zero(t, w.count("Enforce"))
	})
}

func TestASecondHopWaitsOutAFreezeWithoutStalling(t *testing.T) {
	w, frozen := newUpgradeWorld(t, upgradeWithWorkers), true
	w.play = func(ctx workflow.Context, name string, input []byte) (any, error) {
		if frozen && name == "UpgradeRequestUpdate" && decoded[wire.UpgradeChange](input).Target == "4.20.2" {
			return nil, temporal.NewNonRetryableApplicationError("the freeze winter", wire.ErrorFrozen, nil)
		}
		return w.playActivity(ctx, name, input)
	}
	w.upgrade(`{"to":"4.20.2","via":"4.19.9","channel":"eus-4.20"}`, func() {
		w.after(upgradeRun + time.Hour)
		status := w.is(contract.UpgradeRequesting, "the freeze winter", "request 4.20.2")
		require.False(t, status.Stalled)
		require.Equal(t, "4.19.9", status.Version)
		require.NotEmpty(t, status.PausedPools)
		frozen = false
		w.after(2 * upgradeRun)
		w.is(contract.UpgradeCompleted)
	})
}

func TestARolloutWaitsOutAFreezeThatIsLongerThanItsTimeout(t *testing.T) {
	f := newFleet(t, 4, contract.RolloutRequest{MaxConcurrency: 1, Timeout: "2h", ExpectedDuration: "10m"})
	f.roll(func() {
		f.pass(moment)
		thaws := f.env.Now().Add(5 * time.Hour).Truncate(time.Second)
		for i := range f.roster.Sites[:3] {
			f.roster.Sites[i].Frozen = freeze.Spans{{Name: "winter", To: thaws}}
		}
		f.pass(4 * time.Hour)
		waiting := f.status()
		require.Equal(t, []int{2, 2, 0}, []int{waiting.Succeeded, waiting.Pending, waiting.Failed})
		require.Contains(t, waiting.Message, "2 wait for the freeze winter")
		require.WithinDuration(t, thaws.Add(20*time.Minute), waiting.EstimatedEnd, 2*time.Minute)
		f.pass(90 * time.Minute)
		require.Equal(t, contract.RolloutCompleted, f.status().Phase)
	})
}
