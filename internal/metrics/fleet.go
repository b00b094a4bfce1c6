package metrics

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/starter"
)

// Fleet is where the state of the fleet is read. None of these calls adds an event to a workflow.
type Fleet interface {
	List(context.Context, starter.Filter) ([]contract.Summary, error)
	ListUpgrades(context.Context) ([]contract.UpgradeSummary, error)
	Repo(ctx context.Context, name string) (contract.RepoStatus, error)
}

// scrapeTimeout is well within Prometheus's default timeout of 10 seconds.
const scrapeTimeout = 3 * time.Second

// readPolicy keeps reading to a twentieth of the time, whatever the fleet's size and the scrapes' rate.
var readPolicy = cached.Policy{Rest: 19, Timeout: 2 * time.Minute, Wait: scrapeTimeout}

var (
	unitsDesc     = describeByHub("ztpflow_units", "Units by phase.", "repo", "kind", "phase")
	stalledDesc   = describeByHub("ztpflow_units_stalled", "Units whose wait has passed its deadline.", "repo", "kind", "phase")
	conditionDesc = describeByHub("ztpflow_units_with_condition", "Units that are unavailable, stale, paused, held back or drifted.",
		"repo", "kind", "condition")
	complianceDesc = describeByHub("ztpflow_policyset_clusters", "A policy set's clusters, by whether they are known to comply.",
		"repo", "policyset", "compliant")
	upgradesDesc  = describe("ztpflow_upgrades", "Upgrades that are running.", "stalled")
	fleetUpDesc   = describe("ztpflow_fleet_up", "1 if the units could be listed. Otherwise their counts are the last that were known.")
	fleetReadDesc = describe("ztpflow_fleet_read_timestamp_seconds", "When the units were last listed.")

	repoUpDesc   = describe("ztpflow_repo_up", "1 if a worker answered for the repository.", "repo")
	syncedDesc   = describe("ztpflow_repo_last_sync_timestamp_seconds", "When a sync last succeeded, or 0 if none has.", "repo")
	failingDesc  = describe("ztpflow_repo_sync_failing", "1 if the last sync failed.", "repo")
	problemsDesc = describe("ztpflow_repo_problems", "Unreadable files and refused trailers at the synced commit, up to 20.", "repo")
)

var conditions = map[string]func(contract.Summary) bool{
	"unavailable": func(s contract.Summary) bool { return s.Unavailable },
	"stale":       func(s contract.Summary) bool { return s.Stale },
	"paused":      func(s contract.Summary) bool { return s.Paused },
	"held_back":   func(s contract.Summary) bool { return s.HeldBack > 0 },
	"drifted":     func(s contract.Summary) bool { return s.Drifted > 0 },
}

// MeasureFleet adds the units and the named repositories, until ctx ends. Call it once.
func (m *Metrics) MeasureFleet(ctx context.Context, fleet Fleet, repos []string, log *zap.Logger) {
	warn := func(err error) error {
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot read the fleet for the metrics", zap.Error(err))
		}
		return err
	}
	readCensus := cached.ShareOne(readPolicy, func(ctx context.Context) (census, error) {
		units, err := fleet.List(ctx, starter.Filter{EachHub: true})
		if err != nil {
			return census{}, warn(err)
		}
		upgrades, err := fleet.ListUpgrades(ctx)
		counted := census{units: count(units, repos), upgrades: map[bool]int{false: 0, true: 0}}
		for _, unit := range units {
			if unit.Compliance != nil {
				counted.sets = append(counted.sets, unit)
			}
		}
		for _, upgrade := range upgrades {
			counted.upgrades[upgrade.Stalled]++
		}
		return counted, warn(err)
	})
	statuses := cached.Share(readPolicy, func(ctx context.Context, name string) (contract.RepoStatus, error) {
		status, err := fleet.Repo(ctx, name)
		return status, warn(err)
	})
	m.registry.MustRegister(collector(func(out gauges) {
		scrape, cancel := context.WithTimeout(ctx, scrapeTimeout)
		defer cancel()
		var reads sync.WaitGroup
		defer reads.Wait()
		for _, name := range repos {
			reads.Go(func() { out.repo(name, statuses.Get(scrape, name)) })
		}
		out.census(readCensus(scrape))
	}))
}

