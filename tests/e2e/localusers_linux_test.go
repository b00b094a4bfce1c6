package e2e

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/child"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestAnotherUserOfTheMachineGetsNothing(t *testing.T) {
	need.Superuser(t)
	t.Parallel()
	uiPort, err := child.FreePort()
	require.NoError(t, err)
	ui, site := child.Loopback(uiPort), h.Site{Name: "private"}
	e := h.Start(t, h.Options{Layout: h.Alone, Flags: []string{"--ui-port", strconv.Itoa(uiPort)}})
	e.Ready(t, site)

	statusFor := func(client *http.Client, url string) int {
		response, err := client.Get(url)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	stranger := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		return h.DialAsNobody(ctx, address)
	}}}
	uiPages := []string{"http://" + ui, "http://" + ui + "/api/v1/namespaces/default/workflows"}
	for _, url := range append(uiPages, e.URL, e.URL+"/sites/private", e.URL+"/api/v1/sites", e.URL+"/metrics") {
		assert.Equal(t, http.StatusOK, statusFor(http.DefaultClient, url), url)
		assert.Equal(t, http.StatusForbidden, statusFor(stranger, url), url)
	}
	assert.Equal(t, http.StatusOK, statusFor(stranger, e.URL+"/readyz"), "a probe needs no right")

	signal := func() error {
		temporal, err := client.NewLazyClient(client.Options{
			HostPort: e.TemporalAddress, Logger: slog.New(slog.DiscardHandler),
			ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithContextDialer(h.DialAsNobody)}},
		})
		require.NoError(t, err)
		defer temporal.Close()
		return temporal.SignalWorkflow(t.Context(), site.ID().String(), "", contract.CommandDeprovision, contract.Command{Confirm: site.Name})
	}
	assert.ErrorAs(t, signal(), new(*serviceerror.PermissionDenied))

	rpcPorts := slices.DeleteFunc(e.Servers[0].Listeners(t), func(address string) bool { return address == ui || strings.HasSuffix(e.URL, address) })
	require.Len(t, rpcPorts, 4, "Temporal's frontend, history, matching and worker")
	for _, address := range rpcPorts {
		for _, transport := range []credentials.TransportCredentials{insecure.NewCredentials(), credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})} {
			conn, err := grpc.NewClient(address, grpc.WithContextDialer(h.DialAsNobody), grpc.WithTransportCredentials(transport))
			require.NoError(t, err)
			_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
			assert.Contains(t, []codes.Code{codes.PermissionDenied, codes.Unavailable}, status.Code(err), "%s: %v", address, err)
			require.NoError(t, conn.Close())
		}
	}
	refused := e.RunAsNobody(t, "site", "deprovision", site.Name, "--confirm", site.Name).Exits(t, 1)
	require.Contains(t, refused.Output(), "--token-file")

	// A token opens the API to its holder, and not Temporal.
	e.Stop(t)
	e.ServeWith(t, "--token-file", h.TokenFile(t))
	require.Equal(t, http.StatusUnauthorized, statusFor(stranger, e.URL+"/api/v1/sites"))
	require.Equal(t, http.StatusForbidden, statusFor(stranger, uiPages[1]))
	require.ErrorAs(t, signal(), new(*serviceerror.PermissionDenied))

	e.Stop(t)
	e.ServeWith(t, "--allow-any-local-user")
	e.RunAsNobody(t, "site", "get", site.Name).OK(t)
	require.Equal(t, http.StatusOK, statusFor(stranger, uiPages[1]))
	e.Await(t, site.ID(), contract.Ready)
	require.Empty(t, e.Proxy.Since(0, h.Deletes, h.Of("managedclusters")))
}
