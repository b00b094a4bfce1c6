package metrics

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

var (
	outageDesc      = describe("ztpflow_outage", "1 while the part is out.", "part", "repo")
	outageSinceDesc = describe("ztpflow_outage_since_timestamp_seconds", "When the part's outage began, or 0.", "part", "repo")
)

// MeasureOutages adds the outages, with a zero for each part that works. Call it once.
func (m *Metrics) MeasureOutages(ctx context.Context, outages func(context.Context) []contract.Outage, repos []string) {
	working := []contract.Outage{
		{Part: contract.PartHub}, {Part: contract.PartDisk}, {Part: contract.PartWorker}, {Part: contract.PartTemporal},
	}
	for _, repo := range repos {
		working = append(working, contract.Outage{Part: contract.PartGit, Repo: repo})
	}
	m.registry.MustRegister(collector(func(out gauges) {
		states := map[string]contract.Outage{}
		for _, state := range slices.Concat(working, outages(ctx)) {
			states[state.Key()] = state
		}
		for _, s := range states {
			out.set(outageDesc, oneIf(!s.Since.IsZero()), string(s.Part), s.Repo)
			out.set(outageSinceDesc, timestamp(s.Since), string(s.Part), s.Repo)
		}
	}))
}
