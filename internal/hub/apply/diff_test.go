package apply

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestADiffNamesEachFieldAndShowsNoSecret(t *testing.T) {
	const policy = `{kind: Policy, metadata: {resourceVersion: "1"}, spec: {size: 1, text: "a\nb\nc\n", manifest: "kind:  'Secret'\ndata: {k: old}",
  templates: [{kind: Secret, type: Opaque, stringData: {password: old}}]}}`
	after := strings.NewReplacer(`"1"`, `"2"`, "size: 1", "on_call: true", `\nb`, `\nB`, "old", "new", "}}]", "}}, {kind: Secret, data: {key: new}}]").Replace(policy)
	var was, is unstructured.Unstructured
	require.NoError(t, errors.Join(yaml.Unmarshal([]byte(policy), &was), yaml.Unmarshal([]byte(after), &is)))
	require.Equal(t, []FieldChange{
		{"spec.manifest", masked, masked},
		{"spec.on_call", "", "true"},
		{"spec.size", "1", ""},
		{"spec.templates[0].stringData.password", masked, masked},
		{"spec.templates[1].data.key", "", masked},
		{"spec.templates[1].kind", "", `"Secret"`},
		{"spec.text", `"b\n"`, `"B\n"`},
	}, Diff(&was, &is))
}
