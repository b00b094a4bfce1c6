package harness

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Log returns all that the servers have logged, across restarts.
func (s *Stack) Log() string { return readText(s.path("ztpflow.log")) }

// Remote returns the path of the bare repository that the working copy is pushed to.
func (r *Repo) Remote() string { return r.remote }

// Doctor runs `ztpflow doctor` with the servers' settings, and more flags.
func (s *Stack) Doctor(t testing.TB, flags ...string) Result {
	t.Helper()
	own := []string{
		"doctor", "--data-dir", s.DataDir(), "--temporal-address", s.TemporalAddress, "--temporal-namespace", s.TemporalNamespace,
	}
	return Run(t, s.env, Binary(t, "ztpflow"), slices.Concat(own, s.serveArgs, flags)...)
}

// Metrics returns what each server serves at /metrics.
func (s *Stack) Metrics(t testing.TB) (pages []string) {
	t.Helper()
	for _, url := range s.serverURLs {
		response, err := httpClient.Get(url + "/metrics")
		require.NoError(t, err)
		var page strings.Builder
		_, err = io.Copy(&page, response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		require.Equal(t, http.StatusOK, response.StatusCode, page.String())
		pages = append(pages, page.String())
	}
	return pages
}
