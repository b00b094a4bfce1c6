package announce

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/wire"
)

const secret = "fake-secret-41d8"

func TestAPIIsDerivedFromTheRepositorysURL(t *testing.T) {
	for _, c := range [][3]string{
		{GitHub, "https://github.com/ran/fleet.git", "https://api.github.com/repos/ran/fleet"},
		{GitHub, "git@github.com:ran/fleet.git", "https://api.github.com/repos/ran/fleet"},
		{GitHub, "https://ran.ghe.com/ran/fleet", "https://api.ran.ghe.com/repos/ran/fleet"},
		{GitHub, "https://me:pw@git.example.com/ran/fleet/", "https://git.example.com/api/v3/repos/ran/fleet"},
		{GitLab, "ssh://git@git.example.com:2222/ran/north/fleet.git", "https://git.example.com/api/v4/projects/ran%2Fnorth%2Ffleet"},
		{Gitea, "http://git.example.com:3000/forge/ran/fleet.git", "http://git.example.com:3000/forge/api/v1/repos/ran/fleet"},
	} {
		host, err := NewGitHost(GitHostOptions{Kind: c[0], RepoURL: c[1], Token: secret})
		require.NoError(t, err, c[1])
		require.Equal(t, c[2], host.api)
	}
	for _, repo := range []string{"./fleet", "/srv/ran/fleet.git", "https://git.example.com/fleet.git"} {
		_, err := NewGitHost(GitHostOptions{Kind: Gitea, RepoURL: repo, Token: secret})
		require.ErrorIs(t, err, ErrNoAPI, repo)
	}
}

func TestGitsTokenGoesOnlyToItsOwnHost(t *testing.T) {
	options := GitHostOptions{Kind: Gitea, RepoURL: "https://me:" + secret + "@git.example.com/ran/fleet.git"}
	host, err := NewGitHost(options)
	require.NoError(t, err)
	require.Equal(t, secret, host.token)

	options.GitToken = "another"
	for _, api := range []string{"https://other.example.com/api/v1/repos/ran/fleet", "http://git.example.com/api/v1/repos/ran/fleet"} {
		options.API = api
		_, err = NewGitHost(options)
		require.ErrorIs(t, err, ErrNoToken, api)
	}
}

func TestEachHostIsAddressedInItsOwnWay(t *testing.T) {
	for kind, want := range map[string]struct{ path, header, value, pending, failure string }{
		GitHub: {"/api/v3/repos/ran/fleet/statuses/c1", "Authorization", "Bearer " + secret, "pending", "failure"},
		GitLab: {"/api/v4/projects/ran%2Ffleet/statuses/c1", "Private-Token", secret, "running", "failed"},
		Gitea:  {"/api/v1/repos/ran/fleet/statuses/c1", "Authorization", "token " + secret, "pending", "failure"},
	} {
		server := newReceiver(t)
		host, err := NewGitHost(GitHostOptions{Kind: kind, RepoURL: server.URL + "/ran/fleet.git", Branch: "main", GitToken: secret})
		require.NoError(t, err)
		for i, state := range []wire.CommitState{wire.CommitPending, wire.CommitSuccess, wire.CommitFailure} {
			require.NoError(t, host.send(t.Context(), "ztpflow/fleet", wire.CommitStatus{Commit: "c1", State: state, Description: "a 🐛\nin " + strings.Repeat("ø", 200)}))
			request := server.all()[i]
			body := bodyOf[statusBody](t, request)
			require.Equal(t, want.path, request.path)
			require.Equal(t, want.value, request.header.Get(want.header))
			require.Equal(t, []string{want.pending, "success", want.failure}[i], body.State)
			require.Regexp(t, `^a \? in ø{10,132}…$`, body.Description)
		}

		server.answers(http.StatusBadRequest, `{"message":"Cannot transition status via :run from :running"}`)
		err = host.send(t.Context(), "ztpflow/fleet", wire.CommitStatus{Commit: "c1", State: wire.CommitPending})
		require.Equal(t, kind == GitLab, err == nil, "%s: %v", kind, err)
	}
}

