package embedded

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/worker"
)

// The worker is tested here for the same reason as the client.
func TestAWorkerNeedsNothingButStart(t *testing.T) {
	server := start(t, Options{DataDir: t.TempDir()})
	c, ctx := dial(t, server.Address()), t.Context()
	_, err := c.OperatorService().RemoveSearchAttributes(ctx, &operatorservice.RemoveSearchAttributesRequest{
		Namespace: testNamespace, SearchAttributes: []string{contract.AttrVersion},
	})
	require.NoError(t, err)
	brokenHub := httptest.NewServer(http.NotFoundHandler())
	defer brokenHub.Close()
	var notifications sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notifications.Store(string(body), true)
	}))
	defer receiver.Close()
	config := worker.Config{
		Temporal: client.Options{HostPort: server.Address(), Namespace: testNamespace, Logger: silent{}},
		Hub:      &rest.Config{Host: brokenHub.URL}, DataDir: t.TempDir(), Notify: worker.Notify{URL: receiver.URL},
	}
	running, err := worker.Start(ctx, config)
	require.NoError(t, err)
	defer running.Stop()

	t.Run("adds the search attributes", func(t *testing.T) {
		listed, err := c.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: testNamespace})
		require.NoError(t, err)
		require.Contains(t, listed.GetCustomAttributes(), contract.AttrVersion)
	})
	t.Run("announces troubles and outages", func(t *testing.T) {
		eventually(t, func(t *assert.CollectT) {
			run, err := visibility.Latest(ctx, c, "notifications")
			require.True(t, visibility.IsRunning(run), err)
			var all string
			for body := range notifications.Range {
				all += body.(string)
			}
			require.Contains(t, all, "ztpflow: outage (hub)")
		})
	})
	t.Run("gives way to an API that expects approvals", func(t *testing.T) {
		go health.ExpectApprovals(t.Context(), c, testNamespace, zap.NewNop())
		eventually(t, func(t *assert.CollectT) { require.Error(t, health.CheckNobodyExpectsApprovals(ctx, c, zap.NewNop())) })
		config.DataDir = t.TempDir()
		_, err := worker.Start(ctx, config)
		require.ErrorContains(t, err, "expects approvals")
	})
}
