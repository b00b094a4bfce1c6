package kube

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parsed(t *testing.T, manifest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &object.Object))
	return object
}

func TestATemplateIsSteadyUnlessEnforcingGivesItANewAction(t *testing.T) {
	const templates = `policy-templates: [
		{objectDefinition: {kind: ConfigurationPolicy, metadata: {name: inform}, spec: {remediationAction: inform}}},
		{objectDefinition: {kind: ConfigurationPolicy, metadata: {name: only}, spec: {remediationAction: InformOnly}}},
		{objectDefinition: {kind: ConfigurationPolicy, metadata: {name: enforce}, spec: {remediationAction: Enforce}}},
		{objectDefinition: {kind: ConstraintTemplate, metadata: {name: gatekeeper}}}]`
	for action, want := range map[string][]string{
		"inform":  {"only", "gatekeeper"},
		"null":    {"only", "enforce", "gatekeeper"},
		"enforce": {"inform", "only", "enforce", "gatekeeper"},
	} {
		require.Equal(t, want, templatesIn(parsed(t, "spec: {remediationAction: "+action+", "+templates+"}")).Steady, action)
	}
}

func TestAClusterSetSelectsByLabelsOnlyIfItSaysSo(t *testing.T) {
	require.Nil(t, RecordOf(ClusterSet, parsed(t, "spec: {clusterSelector: {selectorType: ExclusiveClusterSetLabel}}")).Selection)
	for selector, want := range map[string]bool{"{}": true, "{matchLabels: {coast: east}}": true, "{matchLabels: {coast: west}}": false} {
		set := RecordOf(ClusterSet, parsed(t, "spec: {clusterSelector: {selectorType: LabelSelector, labelSelector: "+selector+"}}"))
		require.Equal(t, want, set.Selection.Selects(&Record{}, map[string]string{"coast": "east"}, nil), selector)
	}
}
