package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestTheSimulatedIBUFitsTheRealCRDAndRefusesTheSame(t *testing.T) {
	crd, err := os.ReadFile(filepath.Join(need.Shared(t, "crds/optional/spoke"), "imagebasedupgrades.lca.openshift.io.yaml"))
	require.NoError(t, err)
	e, ctx := h.Shared(t), t.Context()
	e.Hub.Apply(t, string(crd))
	ibus := func(config *rest.Config, err error) dynamic.ResourceInterface {
		require.NoError(t, err)
		config.QPS = -1
		return dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "lca.openshift.io", Version: "v1", Resource: "imagebasedupgrades"})
	}
	served := ibus(clientcmd.BuildConfigFromFlags("", e.Hub.Kubeconfig))
	h.Await(t, "the CRD", func() error {
		_, err := served.List(ctx, metav1.ListOptions{})
		return err
	})
	fleet, err := spokes.Start(spokes.Options{Step: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Close()) })
	edit := func(api dynamic.ResourceInterface, spec string, dryRun ...string) error {
		_, err := api.Patch(ctx, "upgrade", types.MergePatchType, []byte(`{"spec":{`+spec+`}}`), metav1.PatchOptions{DryRun: dryRun})
		return err
	}
	const prep, upgrade, rollback = `"stage":"Prep","seedImageRef":{"image":"seed","version":"4.20.2"}`, `"stage":"Upgrade"`, `"stage":"Rollback"`
	// A simulated spoke has no dry run of these patches, so each gets a new one.
	spokeAfter := func(edits []string) dynamic.ResourceInterface {
		fleet.Remove("s")
		require.NoError(t, fleet.Add("s", spokes.Spec{Version: "4.18.20"}))
		kubeconfig, _ := fleet.Kubeconfig("s")
		simulated := ibus(clientcmd.RESTConfigFromKubeConfig(kubeconfig))
		for _, spec := range edits {
			require.NoError(t, edit(simulated, spec))
			for fleet.Advance("s") {
			}
		}
		return simulated
	}
	for _, edits := range [][]string{nil, {`"stage":"Prep"`}, {prep}, {prep, upgrade}, {prep, upgrade, rollback}} {
		object, err := spokeAfter(edits).Get(ctx, "upgrade", metav1.GetOptions{})
		require.NoError(t, err)
		_ = served.Delete(ctx, "upgrade", metav1.DeleteOptions{})
		object.SetResourceVersion("")
		created, err := served.Create(ctx, object, metav1.CreateOptions{FieldValidation: "Strict"})
		require.NoError(t, err)
		created.Object["status"] = object.Object["status"]
		_, err = served.UpdateStatus(ctx, created, metav1.UpdateOptions{FieldValidation: "Strict"})
		require.NoError(t, err)
		for _, spec := range []string{
			prep, upgrade, rollback, `"stage":"Idle","seedImageRef":null`, `"seedImageRef":null`, `"oadpContent":[]`, `"extraManifests":[{"name":"a"}]`,
			`"autoRollbackOnFailure":{"initMonitorTimeoutSeconds":60}`, `"stage":"Idle","seedImageRef":{"image":"a b"}`,
		} {
			wanted, got := edit(served, spec, metav1.DryRunAll), edit(spokeAfter(edits), spec)
			require.Equal(t, apierrors.ReasonForError(wanted), apierrors.ReasonForError(got), "%s after %s: %v", spec, edits, wanted)
		}
	}
}
