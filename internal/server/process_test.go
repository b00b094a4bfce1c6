package server

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/util/cert"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/metrics"
	"github.com/ztpflow/ztpflow/starter"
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

func TestKubeconfigFlagComesBeforeTheEnvironment(t *testing.T) {
	t.Setenv("KUBECONFIG", fakeKubeconfig(t, "env.invalid", "hub"))
	for path, want := range map[string]string{"": "https://env.invalid", fakeKubeconfig(t, "flag.invalid", "hub"): "https://flag.invalid"} {
		config, err := HubConfig(path)
		require.NoError(t, err)
		require.Equal(t, want, config.Host)
	}
}

func TestNoUsableKubeconfigSaysWhatToDo(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	_, err := HubConfig("")
	require.ErrorContains(t, err, "give --kubeconfig FILE")
	_, err = HubConfig(fakeKubeconfig(t, "hub.invalid", `""`))
	require.ErrorContains(t, err, "selects no cluster")
}

func TestListenersAreAliveButNotReadyUntilTheWorkerRuns(t *testing.T) {
	p, handler := testProcess(t, &Settings{listen: "127.0.0.1:0", webhookListen: "127.0.0.1:0"}), starter.NewHandler(starter.NewClient(nil), starter.HandlerOptions{})
	require.NoError(t, p.listen(handler, starter.NewWebhookHandler(starter.NewClient(nil), starter.HandlerOptions{})))
	statusOf := func(url string) int {
		response, err := http.Get(url)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	require.Equal(t, http.StatusOK, statusOf(p.webhookURL+"/healthz"))
	require.Equal(t, http.StatusServiceUnavailable, statusOf(p.webhookURL+"/readyz"))
	p.ready.Store(true)
	require.Equal(t, http.StatusOK, statusOf(p.apiURL+"/api/v1/repos"))
	require.Equal(t, http.StatusNotFound, statusOf(p.webhookURL+"/api/v1/repos"))

	err := testProcess(t, &Settings{listen: strings.TrimPrefix(p.apiURL, "http://")}).listen(handler, nil)
	require.ErrorContains(t, err, "address already in use; stop what uses it, or choose another address with --listen")
}

func TestLogEntryStaysOnOneLine(t *testing.T) {
	var output strings.Builder
	log := sdkLog{newLog(&output, "info"), context.Background()}
	log.Debug("hidden")
	log.Warn("a\x1b[2J\nb", "site", "\u009b")
	require.Regexp(t, `^\S+ WARN a\\x1b\[2J b \{"site": "\\u009b"\}\n$`, output.String())
}

func TestLogNamesTheUnitAndLeavesOutExpectedFailures(t *testing.T) {
	var output strings.Builder
	life, stop := context.WithCancel(t.Context())
	log := sdkLog{newLog(&output, "info"), life}
	fail := func(err error) {
		log.Error("Activity error.", "Namespace", "default", "WorkflowID", "policyset/ns/common", "RunID", "1", "ActivityType", "Apply", "Attempt", 1, "Error", err)
	}
	fail(context.Canceled)
	fail(errors.New("the hub is away"))
	stop()
	fail(errors.New("the connection is closing"))
	require.Regexp(t, `^\S+ WARN a step failed \{"policyset": "ns/common", "ActivityType": "Apply", "error": "the hub is away"\}\n$`, output.String())
}

func TestAClientTrustsItsAuthorityAndTheServerTakesUpANewCertificate(t *testing.T) {
	dir := t.TempDir()
	save := func(name string, data []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	oldCert, oldKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	newCert, newKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	const token = "the-token-of-kari"
	flags, err := checkedFlags(t, "--listen", "127.0.0.1:0", "--token-file", save("tokens", []byte("kari operate "+token)),
		"--tls-cert", save("cert", oldCert), "--tls-key", save("key", oldKey))
	require.NoError(t, err)
	options := starter.HandlerOptions{Log: zap.NewNop()}
	options.Authenticate, err = flags.authenticator(options.Log, nil)
	require.NoError(t, err)
	p := testProcess(t, flags)
	require.NoError(t, p.listen(starter.NewHandler(starter.NewClient(nil), options), nil))
	p.ready.Store(true)

	whoami := func(server, caFile string) (name string, err error) {
		caller, err := apiclient.Get[contract.Caller](t.Context(), &apiclient.Client{Server: server, CAFile: caFile}, "/whoami")
		return caller.Name, err
	}
	admitted := func(caFile, why string) {
		name, err := whoami(p.apiURL, caFile)
		require.NoError(t, err, why)
		require.Equal(t, "kari", name)
	}
	refused := func(server, caFile, want string) {
		_, err := whoami(server, caFile)
		require.ErrorContains(t, err, want)
	}
	trustOld, trustNew := save("old", oldCert), save("new", newCert)
	t.Setenv("ZTPFLOW_TOKEN", "")
	refused(p.apiURL, trustOld, "set ZTPFLOW_TOKEN")
	t.Setenv("ZTPFLOW_TOKEN", token)
	admitted(trustOld, "")
	refused(p.apiURL, "", "give its authority with --ca-file")
	refused(p.apiURL, filepath.Join(dir, "key"), "holds no PEM certificate")
	refused(strings.TrimPrefix(p.apiURL, "https://"), "", "begin its URL with https://")

	save("cert", newCert)
	admitted(trustOld, "half a renewal changes nothing")
	save("key", newKey)
	admitted(trustNew, "")
	refused(p.apiURL, trustOld, "cannot trust")
}

func testProcess(t *testing.T, flags *Settings) *process {
	p := &process{flags: flags, log: zap.NewNop(), metrics: metrics.New(), stopAPI: func() {}}
	t.Cleanup(p.stop)
	return p
}
