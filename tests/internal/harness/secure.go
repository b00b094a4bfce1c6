package harness

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/ztpflow/ztpflow/contract"
)

const certFile = "api.crt"

// The certificate of every Secure stack.
var apiCert, apiKey, errAPICert = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)

func trusting() *tls.Config {
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(apiCert)
	return &tls.Config{RootCAs: authorities}
}

// Token returns the token of "the-ROLE" on a Secure stack. It holds Password, so a leak of it is noticed.
func Token(role contract.Role) string { return "token-" + Password + "-" + string(role) }

// NorthToken has the role reinstall on the sites with the label region=north.
const NorthToken = "token-" + Password + "-north"

func tokenLines() string {
	lines := []string{"north-team reinstall " + NorthToken + " region=north"}
	for _, role := range contract.Roles() {
		lines = append(lines, fmt.Sprintf("the-%s %[1]s %s", role, Token(role)))
	}
	return strings.Join(lines, "\n")
}

// TokenFile returns the path of a file for --token-file, with each role's Token.
func TokenFile(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "tokens")
	writeFile(t, path, tokenLines())
	return path
}

func (s *Stack) secure(t testing.TB, address string) {
	require.NoError(t, errAPICert)
	writeFile(t, s.path("api.tokens"), tokenLines())
	writeFile(t, s.path(certFile), string(apiCert))
	writeFile(t, s.path("api.key"), string(apiKey))
	s.URL, s.token = "https://"+address, Token(contract.RoleDeprovision)
	s.serveArgs = append(s.serveArgs, "--token-file", s.path("api.tokens"), "--tls-cert", s.path(certFile), "--tls-key", s.path("api.key"))
}

// RunAs is Run with another token.
func (s *Stack) RunAs(t testing.TB, token string, args ...string) Result {
	t.Helper()
	return Run(t, append(s.clientEnv(), "ZTPFLOW_TOKEN="+token), Binary(t, "ztpflow"), args...)
}

// GetAs is Get with another token.
func (s *Stack) GetAs(t testing.TB, token, path string) Answer {
	t.Helper()
	answer, err := s.send(t, http.MethodGet, path, "", []string{"Authorization", "Bearer " + token})
	require.NoError(t, err)
	return answer
}

// WorkerFlags name the stack's repository and hub to one more worker, and say nothing of access.
func (s *Stack) WorkerFlags() []string {
	return []string{"--repo", s.Repo.remote, "--kubeconfig", s.path("ztpflow.kubeconfig")}
}
