package hub_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// siteTrackedByLabel is a site of an Argo CD whose application.instanceLabelKey is the given one.
func siteTrackedByLabel(t *testing.T, key string) *fixture {
	f := newFixture(t, contract.KindSite)
	objects := f.objects(edited(siteYAML, ", networking: null", ""))
	for _, object := range slices.Backward(objects) {
		resource, err := f.outsider.Resource(f.Context(), object.Ref().ObjectKind, object.GetNamespace())
		require.NoError(f, err)
		kube.SetLabel(object.Unstructured, key, f.name)
		_, err = resource.Apply(f.Context(), object.GetName(), object.Unstructured, metav1.ApplyOptions{FieldManager: "argocd-controller"})
		require.NoError(f, err)
	}
	f.install()
	f.control(theCluster, `metadata: {labels: {ztp-done: ""}}`)
	f.serve(kube.Application)
	f.create(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NAME, namespace: NAME}
spec: {syncPolicy: {automated: {prune: true}}}
status:
  resources:
  - {version: v1, kind: Secret, namespace: NAME, name: bmc}
  - {group: cluster.open-cluster-management.io, version: v1, kind: ManagedCluster, name: NAME}`)
	return f
}

func TestASiteThatArgoCDTracksByAnyLabelIsLeftAloneUntilItIsAdopted(t *testing.T) {
	for _, key := range []string{"argocd.argoproj.io/instance", "example.com/application"} {
		t.Run(key, func(t *testing.T) {
			f := siteTrackedByLabel(t, key)
			changed := edited(siteYAML, "rack: a", "rack: b")
			require.Contains(t, f.apply(changed).TrackedBy, "Argo CD application")
			require.Equal(t, "a", f.value(theCluster, "metadata", "labels", "rack"))
			require.Contains(t, f.adopt(siteYAML).Refusal, f.named("Application NAME/NAME could still change or delete"))
			require.Empty(t, f.takeWrites())
			cluster, err := f.outsider.Fetch(t.Context(), kube.ClusterRef(f.name))
			require.NoError(t, err)
			require.True(t, kube.RecordOfMetadata(kube.ManagedCluster, cluster).Tracked)

			f.control(kube.Ref(kube.Application, "NAME", "NAME"), `spec: {syncPolicy: null}`)
			require.Equal(t, wire.Adopted{Objects: 8}, f.adopt(siteYAML))
			for _, object := range f.objects(siteYAML) {
				require.NotContains(t, f.value(object.Ref(), "metadata", "labels"), key, "deleting the application would delete it")
			}
			require.Empty(t, f.apply(changed).TrackedBy)
			require.Equal(t, "b", f.value(theCluster, "metadata", "labels", "rack"))
		})
	}
}

func TestAnApplicationThatListsAnObjectIsAThreatWhateverItsMarkSays(t *testing.T) {
	f := argoSite(t, false)
	f.serve(kube.Application)
	f.create(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NAME-renamed, namespace: NAME}
spec: {syncPolicy: {automated: {}}}
status: {resources: [{group: cluster.open-cluster-management.io, version: v1, kind: ManagedCluster, name: NAME}]}`)
	require.Contains(t, f.adopt(siteYAML).Refusal, f.name+"-renamed")
}
