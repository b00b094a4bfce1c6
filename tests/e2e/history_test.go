package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestResetToBeforeADeprovisionDeletesNothingOfTheNextInstall(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "rewound"}
	id := site.ID().String()
	e.Ready(t, site)
	events := e.History(t, id)
	slices.Reverse(events)
	lastTask := events[slices.IndexFunc(events, func(e *history.HistoryEvent) bool {
		return e.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
	})]
	require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), id, "", contract.CommandDeprovision, contract.Command{Confirm: site.Name}))
	e.Await(t, site.ID(), contract.Deprovisioned)
	e.Run(t, "site", "reprovision", site.Name, "--confirm", site.Name).OK(t)
	second := e.Await(t, site.ID(), contract.Ready).Incarnation

	mark := e.Proxy.Mark()
	_, err := e.Temporal(t).ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: e.TemporalNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: id},
		WorkflowTaskFinishEventId: lastTask.GetEventId(), Reason: "a slip in the UI", RequestId: t.Name(),
	})
	require.NoError(t, err)

	e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool {
		return s.Incarnation == second && s.Refusal != nil && s.Refusal.Command == contract.CommandDeprovision
	})
	e.Proxy.RequireNone(t, mark, h.Writes, h.About(site.Name), h.Not(h.OfHistory))
}

func TestSiteCarriesOnInANewRunOnceItsHistoryIsLong(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "long-lived"}
	id := site.ID().String()
	e.Ready(t, site)
	before := e.Status(t, site.ID())
	temporal := e.Temporal(t)
	run := func() string {
		described, err := temporal.DescribeWorkflowExecution(t.Context(), id, "")
		require.NoError(t, err)
		require.Less(t, described.GetWorkflowExecutionInfo().GetHistoryLength(), int64(2000))
		return described.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	}
	for first := run(); run() == first; {
		for range 20 {
			require.NoError(t, temporal.SignalWorkflow(t.Context(), id, "", contract.SignalWake, nil))
		}
	}
	require.Equal(t, before, e.Await(t, site.ID(), contract.Ready))

	e.Hub.Fault(t, site.Name, "spoke", "offline")
	e.Await(t, site.ID(), contract.Ready, h.Says("waiting for ManagedCluster"))
	e.Hub.ClearFault(t, site.Name, "spoke")
}
