package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

const othersGroupUpgrade = `apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: by-hand, namespace: default}
spec: {clusters: [managed], managedPolicies: [talm-c, talm-d], remediationStrategy: {maxConcurrency: 1}}
`

func TestBesideARunningTALM(t *testing.T) {
	t.Parallel()
	f := rolloutFleet{Env: h.Start(t, h.Options{})}
	site := h.Site{Name: "managed"}
	f.set = h.Set{Name: "talm", Site: site.Name, Policies: []h.Policy{{Name: "a", Wave: 10}, {Name: "b", Wave: 2}}}
	f.Hub.Apply(t, h.TALM(1))
	f.Hub.Fault(t, site.Name, "policy-never-complies", "talm-a,talm-d")
	f.Repo.Land(t, f.set)
	f.Repo.Land(t, site)
	f.awaitReplica(t, site.Name, "a", "enforce", "NonCompliant")
	require.Contains(t, f.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels(), "ztp-running")

	t.Run("APausedSiteSaysThatTALMGoesOn", func(t *testing.T) {
		f.Run(t, "site", "pause", site.Name).OK(t)
		f.Await(t, site.ID(), contract.Configuring, h.Says("paused", "TALM"))
		f.Run(t, "site", "resume", site.Name).OK(t)
	})
	t.Run("ATimeoutIsShownAndARetryStartsAgain", func(t *testing.T) {
		f.Hub.Patch(t, h.GroupUpgradeKind, "ztp-install", site.Name, `{"spec":{"remediationStrategy":{"timeout":1}}}`)
		f.Await(t, site.ID(), contract.Configuring, h.Says("ztp-install/managed", "took too long", "site retry"))
		f.awaitReplica(t, site.Name, "a", "inform", "NonCompliant")
		f.Hub.Fault(t, site.Name, "policy-never-complies", "talm-d")

		f.Run(t, "site", "retry", site.Name).OK(t)

		f.Await(t, site.ID(), contract.Ready)
		f.Hub.AwaitEnforced(t, site.Name, f.set.Replica("b"), f.set.Replica("a"))
		require.NotContains(t, f.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels(), "ztp-running")
		f.Proxy.RequireNone(t, 0, h.Writes, enforcing)
	})
	t.Run("ARolloutPassesWhatTALMEnforcesAlready", func(t *testing.T) {
		f.set.Policies = append(f.set.Policies, h.Policy{Name: "c", Wave: 20}, h.Policy{Name: "d", Wave: 30})
		f.Repo.Land(t, f.set)
		f.awaitReplica(t, site.Name, "c", "inform", "NonCompliant")
		f.awaitReplica(t, site.Name, "d", "inform", "NonCompliant")
		f.Hub.Apply(t, othersGroupUpgrade)
		f.awaitReplica(t, site.Name, "c", "enforce", "Compliant")

		f.start(t, "beside", "sites: [managed], policies: [talm-c], maxConcurrency: 1")

		f.await(t, "beside", contract.RolloutCompleted, 1, 0)
	})
	t.Run("AnAcceleratedInstallNamesItsWait", func(t *testing.T) {
		fast := h.Site{Name: "fast", Labels: map[string]string{"accelerated-ztp": "full"}}
		f.Repo.Land(t, fast)
		f.Await(t, fast.ID(), contract.Installing, h.Says("waiting for TALM to make ConfigMap fast/fast-aztp"))
		f.Repo.Land(t, h.Set{Name: "fast", Site: fast.Name, Policies: []h.Policy{{Name: "a", Wave: 1}}})
		require.NotContains(t, f.Await(t, fast.ID(), contract.Ready).Message, "not accelerated")
	})
	t.Run("ScaledToZeroItLeavesNewSitesToUs", func(t *testing.T) {
		f.Hub.Apply(t, h.TALM(0))
		next := h.Site{Name: "ours"}
		set := h.Set{Name: "ours", Site: next.Name, Policies: []h.Policy{{Name: "a", Wave: 1}}}
		f.Repo.Add(t, set)
		f.Ready(t, next)
		f.Hub.AwaitEnforced(t, next.Name, set.Replica("a"))
		require.Nil(t, f.Hub.Find(t, h.GroupUpgradeKind, "ztp-install", next.Name))
	})
}
