package activities

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// policyJudge remembers which policies Git places on a site, for as long as neither the commit
// nor the cluster changes.
type policyJudge struct {
	*Units
	wire.PolicyWait

	commit    string
	usesSets  bool
	cluster   placement.Cluster
	expected  []policy.Expected
	unknown   []contract.Problem
	operators policy.Operators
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
		if talm, err := j.RunsTALM(ctx); err != nil {
			return step, err
		} else if talm {
			upgrade, err := through.Get(ctx, policy.GroupUpgradeRef(j.Unit.Name))
			step.Waves, step.TALMTimedOut = j.Known.Interrupted(policy.UnderTALM(j.Unit.Name, upgrade)), policy.TimedOut(upgrade)
			return step, kube.IgnoreMissingAPI(err)
		}
	}
	if err := j.expect(ctx, cluster, through == kube.Reader(j.Hub)); err != nil {
		return step, err
	}
	var awaited []policy.Expected
	if j.Pin != "" {
		// This is read after the commit that the verdict goes by, so no later content can pass for the pinned one.
		pin, err := j.pinNow(ctx, j.Only, through == kube.Reader(j.Hub))
		if err != nil || pin.Digest() != j.Pin {
			step.Waves, step.Changed = j.Known.Interrupted(""), true
			return step, err
		}
		if awaited, err = policy.Awaited(ctx, j.Hub.Cache, pin, j.Repo, cluster); err != nil {
			return step, err
		}
	}
	if len(j.unknown) > 0 {
		step.Waves = j.Known.Interrupted("a policy file that may apply to this site has an error: " + j.unknown[0].String())
		return step, nil
	}
	walk := policy.Walk{Cluster: cluster, Only: j.Only, Last: j.Known, Soaked: soaked, Operators: j.operators, Cache: j.Hub.Cache}
	step.Waves, err = policy.ReadWaves(ctx, through, slices.Concat(awaited, j.expected), walk)
	if step.Waves.Done == (len(j.Only) == 0) {
		step.Commit, step.Contents = j.commit, policy.Contents(j.expected, step.Waves)
	}
	if err != nil || step.Waves.Done {
		return step, err
	}
	why, err := j.frozen(ctx, j.Unit.Name, false)
	if why != "" {
		// With no deadline, a new site waits out the freeze without stalling.
		step = wire.PolicyStep{Waves: step.Waves.Interrupted("nothing is enforced, since " + why), Frozen: len(j.Only) > 0}
	}
	return step, err
}

// expect goes by the newest commit, since a site's policies may come after the site.
func (j *policyJudge) expect(ctx context.Context, record *kube.Record, live bool) error {
	repo, err := j.repo(j.Repo)
	if err != nil {
		return err
	}
	commit, err := j.pinnedHead(ctx, j.Repo, live)
	if err != nil {
		return err
	}
	if commit == j.commit && !contract.AnyProvisional(j.unknown) {
		if cluster, err := j.asPlaced(ctx, record); err != nil || reflect.DeepEqual(cluster, j.cluster) {
			return err
		}
	}
	newest, err := repo.Catalog(ctx, commit)
	if err != nil {
		return err
	}
	j.commit, j.usesSets = "", newest.UsesClusterSets()
	if j.cluster, err = j.asPlaced(ctx, record); err != nil {
		return err
	}
	candidates, unknown := newest.CandidatesFor(j.cluster)
	j.commit, j.expected, j.unknown = commit, nil, contract.Errors(unknown)
	for _, c := range candidates {
		expected := policy.Expect(c.Object.Unstructured, c.PlacementKind)
		expected.Awaits = c.Awaits
		expected.HubDecides, expected.NoLonger = c.Chance == placement.HubDecides, c.Chance == placement.NoLonger
		j.expected = append(j.expected, expected)
	}
	return nil
}

func (j *policyJudge) asPlaced(ctx context.Context, record *kube.Record) (c placement.Cluster, err error) {
	c = placement.Cluster{Name: record.Name, Labels: record.Labels, Claims: record.Claims()}
	if j.usesSets {
		c.Sets.Bound, c.Sets.Selected, err = policy.ClusterSets(ctx, j.Hub.Cache, record)
	}
	return c, err
}

// tendOperators approves the InstallPlans of the current policy, which enforcing a Subscription does not, and reads how far OLM is.
func (j *policyJudge) tendOperators(ctx context.Context) error {
	at := kube.Ref(kube.Policy, j.Unit.Name, j.Known.Current.Namespace+"."+j.Known.Current.Name)
	replica, err := j.Hub.Cache.Get(ctx, at)
	if j.operators = (policy.Operators{}); replica == nil || !replica.Enforces() || len(replica.Subscriptions) == 0 {
		return kube.IgnoreMissingAPI(err)
	}
	if why, err := j.frozen(ctx, j.Unit.Name, false); why != "" || err != nil {
		return err
	}
	j.operators.Of = replica
	// A cluster that is out of reach is no reason to stop waiting.
	if err := j.approveAndRead(ctx, replica.Subscriptions); err != nil {
		j.operators.Failure = err.Error()
	}
	return nil
}

func (j *policyJudge) approveAndRead(ctx context.Context, subscriptions []kube.Subscription) error {
	cluster, err := NewUpgrades(j.Environment).connect(ctx, j.Unit.Name)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, s := range subscriptions {
		olm, err := cluster.ReadOperator(ctx, s.Namespace, s.Name)
		if err != nil {
			return err
		}
		if olm.Plan != nil && !olm.IsAt(s.Pinned) {
			plan, err := cluster.ApprovePlan(ctx, s.Namespace, s.Name)
			if err != nil {
				return err
			}
			j.logFor(j.Unit).Info("approved an InstallPlan", zap.Stringer("subscription", s), zap.String("plan", plan))
		}
		if !policy.MustSettle(s, len(j.Only) > 0) {
			continue
		}
		j.operators.Installed = append(j.operators.Installed, olm.InstalledCSV())
		if left := olm.Unsettled(s.Pinned); left != "" && j.operators.Unsettled == "" {
			j.operators.Unsettled = fmt.Sprintf("the Subscription %s: %s", s, left)
		}
	}
	return nil
}
