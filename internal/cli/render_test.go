package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestRenderHidesSecretsUnlessAsked(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: bmc, namespace: lab}, " +
		"stringData: {password: hunter2}, data: {user: aHVudGVyMg==}}"
	dir := folderWith(t, map[string]string{
		"a-secret.yaml": secret,
		"b-policy.yaml": "{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {name: p, namespace: lab}, " +
			"spec: {policy-templates: [{objectDefinition: " + secret + "}, {objectDefinition: {kind: Secret, data: '{{hub hunter2 hub}}'}}]}}",
		"c-manifests.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, namespace: lab}, " +
			"data: {s.yaml: '" + secret + "', other: shown}}",
		"d-plain.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: lab}, data: {other: shown}}",
	})
	for _, format := range []string{"yaml", "json"} {
		status, stdout, stderr := runOffline(t, "render", dir, "-o", format)
		require.Equal(t, exitDone, status, stderr)
		require.NotRegexp(t, "hunter2|aHVudGVyMg", stdout)
		require.Equal(t, 2, strings.Count(stdout, "shown"))
		require.Regexp(t, "3 objects.*--show-secrets", stderr)

		_, stdout, stderr = runOffline(t, "render", dir, "-o", format, "--show-secrets")
		require.Equal(t, 4, strings.Count(stdout, "hunter2"))
		require.NotContains(t, stdout, "ztpflow.io/hidden")
		require.Empty(t, stderr)
	}

	_, stdout, _ := runOffline(t, "render", dir, "-o", "json")
	var objects []unstructured.Unstructured
	require.NoError(t, json.Unmarshal([]byte(stdout), &objects))
	require.Len(t, objects, 4)
	require.Equal(t, map[string]any{"password": "(secret)", "user": "(secret)"}, objects[0].Object["data"])
	for _, object := range objects[:3] {
		require.NotEmpty(t, content.IsLabelValue(object.GetLabels()["ztpflow.io/hidden"]), "a hub must refuse %s", object.GetName())
	}
	require.Empty(t, objects[3].GetLabels())
}
