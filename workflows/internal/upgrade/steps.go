package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

type step struct {
	name  string
	phase contract.UpgradePhase
	query wire.Query
	run   func(workflow.Context) error
	// unless, if set, reports that the step is not needed.
	unless func() bool
}

// steps is the life of an upgrade.
func (u *upgrader) steps() []step {
	r := u.request
	if r.ImageBased() {
		return u.imageSteps()
	}
	direct := func() bool { return r.Via == "" || u.Direct }
	first := wire.Query{}
	preparation := append([]step{{"preflight", contract.UpgradePreflight, first, u.preflight, nil}}, u.preCacheSteps(direct)...)
	if r.Action == contract.UpgradeActionPrepare {
		return preparation
	}
	return slices.Concat(
		preparation,
		[]step{
			{"channel", contract.UpgradeRequesting, first, u.setChannel, func() bool { return r.Channel == "" }},
			{"pause-pools", contract.UpgradeRequesting, first, u.holdPools, direct},
		},
		u.hop("via", r.Via, direct),
		u.hop("to", r.To, nil),
		u.lastSteps())
}

// lastSteps follow the control plane, however that has reached its version.
func (u *upgrader) lastSteps() []step {
	r := u.request
	final, gates := wire.Query{Target: r.To}, wire.Query{Target: r.To, Gates: true}
	steps := []step{
		{"unpause-pools", contract.UpgradePools, final, u.releasePools, func() bool { return !u.holdsPools() }},
		{"pools", contract.UpgradePools, final, u.awaitPools, nil},
		{"gates", contract.UpgradeGates, gates, u.awaitGates, func() bool { return len(r.Gates) == 0 }},
	}
	for _, s := range r.Subscriptions {
		query := wire.Query{Target: r.To, Subscription: &s}
		steps = append(steps,
			step{"subscribe/" + s.String(), contract.UpgradeSubscriptions, query, u.subscribe, func() bool { return s.Channel == "" }},
			step{"install/" + s.String(), contract.UpgradeSubscriptions, query, u.install, nil})
	}
	return steps
}

// hop takes the control plane to one version.
func (u *upgrader) hop(name, version string, unless func() bool) []step {
	query := wire.Query{Target: version}
	return []step{
		{name + "/request", contract.UpgradeRequesting, query, u.requestUpdate, unless},
		{name + "/start", contract.UpgradeRequesting, query, u.awaitStart, unless},
		{name + "/operators", contract.UpgradeOperators, query, u.awaitOperators, unless},
	}
}

// preflight refuses the upgrade while nothing has been changed. Later obstacles are waited out.
func (u *upgrader) preflight(ctx workflow.Context) error {
	if err := u.await(ctx, anyReading); err != nil {
		return err
	}
	u.Direct = u.Status.Target == u.request.To
	if obstacles := verdicts.Obstacles(u.Status.Findings); len(obstacles) > 0 {
		why := "preflight refused it, and nothing was changed: " + strings.Join(obstacles, "; ")
		return outcome{contract.UpgradeRefused, contract.Clip(why)}
	}
	return nil
}

func (u *upgrader) setChannel(ctx workflow.Context) error {
	return u.change(ctx, change{
		what: "set the channel " + u.request.Channel, activity: flow.Upgrades.UpgradeSetChannel,
		before: func() { u.keep("the channel stays " + u.request.Channel) },
	})
}

func (u *upgrader) holdPools(ctx workflow.Context) error {
	return u.change(ctx, change{
		what: "pause every pool but master", activity: flow.Upgrades.UpgradeHoldPools, before: func() { u.Holding = true },
	})
}

// holdsPools is also true for pools that an earlier upgrade, ended by force, left paused.
func (u *upgrader) holdsPools() bool { return u.Holding || len(u.Status.PausedPools) > 0 }

func (u *upgrader) releasePools(ctx workflow.Context) error {
	err := u.change(ctx, change{what: "unpause the pools", activity: flow.Upgrades.UpgradeReleasePools})
	if err == nil {
		u.Holding, u.Status.PausedPools = false, nil
	}
	return err
}

