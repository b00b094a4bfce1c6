package metrics

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"
)

const sdkHelp = "A metric of Temporal's Go SDK."

// sdkHandler is the SDK's way in. It names metrics as Temporal's own Prometheus adapters do, so
// that their dashboards work.
type sdkHandler struct {
	// series holds what the SDK has reported. It gives one name several sets of tags,
	// which Prometheus's vectors do not allow, so each series is a metric of its own.
	series *sync.Map
	tags   map[string]string
}

func (h sdkHandler) collect(out gauges) {
	for _, series := range h.series.Range {
		series.(prometheus.Collector).Collect(out)
	}
}

func (h sdkHandler) WithTags(tags map[string]string) client.MetricsHandler {
	merged := make(map[string]string, len(h.tags)+len(tags))
	maps.Copy(merged, h.tags)
	maps.Copy(merged, tags)
	return sdkHandler{h.series, merged}
}

func (h sdkHandler) Counter(name string) client.MetricsCounter {
	return sdkCounter{seriesOf(h, name+"_total", func(o prometheus.Opts) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts(o))
	})}
}

func (h sdkHandler) Gauge(name string) client.MetricsGauge {
	return sdkGauge{seriesOf(h, name, func(o prometheus.Opts) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts(o))
	})}
}

func (h sdkHandler) Timer(name string) client.MetricsTimer {
	return sdkTimer{seriesOf(h, name+"_seconds", func(o prometheus.Opts) prometheus.Histogram {
		options := prometheus.HistogramOpts{Name: o.Name, Help: o.Help, ConstLabels: o.ConstLabels, Buckets: workBuckets}
		return prometheus.NewHistogram(options)
	})}
}

func seriesOf[T prometheus.Collector](h sdkHandler, name string, create func(prometheus.Opts) T) T {
	// fmt prints a map in the order of its keys.
	key := fmt.Sprintf("%s%q", name, h.tags)
	series, known := h.series.Load(key)
	if !known {
		series, _ = h.series.LoadOrStore(key, create(prometheus.Opts{Name: name, Help: sdkHelp, ConstLabels: h.tags}))
	}
	return series.(T)
}

type sdkCounter struct{ counter prometheus.Counter }

func (c sdkCounter) Inc(by int64) { c.counter.Add(float64(max(by, 0))) }

type sdkGauge struct{ gauge prometheus.Gauge }

func (g sdkGauge) Update(value float64) { g.gauge.Set(value) }

type sdkTimer struct{ histogram prometheus.Histogram }

func (t sdkTimer) Record(took time.Duration) { t.histogram.Observe(took.Seconds()) }
