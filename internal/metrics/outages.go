package metrics

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ztpflow/ztpflow/contract"
)

var (
	outageDesc      = prometheus.NewDesc("ztpflow_outage", "1 while the part is out.", []string{"part", "repo"}, nil)
	outageSinceDesc = prometheus.NewDesc("ztpflow_outage_since_timestamp_seconds", "When the part's outage began, or 0.",
		[]string{"part", "repo"}, nil)
)

// MeasureOutages adds the outages, with a zero for each part that works. Call it once.
func (m *Metrics) MeasureOutages(ctx context.Context, outages func(context.Context) []contract.Outage, repos []string) {
	working := []contract.Outage{
		{Part: contract.PartHub}, {Part: contract.PartDisk}, {Part: contract.PartWorker}, {Part: contract.PartTemporal},
	}
	for _, repo := range repos {
		working = append(working, contract.Outage{Part: contract.PartGit, Repo: repo})
	}
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		states := map[string]contract.Outage{}
		for _, state := range slices.Concat(working, outages(ctx)) {
			states[state.Key()] = state
		}
		for _, s := range states {
			out <- prometheus.MustNewConstMetric(outageDesc, prometheus.GaugeValue, oneIf(!s.Since.IsZero()), string(s.Part), s.Repo)
			out <- prometheus.MustNewConstMetric(outageSinceDesc, prometheus.GaugeValue, timestamp(s.Since), string(s.Part), s.Repo)
		}
	}))
}
