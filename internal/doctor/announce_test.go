package doctor

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/announce"
)

func TestTheTokenForStatusesIsTriedAndTheChatsFormatIsNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.Header.Get("Authorization") != "token good" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"default_branch": "main"}`)
	}))
	defer server.Close()
	s := Settings{Repos: []Repo{{Name: "silent"}}, Notify: announce.Notify{URL: "https://chat.googleapis.com/v1/spaces/x?key=planted"}}
	for _, token := range []string{"good", "revoked"} {
		host, err := announce.NewGitHost(announce.GitHostOptions{Kind: announce.Gitea, RepoURL: server.URL + "/ran/fleet.git", Token: token})
		require.NoError(t, err)
		s.Repos = append(s.Repos, Repo{Name: "with-" + token, Host: host})
	}

	findings := examineAnnouncing(t.Context(), s)

	require.Len(t, findings, 3)
	require.Equal(t, []Status{OK, Failed}, []Status{findings[0].Status, findings[1].Status})
	require.Regexp(t, "with-revoked.*401", findings[1].Message)
	require.Equal(t, passed(checkNotify, "notifications have the format google-chat"), findings[2])
}
