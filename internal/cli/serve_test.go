package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/server"
)

// fakeKubeconfig names a server that nothing connects to.
func fakeKubeconfig(t *testing.T, host, currentContext string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(`apiVersion: v1
kind: Config
clusters: [{name: hub, cluster: {server: "https://`+host+`"}}]
contexts: [{name: hub, context: {cluster: hub}}]
current-context: `+currentContext), 0o600))
	return path
}

func TestServeRefusesBadSettingsBeforeItStarts(t *testing.T) {
	for _, c := range []struct {
		flags  string
		status int
		want   string
	}{
		{"--repo=", exitUsage, "--repo is missing"},
		{"--listen :8080", exitUsage, "loopback only"},
		{"--listen 0.0.0.0:8080", exitUsage, "loopback only"},
		{"--listen [::]:8080", exitUsage, "loopback only"},
		{"--listen example.com:8080", exitUsage, "loopback only"},
		{"--listen=", exitUsage, "--listen takes HOST:PORT"},
		{"--webhook-listen 8081", exitUsage, "--webhook-listen takes HOST:PORT"},
		{"--temporal-address http://temporal:7233", exitUsage, "with no scheme"},
		{"--ui-port 7233", exitUsage, "give each its own"},
		{"--ui-port 70000", exitUsage, "from 0 to 65535"},
		{"--name a/b", exitUsage, "lower-case letters"},
		{"--poll 0", exitUsage, "--poll 0s: give a time above zero"},
		{"--stall-policy -1h", exitUsage, "--stall-policy"},
		{"--talm maybe", exitUsage, "use one of auto, on, off"},
		{"--reference nowhere", exitFailed, "--reference: stat nowhere"},
		{"--reference serve.go", exitFailed, "give a directory"},
		{"--git-ca-file .", exitFailed, "give a file"},
		{"--kubeconfig nowhere", exitFailed, "cannot read the hub's kubeconfig"},
	} {
		got := execute(t, strings.Fields("serve --repo . --data-dir unused "+c.flags)...)
		require.Equal(t, c.status, got.status, c.flags)
		require.Contains(t, got.stderr, c.want, c.flags)
	}
}

func TestServeStartsTheEmbeddedTemporalWithItsDefaults(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", "/data")
	t.Setenv("KUBECONFIG", fakeKubeconfig(t, "hub.invalid", "hub"))
	var options server.TemporalOptions
	ctx := context.WithValue(t.Context(), embeddedKey{}, server.StartTemporal(func(_ context.Context, o server.TemporalOptions) (server.Temporal, error) {
		options, options.Log = o, nil
		return nil, errors.New("the port is in use")
	}))
	var output strings.Builder
	require.Equal(t, exitFailed, run(ctx, []string{"serve", "--repo", "."}, &output, &output))
	require.Equal(t, "ztpflow: the port is in use\n", output.String())
	require.Equal(t, server.TemporalOptions{DataDir: "/data/ztpflow", Namespace: "default", Port: 7233, UIPort: 8233}, options)
}

func TestBadVariableIsNamed(t *testing.T) {
	for value, want := range map[string]string{"soon": `ZTPFLOW_POLL: "soon" is not valid`, "0s": "ZTPFLOW_POLL: --poll 0s"} {
		t.Setenv("ZTPFLOW_POLL", value)
		got := execute(t, "serve", "--repo", ".")
		require.Equal(t, exitUsage, got.status)
		require.Contains(t, got.stderr, want)
	}
}

func TestBadTemporalSettingsAreRefused(t *testing.T) {
	const outside = "--temporal-address=temporal.invalid:7233"
	for want, args := range map[string][]string{
		"or run 'ztpflow serve'":      {"worker"},
		"are for an outside Temporal": {"serve", "--temporal-tls"},
		"go together":                 {"api", outside, "--temporal-tls-cert-file", "serve.go"},
		"must be PEM":                 {"api", outside, "--temporal-tls-ca-file", "serve.go"},
		"remove one or the other":     {"api", outside, "--temporal-tls=false", "--temporal-tls-server-name", "x"},
		"--temporal-ui-url takes":     {"api", outside, "--temporal-ui-url", "javascript:x"},
	} {
		got := execute(t, append(args, "--repo", ".")...)
		require.NotEqual(t, exitDone, got.status)
		require.Contains(t, got.stderr, want)
	}
}