// requestUpdate waits for a clear preflight: a new channel takes a while to list the target, and the
// admin gates of a second hop are not known until the first is done.
func (u *upgrader) requestUpdate(ctx workflow.Context) error {
	return u.change(ctx, change{
		what: "request " + u.query.Target, activity: flow.Upgrades.UpgradeRequestUpdate,
		ready:    u.deadlines.Clearance,
		needless: func() bool { return u.reading != nil && u.reading.Started() },
		before: func() {
			u.Requested = u.query.Target
			u.noteOverrides(ctx)
			if len(u.request.Acknowledge) > 0 {
				u.keep("acknowledged admin gates stay acknowledged")
			}
		},
	})
}

func (u *upgrader) noteOverrides(ctx workflow.Context) {
	for _, f := range u.Status.Findings {
		if f.Overridden && !slices.Contains(u.Status.Overridden, f) && len(u.Status.Overridden) < 2*contract.MaxListed {
			u.Status.Overridden = append(u.Status.Overridden, f)
			workflow.GetLogger(ctx).Warn("preflight overridden", "site", u.Status.Site, "check", f.Check,
				"finding", f.Message, "by", u.request.By)
		}
	}
}

func (u *upgrader) awaitStart(ctx workflow.Context) error { return u.await(ctx, u.deadlines.Start) }

func (u *upgrader) awaitOperators(ctx workflow.Context) error {
	return u.await(ctx, func(r wire.Reading) []verdicts.Wait { return u.deadlines.Platform(r, u.skipped()) })
}

func (u *upgrader) awaitPools(ctx workflow.Context) error {
	return u.awaitTwice(ctx, func(r wire.Reading) []verdicts.Wait { return u.deadlines.Pools(r, u.skipped()) })
}

// awaitTwice believes that all is done only when a second reading says so too.
func (u *upgrader) awaitTwice(ctx workflow.Context, outstanding func(wire.Reading) []verdicts.Wait) error {
	for {
		if err := u.await(ctx, outstanding); err != nil {
			return err
		}
		u.forget()
		u.query.Confirm = true
		if err := u.await(ctx, anyReading); err != nil || len(outstanding(*u.reading)) == 0 {
			return err
		}
	}
}

func anyReading(wire.Reading) []verdicts.Wait { return nil }

func (u *upgrader) awaitGates(ctx workflow.Context) error {
	return u.await(ctx, u.deadlines.Gates)
}

func (u *upgrader) subscriptionSkipped() bool {
	return slices.Contains(u.skipped(), u.query.Subscription.String())
}

func (u *upgrader) subscribe(ctx workflow.Context) error {
	s := u.query.Subscription
	return u.change(ctx, change{
		what:     fmt.Sprintf("move %s to the channel %s", s, s.Channel),
		activity: flow.Upgrades.UpgradeSubscribe, needless: u.subscriptionSkipped,
		before: func() { u.keep("Subscriptions keep their new channels") },
	})
}

// install approves one plan after another, until the expected CSV has succeeded.
func (u *upgrader) install(ctx workflow.Context) error {
	name := u.query.Subscription.String()
	for {
		var plan string
		err := u.await(ctx, func(r wire.Reading) []verdicts.Wait {
			if plan = r.Subscription.Approve; plan != "" || u.subscriptionSkipped() {
				return nil
			}
			return u.deadlines.OLM(r, name)
		})
		if err != nil || plan == "" || u.subscriptionSkipped() {
			return err
		}
		if err := u.change(ctx, change{
			what: "approve the plan " + plan + " of " + name, activity: flow.Upgrades.UpgradeApprove, needless: u.subscriptionSkipped,
			before: func() { u.keep("approved InstallPlans go ahead") },
		}); err != nil {
			return err
		}
	}
}

func (u *upgrader) keep(change string) {
	if !slices.Contains(u.Kept, change) {
		u.Kept = append(u.Kept, change)
	}
}

func (u *upgrader) completion(ctx workflow.Context) string {
	if u.request.Action == contract.UpgradeActionPrepare {
		return u.preCached(ctx)
	}
	text := fmt.Sprintf("the cluster is at %s, after %s", u.request.To, workflow.Now(ctx).Sub(u.Status.Started).Round(time.Second))
	if skipped := u.skipped(); len(skipped) > 0 {
		text += "; not waited for: " + strings.Join(skipped, ", ")
	}
	return contract.Clip(text)
}
