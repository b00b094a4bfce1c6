package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// No site has to succeed within a short deadline here, so a slow machine changes no result.
func TestRolloutsOnTwentySites(t *testing.T) {
	t.Parallel()
	f := startRolloutFleet(t, map[string]int{"canary": 3, "budget": 3, "abort": 3, "late": 2, "stale": 1, "both": 2, "talm": 4, "steps": 2})

	t.Run("ADryRunWritesNothing", f.dryRun)
	for name, test := range map[string]func(*testing.T){
		"AFailedCanaryTouchesNoOtherSite":            f.failedCanary,
		"TheBudgetPausesAndRetryFailedCompletes":     f.spentBudget,
		"AnAbortLeavesNothingEnforced":               f.abort,
		"ADeadlineLeavesNothingEnforced":             f.deadline,
		"AnOfflineOrMissingSiteIsNeverDone":          f.offlineOrMissing,
		"ASecondRolloutWaitsForABusySite":            f.twoRollouts,
		"AClusterGroupUpgradeRunsWithItsLabels":      f.clusterGroupUpgrade,
		"PoliciesFollowTheUpgradeAndSitesAnApproval": f.upgradeThenPolicies,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (f rolloutFleet) dryRun(t *testing.T) {
	const spec = "selectors: [fleet=rolling], canaries: [steps-2], policies: [change-a], maxConcurrency: 5, onStart: {addLabels: {touched: x}}"
	f.barUpgrade(t, "budget-1", true)
	f.Await(t, f.set.ID(), contract.Ready)
	mark := f.Proxy.Mark()

	require.Contains(t, f.Run(t, "rollout", "start", "--dry-run", "-f", ownRollout(t, "dry", spec)).OK(t).Stdout, "20 sites, 0 with findings")
	file := ownRollout(t, "dry", spec+", upgrade: {to: 4.19.3}, sites: [nowhere]")
	plan := h.Decode[contract.RolloutPlan](t, f.Run(t, "rollout", "start", "--dry-run", "-o", "json", "-f", file).Exits(t, 1).Stdout)

	require.Len(t, plan.Sites, 21)
	require.Equal(t, contract.PlannedSite{Name: "steps-2", Canary: true}, plan.Sites[0])
	for _, site := range plan.Sites {
		require.Equal(t, site.Name == "budget-1" || site.Name == "nowhere", len(site.Findings) > 0, "%+v", site)
	}
	f.Proxy.RequireNone(t, mark, h.Writes)
	f.Get(t, "/api/v1/rollouts/dry").Is(t, http.StatusNotFound)
	f.Get(t, "/api/v1/upgrades/steps-2").Is(t, http.StatusNotFound)
}

func (f rolloutFleet) failedCanary(t *testing.T) {
	f.Hub.Fault(t, "canary-2", "policy-never-complies", "*")
	mark := f.Proxy.Mark()
	f.start(t, "canary", "selectors: [group=canary], canaries: [canary-2], policies: [change-a], maxConcurrency: 3, "+
		"failureBudget: 100%, siteTimeout: 3s, onStart: {addLabels: {touched: x}}")

	f.await(t, "canary", contract.RolloutPaused, 0, 1)
	require.Contains(t, f.Run(t, "rollout", "approve", "canary").Exits(t, 1).Stderr, "approv")
	h.Await(t, "the refusal to show", func() error {
		status := f.await(t, "canary", contract.RolloutPaused, 0, 1)
		return h.Want(status.Refusal != nil && status.Refusal.Command == contract.CommandApprove, status)
	})
	f.Run(t, "rollout", "abort", "canary").OK(t)

	f.requireResults(t, "canary", "canary-1 pending", "canary-2 failed", "canary-3 pending")
	f.Proxy.RequireNone(t, mark, h.Writes, h.About("canary-1"))
	f.Proxy.RequireNone(t, mark, h.Writes, h.About("canary-3"))
}

func (f rolloutFleet) spentBudget(t *testing.T) {
	f.barUpgrade(t, "budget-1", true)
	f.barUpgrade(t, "budget-2", true)
	f.start(t, "budget", "selectors: [group=budget], upgrade: {to: 4.19.3}, maxConcurrency: 1, failureBudget: 1")

	paused := f.await(t, "budget", contract.RolloutPaused, 0, 2)
	require.Contains(t, paused.Message, "budget")
	require.Regexp(t, "Failures: +2 sites .*storage", f.Run(t, "rollout", "get", "budget").OK(t).Stdout)
	f.requireResults(t, "budget", "budget-1 failed", "budget-2 failed", "budget-3 pending")
	f.Get(t, "/api/v1/upgrades/budget-3").Is(t, http.StatusNotFound)

	f.barUpgrade(t, "budget-1", false)
	f.barUpgrade(t, "budget-2", false)
	f.Run(t, "rollout", "set-concurrency", "budget", "3").OK(t)
	f.Run(t, "rollout", "retry-failed", "budget").OK(t)
	f.Run(t, "rollout", "watch", "budget").OK(t)

	require.Equal(t, 3, f.await(t, "budget", contract.RolloutCompleted, 3, 0).Concurrency)
	for _, site := range []string{"budget-1", "budget-2", "budget-3"} {
		awaitSiteFree(t, f.Env, site, "4.19.3")
	}
}

// stick starts a rollout that enforces in vain on two sites, and takes the second one offline.
func (f rolloutFleet) stick(t *testing.T, group, more string) {
	t.Helper()
	f.Hub.Fault(t, group+"-1", "policy-never-complies", "*")
	f.Hub.Fault(t, group+"-2", "policy-never-complies", "*")
	mark := f.Proxy.Mark()
	f.start(t, group, "selectors: [group="+group+"], policies: [change-a], maxConcurrency: 2, failureBudget: 100%"+more)
	f.awaitBound(t, mark, group+"-1")
	f.awaitBound(t, mark, group+"-2")
	f.takeOffline(t, group+"-2")
}

func (f rolloutFleet) abort(t *testing.T) {
	f.stick(t, "abort", "")
	require.Contains(t, f.bound(t), "abort-2")
	again := ownRollout(t, "abort", "sites: [abort-3], policies: [change-a], maxConcurrency: 1")
	require.Contains(t, f.Run(t, "rollout", "start", "-f", again).Exits(t, 1).Stderr, "has not ended")

	require.Contains(t, f.Run(t, "rollout", "abort", "abort").OK(t).Stdout, "is Aborted")

	f.requireWithdrawn(t, "abort-1", "abort-2", "abort-3")
	f.awaitReplica(t, "abort-2", "a", "inform", "NonCompliant")
	f.requireResults(t, "abort", "abort-1 failed", "abort-2 failed", "abort-3 pending")
	f.Run(t, "rollout", "watch", "abort").Exits(t, 1)

	f.Run(t, "rollout", "start", "-f", again, "--wait").OK(t)
	f.requireResults(t, "abort", "abort-3 succeeded")
	h.Await(t, "the list to show only the later rollout of the name", func() error {
		list := h.Decode[[]contract.RolloutStatus](t, f.Get(t, "/api/v1/rollouts").Is(t, http.StatusOK).Body)
		list = slices.DeleteFunc(list, func(s contract.RolloutStatus) bool { return s.Name != "abort" })
		return h.Want(len(list) == 1 && list[0].Phase == contract.RolloutCompleted, list)
	})
}

func (f rolloutFleet) deadline(t *testing.T) {
	f.stick(t, "late", ", siteTimeout: 20s")
	f.await(t, "late", contract.RolloutFailed, 0, 2)
	f.requireWithdrawn(t, "late-1", "late-2")
	f.awaitReplica(t, "late-2", "a", "inform", "NonCompliant")
}

// The hub goes on saying Compliant of a site that it cannot reach.
func (f rolloutFleet) offlineOrMissing(t *testing.T) {
	f.start(t, "fresh", "sites: [stale-1], policies: [change-a], maxConcurrency: 1")
	f.await(t, "fresh", contract.RolloutCompleted, 1, 0)
	f.takeOffline(t, "stale-1")
	f.awaitReplica(t, "stale-1", "a", "inform", "Compliant")

	f.start(t, "stale", "sites: [stale-1, nowhere], policies: [change-a], maxConcurrency: 2, failureBudget: 100%, siteTimeout: 5s, "+
		"onSuccess: {addLabels: {done: x}}")

	f.Run(t, "rollout", "watch", "stale").Exits(t, 1)
	f.await(t, "stale", contract.RolloutFailed, 0, 2)
	f.requireResults(t, "stale", "nowhere failed", "stale-1 failed")
	f.requireWithdrawn(t, "stale-1")
	require.NotContains(t, f.Hub.Get(t, "ManagedCluster", "", "stale-1").GetLabels(), "done")
}

func (f rolloutFleet) twoRollouts(t *testing.T) {
	f.Hub.Fault(t, "both-1", "policy-never-complies", f.set.Root("a"))
	f.start(t, "first", "sites: [both-1], policies: [change-a], maxConcurrency: 1")
	f.awaitReplica(t, "both-1", "a", "enforce", "NonCompliant")

	// The free site is the clock: by its end the second rollout has had the time to take the busy one.
	f.start(t, "second", "selectors: [group=both], policies: [change-b], maxConcurrency: 2, onStart: {addLabels: {second: x}}")
	f.await(t, "second", contract.RolloutRolling, 1, 0)
	require.NotContains(t, f.Hub.Get(t, "ManagedCluster", "", "both-1").GetLabels(), "second")
	f.awaitReplica(t, "both-1", "a", "enforce", "NonCompliant")
	f.awaitReplica(t, "both-1", "b", "inform", "NonCompliant")

	f.Hub.ClearFault(t, "both-1", "policy-never-complies")
	f.await(t, "first", contract.RolloutCompleted, 1, 0)
	f.await(t, "second", contract.RolloutCompleted, 2, 0)
	f.Hub.AwaitEnforced(t, "both-1", f.set.Replica("a"), f.set.Replica("b"))
	f.requireWithdrawn(t, "both-1", "both-2")
}

const labellingGroupUpgrade = `apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: talm, namespace: ztp-install}
spec:
  enable: false
  clusters: [talm-1]
  clusterLabelSelectors:
    - matchExpressions: [{key: site, operator: In, values: [talm-2, talm-3]}]
  clusterSelector: [site=talm-4]
  managedPolicies: [change-b, change-a]
  remediationStrategy: {canaries: [talm-1], maxConcurrency: 2}
  actions:
    beforeEnable:
      addClusterLabels: {changing: ""}
    afterCompletion:
      addClusterLabels: {round: 4.10}
      deleteClusterLabels: {changing: ""}
      addClusterAnnotations: {example.com/note: all done}
`

func (f rolloutFleet) clusterGroupUpgrade(t *testing.T) {
	f.Hub.Fault(t, "talm-1", "policy-never-complies", f.set.Root("b"))
	f.Run(t, "rollout", "start", "-f", rolloutFile(t, labellingGroupUpgrade)).OK(t)
	require.Equal(t, 4, f.await(t, "talm", contract.RolloutPaused, 0, 0).Pending)

	f.Run(t, "rollout", "resume", "talm").OK(t)
	require.NotContains(t, f.Hub.Await(t, "ManagedCluster", "", "talm-1", labelled("changing", "")).GetLabels(), "round")
	f.Hub.ClearFault(t, "talm-1", "policy-never-complies")

	require.Contains(t, f.Run(t, "rollout", "watch", "talm").OK(t).Stdout, "Completed (4 of 4 succeeded)")
	for _, site := range []string{"talm-1", "talm-2", "talm-3", "talm-4"} {
		cluster := f.Hub.Get(t, "ManagedCluster", "", site)
		require.Equal(t, "4.10", cluster.GetLabels()["round"])
		require.NotContains(t, cluster.GetLabels(), "changing")
		require.Equal(t, "all done", cluster.GetAnnotations()["example.com/note"])
		f.Hub.AwaitEnforced(t, site, f.set.Replica("b"), f.set.Replica("a"))
		f.requireWithdrawn(t, site)
	}
	require.Contains(t, f.Run(t, "rollout", "report", "talm", "-o", "csv").OK(t).Stdout, "\ntalm-1,yes,succeeded,\n")
}

func (f rolloutFleet) upgradeThenPolicies(t *testing.T) {
	spokeFault(t, f.Env, "steps-1", "hold", "storage")
	mark := f.Proxy.Mark()
	f.start(t, "steps", "selectors: [group=steps], canaries: [steps-1], approval: true, upgrade: {to: 4.18.21}, "+
		"policies: [ztp-change/change-a], maxConcurrency: 2")
	awaitUpgrade(t, f.Env, "steps-1", contract.UpgradeOperators, upgradeSays("storage"))
	f.Proxy.RequireNone(t, mark, placing("steps-1"))

	spokeFault(t, f.Env, "steps-1", "hold", "")
	require.Equal(t, 1, f.await(t, "steps", contract.RolloutAwaitingApproval, 1, 0).Pending)
	f.Run(t, "rollout", "approve", "steps").OK(t)

	f.await(t, "steps", contract.RolloutCompleted, 2, 0)
	for _, site := range []string{"steps-1", "steps-2"} {
		awaitSiteFree(t, f.Env, site, "4.18.21")
		f.Hub.AwaitEnforced(t, site, f.set.Replica("a"))
		f.requireWithdrawn(t, site)
	}
}
