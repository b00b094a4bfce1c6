package git

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sshd "github.com/gliderlabs/ssh"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func tempFile(t *testing.T, data []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, data, 0o600))
	return name
}

// serveHTTPS serves r to the holder of the token s3cret, unless intercept answers first.
func serveHTTPS(r repo, intercept func(http.ResponseWriter, *http.Request) bool) Remote {
	git, err := exec.LookPath("git")
	require.NoError(r.t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if intercept != nil && intercept(w, req) {
			return
		}
		if _, password, _ := req.BasicAuth(); password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, req)
	}))
	r.t.Cleanup(server.Close)
	ca := tempFile(r.t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return Remote{URL: server.URL + "/.git", Token: "s3cret\n", CAFile: ca}
}

func TestHTTPSFollowsPushesAndForcePushes(t *testing.T) {
	r := newRepo(t)
	remote := serveHTTPS(r, nil)
	m := open(t, t.TempDir(), remote)
	_, err := m.Fetch(t.Context())
	require.ErrorContains(t, err, "no commit")

	first := r.commit("one", "f", "1")
	r.git("branch", "stable")
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
	r.commit("two", "f", "2")
	require.Equal(t, "2", read(t, fetchTree(t, m), "f"))
	r.git("reset", "-q", "--hard", first)
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
	r.commit("three", "f", "3")
	require.Equal(t, "3", read(t, fetchTree(t, m), "f"))

	remote.Branch = "stable"
	require.Equal(t, "1", read(t, fetchTree(t, open(t, t.TempDir(), remote)), "f"))
	for want, wrong := range map[string]Remote{
		"unknown authority":  {URL: remote.URL, Token: remote.Token},
		"refused access":     {URL: remote.URL, Token: "wrong", CAFile: remote.CAFile},
		"no PEM certificate": {URL: remote.URL, CAFile: tempFile(t, []byte("text"))},
		`no branch "gone"`:   {URL: remote.URL, Token: remote.Token, CAFile: remote.CAFile, Branch: "gone"},
	} {
		_, err := open(t, t.TempDir(), wrong).Fetch(t.Context())
		require.ErrorContains(t, err, want)
	}
}

func TestCredentialsInAURLWorkAndAreNeverShown(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "f", "1")
	var echo atomic.Bool
	remote := serveHTTPS(r, func(w http.ResponseWriter, _ *http.Request) bool {
		if echo.Load() {
			http.Error(w, "s3cret has expired", http.StatusNotFound)
		}
		return echo.Load()
	})
	for _, credentials := range []string{"me:s3cret@", "s3cret@"} {
		dir := t.TempDir()
		m := open(t, dir, Remote{URL: strings.Replace(remote.URL, "//", "//"+credentials, 1), CAFile: remote.CAFile})
		echo.Store(false)
		require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
		echo.Store(true)
		_, err := m.Fetch(t.Context())
		require.ErrorContains(t, err, "*** has expired")
		require.NotContains(t, err.Error(), "s3cret")
		require.NoError(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(name)
			require.NotContains(t, string(data), "s3cret")
			return err
		}))
	}
	for _, url := range []string{"https://me:s3/cret@example.com/r", "https://me:12/s3cret@example.com/r", "https://me:s3 cret@example.com/r", "ftp://me:s3cret@example.com/r"} {
		_, err := Open(t.TempDir(), Remote{URL: url})
		require.Error(t, err)
		require.NotContains(t, err.Error(), "cret")
	}
}

func TestRedact(t *testing.T) {
	for url, want := range map[string]string{
		"https://me:p@ss@example.com/r.git": "https://example.com/r.git",
		"https://token@example.com/r?t=x":   "https://example.com/r",
		"ssh://git:pass@example.com:22/r":   "ssh://git@example.com:22/r",
		"me:pass@example.com/r":             "example.com/r",
		"git@example.com:org/r.git":         "git@example.com:org/r.git",
		"/srv/git@2/r":                      "/srv/git@2/r",
	} {
		require.Equal(t, want, Redact(url))
	}
}

