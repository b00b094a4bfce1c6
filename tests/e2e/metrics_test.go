package e2e

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/internal/metrics"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func awaitSample(t *testing.T, e h.Env, sample string) {
	t.Helper()
	h.Await(t, sample, func() error {
		name, _, _ := strings.Cut(sample, "{")
		page := e.Metrics(t)[0]
		return h.Want(strings.Contains(page, "\n"+sample+"\n"), samplesOf(page, name+"{"))
	})
}

func samplesOf(page, prefix string) []string {
	return regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(prefix)+`.*$`).FindAllString(page, -1)
}

// total adds up the samples that begin with the prefix, over every server.
func total(t *testing.T, e h.Env, prefix string) (sum float64) {
	t.Helper()
	for _, sample := range samplesOf(strings.Join(e.Metrics(t), ""), prefix) {
		value, err := strconv.ParseFloat(sample[strings.LastIndex(sample, " ")+1:], 64)
		require.NoError(t, err)
		sum += value
	}
	return sum
}

var (
	metricInQuery = regexp.MustCompile(`\b((?:ztpflow|temporal)_\w+)(\{.*?\})?`)
	labelInQuery  = regexp.MustCompile(`(\w+)=~?"(.*?)"`)
	groupInQuery  = regexp.MustCompile(`by \((.*?)\)`)
	servedMetric  = regexp.MustCompile(`(?m)^# TYPE (ztpflow_\w+)`)
)

// requireRulesAndManualMatchTheMetrics needs servers that have applied something and delivered something.
func requireRulesAndManualMatchTheMetrics(t *testing.T, e h.Env) {
	read := func(name string) string { return readFile(t, filepath.Join(need.Root(t), name)) }
	var file struct {
		Spec struct {
			Groups []struct {
				Rules []struct{ Alert, Expr string }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read("deploy/monitoring/alerts.yaml")), &file))
	require.NotEmpty(t, file.Spec.Groups)
	page, manual := strings.Join(e.Metrics(t), "")+metricsOfABrokenWorkflow(t, e), read("docs/monitoring.md")
	for _, name := range servedMetric.FindAllStringSubmatch(page, -1) {
		require.True(t, strings.Contains(manual, "`"+name[1]+"`"), "docs/monitoring.md lacks %s", name[1])
	}
	for _, group := range file.Spec.Groups {
		for _, rule := range group.Rules {
			require.True(t, strings.Contains(manual, "`"+rule.Alert+"`"), "docs/monitoring.md lacks %s", rule.Alert)
			requireServed(t, page, rule.Expr)
		}
	}
}

// requireServed requires that each metric of a query is on the page, with the labels that the query uses.
func requireServed(t *testing.T, page, query string) {
	selectors := metricInQuery.FindAllStringSubmatch(query, -1)
	require.NotEmpty(t, selectors, query)
	for _, selector := range selectors {
		samples := strings.Join(append(samplesOf(page, selector[1]+"{"), samplesOf(page, selector[1]+" ")...), "\n")
		require.NotEmpty(t, samples, "%s is not served", selector[1])
		for _, label := range labelInQuery.FindAllStringSubmatch(selector[2], -1) {
			want := label[0]
			// A status code is there only once the hub has given it.
			if label[1] == "code" {
				want = `code="`
			}
			require.Contains(t, samples, want, query)
		}
		for _, by := range groupInQuery.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(by[1], ", ") {
				// Only a fleet that names its hubs has that one.
				if label != "hub" {
					require.Regexp(t, `[{,]`+label+`="`, samples, query)
				}
			}
		}
	}
}

// metricsOfABrokenWorkflow shows the series that a sound server never has.
func metricsOfABrokenWorkflow(t *testing.T, e h.Env) (page string) {
	measured := metrics.New()
	options := client.Options{HostPort: e.TemporalAddress, Namespace: e.TemporalNamespace, Logger: slog.New(slog.DiscardHandler)}
	measured.MeasureTemporal(&options)
	temporal, err := client.Dial(options)
	require.NoError(t, err)
	defer temporal.Close()
	poller := worker.New(temporal, "broken", worker.Options{})
	poller.RegisterWorkflowWithOptions(func(workflow.Context) error { panic("broken") }, workflow.RegisterOptions{Name: "Broken"})
	require.NoError(t, poller.Start())
	defer poller.Stop()
	_, err = temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "broken"}, "Broken")
	require.NoError(t, err)
	h.Await(t, "a workflow task to fail", func() error {
		answer := httptest.NewRecorder()
		measured.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		page = answer.Body.String()
		return h.Want(strings.Contains(page, `failure_reason="WorkflowError"`), samplesOf(page, "# TYPE temporal_"))
	})
	return page
}