func TestASupersededCommitThatTheHostHasLostHoldsNothingUp(t *testing.T) {
	s := newScene(t)
	s.answers(http.StatusUnprocessableEntity, "No commit found")
	require.NoError(t, s.announcer.post(t.Context(), wire.CommitStatus{Repo: "fleet", Commit: "c1", Superseded: true}))
	require.Error(t, s.announcer.post(t.Context(), wire.CommitStatus{Repo: "fleet", Commit: "c2"}))
	s.answers(http.StatusTooManyRequests, "")
	require.Error(t, s.announcer.post(t.Context(), wire.CommitStatus{Repo: "fleet", Commit: "c1", Superseded: true}))
}

func TestANotificationIsSigned(t *testing.T) {
	server := newReceiver(t)
	webhook := Notify{URL: server.URL, Secret: secret}
	require.NoError(t, webhook.Check())
	require.NoError(t, webhook.send(t.Context(), wire.Notification{ID: "n1"}))

	request, mac := server.all()[0], hmac.New(sha256.New, []byte(secret))
	mac.Write(request.body)
	require.Equal(t, fmt.Sprintf("sha256=%x", mac.Sum(nil)), request.header.Get("X-Ztpflow-Signature-256"))
	require.Equal(t, "n1", request.header.Get("Idempotency-Key"))
}

func TestAFailureSaysWhyAndQuotesNeitherAddressNorAnswer(t *testing.T) {
	refusing, redirecting := newReceiver(t), newReceiver(t)
	refusing.answers(http.StatusForbidden, "bad token "+secret)
	redirecting.answers(http.StatusFound, "")
	hangingUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangingUp.Close()
	private := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer private.Close()

	for address, want := range map[string]string{
		refusing.URL: "403 Forbidden; check", redirecting.URL: "302 Found; give the address", hangingUp.URL: "cannot reach", private.URL: "unknown authority",
		strings.Replace(refusing.URL, "http", "https", 1): "it speaks http",
	} {
		webhook := Notify{URL: address + "/" + secret + "?key=" + secret}
		require.NoError(t, webhook.Check())
		err := webhook.send(t.Context(), wire.Notification{})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), secret)
		require.NotContains(t, err.Error(), "127.0.0.1")
	}
	require.Len(t, redirecting.all(), 1)

	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}), 0o600))
	webhook := Notify{URL: private.URL, CAFile: caFile}
	require.NoError(t, webhook.Check())
	require.NoError(t, webhook.send(t.Context(), wire.Notification{}))
}

func TestAStatusOnGitLabNamesTheBranchThatIsFollowed(t *testing.T) {
	for branch, want := range map[string]string{"": "trunk", "production": "production", "refs/heads/lab": "lab"} {
		server := newReceiver(t)
		server.answers(http.StatusOK, `{"id": 7, "default_branch": "trunk"}`)
		host, err := NewGitHost(GitHostOptions{Kind: GitLab, RepoURL: server.URL + "/ran/fleet.git", Branch: branch, GitToken: secret})
		require.NoError(t, err)
		require.NoError(t, host.send(t.Context(), "ztpflow/fleet", wire.CommitStatus{Commit: "c1", State: wire.CommitSuccess}))
		requests := server.all()
		require.Equal(t, want, bodyOf[map[string]string](t, requests[len(requests)-1])["ref"])
		require.Equal(t, branch == "", requests[0].path == "/api/v4/projects/ran%2Ffleet")
	}
}

func TestATokenFileIsReadForEachStatus(t *testing.T) {
	server, file := newReceiver(t), filepath.Join(t.TempDir(), "token")
	host, err := NewGitHost(GitHostOptions{Kind: GitHub, RepoURL: server.URL + "/ran/fleet.git", GitTokenFile: file})
	require.NoError(t, err)
	require.ErrorContains(t, host.send(t.Context(), "ztpflow/fleet", wire.CommitStatus{Commit: "c1"}), "cannot read the token file")
	for i, token := range []string{"first", "second"} {
		require.NoError(t, os.WriteFile(file, []byte(token+"\n"), 0o600))
		require.NoError(t, host.send(t.Context(), "ztpflow/fleet", wire.CommitStatus{Commit: "c1"}))
		require.Equal(t, "Bearer "+token, server.all()[i].header.Get("Authorization"))
	}
	_, err = NewGitHost(GitHostOptions{Kind: GitHub, RepoURL: "https://git.example.com/ran/fleet.git", API: server.URL, GitTokenFile: file})
	require.ErrorIs(t, err, ErrNoToken)
}
