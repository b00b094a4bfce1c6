package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

type upgradeView struct {
	Status   contract.UpgradeStatus
	Mark     *state
	Workflow string
	Chart    chart
	Offers   offers
}

func (p *pages) upgradePage(r *http.Request) page {
	upgrade := current(r, p.upgrades, r.PathValue("site"))
	if upgrade.Absent {
		return failure(http.StatusNotFound, "No upgrade", upgrade.Err.Error(), "Start one with: ztpflow upgrade start SITE --to VERSION")
	} else if !upgrade.Known() {
		return failed(upgrade.Err)
	}
	s := upgrade.Value
	aside, cancel := context.WithTimeout(r.Context(), asideTimeout)
	defer cancel()
	site := p.units.Get(aside, contract.Site(s.Site)).Value.Summary
	site.UnitID = contract.Site(s.Site)
	actions := upgradeActions(site, s)
	if asked(r) != "" {
		return actionPage(r, "/upgrades", "the "+s.Request.Title(s.Site), actions).asOf(upgrade.At, upgrade.Err)
	}
	workflow := p.workflowURL(contract.UpgradeWorkflowID(s.Site))
	view := upgradeView{s, upgradeState(s), workflow, chartOf(s, upgrade.At), offersOf(r.Context(), actions)}
	return show("upgrade", "/upgrades", "Upgrade of "+s.Site, view).asOf(upgrade.At, upgrade.Err)
}

func (p *pages) upgradesPage(r *http.Request) page {
	stalledFirst := func(a, b contract.UpgradeSummary) int { return trueLast(!a.Stalled, !b.Stalled) }
	return showList("upgrades", "Upgrades", p.upgradeList(r.Context()), stalledFirst)
}

func upgradeAction(site contract.Summary, command, label, effect string) action {
	page := pageOf(contract.KindUpgrade, site.Name)
	return action{
		Key: command, Label: label, Effect: effect, On: site, Role: contract.RoleOperate, Page: page, Route: page + "/" + command,
		Line: "ztpflow upgrade " + command + " " + shellWord(site.Name),
	}
}

func upgradeActions(site contract.Summary, s contract.UpgradeStatus) (actions []action) {
	add := func(applies bool, a action) {
		if applies {
			actions = append(actions, a.about(s.Message))
		}
	}
	running := !s.Phase.Ended() && s.Phase != contract.UpgradeAborting
	add(running && s.Paused, upgradeAction(site, contract.CommandResume, "Resume", "It goes on changing the cluster.").advised(true))
	add(running && !s.Paused, upgradeAction(site, contract.CommandPause, "Pause",
		"It makes no further change to the cluster. An update that has begun goes on."))
	for _, wait := range s.Waits {
		skip := upgradeAction(site, contract.CommandSkipOperator, "Skip "+wait.Name, "The upgrade stops waiting for it.")
		skip.Key, skip.Payload = "skip "+wait.Name, payload(contract.UpgradeCommand{Operator: wait.Name})
		skip.Line += " " + shellWord(wait.Name)
		add(running && wait.Stalled && (wait.Kind == contract.UpgradeOfOperator || wait.Kind == contract.UpgradeOfSubscription), skip)
	}
	abort := upgradeAction(site, contract.CommandAbort, "Abort",
		"A request that has not begun is withdrawn. An update that has begun goes on unwatched, with the site half upgraded.")
	abort.Final = true
	add(running, abort)
	confirmed := func(command, label, effect string) action {
		a := upgradeAction(site, command, label, effect)
		a.Confirm, a.Line = site.Name, a.Line+" --confirm NAME"
		return a
	}
	// The cluster says until when it can go back only while it has the old system.
	wayBack := !s.RollbackUntil.IsZero() && s.Request.Action == "" && s.Rollback == nil && s.Finalize == nil &&
		s.Phase != contract.UpgradeRolledBack && s.Phase != contract.UpgradeFinalizing
	add(wayBack, confirmed(contract.CommandRollback, "Roll back", "The cluster reboots into the old system.").
		advised(s.Stalled || s.Phase == contract.UpgradeFailed))
	add(wayBack, confirmed(contract.CommandFinalize, "Finalize", "The old system is deleted, which ends the way back."))
	return actions
}

