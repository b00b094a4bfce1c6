package e2e

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/child"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestProcessesOnOneTemporalShareSessionsAndAgreeOnApprovals(t *testing.T) {
	t.Parallel()
	key, tokens := []string{"ZTPFLOW_APPROVAL_KEY=" + strings.Repeat(h.Password, 4)}, h.TokenFile(t)
	e := h.Start(t, h.Options{Layout: h.Alone, Flags: []string{"--require-approval=false"}})
	launch := func(env []string, args ...string) h.Program {
		return h.Launch(t, env, h.Binary(t, "ztpflow"), append(args, "--temporal-address", e.TemporalAddress)...)
	}
	var replicas []string
	for range 2 {
		port, err := child.FreePort()
		require.NoError(t, err)
		launch(key, "api", "--token-file", tokens, "--listen", child.Loopback(port)).AwaitOutput(t, "ztpflow is ready")
		replicas = append(replicas, "http://"+child.Loopback(port))
	}

	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser, token := &http.Client{Jar: jar}, h.Token(contract.RoleView)
	openOnTheOther := func() int {
		response, err := browser.Get(replicas[1])
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	welcome, err := browser.PostForm(replicas[0]+"/signin", url.Values{"token": {token}})
	require.NoError(t, err)
	require.NoError(t, welcome.Body.Close())
	require.Equal(t, http.StatusOK, openOnTheOther())
	cookies := jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1"})
	require.Len(t, cookies, 1)
	assert.NotContains(t, cookies[0].Value, token)
	asToken := h.Run(t, []string{"ZTPFLOW_SERVER=" + replicas[1], "ZTPFLOW_TOKEN=" + cookies[0].Value}, h.Binary(t, "ztpflow"), "whoami")
	require.Contains(t, asToken.Exits(t, 1).Stderr, "the token is not known")
	require.NoError(t, os.WriteFile(tokens, []byte("someone view a-token-of-someone-else"), 0o600))
	require.Equal(t, http.StatusUnauthorized, openOnTheOther())

	// A worker that was told nothing would take a deprovision from anyone who can send a signal.
	worker := launch(nil, slices.Concat([]string{"worker", "--data-dir", t.TempDir()}, e.WorkerFlags())...)
	worker.AwaitOutput(t, "ZTPFLOW_APPROVAL_KEY")
	h.Await(t, "the worker to end", func() error { return h.Want(worker.State() != nil, worker.Output()) })
	require.False(t, worker.State().Success())
}

func TestWithSignersTheBranchOnlyMovesForward(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "key")
	h.Run(t, nil, need.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).OK(t)
	site := h.Site{Name: "signed"}
	e := h.Start(t, h.Options{Flags: []string{"--git-signers", key + ".pub"}, Seed: func(r *h.Repo) {
		for name, value := range map[string]string{"gpg.format": "ssh", "user.signingkey": key, "commit.gpgsign": "true"} {
			r.Git(t, "config", name, value)
		}
		r.Add(t)
	}})
	older := e.Repo.Git(t, "rev-parse", "HEAD")
	e.Ready(t, site)
	newer := e.Repo.Git(t, "rev-parse", "HEAD")

	e.Repo.Git(t, "reset", "--hard", older)
	e.Repo.ForcePush(t)
	require.Contains(t, e.Repo.Sync(t).Exits(t, 1).Output(), "Replaces: "+newer)

	e.Stop(t)
	e.LoseMirrors(t)
	e.Serve(t)
	require.Contains(t, e.Repo.Sync(t).Exits(t, 1).Output(), "Replaces: "+newer)
	e.Await(t, site.ID(), contract.Ready)

	e.Repo.Push(t, "Drop the last commit\n\nReplaces: "+newer)
	e.Repo.Sync(t).OK(t)
	e.Await(t, site.ID(), contract.PendingDeprovision)
}
