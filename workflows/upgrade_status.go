package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The names of two waits on the cluster as a whole.
const (
	upgradeChangeWait = "change"
	upgradeAnswerWait = "answer"
)

// upgradeMaxFinishes has room for two hops of a large cluster.
const upgradeMaxFinishes = 200

func (u *upgrader) status() contract.UpgradeStatus {
	s := u.Status
	s.Request, s.Stuck, s.Waits = u.request, append([]string{}, s.Stuck...), contract.Listed(s.Waits)
	return s
}

func (u *upgrader) enter(ctx workflow.Context, phase contract.UpgradePhase) {
	if phase != u.Status.Phase {
		u.Status.Phase, u.Status.Since = phase, workflow.Now(ctx)
	}
}

// show makes these the things that the upgrade waits for.
func (u *upgrader) show(ctx workflow.Context, waits []upgrade.Wait) {
	var kept wire.Clocks
	// These two outlast a step's other waits: the attempts at one change, and the plans of one subscription.
	for _, clock := range u.Clocks {
		lasting := clock.Kind == contract.UpgradeOfSubscription || clock.Kind == contract.UpgradeOfCluster && clock.Name == upgradeChangeWait
		if lasting && !slices.ContainsFunc(waits, func(w upgrade.Wait) bool { return w.Kind == clock.Kind && w.Name == clock.Name }) {
			kept = append(kept, clock)
		}
	}
	u.Clocks, u.Status.Waits = upgrade.Advance(u.Clocks, waits, workflow.Now(ctx))
	u.Clocks = append(u.Clocks, kept...)
	u.summarize(ctx)
}

// showSilence is show for a cluster that has not answered. That is neither failure nor progress, so
// the last waits stand and their clocks run on.
func (u *upgrader) showSilence(ctx workflow.Context) {
	silence := u.deadlines.Cluster(upgradeAnswerWait, "reading the cluster")
	if u.Status.Unreachable != "" {
		silence[0].Message = "the cluster cannot be read: " + u.Status.Unreachable
	}
	clocks, timed := upgrade.Advance(u.Clocks, silence, workflow.Now(ctx))
	u.stopClock(contract.UpgradeOfCluster, upgradeAnswerWait)
	u.Clocks = append(u.Clocks, clocks...)
	for _, w := range u.Status.Waits {
		if w.Kind != contract.UpgradeOfCluster || w.Name != upgradeAnswerWait {
			w.Stalled = !workflow.Now(ctx).Before(w.Deadline)
			timed = append(timed, w)
		}
	}
	u.Status.Waits = timed
	if u.summarize(ctx); u.Status.Unreachable != "" && !strings.Contains(u.Status.Message, silence[0].Message) {
		u.Status.Message = contract.Clip(silence[0].Message + "; before that, " + u.Status.Message)
	}
}

func (u *upgrader) stopClock(kind contract.UpgradeSubject, name string) {
	if i := u.Clocks.Find(kind, name); i >= 0 {
		u.Clocks = slices.Delete(u.Clocks, i, i+1)
	}
}

// summarize sets what follows from the waits.
func (u *upgrader) summarize(ctx workflow.Context) {
	s, was := &u.Status, u.Status.Stalled
	s.Stalled, s.Stuck = false, nil
	for _, w := range s.Waits {
		s.Stalled = s.Stalled || w.Stalled
		if w.Stalled && w.Kind != contract.UpgradeOfCluster {
			s.Stuck = append(s.Stuck, w.Name)
		}
	}
	s.Diagnoses = slices.DeleteFunc(slices.Clone(s.Diagnoses), func(d contract.UpgradeDiagnosis) bool { return !slices.Contains(s.Stuck, d.Operator) })
	if len(s.Waits) > 0 {
		s.Message = contract.Clip(upgrade.Headline(s.Waits, s.Diagnoses))
	}
	if s.Stalled && !was {
		workflow.GetLogger(ctx).Warn("upgrade stalled", "site", s.Site, "message", s.Message)
	}
}

