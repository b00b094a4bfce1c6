package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// policyInterval is how often a site looks at what no event of its own shows: a new commit, a
// root policy, and the InstallPlans on its cluster.
const policyInterval = 2 * time.Second

// messageDelay is how far a list may be behind the message of a policy that is being enforced.
const messageDelay = time.Minute

// AwaitPolicies blocks until the site should move on to another policy, or has something new to
// say. Meanwhile it times the current policy's soak, and approves its InstallPlans.
func (u *Units) AwaitPolicies(ctx context.Context, wait wire.PolicyWait) (wire.PolicyStep, error) {
	progress := startHeartbeat(ctx)
	defer progress.stop()
	if err := u.checkOperation(ctx, wait.Unit.Name, wait.Operation); err != nil {
		return wire.PolicyStep{}, err
	}
	u.Watcher.Drop(wait.Unit)
	changed, unsubscribe := u.Hub.Cache.Subscribe(wait.Unit)
	defer unsubscribe()

	judge := &policyJudge{Units: u, PolicyWait: wait}
	// Nobody watched before this moment, so a soak starts here.
	started, tended := time.Now(), time.Time{}
	for {
		if wait.Known.Enforce && (judge.operators.Of == nil || time.Since(tended) >= policyInterval) {
			if err := judge.tendOperators(ctx); err != nil {
				return wire.PolicyStep{}, err
			}
			tended = time.Now()
		}
		soaked := wait.Known.Soak > 0 && time.Since(started) >= wait.Known.Soak
		step, err := judge.step(ctx, u.Hub.Cache, soaked)
		if err == nil && outdatedBy(wait, step, time.Since(started)) {
			err = u.inTurn(ctx, wait, func() (err error) {
				step, err = judge.step(ctx, u.Hub, soaked)
				return err
			})
		}
		if err != nil || outdatedBy(wait, step, time.Since(started)) {
			return step, err
		}
		progress.report(policyProgress(wait, step))
		if err := pause(ctx, changed, policyInterval); err != nil {
			return wire.PolicyStep{}, err
		}
	}
}

// inTurn holds a look back during a burst, unless it is a new site's first. That one ends no wait, and during a bulk push
// thousands of them would pile up behind the installs that are starting, each with its heartbeats.
func (u *Units) inTurn(ctx context.Context, wait wire.PolicyWait, look func() error) error {
	if wait.Operation == nil && wait.Known.Message == "" {
		return look()
	}
	return u.Gate.Pass(ctx, activity.GetWorkerStopChannel(ctx), look)
}

// outdatedBy lets a new site's message change for a while before the workflow hears of it, so that
// a policy that passes in that time costs one activity. A rollout reports by the message.
func outdatedBy(w wire.PolicyWait, step wire.PolicyStep, waited time.Duration) bool {
	if w.Known.Enforce && len(w.Only) == 0 && waited < messageDelay {
		step.Waves.Message = w.Known.Message
	}
	return step.Configured || step.Changed || step.Frozen || !step.Waves.Same(w.Known)
}

// policyProgress is empty while the workflow's own message holds.
func policyProgress(w wire.PolicyWait, step wire.PolicyStep) contract.Progress {
	if step.Waves.Message == w.Known.Message {
		return contract.Progress{}
	}
	return contract.Progress{Message: step.Waves.Message}
}

// Enforce makes the given policy the only one that is enforced on the site, and returns it.
func (u *Units) Enforce(ctx context.Context, e wire.Enforcement) (wire.PolicyRef, error) {
	if e.Policy == (wire.PolicyRef{}) {
		return e.Policy, apply.Withdraw(ctx, u.Hub, e.Unit)
	}
	if err := u.checkOperation(ctx, e.Unit.Name, e.Operation); err != nil {
		return e.Policy, err
	}
	if err := u.checkNotFrozen(ctx, e.Unit.Name); err != nil {
		return e.Policy, err
	}
	u.logFor(e.Unit).Info("enforcing", zap.Stringer("policy", e.Policy))
	if e.Pin == "" || e.Operation == nil {
		return e.Policy, sorted(apply.Enforce(ctx, u.Hub, e.Owner, e.Policy))
	}
	pin, err := u.pinNow(ctx, e.Only, true)
	if err != nil {
		return e.Policy, err
	}
	if pin.Digest() != e.Pin {
		return e.Policy, errors.New("the rollout's policies have changed")
	}
	return e.Policy, sorted(apply.EnforceShared(ctx, u.Hub, e.Owner, policy.Sharing{
		Rollout: e.Operation.Rollout, Run: e.Operation.RosterID(), Policy: e.Policy, Content: pin.Of(e.Policy.String()).Content,
	}))
}

// FindTALM reports whether TALM configures new sites, which a pause does not stop.
func (u *Units) FindTALM(ctx context.Context, _ wire.Owner) (bool, error) { return u.RunsTALM(ctx) }

// RestartTALM has TALM start again on a site that it has given up.
func (u *Units) RestartTALM(ctx context.Context, site wire.Owner) (struct{}, error) {
	return struct{}{}, sorted(apply.RestartTALM(ctx, u.Hub, site))
}

// MarkConfigured withdraws all enforcement, labels the cluster ztp-done, and observes the result.
func (u *Units) MarkConfigured(ctx context.Context, site wire.ConfiguredSite) (wire.Look, error) {
	defer keepAlive(ctx)()
	if err := apply.MarkConfigured(ctx, u.Hub, site.Owner); err != nil {
		return wire.Look{}, sorted(err)
	}
	return u.Observe(ctx, site.Watch)
}

// MarkCluster changes the labels and annotations of the site's ManagedCluster.
func (u *Units) MarkCluster(ctx context.Context, marking wire.Marking) (struct{}, error) {
	defer keepAlive(ctx)()
	if err := u.checkOperation(ctx, marking.Unit.Name, marking.Operation); err != nil {
		return struct{}{}, err
	}
	return struct{}{}, sorted(apply.MarkCluster(ctx, u.Hub, marking.Owner, marking.Marks))
}

// SitePolicies lists the policies on a site. It reads the cache, so that looking costs the hub nothing.
func (u *Units) SitePolicies(ctx context.Context, site contract.UnitID) ([]contract.PolicyState, error) {
	defer keepAlive(ctx)()
	return policy.OnSite(ctx, u.Hub.Cache, site.Name)
}