type census struct {
	units map[series]int
	sets  []contract.Summary
	// upgrades are counted by whether they are stalled.
	upgrades map[bool]int
}

type series struct {
	desc      *byHub
	repo, hub string
	kind      contract.Kind
	// state is a phase or a condition.
	state string
}

// count gives each repository that is followed its zeros, on each hub that has a unit, so that a graph has no gaps.
func count(units []contract.Summary, repos []string) map[series]int {
	counts, hubs := map[series]int{}, map[string]bool{}
	for _, unit := range units {
		hubs[unit.Hub] = true
	}
	if len(hubs) == 0 {
		hubs[""] = true
	}
	for hub := range hubs {
		for _, repo := range repos {
			addZeros(counts, repo, hub)
		}
	}
	for _, unit := range units {
		counts[series{unitsDesc, unit.Repo, unit.Hub, unit.Kind, string(unit.Phase)}]++
		if unit.Stalled {
			counts[series{stalledDesc, unit.Repo, unit.Hub, unit.Kind, string(unit.Phase)}]++
		}
		for condition, holds := range conditions {
			if holds(unit) {
				counts[series{conditionDesc, unit.Repo, unit.Hub, unit.Kind, condition}]++
			}
		}
	}
	return counts
}

func addZeros(counts map[series]int, repo, hub string) {
	for _, kind := range []contract.Kind{contract.KindSite, contract.KindPolicySet, contract.KindResources} {
		for _, phase := range contract.Phases() {
			counts[series{unitsDesc, repo, hub, kind, string(phase)}] = 0
			counts[series{stalledDesc, repo, hub, kind, string(phase)}] = 0
		}
		for condition := range conditions {
			counts[series{conditionDesc, repo, hub, kind, condition}] = 0
		}
	}
}

func (out gauges) census(fleet cached.Reading[census]) {
	out.set(fleetUpDesc, oneIf(fleet.Err == nil))
	out.set(fleetReadDesc, timestamp(fleet.At))
	for s, n := range fleet.Value.units {
		out.setOnHub(s.desc, s.hub, float64(n), s.repo, string(s.kind), s.state)
	}
	for _, set := range fleet.Value.sets {
		c := set.Compliance
		out.setOnHub(complianceDesc, set.Hub, float64(c.Compliant), set.Repo, set.Name, "true")
		out.setOnHub(complianceDesc, set.Hub, float64(c.Clusters-c.Compliant), set.Repo, set.Name, "false")
	}
	for stalled, n := range fleet.Value.upgrades {
		out.set(upgradesDesc, float64(n), strconv.FormatBool(stalled))
	}
}

func (out gauges) repo(name string, repo cached.Reading[contract.RepoStatus]) {
	out.set(repoUpDesc, oneIf(repo.Err == nil), name)
	if repo.Known() {
		out.set(syncedDesc, timestamp(repo.Value.SyncedAt), name)
		out.set(failingDesc, oneIf(repo.Value.Error != ""), name)
		out.set(problemsDesc, float64(len(contract.Errors(repo.Value.Problems))), name)
	}
}

var (
	outageDesc      = describeByHub("ztpflow_outage", "1 while the part is out.", "part", "repo")
	outageSinceDesc = describeByHub("ztpflow_outage_since_timestamp_seconds", "When the part's outage began, or 0.", "part", "repo")
)

// MeasureOutages adds the outages, with a zero for each part that works. The only hub has an empty name. Call it once.
func (m *Metrics) MeasureOutages(ctx context.Context, outages func(context.Context) []contract.Outage, repos, hubs []string) {
	working := []contract.Outage{{Part: contract.PartDisk}, {Part: contract.PartWorker}, {Part: contract.PartTemporal}}
	for _, hub := range hubs {
		working = append(working, contract.Outage{Part: contract.PartHub, Hub: hub}, contract.Outage{Part: contract.PartWorker, Hub: hub})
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
			out.setOnHub(outageDesc, s.Hub, oneIf(!s.Since.IsZero()), string(s.Part), s.Repo)
			out.setOnHub(outageSinceDesc, s.Hub, timestamp(s.Since), string(s.Part), s.Repo)
		}
	}))
}