// noteFinishes records, once for each version, what the last reading shows to be done.
func (u *upgrader) noteFinishes(ctx workflow.Context) {
	r, now := u.reading, workflow.Now(ctx)
	note := func(kind contract.UpgradeSubject, name string) {
		finish := contract.UpgradeFinish{Kind: kind, Name: name, Target: r.Report.Target, At: now}
		if i := u.Clocks.Find(kind, name); i >= 0 {
			finish.Seconds = now.Sub(u.Clocks[i].Since).Round(time.Millisecond).Seconds()
		}
		if len(u.Status.Finished) < upgradeMaxFinishes && !slices.ContainsFunc(u.Status.Finished, func(f contract.UpgradeFinish) bool {
			return f.Kind == kind && f.Name == name && f.Target == finish.Target
		}) {
			u.Status.Finished, u.lately = append(u.Status.Finished, finish), append(u.lately, finish)
		}
	}
	for _, o := range r.Report.Operators {
		if o.Role == contract.UpgradeRoleDone && u.Status.Phase == contract.UpgradeOperators {
			note(contract.UpgradeOfOperator, o.Name)
		}
	}
	for _, p := range r.Report.Pools {
		if !p.Pending && u.Status.Phase == contract.UpgradePools {
			note(contract.UpgradeOfPool, p.Name)
		}
	}
	for _, gate := range u.request.Gates {
		if u.query.Gates && !slices.ContainsFunc(r.ClosedGates, func(g wire.ClosedGate) bool { return g.Name == gate.String() }) {
			note(contract.UpgradeOfGate, gate.String())
		}
	}
	if r.Subscription.Done {
		note(contract.UpgradeOfSubscription, u.query.Subscription.String())
	}
}

func upgradeTook(f contract.UpgradeFinish) string {
	return time.Duration(f.Seconds * float64(time.Second)).Round(time.Second).String()
}

// told returns the finishes since the last call, to lead an activity's summary.
func (u *upgrader) told() string {
	var told []string
	for _, f := range u.lately {
		told = append(told, f.Name+" in "+upgradeTook(f))
	}
	if u.lately = nil; len(told) == 0 {
		return ""
	}
	return "Done: " + strings.Join(told, ", ") + ". Next: "
}

// chronicle is the summary of a wait, so that the history reads as the story of the upgrade.
func (u *upgrader) chronicle() string { return u.told() + u.Status.Message }

// publish shows the upgrade in its search attributes and on its page in the Temporal UI.
func (u *upgrader) publish(ctx workflow.Context) {
	s := u.status()
	workflow.SetCurrentDetails(ctx, upgradeDetails(s))
	summary := contract.Summary{UnitID: contract.UnitID{Kind: contract.KindUpgrade}, Phase: contract.Phase(s.Phase), Stalled: s.Stalled, Version: s.Version}
	if err := index(ctx, summary); err != nil {
		workflow.GetLogger(ctx).Warn("cannot set the search attributes", "site", s.Site, "error", err)
	}
}

// upgradeDetails words a status as Markdown.
func upgradeDetails(s contract.UpgradeStatus) string {
	var b strings.Builder
	fmt.Fprintf(&b, "**%s** since %s, towards %s: %s", s.Phase, s.Since.UTC().Format(timeLayout), markdown(s.Request.To), markdown(s.Message))
	if s.Paused {
		b.WriteString("\n\n**Paused.** It makes no further change to the cluster until `resume`.")
	}
	for _, f := range s.Overridden {
		fmt.Fprintf(&b, "\n\n**Overridden** %s: %s", markdown(f.Check), markdown(f.Message))
	}
	for _, order := range s.Skipped {
		fmt.Fprintf(&b, "\n\n**Skipped** %s, by %s. %s", markdown(order.Operator), markdown(order.By), markdown(order.Reason))
	}
	if r := s.Refusal; r != nil {
		fmt.Fprintf(&b, "\n\n**Refused** %s at %s: %s", markdown(r.Command), r.At.UTC().Format(timeLayout), markdown(r.Reason))
	}
	if len(s.Waits) > 0 {
		b.WriteString("\n\n| Waits for | Since | Deadline | Why |\n|---|---|---|---|")
	}
	for _, w := range s.Waits {
		fmt.Fprintf(&b, "\n| %s %s | %s | %s | %s |", w.Kind, markdown(w.Name), w.Since.UTC().Format(timeLayout), w.Deadline.UTC().Format(timeLayout), markdown(w.Message))
	}
	if len(s.Finished) > 0 {
		b.WriteString("\n\n| Done | Version | At | Took |\n|---|---|---|---|")
	}
	for _, f := range s.Finished {
		fmt.Fprintf(&b, "\n| %s %s | %s | %s | %s |", f.Kind, markdown(f.Name), markdown(f.Target), f.At.UTC().Format(timeLayout), upgradeTook(f))
	}
	return b.String()
}
