package e2e

import (
	"errors"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func uidOf(t *testing.T, hub *h.Hub) string {
	return string(hub.Get(t, "Namespace", "", "kube-system").GetUID())
}

func TestAnotherHubGetsNoWriteUntilItIsRebound(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{})
	other := e.StartOtherHub(t)
	live, late := h.Site{Name: "live"}, h.Site{Name: "late"}
	e.Ready(t, live)
	e.Repo.Add(t, late)
	e.Repo.Push(t, "Add a site")
	// The doctor asks for its rights with a POST, which stores nothing.
	writes := func(r h.Request) bool { return h.Writes(r) && r.Resource != "selfsubjectaccessreviews" }
	requireRefused := func(t *testing.T) {
		t.Helper()
		synced := e.Repo.Sync(t).Exits(t, 1).Output()
		other.Proxy.RequireNone(t, 0, writes)
		for _, name := range []string{e.Proxy.URL(), uidOf(t, e.Hub), other.Proxy.URL(), uidOf(t, other.Hub)} {
			require.Contains(t, synced, name)
			require.Contains(t, e.Run(t, "site", "get", live.Name).OK(t).Stdout, name)
			require.Contains(t, e.Log(), name)
		}
	}

	t.Run("at a start", func(t *testing.T) {
		e.Stop(t)
		e.SwapKubeconfigs(t, other)
		e.Serve(t)
		requireRefused(t)
		examined := e.Doctor(t).Exits(t, 1).Stdout
		require.Regexp(t, `failed +hub .*`+uidOf(t, other.Hub)+`.*`+uidOf(t, e.Hub), examined)
	})

	t.Run("when it answers only after the start", func(t *testing.T) {
		e.Stop(t)
		end := other.Proxy.Refuse(t, 1, http.StatusServiceUnavailable)
		e.Serve(t)
		awaitOutage(t, e, "hub", other.Proxy.URL()+" does not answer")
		end()
		awaitOutage(t, e, "hub", uidOf(t, other.Hub))
		requireRefused(t)
	})

	t.Run("when the kubeconfig changes under a running server", func(t *testing.T) {
		e.SwapKubeconfigs(t, other)
		awaitNoOutage(t, e)
		e.Await(t, late.ID(), contract.Ready)
		e.SwapKubeconfigs(t, other)
		e.Repo.Add(t, h.Plain{Folder: "plain", YAML: h.Namespace("plain")})
		awaitOutage(t, e, "hub", uidOf(t, other.Hub))
		e.Repo.Push(t, "Add a namespace")
		requireRefused(t)
	})

	t.Run("until a rebind names it, after which the first is refused", func(t *testing.T) {
		e.Run(t, "hub", "rebind").Exits(t, 2)
		e.Run(t, "hub", "rebind", "--confirm", "not-its-uid").Exits(t, 1)
		other.Proxy.RequireNone(t, 0, writes)
		e.Run(t, "hub", "rebind", "--confirm", uidOf(t, other.Hub), "--reason", "restored").OK(t)
		other.Await(t, "Namespace", "", "plain")
		bound := h.Decode[contract.HubStatus](t, e.Run(t, "hub", "get", "-o", "json").OK(t).Stdout).Bound
		require.Equal(t, contract.HubIdentity{Server: other.Proxy.URL(), UID: uidOf(t, other.Hub)}, bound.HubIdentity)
		require.Equal(t, "restored", bound.Reason)

		mark := e.Proxy.Mark()
		e.SwapKubeconfigs(t, other)
		awaitOutage(t, e, "hub", "--confirm "+uidOf(t, e.Hub))
		e.Proxy.RequireNone(t, mark, h.Writes)
	})
}

// Temporal's data from a release that knew no binding has units, and no workflow "hub".
func TestUnitsWithNoBindingRefuseAHubThatHasNoneOfTheirLedgers(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Layout: h.Alone})
	e.MoveApart(t)
	other, worker, temporal := e.StartOtherHub(t), e.Servers[1], e.Temporal(t)
	e.Ready(t, h.Site{Name: "live"})
	restartUnbound := func() {
		require.True(t, worker.Stop(syscall.SIGTERM).Success())
		_, err := temporal.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
			Namespace: e.TemporalNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: "hub"},
		})
		require.NoError(t, err)
		h.Await(t, "the binding to go", func() error {
			_, err := temporal.DescribeWorkflowExecution(t.Context(), "hub", "")
			return h.Want(errors.As(err, new(*serviceerror.NotFound)), err)
		})
		worker.Start(t)
	}
	restartUnbound()
	e.Repo.Sync(t).OK(t)
	require.Contains(t, e.Run(t, "hub", "get").OK(t).Stdout, uidOf(t, e.Hub))

	e.SwapKubeconfigs(t, other)
	restartUnbound()
	awaitOutage(t, e, "hub", "has none of the ledgers")
	e.Repo.Add(t, h.Plain{Folder: "plain", YAML: h.Namespace("plain")})
	e.Repo.Push(t, "Add a namespace")
	require.Contains(t, e.Repo.Sync(t).Exits(t, 1).Stderr, uidOf(t, other.Hub))
	other.Proxy.RequireNone(t, 0, h.Writes)

	e.Run(t, "hub", "rebind", "--confirm", uidOf(t, other.Hub)).OK(t)
	other.Await(t, "Namespace", "", "plain")
}
