package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
)

// maxSteps is how many past phases a timeline shows.
const maxSteps = 7

type unitView struct {
	contract.Status
	State    *state
	Noun     string
	Workflow string
	// CanDeprovision says whether to offer it. The API and the workflow have the last word.
	CanDeprovision bool
	// The rest is a site's.
	History  cached.Reading[contract.History]
	Policies cached.Reading[[]contract.PolicyState]
	// LastUpgrade may have ended.
	LastUpgrade cached.Reading[contract.UpgradeStatus]
}

func (p *pages) unitPage(kind contract.Kind) func(*http.Request) page {
	return func(r *http.Request) page {
		unit := p.units.Get(r.Context(), contract.UnitID{Kind: kind, Name: r.PathValue("name")})
		if !unit.Known() {
			return failed(unit.Err)
		}
		view, section := unitView{Status: unit.Value, Noun: nouns[kind]}, "/policysets"
		if view.Phase != contract.Observed {
			view.Workflow = p.workflowURL(cmp.Or(view.Status.Workflow, view.String()))
		}
		var holder contract.UpgradeSummary
		if kind == contract.KindSite {
			section = "/"
			live := view.Deprovision == nil && view.Phase != contract.Observed && view.Phase != contract.Deprovisioned
			view.CanDeprovision = live && mayDeprovision(r)
			p.readRecords(r.Context(), &view)
			if view.Upgrade != "" {
				holder = contract.UpgradeSummary{Site: view.Name, Stalled: view.LastUpgrade.Value.Stalled}
			}
		}
		view.State = stateOf(view.Summary, holder)
		return show("unit", section, view.Name, view).asOf(unit.At, unit.Err)
	}
}

// readRecords reads what takes a workflow to read. The site's status says when that has changed.
func (p *pages) readRecords(ctx context.Context, v *unitView) {
	ctx, cancel := context.WithTimeout(ctx, asideTimeout)
	defer cancel()
	version := fmt.Sprint(v.Phase, v.Since.UnixNano(), v.Commit, v.Paused, v.Upgrade, v.Rollout)
	var reads sync.WaitGroup
	reads.Go(func() { v.History = p.history.GetAt(ctx, v.Name, version) })
	reads.Go(func() { v.Policies = p.policies.GetAt(ctx, v.Name, fmt.Sprint(version, v.WaitingSince.UnixNano())) })
	if v.Upgrade != "" {
		v.LastUpgrade = p.upgrades.Get(ctx, v.Name)
	} else {
		v.LastUpgrade = p.slowUpgrades.GetAt(ctx, v.Name, version)
	}
	reads.Wait()
}

// UpgradeState is that of LastUpgrade.
func (v unitView) UpgradeState() *state { return upgradeState(v.LastUpgrade.Value) }

// Events returns the history, the newest first.
func (v unitView) Events() []contract.Event {
	events := slices.Clone(v.History.Value.Events)
	slices.Reverse(events)
	return events
}

// Commands returns command lines that may move the unit on. A confirmation is left to be typed.
func (v unitView) Commands() []string {
	var lines []string
	name := shellWord(v.Name)
	offer := func(holds bool, command, flags string) {
		if holds && v.Phase != contract.Observed {
			lines = append(lines, fmt.Sprintf("ztpflow %s %s %s%s", v.Kind, command, name, flags))
		}
	}
	offer(v.Paused, contract.CommandResume, "")
	offer(v.TrackedBy != "", contract.CommandAdopt, "")
	offer(len(v.Unaccepted) > 0, contract.CommandAccept, " --confirm NAME"+strings.Repeat(" --replaces SITE", len(v.Replaces)))
	offer(v.Phase == contract.Failed, contract.CommandReinstall, " --confirm NAME")
	offer(len(v.RemovedNodes) > 0, contract.CommandRemoveNode, " --confirm NODE")
	offer(v.Phase == contract.PendingDeprovision, contract.CommandDeprovision, " --dry-run")
	offer(v.Phase == contract.PendingMove, contract.CommandMove, " --to "+shellWord(v.MoveTo)+" --dry-run")
	offer(v.Move.UnderWay() && !v.Move.Switched(), contract.CommandAbortMove, "")
	offer(len(v.Dropped) > 0, contract.CommandDeprovision, " --mode prune --dry-run")
	offer(v.Phase == contract.Deprovisioned, contract.CommandReprovision, " --confirm NAME")
	return lines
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
