package web

import (
	"cmp"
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
}

func (p *pages) upgradePage(r *http.Request) page {
	upgrade := p.upgrades.Get(r.Context(), r.PathValue("site"))
	if upgrade.Absent {
		return failure(http.StatusNotFound, "No upgrade", upgrade.Err.Error(), "Start one with: ztpflow upgrade start SITE --to VERSION")
	} else if !upgrade.Known() {
		return failed(upgrade.Err)
	}
	s := upgrade.Value
	view := upgradeView{s, upgradeState(s), p.workflowURL(contract.UpgradeWorkflowID(s.Site)), chartOf(s, upgrade.At)}
	return show("upgrade", "/upgrades", "Upgrade of "+s.Site, view).asOf(upgrade.At, upgrade.Err)
}

func (p *pages) upgradesPage(r *http.Request) page {
	stalledFirst := func(a, b contract.UpgradeSummary) int { return trueLast(!a.Stalled, !b.Stalled) }
	return showList("upgrades", "Upgrades", p.upgradeList(r.Context()), stalledFirst)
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
		if operator.Role != contract.UpgradeRoleDone && !slices.ContainsFunc(s.Waits, func(w contract.UpgradeWait) bool {
			return w.Kind == contract.UpgradeOfOperator && w.Name == operator.Name
		}) {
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
