// Package metrics measures a ztpflow process and its fleet for Prometheus. No label holds the
// name of a site, so the number of series does not grow with the fleet.
package metrics

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/internal/version"
)

var (
	requestBuckets = []float64{.005, .025, .1, .25, 1, 2.5, 10, 30}
	// workBuckets reach far, since a commit can change every site of a fleet.
	workBuckets = []float64{.025, .1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600}
)

// Metrics are those of one process.
type Metrics struct {
	registry *prometheus.Registry

	hubRequests *prometheus.CounterVec
	hubLatency  *prometheus.HistogramVec
	pushToApply *prometheus.HistogramVec
	deliveries  *prometheus.CounterVec
}

// New returns metrics that so far cover only the process itself.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with, build := promauto.With(registry), version.Get()
	with.NewGauge(prometheus.GaugeOpts{
		Name: "ztpflow_build_info", Help: "Always 1. Its labels name the build.",
		ConstLabels: prometheus.Labels{"version": build.Version, "commit": build.Commit},
	}).Set(1)
	return &Metrics{
		registry: registry,
		hubRequests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "ztpflow_hub_requests_total", Help: "Requests to the hub, each attempt counted. The code is 'none' if no answer came.",
		}, []string{"verb", "resource", "code"}),
		hubLatency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ztpflow_hub_request_duration_seconds", Help: "Time until the hub began to answer.", Buckets: requestBuckets,
		}, []string{"verb"}),
		pushToApply: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ztpflow_push_to_apply_seconds", Buckets: workBuckets,
			Help: "Time from the sync that found a commit until a unit that it changed had applied it.",
		}, []string{"repo", "kind"}),
		deliveries: with.NewCounterVec(prometheus.CounterOpts{
			Name: "ztpflow_deliveries_total", Help: "Attempts to send a notification or a commit status.",
		}, []string{"channel", "result"}),
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// MeasureTemporal makes a client, and the workers that use it, report here. Call it once.
func (m *Metrics) MeasureTemporal(options *client.Options) {
	sdk := sdkHandler{series: &sync.Map{}}
	m.registry.MustRegister(collector(sdk.collect))
	options.MetricsHandler = sdk
	options.Interceptors = append(options.Interceptors, &applyTimer{histogram: m.pushToApply})
}

// Deliveries returns the function that counts a channel's attempts by their outcome.
func (m *Metrics) Deliveries(channel string) func(error) {
	// Both series begin at zero, or a rate would miss the first failure.
	sent, failed := m.deliveries.WithLabelValues(channel, "sent"), m.deliveries.WithLabelValues(channel, "failed")
	return func(err error) {
		if err == nil {
			sent.Inc()
		} else {
			failed.Inc()
		}
	}
}

// collector makes its series at each scrape. It describes none, which tells the registry that they are not known beforehand.
type collector func(gauges)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

type gauges chan<- prometheus.Metric

func (out gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// byHub is a series that has the label "hub" only in a fleet that names its hubs.
type byHub struct{ plain, labelled *prometheus.Desc }

func describeByHub(name, help string, labels ...string) *byHub {
	return &byHub{describe(name, help, labels...), describe(name, help, append([]string{"hub"}, labels...)...)}
}

func (out gauges) setOnHub(desc *byHub, hub string, value float64, labels ...string) {
	if hub == "" {
		out.set(desc.plain, value, labels...)
	} else {
		out.set(desc.labelled, value, append([]string{hub}, labels...)...)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}
