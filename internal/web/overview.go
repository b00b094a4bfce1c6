package web

import (
	"cmp"
	"context"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/starter"
)

const (
	// maxExplained is how many stalled upgrades are asked for their cause, which no list holds.
	maxExplained = 50
	// maxLabelled is the largest fleet whose map has room for names.
	maxLabelled = 36
)

// overview is the whole fleet at one moment. It is built once for all who look, and never changed.
type overview struct {
	// Sites and Sets are sorted by name.
	Sites, Sets []*line
	Repos       []repoReading
	// Rollouts are those that have not ended.
	Rollouts []contract.RolloutStatus
	Concerns []*concern
	// Gaps say what could not be read.
	Gaps    []string
	Outages []contract.Outage
	// Needing counts the sites that need a person.
	Needing  int
	States   []stateCount
	Phases   []contract.Phase
	Versions []versionCount
	// Hubs is empty in a fleet that names none.
	Hubs []hubCount
	Map  template.HTML
}

// Named reports whether the cells of the map show names.
func (o *overview) Named() bool { return len(o.Sites) <= maxLabelled }

// line is a unit in a list.
type line struct {
	contract.Summary
	State *state
	// Upgrade is zero unless one holds the site. If it has stalled, Message is the upgrade's, with no Reason.
	Upgrade contract.UpgradeSummary
	// concern is the id of the concern that the unit is in.
	concern string
}

// URL is that of the unit's page.
func (l *line) URL() string { return pageOf(l.Kind, l.Name) }

type repoReading struct {
	Name string
	cached.Reading[contract.RepoStatus]
}

// Outage returns the one that keeps the repository from being fetched, or nil.
func (r repoReading) Outage() *contract.Outage {
	for _, outage := range r.Value.Outages {
		if outage.Repo != "" {
			return &outage
		}
	}
	return nil
}

type stateCount struct {
	*state
	Count int
}

type versionCount struct {
	Version string
	Count   int
}

type hubCount struct {
	Name           string
	Sites, Needing int
	// Out is true while nothing is heard from it.
	Out bool
}

func (o *overview) countHubs() {
	byName := map[string]*hubCount{}
	of := func(name string) *hubCount {
		if byName[name] == nil {
			byName[name] = &hubCount{Name: name}
		}
		return byName[name]
	}
	for _, site := range o.Sites {
		if of(site.Hub).Sites++; site.State.needsPerson() {
			of(site.Hub).Needing++
		}
	}
	for _, outage := range o.Outages {
		of(outage.Hub).Out = of(outage.Hub).Out || outage.Silences(outage.Hub)
	}
	delete(byName, "")
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		o.Hubs = append(o.Hubs, *byName[name])
	}
}

// survey reads the fleet. Only the list of units is essential.
func (p *pages) survey(ctx context.Context, fleet Fleet) (*overview, error) {
	o := &overview{Repos: make([]repoReading, len(p.Repos))}
	aside, cancel := context.WithTimeout(ctx, asideTimeout)
	defer cancel()
	var (
		reads    sync.WaitGroup
		rollouts cached.Reading[[]contract.RolloutStatus]
		upgrades cached.Reading[[]contract.UpgradeSummary]
		stalls   map[string]contract.UpgradeStatus
	)
	for i, name := range p.Repos {
		reads.Go(func() { o.Repos[i] = repoReading{name, p.repos.Get(aside, name)} })
	}
	reads.Go(func() { rollouts = p.rolloutList(aside) })
	reads.Go(func() {
		upgrades = p.upgradeList(aside)
		stalls = p.explainStalls(aside, upgrades.Value)
	})
	units, err := fleet.List(ctx, starter.Filter{})
	if reads.Wait(); err != nil {
		return nil, err
	}
	if upgrades.Err != nil && !upgrades.Absent {
		o.Gaps = append(o.Gaps, "The upgrades cannot be read: "+brief(upgrades.Err))
	}
	if rollouts.Err != nil && !rollouts.Absent {
		o.Gaps = append(o.Gaps, "The rollouts cannot be read: "+brief(rollouts.Err))
	}
	o.Outages = fleet.Outages(ctx)
	o.Rollouts = slices.DeleteFunc(slices.Clone(rollouts.Value), func(r contract.RolloutStatus) bool { return r.Phase.Ended() })
	o.addUnits(units, upgrades.Value, stalls)
	o.tally()
	o.countHubs()
	o.Concerns = concernsOf(o)
	o.Map, err = render("map", o)
	return o, err
}

