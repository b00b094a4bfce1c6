package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestEveryBasePassesADryRunOnTheServer(t *testing.T) {
	if !h.Stock(t) {
		t.Skip("the sandbox does not check Deployments")
	}
	kustomize := need.Program(t, "kustomize")
	e := h.Shared(t)
	dryRun := func(object *unstructured.Unstructured) {
		_, err := e.Hub.Resource(object.GetAPIVersion()+"/"+object.GetKind(), object.GetNamespace()).
			Apply(t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "dry-run", Force: true, DryRun: []string{metav1.DryRunAll}})
		require.NoError(t, err, "%s %s", object.GetKind(), object.GetName())
	}
	volume, err := os.ReadFile(filepath.Join(need.Root(t), "deploy", "single", "volume.yaml"))
	require.NoError(t, err)
	claim := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal(volume, claim))
	dryRun(claim)
	for base, want := range map[string]int{"single": 1, "replicated": 2, "observe": 1} {
		pods := 0
		built := h.Run(t, nil, kustomize, "build", filepath.Join(need.Root(t), "deploy", base)).OK(t).Stdout
		for document := range strings.SplitSeq(built, "\n---\n") {
			object := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal([]byte(document), object))
			// A pod is admitted only once its account exists.
			if object.GetKind() == "ServiceAccount" {
				e.Hub.Apply(t, document)
			}
			dryRun(object)
			// Pod security is enforced on pods, and not on what makes them.
			if template, found, _ := unstructured.NestedMap(object.Object, "spec", "template"); found {
				pod := &unstructured.Unstructured{Object: template}
				pod.SetAPIVersion("v1")
				pod.SetKind("Pod")
				pod.SetNamespace(object.GetNamespace())
				pod.SetName(object.GetName())
				dryRun(pod)
				pods++
			}
		}
		require.Equal(t, want, pods, base)
	}
}