func TestHungFetchBlocksNeitherReadsNorTheNextFetch(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "f", "1")
	var hang atomic.Bool
	hung := make(chan struct{})
	m := open(t, t.TempDir(), serveHTTPS(r, func(_ http.ResponseWriter, req *http.Request) bool {
		if !hang.Swap(false) {
			return false
		}
		close(hung)
		<-req.Context().Done()
		return true
	}))
	tree := fetchTree(t, m)
	hang.Store(true)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failure := make(chan error)
	go func() { _, err := m.Fetch(ctx); failure <- err }()
	<-hung
	require.Equal(t, "1", read(t, tree, "f"))
	cancel()
	require.ErrorIs(t, <-failure, context.Canceled)
	r.commit("two", "f", "2")
	require.Equal(t, "2", read(t, fetchTree(t, m), "f"))
}

func newKey(t *testing.T) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	return signer, tempFile(t, pem.EncodeToMemory(block))
}

// serveSSH serves r to client. Like a real server it has a second host key, of a type that clients prefer.
func serveSSH(r repo, host ssh.Signer, client ssh.PublicKey) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(r.t, err)
	second, err := ssh.NewSignerFromKey(key)
	require.NoError(r.t, err)
	server := &sshd.Server{
		HostSigners:      []sshd.Signer{second, host},
		PublicKeyHandler: func(_ sshd.Context, key sshd.PublicKey) bool { return sshd.KeysEqual(key, client) },
		Handler: func(s sshd.Session) {
			cmd := exec.CommandContext(s.Context(), "git", "upload-pack", r.dir)
			cmd.Stdout = s
			if stdin, err := cmd.StdinPipe(); err == nil {
				go func() { _, _ = io.Copy(stdin, s); _ = stdin.Close() }()
				_ = cmd.Run()
			}
		},
	}
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

func TestSSHTrustsOnlyKnownHosts(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "f", "1")
	host, _ := newKey(t)
	client, keyFile := newKey(t)
	stranger, strangerFile := newKey(t)
	address := serveSSH(r, host, client.PublicKey())
	listing := func(address string, key ssh.Signer) string {
		return tempFile(t, []byte(knownhosts.Line([]string{address}, key.PublicKey())+"\n"))
	}
	url := "ssh://git@" + address + "/fleet.git"

	m := open(t, t.TempDir(), Remote{URL: url, SSHKeyFile: keyFile, KnownHostsFile: listing(address, host)})
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
	r.commit("two", "f", "2")
	require.Equal(t, "2", read(t, fetchTree(t, m), "f"))

	for want, remote := range map[string]Remote{
		"host key is unknown":     {URL: url, SSHKeyFile: keyFile, KnownHostsFile: listing("git.example.com", host)},
		"host key is not the one": {URL: url, SSHKeyFile: keyFile, KnownHostsFile: listing(address, stranger)},
		"unable to authenticate":  {URL: url, SSHKeyFile: strangerFile, KnownHostsFile: listing(address, host)},
		"cannot read the known":   {URL: url, SSHKeyFile: keyFile, KnownHostsFile: filepath.Join(t.TempDir(), "none")},
	} {
		_, err := open(t, t.TempDir(), remote).Fetch(t.Context())
		require.ErrorContains(t, err, want)
	}
}

func TestATokenFileIsReadAtEachFetchAndProbe(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "f", "1")
	remote := serveHTTPS(r, func(w http.ResponseWriter, req *http.Request) bool {
		_, token, _ := req.BasicAuth()
		if token == "expired-token" {
			http.Error(w, token+" is no more", http.StatusNotFound)
		}
		return token == "expired-token"
	})
	remote.Token, remote.TokenFile = "", tempFile(t, []byte("expired-token\n"))
	m := open(t, t.TempDir(), remote)
	_, err := m.Fetch(t.Context())
	require.ErrorContains(t, err, "*** is no more")
	require.ErrorContains(t, Probe(t.Context(), remote), "*** is no more")

	require.NoError(t, os.WriteFile(remote.TokenFile, []byte("s3cret\n"), 0o600))
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
	require.NoError(t, Probe(t.Context(), remote))

	require.NoError(t, os.Remove(remote.TokenFile))
	_, err = m.Fetch(t.Context())
	require.ErrorContains(t, err, "cannot read the token file")
	require.ErrorIs(t, err, ErrUnavailable)
}