// chart is an upgrade over time, with one bar for each thing that it has waited for.
type chart struct {
	Ticks []tick
	Bars  []bar
	// Ahead are the operators that have no bar yet.
	Ahead []string
}

type tick struct{ X, Label string }

type bar struct {
	Kind  contract.UpgradeSubject
	Name  string
	State *state
	// Target is set if the upgrade passes through another version.
	Target string
	Took   time.Duration
	// X, Width and Deadline are SVG lengths. Deadline is set once it has passed.
	X, Width, Deadline string

	from, deadline time.Time
}

func chartOf(s contract.UpgradeStatus, now time.Time) chart {
	if s.Phase.Ended() {
		now = s.Since
	}
	c := chart{Bars: barsOf(s, now)}
	whole := max(now.Sub(s.Started), time.Second)
	at := func(d time.Duration) string {
		return percent(int(min(max(d, 0), whole)/time.Millisecond), int(whole/time.Millisecond))
	}
	for i := range c.Bars {
		b := &c.Bars[i]
		if s.Request.Via == "" {
			b.Target = ""
		}
		// A wait too short to see still shows when it was.
		width := max(b.Took, whole/250)
		b.X, b.Width = at(min(b.from.Sub(s.Started), whole-width)), at(width)
		if b.State == stateStalled {
			b.Deadline = at(b.deadline.Sub(s.Started))
		}
	}
	// A label too near the end would not fit.
	for d, every := time.Duration(0), tickInterval(whole); d < whole-whole/8; d += every {
		c.Ticks = append(c.Ticks, tick{at(d), tickLabel(d)})
	}
	for _, operator := range s.Operators {
		shown := func(b bar) bool {
			return b.Kind == contract.UpgradeOfOperator && b.Name == operator.Name && b.State != stateReady
		}
		if operator.Role != contract.UpgradeRoleDone && !slices.ContainsFunc(c.Bars, shown) {
			c.Ahead = append(c.Ahead, operator.Name)
		}
	}
	return c
}

func barsOf(s contract.UpgradeStatus, now time.Time) []bar {
	var bars []bar
	for _, f := range s.Finished {
		took := time.Duration(f.Seconds * float64(time.Second))
		bars = append(bars, bar{Kind: f.Kind, Name: f.Name, State: stateReady, Target: f.Target, Took: took, from: f.At.Add(-took)})
	}
	for _, w := range s.Waits {
		b := bar{Kind: w.Kind, Name: w.Name, State: stateWorking, Target: s.Target, Took: now.Sub(w.Since), from: w.Since}
		if w.Stalled {
			b.State, b.deadline = stateStalled, w.Deadline
		}
		bars = append(bars, b)
	}
	for _, order := range s.Skipped {
		b := bar{Kind: contract.UpgradeOfOperator, Name: order.Operator, State: statePaused, from: cmp.Or(order.WaitingSince, order.At)}
		b.Took = order.At.Sub(b.from)
		bars = append(bars, b)
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Or(a.from.Compare(b.from), cmp.Compare(a.Took, b.Took)) })
	return bars
}

func tickLabel(d time.Duration) string {
	switch {
	case d == 0:
		return "start"
	case d%time.Minute != 0:
		return fmt.Sprintf("%d s", d/time.Second)
	default:
		return span(d)
	}
}

// tickInterval is a round time that fits at most five times in the whole.
func tickInterval(whole time.Duration) time.Duration {
	for _, interval := range []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
		10 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour,
	} {
		if whole <= 5*interval {
			return interval
		}
	}
	return (whole / 5).Truncate(day) + day
}
