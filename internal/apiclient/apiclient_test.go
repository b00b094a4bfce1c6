package apiclient

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAClientSendsItsTokenInTheClearOnlyWhenAllowed(t *testing.T) {
	remote := &url.URL{Scheme: "http", Host: "ztpflow.invalid:8080"}
	require.ErrorContains(t, (&Client{AllowPlain: false}).checkPlain(remote), "--allow-plain-http")
	require.NoError(t, (&Client{AllowPlain: true}).checkPlain(remote))
	require.NoError(t, (&Client{AllowPlain: false}).checkPlain(&url.URL{Scheme: "https", Host: remote.Host}))
	require.NoError(t, (&Client{AllowPlain: false}).checkPlain(&url.URL{Scheme: "http", Host: "[::1]:8080"}))
	t.Setenv("ZTPFLOW_ALLOW_PLAIN_HTTP", "true")
	require.NoError(t, (&Client{AllowPlain: false}).checkPlain(remote))
}

func TestAServerWithNoSchemeIsPlainOnlyOnLoopback(t *testing.T) {
	for server, want := range map[string]string{"localhost:8080": "http", "[::1]:8080/ztp": "http", "ztpflow.example.com:8080": "https", "http://ztpflow.example.com": "http"} {
		base, err := (&Client{Server: server}).base()
		require.NoError(t, err)
		require.Equal(t, want, base.Scheme, server)
	}
}

func TestALateFailureIsReadFromAnAnswerThatBreaksOff(t *testing.T) {
	ask := func(status int, body string, breaks bool) (map[string]string, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
			if _ = http.NewResponseController(w).Flush(); breaks {
				panic(http.ErrAbortHandler)
			}
		}))
		defer server.Close()
		return Get[map[string]string](t.Context(), &Client{Server: server.URL}, "/sync")
	}
	result, err := ask(http.StatusOK, `  {"commit":"c1"}`, false)
	require.NoError(t, err)
	require.Equal(t, "c1", result["commit"])

	// A proxy may end the answer cleanly all the same.
	for _, breaks := range []bool{true, false} {
		_, err = ask(http.StatusOK, `  {"error":"no such rollout","status":404}`, breaks)
		require.EqualError(t, err, "no such rollout")
		require.True(t, HasStatus(err, http.StatusNotFound))
	}
	_, err = ask(http.StatusOK, "  ", true)
	require.True(t, Transient(err), err)

	_, err = ask(http.StatusGatewayTimeout, "<html>504 Gateway Time-out</html>", false)
	require.ErrorContains(t, err, "a proxy")
	require.True(t, Transient(err))
}
