package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// The names of two waits on the cluster as a whole.
const (
	changeWait = "change"
	answerWait = "answer"
)

// maxFinishes has room for two hops of a large cluster.
const maxFinishes = 200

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

// say sets the reason. params are names and values in turn.
func (u *upgrader) say(reason contract.Reason, params ...string) {
	u.Status.Reason, u.Status.Params = reason, flow.Params(params...)
	u.Status.Message = message.Of(reason, u.Status.Params)
}

// show makes these the things that the upgrade waits for.
func (u *upgrader) show(ctx workflow.Context, waits []verdicts.Wait) {
	var kept wire.Clocks
	// These two outlast a step's other waits: the attempts at one change, and the plans of one subscription.
	for _, clock := range u.Clocks {
		lasting := clock.Kind == contract.UpgradeOfSubscription || clock.Kind == contract.UpgradeOfCluster && clock.Name == changeWait
		if lasting && !slices.ContainsFunc(waits, func(w verdicts.Wait) bool { return w.Kind == clock.Kind && w.Name == clock.Name }) {
			kept = append(kept, clock)
		}
	}
	u.Clocks, u.Status.Waits = verdicts.Advance(u.Clocks, waits, workflow.Now(ctx))
	u.Clocks = append(u.Clocks, kept...)
	u.summarize(ctx)
}

// showSilence is show for a cluster that has not answered. That is neither failure nor progress, so
// the last waits stand and their clocks run on.
func (u *upgrader) showSilence(ctx workflow.Context) {
	silence := u.deadlines.Cluster(answerWait, "reading the cluster")
	reboots := u.Status.Phase == contract.UpgradePivoting || u.Status.Phase == contract.UpgradeRollingBack
	if reboots {
		silence[0].Limit = u.deadlines.Reboot()
	}
	if u.Status.Unreachable != "" {
		silence[0].Message = "the cluster cannot be read: " + u.Status.Unreachable
	}
	clocks, timed := verdicts.Advance(u.Clocks, silence, workflow.Now(ctx))
	u.stopClock(contract.UpgradeOfCluster, answerWait)
	u.Clocks = append(u.Clocks, clocks...)
	for _, w := range u.Status.Waits {
		if w.Kind != contract.UpgradeOfCluster || w.Name != answerWait {
			w.Stalled = !workflow.Now(ctx).Before(w.Deadline)
			timed = append(timed, w)
		}
	}
	u.Status.Waits = timed
	if u.summarize(ctx); u.Status.Unreachable == "" {
		return
	}
	var before string
	if others := timed[1:]; len(others) > 0 {
		before = contract.Clip(verdicts.Headline(others, u.Status.Diagnoses))
	}
	if reboots && !u.Status.Stalled {
		u.say(contract.ReasonRebooting, "before", before)
		return
	}
	u.say(contract.ReasonClusterUnreachable, "detail", u.Status.Unreachable, "before", before, "stalled", flow.Flag(timed[0].Stalled))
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
	s.Diagnoses = slices.DeleteFunc(slices.Clone(s.Diagnoses), func(d contract.UpgradeDiagnosis) bool {
		return !slices.Contains(s.Stuck, d.Operator)
	})
	if len(s.Waits) > 0 {
		u.say(contract.ReasonAwaitingCluster, "detail", contract.Clip(verdicts.Headline(s.Waits, s.Diagnoses)))
	}
	if s.Stalled && !was {
		workflow.GetLogger(ctx).Warn("upgrade stalled", "site", s.Site, "message", s.Message)
	}
}

// noteFinish records, once for each version, that the last reading shows something to be done.
func (u *upgrader) noteFinish(ctx workflow.Context, kind contract.UpgradeSubject, name string) {
	now := workflow.Now(ctx)
	finish := contract.UpgradeFinish{Kind: kind, Name: name, Target: u.reading.Report.Target, At: now}
	if i := u.Clocks.Find(kind, name); i >= 0 {
		finish.Seconds = now.Sub(u.Clocks[i].Since).Round(time.Millisecond).Seconds()
	}
	if len(u.Status.Finished) < maxFinishes && !slices.ContainsFunc(u.Status.Finished, func(f contract.UpgradeFinish) bool {
		return f.Kind == kind && f.Name == name && f.Target == finish.Target
	}) {
		u.Status.Finished, u.lately = append(u.Status.Finished, finish), append(u.lately, finish)
	}
}

