package apiclient

import (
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
