package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"k8s.io/client-go/util/cert"
)

// fakeFrontend reports the namespace, the key and the client's certificate that it is shown.
type fakeFrontend struct {
	workflowservice.UnimplementedWorkflowServiceServer
	shown chan [3]string
}

func (f *fakeFrontend) DescribeNamespace(ctx context.Context, r *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	shown := [3]string{r.GetNamespace()}
	for _, key := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		shown[1] = key
	}
	caller, _ := peer.FromContext(ctx)
	if chain := caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates; len(chain) > 0 {
		shown[2] = chain[0].DNSNames[0]
	}
	f.shown <- shown
	return &workflowservice.DescribeNamespaceResponse{}, nil
}

// writePair writes a certificate for a name to path.crt, and its key to path.key.
func writePair(t *testing.T, path, name string) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".crt", certificate, 0o600))
	require.NoError(t, os.WriteFile(path+".key", key, 0o600))
}

func TestOutsideTemporalIsReachedByItsUsualSettings(t *testing.T) {
	theirs, ours := filepath.Join(t.TempDir(), "theirs"), filepath.Join(t.TempDir(), "ours")
	writePair(t, theirs, "temporal.test")
	writePair(t, ours, "first.test")
	pair, err := tls.LoadX509KeyPair(theirs+".crt", theirs+".key")
	require.NoError(t, err)
	// As with an API key on Temporal Cloud, the health service is closed.
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert})))
	frontend := &fakeFrontend{shown: make(chan [3]string, 1)}
	workflowservice.RegisterWorkflowServiceServer(server, frontend)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	address := listener.Addr().String()

	settings := func(t *testing.T, args ...string) *Settings {
		flags, err := settingsOf(t, Parts{API: true}, args...)
		require.NoError(t, err)
		flags.temporal.options.Logger = sdkLog{zap.NewNop(), context.Background()}
		return flags
	}
	shown := func(t *testing.T, flags *Settings) [3]string {
		temporal, err := dialOnce(t.Context(), flags.temporal.options)
		require.NoError(t, err)
		temporal.Close()
		return <-frontend.shown
	}

	t.Run("Temporal's variables, with an API key", func(t *testing.T) {
		t.Setenv("TEMPORAL_ADDRESS", address)
		t.Setenv("TEMPORAL_NAMESPACE", "fleet")
		t.Setenv("TEMPORAL_API_KEY", "open-sesame\n")
		t.Setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", theirs+".crt")
		t.Setenv("TEMPORAL_TLS_SERVER_NAME", "temporal.test")
		require.Equal(t, [3]string{"fleet", "Bearer open-sesame", ""}, shown(t, settings(t)))
		require.Equal(t, "typed", shown(t, settings(t, "--temporal-namespace", "typed"))[0])
	})
	t.Run("and the process is ready while its namespace answers", func(t *testing.T) {
		flags := settings(t, "--temporal-address", address, "--temporal-tls-ca-file", theirs+".crt", "--temporal-tls-server-name", "temporal.test")
		p := testProcess(t, flags)
		require.NoError(t, p.connectTemporal(t.Context()))
		<-frontend.shown
		// The probe's own limit on time would make this depend on the machine's load.
		require.NoError(t, p.probeTemporal(t.Context()))
		require.Equal(t, "default", (<-frontend.shown)[0])
		p.temporal.Close()
		require.Error(t, p.probeTemporal(t.Context()))
	})
	t.Run("an API key in a file that is replaced", func(t *testing.T) {
		file := configFile(t, "first-key\n")
		flags := settings(t, "--temporal-address", address, "--temporal-tls-ca-file", theirs+".crt", "--temporal-tls-server-name", "temporal.test",
			"--temporal-api-key-file", file)
		require.Equal(t, "Bearer first-key", shown(t, flags)[1])
		require.NoError(t, os.WriteFile(file, []byte("second-key"), 0o600))
		require.Equal(t, "Bearer second-key", shown(t, flags)[1])
		require.NotNil(t, settings(t, "--temporal-address", address, "--temporal-api-key-file", file).temporal.options.ConnectionOptions.TLS)
	})
	t.Run("a profile", func(t *testing.T) {
		t.Setenv("TEMPORAL_PROFILE", "hub")
		t.Setenv("TEMPORAL_CONFIG_FILE", configFile(t, "[profile.hub]\naddress = '"+address+"'\nnamespace = 'filed'\n"))
		require.Equal(t, "filed", shown(t, settings(t, "--temporal-tls-ca-file", theirs+".crt", "--temporal-tls-server-name", "temporal.test"))[0])
	})
	t.Run("flags, with a certificate that is renewed", func(t *testing.T) {
		flags := settings(t, "--temporal-address", address, "--temporal-tls-ca-file", theirs+".crt", "--temporal-tls-server-name", "temporal.test",
			"--temporal-tls-cert-file", ours+".crt", "--temporal-tls-key-file", ours+".key")
		require.Equal(t, [3]string{"default", "", "first.test"}, shown(t, flags))
		writePair(t, ours, "second.test")
		require.Equal(t, "second.test", shown(t, flags)[2])
	})
	t.Run("but not under an authority that is not trusted", func(t *testing.T) {
		flags := settings(t, "--temporal-address", address, "--temporal-tls-ca-file", ours+".crt", "--temporal-tls-server-name", "temporal.test")
		_, err := dialOnce(t.Context(), flags.temporal.options)
		require.ErrorContains(t, err, x509.UnknownAuthorityError{}.Error())
	})
}

func TestProfileThatNobodyAskedForLeavesTemporalEmbedded(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", dir)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "temporalio"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "temporalio", "temporal.toml"), []byte("[profile.default]\naddress = 'temporal.invalid:7233'\n"), 0o600))
	flags, err := settingsOf(t, wholeServer, "--repo", ".")
	require.NoError(t, err)
	require.False(t, flags.temporal.outside())
}

func TestProcessIsAliveButNotReadyWhileItStarts(t *testing.T) {
	p := testProcess(t, &Settings{healthListen: "127.0.0.1:0"})
	require.NoError(t, p.listenForProbes(t.Context()))
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable, "/api/v1/sites": http.StatusNotFound} {
		response, err := http.Get(p.healthURL + path)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, want, response.StatusCode, path)
	}
}
