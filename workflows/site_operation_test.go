package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

func (w *world) operate(id string, steps contract.OperationSteps) contract.Operation {
	op := contract.Operation{ID: id, Rollout: "spring", OperationSteps: steps, Deadline: w.env.Now().Add(time.Hour)}
	w.signal(contract.SignalOperation, op)
	w.after(moment)
	return op
}

func (w *world) remediate() contract.Operation {
	w.bringTo(contract.Ready)
	w.policies = []string{"edited"}
	op := w.operate("one", contract.OperationSteps{
		Policies: []string{"edited"}, OnStart: contract.ClusterMarks{RemoveLabels: []string{"start"}}, OnSuccess: contract.ClusterMarks{RemoveLabels: []string{"success"}},
	})
	require.Equal(w.t, "edited", w.enforced)
	return op
}

func (w *world) reported(result contract.SiteResult, cause string) {
	w.t.Helper()
	require.NotEmpty(w.t, w.reports)
	require.Equal(w.t, result, w.reports[len(w.reports)-1].Result)
	require.Contains(w.t, w.reports[len(w.reports)-1].Cause, cause)
}

func TestAnOperationEnforcesWithdrawsMarksAndOnlyThenReports(t *testing.T) {
	onSite(t, func(w *world) {
		op := w.remediate()
		require.Equal(t, "spring", w.is(contract.Ready, "rollout spring: policy edited").Rollout)
		require.Equal(t, []string{"start"}, w.marks)
		require.ErrorContains(t, w.update(contract.CommandUpgrade, contract.UpgradeRequest{To: "4.19.3"}), "rollout spring")
		w.operate("another rollout's", contract.OperationSteps{Policies: []string{"other"}})
		w.reported(contract.SitePending, "")

		w.policies = nil
		w.continueAsNew(contract.SignalWake, nil)
		w.after(moment)
		w.reported(contract.SiteSucceeded, "")
		require.Empty(t, w.enforced)
		require.Equal(t, []string{"start", "success"}, w.marks)

		calls := len(w.calls)
		w.signal(contract.SignalOperation, op)
		w.after(moment)
		require.Len(t, w.reports, 3, "asked again, it answers again")
		w.reported(contract.SiteSucceeded, "")
		require.Empty(t, w.since(calls))
	})
}

func TestWhateverHaltsAnOperationWithdrawsItsEnforcement(t *testing.T) {
	for cause, halt := range map[string]func(*world, contract.Operation){
		"did not comply with ztp/edited": func(w *world, _ contract.Operation) { w.after(time.Hour) },
		"in time": func(w *world, _ contract.Operation) {
			w.failing["Apply"] = 1000
			w.push("v2")
			w.after(time.Hour - moment)
		},
		"stopped":       func(w *world, op contract.Operation) { op.Cancel = true; w.signal(contract.SignalOperation, op) },
		"paused":        func(w *world, _ contract.Operation) { w.signal(contract.CommandPause, nil) },
		"removed":       func(w *world, _ contract.Operation) { w.send(w.removal()) },
		"deprovisioned": func(w *world, _ contract.Operation) { w.signal(contract.CommandDeprovision, w.confirmation()) },
	} {
		t.Run(cause, func(t *testing.T) {
			onSite(t, func(w *world) {
				halt(w, w.remediate())
				w.after(moment)
				w.reported(contract.SiteFailed, cause)
				require.Empty(t, w.enforced)
				require.Empty(t, w.status().Rollout)
				require.Equal(t, []string{"start"}, w.marks)
			})
		})
	}
}

func TestASiteTakesUpNoOperationThatItShouldNot(t *testing.T) {
	steps := contract.OperationSteps{Policies: []string{"edited"}}
	onSite(t, func(w *world) {
		w.bringTo(contract.Installing)
		w.operate("one", steps)
		w.reported(contract.SiteFailed, "were Installing")
	})
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.signal(contract.SignalOperation, contract.Operation{ID: "late", OperationSteps: steps, StartBy: w.env.Now().Add(-time.Second), Deadline: w.env.Now().Add(time.Hour)})
		w.after(moment)
		w.reported(contract.SitePending, "")
	})
}

func TestAnOperationsUpgradeComesBeforeItsPoliciesAndIsNeverCutShort(t *testing.T) {
	steps := contract.OperationSteps{Upgrade: &contract.UpgradeRequest{To: "4.19.3"}, Policies: []string{"edited"}}
	begin := func(w *world) {
		w.bringTo(contract.Ready)
		w.policies, w.upgrade = []string{"edited"}, contract.OperationReport{Result: contract.SiteRunning}
		w.operate("one", steps)
		require.Equal(t, 1, w.count(contract.WorkflowUpgrade))
		require.Empty(t, w.enforced)
	}
	end := func(w *world, report contract.OperationReport) {
		w.upgrade = report
		w.signal(contract.SignalUpgradeEnded, contract.UpgradeEnded{ID: w.status().Upgrade})
		w.after(moment)
	}
	onSite(t, func(w *world) {
		begin(w)
		w.upgrade = contract.OperationReport{Result: contract.SiteStalled, Cause: "stalled on storage"}
		w.after(30 * time.Minute)
		require.Len(t, w.reports, 1)
		w.reported(contract.SiteStalled, "storage")
		end(w, contract.OperationReport{Result: contract.SiteSucceeded})
		w.reported(contract.SiteRunning, "")
		require.Equal(t, "edited", w.enforced)
	})
	onSite(t, func(w *world) {
		begin(w)
		end(w, contract.OperationReport{Result: contract.SiteFailed, Cause: "failed the preflight check pools"})
		w.reported(contract.SiteFailed, "preflight")
		require.Empty(t, w.enforced)
	})
	onSite(t, func(w *world) {
		begin(w)
		w.after(time.Hour)
		w.reported(contract.SiteStalled, "still upgrading")
		require.True(t, w.withdrawing)
		end(w, contract.OperationReport{Result: contract.SiteSucceeded})
		w.reported(contract.SiteFailed, "ran out of time")
		require.Zero(t, w.count("Enforce"), "nothing is enforced after the deadline")
	})
}

func TestALabelThatTheHubRefusesFailsTheOperationAtItsDeadline(t *testing.T) {
	onSite(t, func(w *world) {
		w.remediate()
		w.policies, w.failing["MarkCluster"] = nil, 1000
		w.wake()
		w.after(time.Hour + flow.LongestRetry)
		w.reported(contract.SiteFailed, "could not be labelled")
	})
}
