package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestResetToBeforeADeprovisionDeletesNothingOfTheNextInstall(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "rewound"}
	id := site.ID().String()
	e.Ready(t, site)
	reset := resetPoint(t, e, site.ID())
	require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), id, "", contract.CommandDeprovision, contract.Command{Confirm: site.Name}))
	e.Await(t, site.ID(), contract.Deprovisioned)
	e.Run(t, "site", "reprovision", site.Name, "--confirm", site.Name).OK(t)
	second := e.Await(t, site.ID(), contract.Ready).Incarnation

	mark := e.Proxy.Mark()
	reset()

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
