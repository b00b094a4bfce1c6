package hub_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// enforcedYAML always enforces on the one cluster of the tier "few". Three more have the tier "many".
const enforcedYAML = `apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: p, namespace: NAME}
spec:
  disabled: false
  remediationAction: enforce
  policy-templates:
    - objectDefinition:
        metadata: {name: config}
        spec: {severity: low, object-templates: [{objectDefinition: {apiVersion: v1, kind: Namespace, metadata: {name: logs}, extra: 1}}]}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: where, namespace: NAME}
spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {fleet: NAME, tier: few}}}}]}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: binding, namespace: NAME}
placementRef: {kind: Placement, name: where}
subjects: [{kind: Policy, name: p}]`

func newFleet(t *testing.T) *fixture {
	f := newSet(t)
	for i, tier := range []string{"few", "many", "many", "many", "many"} {
		done := ", ztp-done: ''"
		if i == 4 {
			done = ""
		}
		f.create(fmt.Sprintf(`{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, spec: {},
metadata: {name: NAME-%d, labels: {fleet: NAME, tier: %s%s}}}`, i, tier, done))
		f.awaitCached(kube.ClusterRef(fmt.Sprint("NAME-", i)))
	}
	return f
}

func (f *fixture) limited(manifests ...string) apply.Request {
	request := f.request(manifests...)
	request.MaxEnforced = 2
	return request
}

func TestAChangeToAnAlwaysEnforcingPolicyIsHeldByWhatItDoesToTheFleet(t *testing.T) {
	few := enforcedYAML
	many, all := edited(few, "tier: few", "tier: many"), edited(few, ", tier: few", "")
	inform := func(yaml string) string { return edited(yaml, "Action: enforce", "Action: inform") }
	prunes := func(yaml string) string { return edited(yaml, "severity: low", "pruneObjectBehavior: DeleteAll") }
	disabled := func(yaml string) string { return edited(yaml, "disabled: false", "disabled: true") }
	inSet := func(yaml, set string) string {
		return edited(yaml, "{predicates", "{clusterSets: ["+set+"], predicates")
	}
	const throughSet = "[{kind: PolicySet, name: s}]\n---\n{apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, metadata: {name: s, namespace: NAME}, spec: {policies: [p]}}"
	const acts3, deletes = "would act on 3 installed sites", "would delete objects on 1 installed site"
	for name, c := range map[string]struct{ before, after, held string }{
		"made for few":              {"", few, ""},
		"made for many":             {"", many, acts3},
		"made to inform":            {"", inform(all), ""},
		"made through a PolicySet":  {"", edited(many, "[{kind: Policy, name: p}]", throughSet), acts3},
		"made with no binding yet":  {"", edited(few, "name: p}]", "name: q}]"), "installed sites at once"},
		"turned to enforce":         {inform(many), many, acts3},
		"turned in its template":    {inform(many), edited(many, "  remediationAction: enforce\n", "", "severity: low", "remediationAction: Enforce"), acts3},
		"turned by its binding":     {inform(many), inform(many) + "\nbindingOverrides: {remediationAction: enforce}", acts3},
		"turned and narrowed":       {inform(all), few, "would act on 4 installed sites"},
		"turned to inform":          {many, inform(many), ""},
		"enabled":                   {disabled(many), many, acts3},
		"edited":                    {many, edited(many, "extra: 1", "extra: 2"), acts3},
		"edited by losing a field":  {many, edited(many, ", extra: 1", ""), acts3},
		"widened by losing a label": {few, all, acts3},
		"widened a little":          {many, all, ""},
		"widened beyond labels":     {edited(many, "{predicates", "{numberOfClusters: 1, predicates"), many, acts3},
		"moved from an empty set":   {inSet(many, "canary"), inSet(many, "global"), acts3},
		"freed of a dependency":     {edited(many, "- objectDefinition:", "- extraDependencies: [{name: a}]\n      objectDefinition:"), many, acts3},
		"narrowed":                  {all, few, ""},
		"relabelled":                {many, edited(many, "name: p, namespace: NAME", "name: p, namespace: NAME, labels: {a: b}"), ""},
		"pruning and narrowed":      {prunes(all), prunes(many), deletes},
		"pruning and disabled":      {prunes(few), disabled(prunes(few)), deletes},
		"pruning and renamed":       {prunes(few), edited(prunes(few), "name: config", "name: other"), deletes},
		"pruning another object":    {prunes(few), edited(prunes(few), "name: logs", "name: other"), deletes},
		"pruning and edited":        {prunes(few), edited(prunes(few), "extra: 1", "extra: 2"), ""},
		"pruning and informing":     {prunes(few), inform(prunes(few)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			if c.before != "" {
				f.accept(f.limited(c.before))
			}
			changes := f.run(f.limited(c.after))
			if c.held != "" {
				require.Len(t, changes.Unaccepted, 1)
				require.Contains(t, changes.Waiting[0], c.held)
				require.Empty(t, f.takeObjectWrites())
				changes = f.accept(f.limited(c.after))
			}
			require.Empty(t, changes.Waiting)
			require.NotEmpty(t, f.takeObjectWrites())
			require.Empty(t, f.run(f.limited(c.after)).Waiting, "what is on the hub needs no second acceptance")
		})
	}
}

