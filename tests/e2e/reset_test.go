package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// resetPoint returns a function that resets the site's workflow to the present moment.
func resetPoint(t *testing.T, e h.Env, site contract.UnitID) (reset func()) {
	t.Helper()
	// A reset runs the last task again, so that is one which changes nothing.
	e.Post(t, h.Route(site)+"/resume", "{}").Is(t, http.StatusOK)
	events := e.History(t, site.String())
	slices.Reverse(events)
	lastTask := events[slices.IndexFunc(events, func(e *history.HistoryEvent) bool {
		return e.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
	})]
	return func() {
		_, err := e.Temporal(t).ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: e.TemporalNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: site.String()},
			WorkflowTaskFinishEventId: lastTask.GetEventId(), Reason: "a slip in the UI", RequestId: t.Name(),
		})
		require.NoError(t, err)
	}
}

func refused(command, why string) h.Condition {
	return func(s contract.Status) bool {
		return s.Refusal != nil && s.Refusal.Command == command && strings.Contains(s.Refusal.Reason, why)
	}
}

// stuckUpgrade starts an upgrade that goes on until the returned function is called, which waits for its end.
func stuckUpgrade(t *testing.T, e h.Env, site h.Site) (finish func()) {
	t.Helper()
	e.Run(t, "upgrade", "start", site.Name, "--to", "4.18.21").OK(t)
	awaitUpgrade(t, e, site.Name, contract.UpgradeOperators)
	return func() {
		spokeFault(t, e, site.Name, "hold", "")
		awaitSiteFree(t, e, site.Name, "4.18.21")
	}
}

func TestResetCarriesOutNoCommandThatWasRefused(t *testing.T) {
	for _, command := range []string{contract.CommandReinstall, contract.CommandDeprovision} {
		t.Run(command, func(t *testing.T) {
			e := h.Shared(t)
			site := h.Site{Name: "replayed-" + command}
			faultySite(t, e, site, "hold", "storage")
			reset := resetPoint(t, e, site.ID())
			finish := stuckUpgrade(t, e, site)
			if command == contract.CommandReinstall {
				reset = resetPoint(t, e, site.ID())
			}
			require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), site.ID().String(), "", command, contract.Command{Confirm: site.Name}))
			e.Await(t, site.ID(), contract.Ready, refused(command, "is being upgraded"))
			finish()
			mark := e.Proxy.Mark()

			reset()
			passTime(t, e, "clock-"+command)

			e.Proxy.RequireNone(t, mark, h.Writes, h.About(site.Name), h.Not(h.OfHistory))
			require.Contains(t, e.Await(t, site.ID(), contract.Ready).Refusal.Reason, "has been reset")
			e.Run(t, "site", "deprovision", site.Name, "--confirm", site.Name, "--wait").OK(t)
		})
	}
}

func TestResetStartsNoUpgradeAgain(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "not-again"}
	faultySite(t, e, site, "not-upgradeable", "storage")
	reset := resetPoint(t, e, site.ID())
	require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), site.ID().String(), "", contract.CommandUpgrade, contract.UpgradeRequest{To: "4.19.3"}))
	first := awaitUpgrade(t, e, site.Name, contract.UpgradeRefused).ID
	awaitSiteFree(t, e, site.Name, "4.18.20")
	spokeFault(t, e, site.Name, "not-upgradeable", "")

	reset()
	passTime(t, e, "clock-not-again")

	require.Equal(t, first, h.Decode[contract.UpgradeStatus](t, e.Get(t, "/api/v1/upgrades/"+site.Name).Body).ID)
	e.Await(t, site.ID(), contract.Ready, refused(contract.CommandUpgrade, "has been reset"))
}

func TestSiteWhoseWorkflowWasTerminatedFindsItsUpgradeAgain(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "forgetful"}
	faultySite(t, e, site, "hold", "storage")
	finish := stuckUpgrade(t, e, site)

	require.NoError(t, e.Temporal(t).TerminateWorkflow(t.Context(), site.ID().String(), "", "a slip in the UI"))
	h.Await(t, "the audit to start the site again", func() error {
		e.Repo.Sync(t)
		described, err := e.Temporal(t).DescribeWorkflowExecution(t.Context(), site.ID().String(), "")
		return h.Want(described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, err)
	})
	e.Await(t, site.ID(), contract.Ready)

	require.Contains(t, e.Run(t, "site", "deprovision", site.Name, "--confirm", site.Name).Exits(t, 1).Stderr, "is being upgraded")
	finish()
}