func (u *upgrader) noteFinishes(ctx workflow.Context) {
	r, note := u.reading, func(kind contract.UpgradeSubject, name string) { u.noteFinish(ctx, kind, name) }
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

func took(f contract.UpgradeFinish) string {
	return time.Duration(f.Seconds * float64(time.Second)).Round(time.Second).String()
}

// lateFinishes returns the finishes since the last call, to lead an activity's summary.
func (u *upgrader) lateFinishes() string {
	var told []string
	for _, f := range u.lately {
		told = append(told, f.Name+" in "+took(f))
	}
	if u.lately = nil; len(told) == 0 {
		return ""
	}
	return "Done: " + strings.Join(told, ", ") + ". Next: "
}

// waitSummary is the summary of a wait, so that the history reads as the story of the upgrade.
func (u *upgrader) waitSummary() string { return u.lateFinishes() + u.Status.Message }

// publish shows the upgrade in its search attributes, in its memo and on its page in the Temporal UI.
func (u *upgrader) publish(ctx workflow.Context) {
	s := u.status()
	workflow.SetCurrentDetails(ctx, Details(s))
	attributes := flow.Attributes{Kind: contract.KindUpgrade, Phase: string(s.Phase), Stalled: s.Stalled, Version: s.Version}
	if err := cmp.Or(flow.Index(ctx, attributes), u.outline(ctx)); err != nil {
		workflow.GetLogger(ctx).Warn("cannot set the search attributes or the memo", "site", s.Site, "error", err)
	}
}

// unfinished is the version of an update that the cluster has begun and not completed, or "".
func (u *upgrader) unfinished() string {
	if u.request.ImageBased() || u.Begun == u.Status.Version {
		return ""
	}
	return u.Begun
}

// outline keeps the memo up to date, so that a list needs no query.
func (u *upgrader) outline(ctx workflow.Context) error {
	outline := contract.UpgradeOutline{
		To: u.request.To, Action: u.request.Action, Stuck: contract.Listed(u.Status.Stuck), Unfinished: u.unfinished(),
	}
	text := fmt.Sprintf("%q", outline)
	if text == u.outlined || workflow.GetVersion(ctx, "outline", workflow.DefaultVersion, 1) != 1 {
		return nil
	}
	u.outlined = text
	return workflow.UpsertMemo(ctx, map[string]any{contract.MemoUpgrade: outline})
}

// Details words a status for the workflow's page.
func Details(s contract.UpgradeStatus) string {
	var page flow.Details
	page.Add(true, "**%s** since %s, in the %s: %s", s.Phase, s.Since, s.Request.Title(s.Site), s.Message)
	for _, stage := range s.Stages {
		page.Add(true, "**Stage** %s: %s. %s", stage.Name, stage.State, stage.Message)
	}
	page.Add(!s.RollbackUntil.IsZero(), "A rollback works until %s.", s.RollbackUntil)
	page.Add(s.Paused, "**Paused.** It makes no further change to the cluster until `resume`.")
	for _, f := range s.Overridden {
		page.Add(true, "**Overridden** %s: %s", f.Check, f.Message)
	}
	for _, order := range s.Skipped {
		page.Add(true, "**Skipped** %s, by %s. %s", order.Operator, order.By, order.Reason)
	}
	if r := s.Refusal; r != nil {
		page.Add(true, "**Refused** %s at %s: %s", r.Command, r.At, r.Reason)
	}
	page.Add(len(s.Waits) > 0, "| Waits for | Since | Deadline | Why |\n|---|---|---|---|")
	for _, w := range s.Waits {
		page.Line("| %s %s | %s | %s | %s |", w.Kind, w.Name, w.Since, w.Deadline, w.Message)
	}
	page.Add(len(s.Finished) > 0, "| Done | Version | At | Took |\n|---|---|---|---|")
	for _, f := range s.Finished {
		page.Line("| %s %s | %s | %s | %s |", f.Kind, f.Name, f.Target, f.At, took(f))
	}
	return page.String()
}
