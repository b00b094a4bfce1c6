package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/message"
)

// maxSteps is how many past phases a timeline shows.
const maxSteps = 7

type unitView struct {
	contract.Status
	State    *state
	Noun     string
	Workflow string
	Offers   offers
	// Report is a set's, and Verdicts is made from it.
	Report   cached.Reading[contract.ComplianceReport]
	Verdicts []policyView
	// The rest is a site's.
	History  cached.Reading[contract.History]
	Policies cached.Reading[[]contract.PolicyState]
	// LastUpgrade may have ended.
	LastUpgrade cached.Reading[contract.UpgradeStatus]
}

func (p *pages) unitPage(kind contract.Kind) func(*http.Request) page {
	return func(r *http.Request) page {
		unit := current(r, p.units, contract.UnitID{Kind: kind, Name: r.PathValue("name")})
		if !unit.Known() {
			return failed(unit.Err)
		}
		view, section := unitView{Status: unit.Value, Noun: nouns[kind]}, "/policysets"
		if kind == contract.KindSite {
			section = "/"
		}
		if asked(r) != "" {
			return actionPage(r, section, view.Name, unitActions(view.Status)).asOf(unit.At, unit.Err)
		}
		if view.Offers = offersOf(r.Context(), unitActions(view.Status)); view.Phase != contract.Observed {
			view.Workflow = p.workflowURL(cmp.Or(view.Status.Workflow, view.String()))
		}
		var holder contract.UpgradeSummary
		if kind == contract.KindSite {
			p.readRecords(r, &view)
			if view.Upgrade != "" {
				holder = contract.UpgradeSummary{Site: view.Name, Stalled: view.LastUpgrade.Value.Stalled}
			}
		} else if view.Compliance != nil && view.Compliance.Clusters > 0 {
			view.Report = explained(readAside(r, p.verdicts, view.UnitID, view.Digest+string(view.Phase)), view.Outages)
			view.Verdicts = grouperOf(r).policies(view.Report.Value)
		}
		view.State = stateOf(view.Summary, holder)
		return show("unit", section, view.Name, view).asOf(unit.At, unit.Err)
	}
}

// readRecords reads what takes a workflow to read. The site's status says when that has changed.
func (p *pages) readRecords(r *http.Request, v *unitView) {
	ctx, cancel := context.WithTimeout(r.Context(), asideTimeout)
	defer cancel()
	version := fmt.Sprint(v.Phase, v.Since.UnixNano(), v.Commit, v.Paused, v.Upgrade, v.Rollout)
	var reads sync.WaitGroup
	reads.Go(func() { v.History = p.history.GetAt(ctx, v.Name, version) })
	reads.Go(func() { v.Policies = readAside(r, p.policies, v.Name, fmt.Sprint(version, v.WaitingSince.UnixNano())) })
	if v.Upgrade != "" {
		v.LastUpgrade = p.upgrades.Get(ctx, v.Name)
	} else {
		v.LastUpgrade = p.slowUpgrades.GetAt(ctx, v.Name, version)
	}
	reads.Wait()
	v.History, v.Policies = explained(v.History, v.Outages), explained(v.Policies, v.Outages)
}

// UpgradeState is that of LastUpgrade.
func (v unitView) UpgradeState() *state { return upgradeState(v.LastUpgrade.Value) }

// Events returns the history, the newest first.
func (v unitView) Events() []contract.Event {
	events := slices.Clone(v.History.Value.Events)
	slices.Reverse(events)
	return events
}

// Advice is empty unless the unit needs a person for what its message says.
func (v unitView) Advice() string {
	if v.Trouble == "" && !v.Stalled {
		return ""
	}
	return adviceOf(v.Summary, v.State)
}

// Lead is the unit's message, without what the page has elsewhere.
func (v unitView) Lead() string {
	params := maps.Clone(v.Params)
	maps.DeleteFunc(params, func(name, _ string) bool { return name == "problem" || name == "nonCompliant" || name == "unknown" })
	if len(params) == len(v.Params) {
		return v.Message
	}
	return message.Of(v.Reason, params)
}

// step is a phase in a timeline.
type step struct {
	Phase contract.Phase
	// When is "past", "now" or "ahead".
	When  string
	Began time.Time
	// Took is set for a past phase.
	Took time.Duration
}

// The phases that follow one another when all goes well.
var courses = [][]contract.Phase{
	{contract.Pending, contract.Blocked, contract.Installing, contract.Configuring, contract.Ready},
	{contract.Detaching, contract.Deleting, contract.Deprovisioned},
}

// Timeline returns the phases that the site has been in, the one that it is in, and those ahead.
func (v unitView) Timeline() []step {
	var steps []step
	for _, event := range v.History.Value.Events {
		if event.Type == contract.EventPhase && (len(steps) == 0 || steps[len(steps)-1].Phase != event.Phase) {
			steps = append(steps, step{Phase: event.Phase, When: "past", Began: event.At})
		}
	}
	// The history can be a moment behind the status.
	if len(steps) == 0 || steps[len(steps)-1].Phase != v.Phase {
		steps = append(steps, step{Phase: v.Phase, Began: v.Since})
	}
	for i := range steps[1:] {
		steps[i].Took = steps[i+1].Began.Sub(steps[i].Began)
	}
	steps[len(steps)-1].When = "now"
	steps = steps[max(0, len(steps)-1-maxSteps):]
	for _, course := range courses {
		if i := slices.Index(course, v.Phase); i >= 0 {
			for _, phase := range course[i+1:] {
				if phase != contract.Blocked {
					steps = append(steps, step{Phase: phase, When: "ahead"})
				}
			}
		}
	}
	return steps
}