func TestAValueThatAnAlwaysEnforcingPolicyReadsIsHeldLikeAnEditOfIt(t *testing.T) {
	f := newFleet(t)
	policies := f.limited(edited(enforcedYAML, "tier: few", "tier: many", "extra: 1", `extra: '{{hub fromConfigMap "" "values" "vlan" hub}}'`))
	f.accept(policies)
	for _, object := range policies.Objects {
		f.awaitCached(object.Ref())
	}
	f.owner = f.enrol(contract.Resources("fleet", f.name))
	const values = `{apiVersion: v1, kind: ConfigMap, metadata: {name: values, namespace: NAME}, data: {vlan: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: unread, namespace: NAME}, data: {vlan: a}}`
	f.run(f.limited(values))
	require.Empty(t, f.run(f.limited(edited(values, "vlan: a", "vlan: a, more: b"))).Waiting)

	require.Contains(t, f.run(f.limited(edited(values, "vlan: a", "vlan: b"))).Waiting[0], "would act on 3 installed sites")
	require.Equal(t, []string{"PATCH configmaps/unread"}, f.takeWrites())
}

func TestOnePausedSiteIsEnoughToHoldAnAlwaysEnforcingPolicy(t *testing.T) {
	f := newFleet(t)
	site := f.enrol(contract.Site(f.name + "-0"))
	require.NoError(t, install.SetPaused(t.Context(), f.hub, site, true))
	ledger, err := store.ReadLedger(t.Context(), f.hub, site.Unit)
	require.NoError(t, err)
	require.NoError(t, ledger.AwaitCached(t.Context(), f.hub))
	require.Contains(t, f.run(f.limited(enforcedYAML)).Waiting[0], "of which 1 is paused ("+site.Unit.Name+")")
}

func TestAnotherUnitsPlacementCannotWidenAnAlwaysEnforcingPolicy(t *testing.T) {
	f := newFleet(t)
	objects := f.objects(enforcedYAML)
	policies, placement := f.limited(enforcedYAML), f.limited(enforcedYAML)
	placement.Owner, placement.Objects, policies.Objects = f.enrol(contract.Resources("fleet", f.name)), objects[1:2], append(objects[:1:1], objects[2])
	f.run(placement)
	f.awaitCached(objects[1].Ref())
	require.Empty(t, f.run(policies).Waiting)
	f.awaitCached(objects[0].Ref(), objects[2].Ref())

	placement.Objects = f.objects(edited(enforcedYAML, "tier: few", "tier: many"))[1:2]
	require.Contains(t, f.run(placement).Waiting[0], "would act on 3 installed sites")
}

func TestLabelsAreHeldThatWouldPruneASiteOrWidenAPolicyToMany(t *testing.T) {
	set, site := newFleet(t), installedSite(t)
	place := func(manifests string) {
		request := set.limited(manifests)
		set.accept(request)
		for _, object := range request.Objects {
			site.awaitCached(object.Ref())
		}
	}
	inTier := func(tier string) apply.Request {
		return site.limited(edited(siteYAML, "rack: a", set.named("rack: a, fleet: NAME, tier: "+tier)))
	}
	place(edited(enforcedYAML, "severity: low", "pruneObjectBehavior: DeleteAll"))

	crowd := inTier("few")
	crowd.LabelsInGit = allInTier("few")
	require.Contains(t, site.run(crowd).Held[0], "on more than 2 further installed sites")
	require.Nil(t, site.value(theCluster, "metadata", "labels", "tier"))
	require.Empty(t, site.run(inTier("few")).Held)

	require.Contains(t, site.run(inTier("many")).Held[0], "would delete that policy's objects")
	require.Contains(t, site.run(site.limited(siteYAML)).Held[0], "would delete that policy's objects")
	require.Equal(t, "few", site.value(theCluster, "metadata", "labels", "tier"))
	site.accept(inTier("many"))
	require.Equal(t, "many", site.value(theCluster, "metadata", "labels", "tier"))
}

func allInTier(tier string) func(string) map[string]string {
	return func(string) map[string]string { return map[string]string{"tier": tier} }
}

func TestAPlacementIsHeldByTheLabelsThatTheSameCommitGivesOrTakes(t *testing.T) {
	f := newFleet(t)
	f.run(f.limited(enforcedYAML))
	request := f.limited(edited(enforcedYAML, "tier: few", "tier: new"))
	request.LabelsInGit = allInTier("new")
	require.Contains(t, f.run(request).Waiting[0], "would act on 3 installed sites")

	site := installedSite(t)
	site.awaitCached(theCluster)
	cluster, err := site.hub.Cache.Get(t.Context(), site.at(theCluster))
	require.NoError(t, err)
	future := policy.Limit{LabelsInGit: request.LabelsInGit}.FutureLabels(cluster)
	require.NotContains(t, future, "rack", "Git has dropped it")
	require.Contains(t, future, kube.LabelDone)
}

func TestAConfirmedPruneOfAnEnforcingPolicyNeedsNoAcceptance(t *testing.T) {
	f := newFleet(t)
	both := edited(enforcedYAML, "severity: low", "pruneObjectBehavior: DeleteAll", "name: p}]", "name: p}, {kind: Policy, name: kept}]")
	request := f.limited(both, policyYAML("kept", ""))
	f.run(request)
	for _, object := range request.Objects {
		f.awaitCached(object.Ref())
	}
	request.Objects = f.objects(edited(both, "{kind: Policy, name: p}, ", ""), policyYAML("kept", ""))[1:]
	request.Prune = f.run(request).DroppedID
	require.True(t, f.exists(thePolicy("p")))

	require.Empty(t, f.run(request).Held)
	require.False(t, f.exists(thePolicy("p")))
}
