package activities

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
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
	started, approved, obstacle := time.Now(), time.Time{}, ""
	for {
		soaked := wait.Known.Soak > 0 && time.Since(started) >= wait.Known.Soak
		step, err := judge.step(ctx, u.Hub.Cache, soaked)
		if err == nil && outdatedBy(wait, step, time.Since(started)) {
			step, err = judge.step(ctx, u.Hub, soaked)
		}
		if err != nil || outdatedBy(wait, step, time.Since(started)) {
			return step, err
		}
		if wait.Known.Enforce && time.Since(approved) >= policyInterval {
			approved, obstacle = time.Now(), ""
			// A cluster that is out of reach is no reason to stop waiting, so a failure only shows in the progress.
			if err := u.approve(ctx, wait); err != nil {
				obstacle = "; cannot approve its InstallPlans: " + err.Error()
			}
		}
		progress.report(policyProgress(wait, step, obstacle))
		if err := pause(ctx, changed, policyInterval); err != nil {
			return wire.PolicyStep{}, err
		}
	}
}

// outdatedBy lets a new site's message change for a while before the workflow hears of it, so that
// a policy that passes in that time costs one activity. A rollout reports by the message.
func outdatedBy(w wire.PolicyWait, step wire.PolicyStep, waited time.Duration) bool {
	if w.Known.Enforce && len(w.Only) == 0 && waited < messageDelay {
		step.Waves.Message = w.Known.Message
	}
	return step.Configured || !step.Waves.Same(w.Known)
}

// policyProgress is empty while the workflow's own message holds.
func policyProgress(w wire.PolicyWait, step wire.PolicyStep, obstacle string) contract.Progress {
	if obstacle == "" && step.Waves.Message == w.Known.Message {
		return contract.Progress{}
	}
	return contract.Progress{Message: contract.Clip(step.Waves.Message + obstacle)}
}

// policyJudge remembers which policies Git places on a site, for as long as neither the commit
// nor the cluster changes.
type policyJudge struct {
	*Units
	wire.PolicyWait

	commit, clusterVersion string
	expected               []policy.Expected
	unknown                []contract.Problem
}

func (j *policyJudge) step(ctx context.Context, through kube.Reader, soaked bool) (wire.PolicyStep, error) {
	step := wire.PolicyStep{Deadline: j.Deadlines.Policy}
	cluster, err := through.Get(ctx, kube.ClusterRef(j.Unit.Name))
	if err != nil {
		return step, err
	}
	if cluster == nil {
		step.Waves = j.Known.Interrupted("ManagedCluster " + j.Unit.Name + " does not exist")
		return step, nil
	}
	if len(j.Only) == 0 {
		if step.Configured = cluster.Configured(); step.Configured {
			return step, nil
		}
		if talm, err := j.RunsTALM(ctx); talm || err != nil {
			const why = "TALM runs on this hub and enforces the site's policies; waiting for it to label the cluster ztp-done"
			step.Waves = j.Known.Interrupted(why)
			return step, err
		}
	}
	if err := j.expect(ctx, cluster, through == kube.Reader(j.Hub)); err != nil {
		return step, err
	}
	if len(j.unknown) > 0 {
		step.Waves = j.Known.Interrupted("a policy file that may apply to this site has an error: " + j.unknown[0].String())
		return step, nil
	}
	walk := policy.Walk{Cluster: cluster, Only: j.Only, Last: j.Known, Soaked: soaked}
	step.Waves, err = policy.ReadWaves(ctx, through, j.expected, walk)
	return step, err
}

// expect goes by the newest commit, since a site's policies may come after the site.
func (j *policyJudge) expect(ctx context.Context, cluster *kube.Record, live bool) error {
	repo, err := j.repo(j.Repo)
	if err != nil {
		return err
	}
	commit, err := j.pinnedHead(ctx, j.Repo, live)
	if err != nil || commit == j.commit && cluster.ResourceVersion == j.clusterVersion && !contract.AnyProvisional(j.unknown) {
		return err
	}
	newest, err := repo.Catalog(ctx, commit)
	if err != nil {
		return err
	}
	policies, unknown := newest.PoliciesFor(placement.Cluster{Name: cluster.Name, Labels: cluster.Labels})
	j.commit, j.clusterVersion, j.expected, j.unknown = commit, cluster.ResourceVersion, nil, contract.Errors(unknown)
	for _, placed := range policies {
		j.expected = append(j.expected, policy.Expect(placed.Object.Unstructured, placed.PlacementKind))
	}
	return nil
}

// approve approves the InstallPlans of the current policy, which enforcing a Subscription does not.
func (u *Units) approve(ctx context.Context, wait wire.PolicyWait) error {
	subscriptions, err := policy.EnforcedSubscriptions(ctx, u.Hub, wait.Unit.Name, wait.Known.Current)
	if len(subscriptions) == 0 {
		return err
	}
	cluster, err := NewUpgrades(u.Environment).connect(ctx, wait.Unit.Name)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, subscription := range subscriptions {
		plan, err := cluster.ApprovePlan(ctx, subscription.Namespace, subscription.Name)
		if err != nil {
			return err
		}
		if plan != "" {
			u.logFor(wait.Unit).Info("approved an InstallPlan", zap.Stringer("subscription", subscription), zap.String("plan", plan))
		}
	}
	return nil
}

// Enforce makes the given policy the only one that is enforced on the site, and returns it.
func (u *Units) Enforce(ctx context.Context, e wire.Enforcement) (wire.PolicyRef, error) {
	if e.Policy == (wire.PolicyRef{}) {
		return e.Policy, apply.Withdraw(ctx, u.Hub, e.Unit)
	}
	if err := u.checkOperation(ctx, e.Unit.Name, e.Operation); err != nil {
		return e.Policy, err
	}
	u.logFor(e.Unit).Info("enforcing", zap.Stringer("policy", e.Policy))
	return e.Policy, sorted(apply.Enforce(ctx, u.Hub, e.Owner, e.Policy))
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
