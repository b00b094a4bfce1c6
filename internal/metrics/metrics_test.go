package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter"
)

func scrape(t *testing.T, m *Metrics) string {
	t.Helper()
	_, err := m.registry.Gather()
	require.NoError(t, err)
	answer := httptest.NewRecorder()
	m.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

func requireLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		require.Contains(t, text, "\n"+line+"\n")
	}
}

// fakeFleet takes as long as it is told to, and then fails if it is down.
type fakeFleet struct {
	units []contract.Summary
	repo  contract.RepoStatus
	takes time.Duration
	down  atomic.Bool
	lists atomic.Int64
}

func (f *fakeFleet) answer(ctx context.Context) error {
	select {
	case <-time.After(f.takes):
	case <-ctx.Done():
	}
	if f.down.Load() {
		return errors.New("down")
	}
	return ctx.Err()
}

func (f *fakeFleet) List(ctx context.Context, _ starter.Filter) ([]contract.Summary, error) {
	f.lists.Add(1)
	return f.units, f.answer(ctx)
}

func (*fakeFleet) ListUpgrades(context.Context) ([]contract.UpgradeSummary, error) {
	return []contract.UpgradeSummary{{Site: "oslo", Stalled: true}}, nil
}

func (f *fakeFleet) Repo(ctx context.Context, _ string) (contract.RepoStatus, error) {
	return f.repo, f.answer(ctx)
}

func measured(t *testing.T, fleet *fakeFleet) *Metrics {
	m := New()
	m.MeasureFleet(t.Context(), fleet, []string{"fleet"}, zap.NewNop())
	return m
}

func TestFleetIsCountedAndAnOutageKeepsTheLastCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := &fakeFleet{
			units: []contract.Summary{
				{UnitID: contract.Site("oslo"), Repo: "fleet", Phase: contract.Ready, Stale: true, HeldBack: 3},
				{UnitID: contract.Site("alta"), Repo: "fleet", Phase: contract.Ready, Unavailable: true},
				{UnitID: contract.Site("bergen"), Repo: "fleet", Phase: contract.Installing, Stalled: true},
				{UnitID: contract.PolicySet("ns", "common"), Repo: "forgotten", Phase: contract.Ready, Compliance: &contract.Compliance{Clusters: 7, Compliant: 5}},
			},
			repo: contract.RepoStatus{SyncedAt: time.Unix(1234, 0), Error: "no answer", Problems: []contract.Problem{{}, {Warning: true}}},
		}
		counts := []string{
			`ztpflow_units{kind="site",phase="Ready",repo="fleet"} 2`,
			`ztpflow_units{kind="site",phase="Failed",repo="fleet"} 0`,
			`ztpflow_units{kind="policyset",phase="Ready",repo="forgotten"} 1`,
			`ztpflow_units_stalled{kind="site",phase="Installing",repo="fleet"} 1`,
			`ztpflow_units_with_condition{condition="held_back",kind="site",repo="fleet"} 1`,
			`ztpflow_units_with_condition{condition="paused",kind="site",repo="fleet"} 0`,
			`ztpflow_repo_last_sync_timestamp_seconds{repo="fleet"} 1234`,
			`ztpflow_policyset_clusters{compliant="true",policyset="ns/common",repo="forgotten"} 5`,
			`ztpflow_policyset_clusters{compliant="false",policyset="ns/common",repo="forgotten"} 2`,
			`ztpflow_upgrades{stalled="true"} 1`,
			`ztpflow_upgrades{stalled="false"} 0`,
			`ztpflow_units_with_condition{condition="unavailable",kind="site",repo="fleet"} 1`,
			`ztpflow_repo_sync_failing{repo="fleet"} 1`,
			`ztpflow_repo_problems{repo="fleet"} 1`,
		}
		m := measured(t, fleet)
		text := scrape(t, m)
		requireLines(t, text, append(counts, "ztpflow_fleet_up 1", `ztpflow_repo_up{repo="fleet"} 1`)...)
		require.NotContains(t, text, "oslo")

		fleet.down.Store(true)
		requireLines(t, scrape(t, m), append(counts, "ztpflow_fleet_up 0", `ztpflow_repo_up{repo="fleet"} 0`)...)
	})
}

func TestASlowFleetHoldsNoScrapeUpAndIsReadSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := &fakeFleet{takes: 7 * time.Second}
		m := measured(t, fleet)
		time.Sleep(time.Hour)
		require.Zero(t, fleet.lists.Load(), "nobody has asked")

		text := scrape(t, m)
		requireLines(t, text, "ztpflow_fleet_up 0")
		require.NotContains(t, text, "ztpflow_units{", "an unknown count is not zero")
		for range 100 {
			time.Sleep(time.Second)
			text = scrape(t, m)
		}
		requireLines(t, text, "ztpflow_fleet_up 1")
		require.EqualValues(t, 1, fleet.lists.Load())
	})
}

func TestHubRequestsAreCountedByVerbAndResource(t *testing.T) {
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPatch:
			w.WriteHeader(http.StatusTooManyRequests)
		case http.MethodDelete:
			panic(http.ErrAbortHandler)
		}
	}))
	defer hub.Close()
	m, config := New(), &rest.Config{Host: hub.URL}
	m.MeasureHub(config)
	httpClient, err := rest.HTTPClientFor(config)
	require.NoError(t, err)

	for line, want := range map[string]string{
		"GET /api/v1/namespaces/oslo":                                        `code="200",resource="namespaces",verb="get"`,
		"GET /api/v1/namespaces/oslo/secrets":                                `code="200",resource="secrets",verb="list"`,
		"GET /k8s/clusters/local/apis/metal3.io/v1alpha1/hosts?watch=true":   `code="200",resource="hosts",verb="watch"`,
		"GET /apis/metal3.io/v1alpha1":                                       `code="200",resource="discovery",verb="get"`,
		"POST /api/v1/namespaces/apis/configmaps":                            `code="200",resource="configmaps",verb="create"`,
		"PATCH /apis/metal3.io/v1alpha1/namespaces/oslo/hosts/oslo-1/status": `code="429",resource="hosts",verb="patch"`,
		"DELETE /api/v1/namespaces/oslo":                                     `code="none",resource="namespaces",verb="delete"`,
	} {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, hub.URL+path, nil)
		require.NoError(t, err)
		if response, err := httpClient.Do(request); err == nil {
			require.NoError(t, response.Body.Close())
		}
		requireLines(t, scrape(t, m), "ztpflow_hub_requests_total{"+want+"} 1")
	}
	require.NotContains(t, scrape(t, m), "oslo")
}

func TestSDKMayUseOneNameWithDifferentTags(t *testing.T) {
	m, options := New(), client.Options{}
	m.MeasureTemporal(&options)
	root := options.MetricsHandler.WithTags(map[string]string{"namespace": "default"})
	root.Counter("temporal_request").Inc(1)
	root.Counter("temporal_request").Inc(2)
	root.WithTags(map[string]string{"operation": "Poll"}).Counter("temporal_request").Inc(5)
	root.Gauge("temporal_num_pollers").Update(4)
	root.Timer("temporal_request_latency").Record(1500 * time.Millisecond)
	requireLines(t, scrape(t, m),
		`temporal_request_total{namespace="default"} 3`, `temporal_request_total{namespace="default",operation="Poll"} 5`,
		`temporal_num_pollers{namespace="default"} 4`, `temporal_request_latency_seconds_sum{namespace="default"} 1.5`)
}
