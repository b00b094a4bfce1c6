package placement

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/internal/render"
)

// chanceOf judges a Placement in a namespace to which Git binds some sets.
func chanceOf(t *testing.T, spec string, cluster Cluster, sets ...string) Chance {
	manifests := []string{
		"{apiVersion: " + policyGroup + "/v1, kind: Policy, metadata: {name: p, namespace: ztp}}",
		"{apiVersion: " + placementGroup + "/v1beta1, kind: Placement, metadata: {name: where, namespace: ztp}, spec: {" + spec + "}}",
		"{apiVersion: " + policyGroup + "/v1, kind: PlacementBinding, metadata: {name: b, namespace: ztp}, " +
			"placementRef: {kind: Placement, name: where}, subjects: [{kind: Policy, name: p}]}",
	}
	for _, set := range sets {
		manifests = append(manifests, "{apiVersion: "+placementGroup+"/v1beta2, kind: ManagedClusterSetBinding, metadata: {namespace: ztp, name: "+set+"}}")
	}
	var objects []render.Object
	for _, manifest := range manifests {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(manifest), object))
		objects = append(objects, render.Object{Unstructured: object})
	}
	for _, policy := range NewIndex([]*Outline{NewOutline(objects)}).On(cluster.WithHubLabels()) {
		return policy.Chance
	}
	return Never
}

var (
	joined   = Cluster{Labels: map[string]string{"du": "yes", "vendor": "auto-detect"}}
	reported = Cluster{
		Labels: map[string]string{"du": "yes", "vendor": "OpenShift", "openshiftVersion-major": "4"},
		Claims: map[string]string{versionClaim: "4.18.5"},
	}
)

func TestWhatComesLateIsAwaitedOnlyWhereItMatters(t *testing.T) {
	for required, want := range map[string][2]Chance{
		`labelSelector: {matchLabels: {du: "yes"}}`:                                                       {Certain, Certain},
		`labelSelector: {matchLabels: {du: "no", vendor: OpenShift}}`:                                     {Never, Never},
		`labelSelector: {matchLabels: {vendor: OpenShift}}`:                                               {Unreported, Certain},
		`labelSelector: {matchLabels: {openshiftVersion-major: "5"}}`:                                     {Unreported, NoLonger},
		`labelSelector: {matchLabels: {cloud: Other}}`:                                                    {NoLonger, NoLonger},
		`labelSelector: {matchExpressions: [{key: vendor, operator: NotIn, values: [OpenShift]}]}`:        {Unreported, NoLonger},
		`claimSelector: {matchExpressions: [{key: version.openshift.io, operator: Exists}]}`:              {Unreported, Certain},
		`claimSelector: {matchExpressions: [{key: region.open-cluster-management.io, operator: Exists}]}`: {Unreported, NoLonger},
		`celSelector: {celExpressions: [x]}`:                                                              {Unreported, HubDecides},
		`celSelector: {celExpressions: [x]}, labelSelector: {matchLabels: {du: "no"}}`:                    {Never, Never},
	} {
		spec := "predicates: [{requiredClusterSelector: {" + required + "}}]"
		assert.Equal(t, want, [2]Chance{chanceOf(t, spec, joined), chanceOf(t, spec, reported)}, required)
	}
	assert.Equal(t, HubDecides, chanceOf(t, "numberOfClusters: 1", joined))

	onVendor := render.Binding{Selectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"vendor": "Other"}}}}
	assert.True(t, MayBind(onVendor, joined))
	assert.False(t, MayBind(onVendor, reported))
}

func TestAPlacementReachesOnlyTheSetsThatAreBoundToItsNamespace(t *testing.T) {
	west := func(sets Sets) Cluster {
		return Cluster{Labels: map[string]string{clusterSetLabel: "west"}, Sets: sets}
	}
	assert.Equal(t, Certain, chanceOf(t, "", west(Sets{})), "the site waits for a binding")
	assert.Equal(t, Never, chanceOf(t, "", west(Sets{}), "east"))
	assert.Equal(t, Certain, chanceOf(t, "", west(Sets{}), "east", "west"))
	assert.Equal(t, Certain, chanceOf(t, "", west(Sets{}), "global"))
	assert.Equal(t, Never, chanceOf(t, "", west(Sets{Bound: map[string][]string{"ztp": {"east"}, "other": {"west"}}})))
	assert.Equal(t, Certain, chanceOf(t, "", west(Sets{Bound: map[string][]string{"ztp": {"west"}}}), "east"))
	assert.Equal(t, Certain, chanceOf(t, "clusterSets: [coast]", west(Sets{Selected: map[string]bool{"coast": true}}), "coast"))
}