func (p *pages) explainStalls(ctx context.Context, upgrades []contract.UpgradeSummary) map[string]contract.UpgradeStatus {
	var (
		reads sync.WaitGroup
		mu    sync.Mutex
	)
	stalled := slices.DeleteFunc(slices.Clone(upgrades), func(u contract.UpgradeSummary) bool { return !u.Stalled })
	stalls := map[string]contract.UpgradeStatus{}
	for _, upgrade := range stalled[:min(len(stalled), maxExplained)] {
		reads.Go(func() {
			if status := p.slowUpgrades.GetAt(ctx, upgrade.Site, string(upgrade.Phase)); status.Value.Stalled {
				mu.Lock()
				defer mu.Unlock()
				stalls[upgrade.Site] = status.Value
			}
		})
	}
	reads.Wait()
	return stalls
}

func (o *overview) addUnits(units []contract.Summary, upgrades []contract.UpgradeSummary, stalls map[string]contract.UpgradeStatus) {
	holding := map[contract.UnitID]contract.UpgradeSummary{}
	for _, upgrade := range upgrades {
		holding[contract.Site(upgrade.Site)] = upgrade
	}
	for _, unit := range units {
		l := &line{Summary: unit, Upgrade: holding[unit.UnitID]}
		l.State = stateOf(unit, l.Upgrade)
		if l.Upgrade.Stalled {
			stall := stalls[unit.Name]
			stuck := "stalled on " + cmp.Or(strings.Join(l.Upgrade.Stuck, ", "), "what its page says")
			l.Message, l.Since = "upgrade "+cmp.Or(stall.Message, stuck), time.Time{}
			l.Reason, l.Params = "", nil
			for _, wait := range stall.Waits {
				if wait.Stalled && wait.Since.After(l.Since) {
					l.Since = wait.Since
				}
			}
		}
		if unit.Kind == contract.KindSite {
			o.Sites = append(o.Sites, l)
		} else {
			o.Sets = append(o.Sets, l)
		}
	}
}

func (o *overview) tally() {
	inState, inPhase, atVersion := map[*state]int{}, map[contract.Phase]int{}, map[string]int{}
	for _, site := range o.Sites {
		inState[site.State]++
		inPhase[site.Phase]++
		if site.Version != "" {
			atVersion[site.Version]++
		}
		if site.State.needsPerson() {
			o.Needing++
		}
	}
	for _, s := range states {
		if inState[s] > 0 {
			o.States = append(o.States, stateCount{s, inState[s]})
		}
	}
	o.Phases = slices.DeleteFunc(contract.Phases(), func(phase contract.Phase) bool { return inPhase[phase] == 0 })
	for text, n := range atVersion {
		o.Versions = append(o.Versions, versionCount{text, n})
	}
	slices.SortFunc(o.Versions, func(a, b versionCount) int {
		return cmp.Or(report.VersionOrder(b.Version, a.Version), cmp.Compare(a.Version, b.Version))
	})
}

type fleetView struct {
	*overview
	Table table
}

func (p *pages) fleetPage(r *http.Request) page {
	fleet := p.overview(r.Context())
	if !fleet.Known() {
		return failed(fleet.Err)
	}
	o, title := fleet.Value, "Fleet"
	if o.Needing > 0 {
		title = "(" + number(o.Needing) + ") Fleet"
	}
	return show("fleet", "/", title, fleetView{o, newTable(o, r.URL.Query())}).asOf(fleet.At, fleet.Err)
}

func (p *pages) setsPage(r *http.Request) page {
	fleet := p.overview(r.Context())
	if !fleet.Known() {
		return failed(fleet.Err)
	}
	return show("sets", "/policysets", "Policy sets", fleet.Value.Sets).asOf(fleet.At, fleet.Err)
}
