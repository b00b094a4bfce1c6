package e2e

import (
	"fmt"
	"html"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// startNotifying starts a stack whose webhook is up.
func startNotifying(t *testing.T, options h.Options) (h.Env, *listener) {
	webhook := newListener(t)
	webhook.down = false
	options.Env = append(options.Env, "ZTPFLOW_NOTIFY_URL="+webhook.URL)
	return h.Start(t, options), webhook
}

// awaitOutage waits until the list of sites names an outage with the key, whose message has the text.
func awaitOutage(t *testing.T, e h.Env, key, text string) (found contract.Outage) {
	t.Helper()
	h.Await(t, "the outage "+key, func() error {
		answer := e.Get(t, "/api/v1/sites").Is(t, http.StatusOK)
		for _, site := range h.Decode[[]contract.Summary](t, answer.Body) {
			for _, found = range site.Outages {
				if found.Key() == key && strings.Contains(found.Message, text) {
					return nil
				}
			}
		}
		return h.Want(false, answer.Body)
	})
	t.Logf("%s was named %s after it was first seen", key, time.Since(found.Since).Round(time.Second))
	return found
}

func awaitNoOutage(t *testing.T, e h.Env) {
	t.Helper()
	h.Await(t, "every outage to end", func() error {
		body := e.Get(t, "/api/v1/outages").Is(t, http.StatusOK).Body
		return h.Want(len(h.Decode[[]contract.Outage](t, body)) == 0, body)
	})
}

// requireShown requires that every way of looking at a Ready site names the outage, and since when.
func requireShown(t *testing.T, e h.Env, webhook *listener, site h.Site, outage contract.Outage, text string) {
	t.Helper()
	// The time is the earliest of any worker's, so it can change until all have reported.
	spread := time.Duration(len(e.Servers)-1) * health.ReportInterval
	var seconds []string
	for d := -spread; d <= spread; d += time.Second {
		seconds = append(seconds, outage.Since.Add(d).UTC().Format(time.RFC3339))
	}
	since, unverified := "since.{1,40}("+strings.Join(seconds, "|")+")", outage.Part != contract.PartGit
	for _, args := range [][]string{{"site", "list"}, {"site", "get", site.Name}, {"policyset", "list"}, {"resources", "list", "-o", "json"}} {
		got := e.Run(t, args...).OK(t)
		require.Contains(t, got.Output(), text, args)
		require.Regexp(t, since, got.Output(), args)
		require.Equal(t, unverified && args[0] == "site", strings.Contains(got.Stdout, "Ready (unverified)"), got.Stdout)
	}
	status := h.Decode[contract.Status](t, e.Run(t, "site", "get", site.Name, "-o", "json").OK(t).Stdout)
	require.Equal(t, contract.Ready, status.Phase)
	require.Len(t, status.Outages, 1)
	require.WithinDuration(t, outage.Since, status.Outages[0].Since, spread)

	for _, path := range []string{"/", "/sites/" + site.Name, "/policysets", "/upgrades", "/rollouts", "/no-such-page"} {
		page := html.UnescapeString(e.Get(t, path).Body)
		require.Regexp(t, "Outage "+since, page, path)
		require.Contains(t, page, text, path)
		require.NotContains(t, page, "Nothing needs a person", path)
	}
	labels := fmt.Sprintf(`{part=%q,repo=%q}`, outage.Part, outage.Repo)
	metrics := e.Get(t, "/metrics").Body
	require.Contains(t, metrics, "ztpflow_outage"+labels+" 1\n")
	sample := strings.Fields(samplesOf(metrics, "ztpflow_outage_since_timestamp_seconds"+labels)[0])
	require.InDelta(t, float64(outage.Since.UnixMilli())/1000, h.Decode[float64](t, sample[1]), spread.Seconds())
	require.Regexp(t, since, webhook.await(t, "Outage outage/"+outage.Key()))

	synced := e.Repo.Sync(t).Exits(t, 1).Output()
	require.Contains(t, synced, text)
	require.Regexp(t, since, synced)
}

// requireToldOnce waits for the end of an outage to be told, and requires that neither that nor its beginning was repeated.
func requireToldOnce(t *testing.T, e h.Env, webhook *listener, key string) {
	t.Helper()
	awaitNoOutage(t, e)
	webhook.await(t, "OutageEnded outage/"+key)
	require.Len(t, webhook.lines("Outage outage/"+key), 1)
	require.Len(t, webhook.lines("OutageEnded outage/"+key), 1)
}
