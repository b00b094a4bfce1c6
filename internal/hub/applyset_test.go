package hub_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const pruning = "pruneObjectBehavior: DeleteAll"

func TestASetWaitsForItsNamespace(t *testing.T) {
	f := newFixture(t, contract.KindPolicySet)
	changes := f.apply(policyYAML("a", ""), bindingYAML("a"))
	require.Equal(t, []string{f.named("Namespace NAME does not exist")}, changes.Waiting)
	require.Equal(t, []wire.Need{{Object: f.at(theNamespace)}}, changes.Needs)
}

func TestARenamedPolicyLeavesNoOrphan(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("old", ""), policyYAML("same", ""), bindingYAML("old", "same"))
	f.apply(policyYAML("new", ""), policyYAML("same", ""), bindingYAML("new", "same"))
	require.Equal(t, []string{"PATCH policies/new", "PATCH placementbindings/binding", "DELETE policies/old"}, f.takeWrites())
}

func TestNothingIsDeletedWhilePartOfASetIsUnreadable(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("a", ""), policyYAML("b", ""))
	request := f.request(policyYAML("a", ""))
	request.Partial = true
	require.Empty(t, f.run(request).Held)
	require.Empty(t, f.takeWrites())
}

func TestAPolicyThatWouldPruneIsHeldAndStaysPlacedUntilConfirmed(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("a", ""), policyYAML("prunes", pruning), bindingYAML("a", "prunes"))
	request := f.request(policyYAML("a", ""), bindingYAML("a"))
	request.Prune = "for another set of objects"
	changes := f.run(request)
	require.Empty(t, f.takeObjectWrites(), "it stays in the binding too")
	require.Equal(t, []contract.ObjectRef{f.at(thePolicy("prunes"))}, changes.Dropped)
	require.Contains(t, changes.Held[0], "--mode prune")

	request.Prune = changes.DroppedID
	require.Empty(t, f.run(request).Held)
	require.Equal(t, []string{"PATCH placementbindings/binding", "DELETE policies/prunes"}, f.takeObjectWrites())
}

func TestTheBindingAndPlacementOfAPruningPolicyAreHeldWithIt(t *testing.T) {
	f := newSet(t)
	other := `{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: NAME}}`
	f.apply(policyYAML("prunes", pruning), bindingYAML("prunes"), secretsYAML, other)
	require.Len(t, f.apply(other).Dropped, 5, "a Secret is held too, since anything may depend on it")
	require.Empty(t, f.takeObjectWrites())
}

func replicaYAML(f *fixture, cluster string) string {
	// The hub copies every label and annotation of the root, ours included.
	return strings.ReplaceAll(`apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: NAME.a
  namespace: CLUSTER
  labels: {policy.open-cluster-management.io/root-policy: NAME.a, ztpflow.io/unit: `+kube.UnitLabel(f.owner.Unit)+`}
  annotations: {ztpflow.io/unit: `+f.owner.Unit.String()+`, `+kube.AnnotationContent+`: "`+f.value(thePolicy("a"), "metadata", "annotations", kube.AnnotationContent).(string)+`"}
spec: {disabled: false, remediationAction: inform, policy-templates: []}`, "CLUSTER", cluster)
}

func TestACopyOfOurLabelsIsNeverTakenForOurs(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("a", ""))
	f.create(replicaYAML(f, "NAME"), edited(replicaYAML(f, "NAME"), "name: NAME.a", "name: copy", kube.LabelRootPolicy+": NAME.a, ", ""))
	f.apply(policyYAML("a", ""))
	require.Empty(t, f.takeWrites())
	f.writeTombstone(contract.ModeDelete)
	require.Equal(t, []string{"DELETE policies/a"}, f.tearDown())
}

func TestAVerdictFromBeforeAnEditDoesNotCountAfterIt(t *testing.T) {
	f := newSet(t)
	f.create(`{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: NAME}, spec: {hubAcceptsClient: true}}`)
	f.control(theCluster, `status: {conditions: [{type: ManagedClusterConditionAvailable, status: "True"}]}`)
	replica := thePolicy("NAME.a")
	report := func(event string) {
		f.control(replica, `status: {compliant: Compliant, details: [{templateMeta: {name: config}, compliant: Compliant, history: [{eventName: `+event+`}]}]}`)
	}
	// Each reading starts from nothing, as that of a site that was not watching during the edit.
	judge := func(manifest string) wire.Waves {
		cluster, err := f.hub.Get(t.Context(), kube.ClusterRef(f.name))
		require.NoError(t, err)
		waves, err := policy.ReadWaves(t.Context(), f.hub, []policy.Expected{policy.Expect(f.objects(manifest)[0].Unstructured, "PlacementRule")}, policy.Walk{Cluster: cluster})
		require.NoError(t, err)
		return waves
	}
	before, after := policyYAML("a", "severity: low"), policyYAML("a", "severity: high")
	f.apply(before)
	f.create(replicaYAML(f, "NAME"))
	report("first")
	require.True(t, judge(before).Done)
	require.Contains(t, judge(after).Message, "does not have its latest content")

	f.apply(after)
	require.Contains(t, judge(after).Message, "copy its latest content")
	f.control(replica, `metadata: {annotations: {`+kube.AnnotationContent+`: "`+policy.ContentOf(f.objects(after)[0].Unstructured)+`"}}`)
	require.Contains(t, judge(after).Message, "predates")
	f.apply(edited(after, `wave: "1"`, `wave: "2"`))
	require.Contains(t, judge(after).Message, "predates", "a later edit of something else forgets nothing")

	report("second")
	require.True(t, judge(after).Done)
	f.apply(edited(after, `wave: "1"`, `wave: "2"`))
	require.Empty(t, f.takeWrites())
}

func TestAPlacementIsHeldWhileABindingPlacesAPruningPolicyThroughIt(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("prunes", pruning), bindingYAML("prunes"))
	_, bindingAlone, _ := strings.Cut(bindingYAML("prunes"), "\n---\n")
	require.Equal(t, []contract.ObjectRef{kube.Ref(kube.PlacementRule, f.name, "rule")}, f.apply(policyYAML("prunes", pruning), bindingAlone).Dropped)
	require.Empty(t, f.takeObjectWrites())
}
