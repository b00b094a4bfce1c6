package e2e

import (
	"encoding/pem"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestAHubThatHangsIsNamedEverywhereAndAcrossARestart(t *testing.T) {
	t.Parallel()
	e, webhook := startNotifying(t, h.Options{})
	live, late := h.Site{Name: "live"}, h.Site{Name: "late"}
	e.Ready(t, live)
	passTime(t, e, "clock")
	events, mark := len(e.History(t, live.ID().String())), e.Proxy.Mark()

	end := e.Proxy.Hang(t)
	outage := awaitOutage(t, e, "hub", e.Proxy.URL()+" does not answer")
	e.Repo.Add(t, late)
	e.Repo.Push(t, "Add a site")
	requireShown(t, e, webhook, live, outage, "does not answer")
	h.Await(t, "the new site in the list", func() error {
		pending := h.Decode[[]contract.Summary](t, e.Get(t, "/api/v1/sites?phase=Pending").Body)
		return h.Want(len(pending) == 1 && pending[0].Name == late.Name, pending)
	})

	e.Stop(t)
	e.Serve(t)
	require.Equal(t, outage.Since, awaitOutage(t, e, "hub", "does not answer").Since)
	e.Proxy.RequireNone(t, mark, h.Writes, h.Not(h.About("clock")))
	end()
	requireToldOnce(t, e, webhook, "hub")
	e.Await(t, late.ID(), contract.Ready)
	require.Empty(t, e.Status(t, live.ID()).Outages)
	require.Len(t, e.History(t, live.ID().String()), events)
}

func TestARefusedTokenIsNamedAndANewOneNeedsNoRestart(t *testing.T) {
	t.Parallel()
	host := newListener(t)
	host.down = false
	e, webhook := startNotifying(t, h.Options{
		Flags: []string{"--commit-status", "gitea", "--commit-status-api", host.URL}, Env: []string{"ZTPFLOW_COMMIT_STATUS_TOKEN=fake"},
	})
	live := h.Site{Name: "live"}
	e.Ready(t, live)

	e.Proxy.RequireToken("second")
	commit := e.Repo.Push(t, "Change nothing")
	e.Run(t, "sync").Exits(t, 1)
	host.await(t, commit+" pending")
	requireShown(t, e, webhook, live, awaitOutage(t, e, "hub", "refuses our token"), "refuses our token")
	require.Empty(t, host.lines(commit+" success"))
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte("second"), 0o600))
	e.EditUser(t, clientcmdapi.AuthInfo{TokenFile: tokenFile})
	requireToldOnce(t, e, webhook, "hub")
	host.await(t, commit+" success")

	e.Proxy.RequireToken("third")
	e.Repo.Sync(t).Exits(t, 1)
	require.NoError(t, os.WriteFile(tokenFile, []byte("third"), 0o600))
	passTime(t, e, "after")
}

func TestAGitServerThatHangsIsNamedThoughNothingPolls(t *testing.T) {
	t.Parallel()
	var hangs atomic.Bool
	backend := &cgi.Handler{Path: need.Program(t, "git"), Args: []string{"http-backend"}}
	git := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hangs.Load() {
			<-r.Context().Done()
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(git.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: git.Certificate().Raw}), 0o600))
	e, webhook := startNotifying(t, h.Options{
		Flags: []string{"--repo", git.URL + "/fleet.git", "--git-ca-file", authority},
		Before: func(s *h.Stack) {
			backend.Env = []string{"GIT_PROJECT_ROOT=" + filepath.Dir(s.Repo.Remote()), "GIT_HTTP_EXPORT_ALL=1"}
		},
	})
	live, late := h.Site{Name: "live"}, h.Site{Name: "late"}
	e.Ready(t, live)
	require.Contains(t, e.Get(t, "/").Body, "Git answers")

	hangs.Store(true)
	e.Repo.Add(t, late)
	e.Repo.Push(t, "Add a site")
	requireShown(t, e, webhook, live, awaitOutage(t, e, "git/default", "has not answered"), "has not answered")
	h.Await(t, "the last sync to be marked", func() error {
		page := e.Get(t, "/").Body
		return h.Want(strings.Contains(page, "cannot be fetched since") && !strings.Contains(page, "Git answers"), page)
	})

	hangs.Store(false)
	e.Await(t, late.ID(), contract.Ready)
	requireToldOnce(t, e, webhook, "git/default")
}

func TestAFullDiskIsNamedAndNothingHangs(t *testing.T) {
	need.Program(t, "prlimit")
	t.Parallel()
	e, webhook := startNotifying(t, h.Options{Layout: h.Alone})
	live := h.Site{Name: "live"}
	e.Ready(t, live)

	free := e.Servers[0].FillDisk(t)
	outage := awaitOutage(t, e, "disk", e.DataDir()+" is full")
	requireShown(t, e, webhook, live, outage, "is full")
	require.Contains(t, e.Run(t, "site", "retry", live.Name).Exits(t, 1).Stderr, "is full")
	require.Equal(t, contract.Ready, e.Status(t, live.ID()).Phase)

	free()
	requireToldOnce(t, e, webhook, "disk")
	passTime(t, e, "after")
}

func TestAnAPIByItselfNamesAWorkersOutagesAndThatThereIsNoWorker(t *testing.T) {
	t.Parallel()
	e, webhook := startNotifying(t, h.Options{Layout: h.Alone})
	e.MoveApart(t)
	live, worker := h.Site{Name: "live"}, e.Servers[1]
	e.Ready(t, live)

	worker.Kill()
	// This is asked before anybody knows of the outage.
	require.NotEmpty(t, e.Status(t, live.ID()).Outages)
	requireShown(t, e, webhook, live, awaitOutage(t, e, "worker", "worker has reported"), "worker has reported")
	require.Contains(t, e.Run(t, "site", "retry", live.Name).Exits(t, 1).Stderr, "worker has reported")

	e.EditUser(t, clientcmdapi.AuthInfo{Token: "unknown"})
	worker.Start(t)
	requireShown(t, e, webhook, live, awaitOutage(t, e, "hub", "refuses our token"), "refuses our token")
	e.EditUser(t, clientcmdapi.AuthInfo{})
	requireToldOnce(t, e, webhook, "worker")
	requireToldOnce(t, e, webhook, "hub")
	e.Repo.Sync(t).OK(t)
}
