package hub_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// byArgo puts objects on the hub as Argo CD does, on the client's side or on the server's.
func (f *fixture) byArgo(serverSide bool, manifests ...string) {
	f.Helper()
	objects := f.objects(edited(strings.Join(manifests, "\n---\n"), ", networking: null", ""))
	// The namespace is the last of a site's manifests.
	slices.Reverse(objects)
	for _, object := range objects {
		resource, err := f.outsider.Resource(f.Context(), object.Ref().ObjectKind, object.GetNamespace())
		require.NoError(f, err)
		if serverSide {
			kube.SetAnnotation(object.Unstructured, kube.AnnotationArgoTracking, f.name+":/"+object.GetKind()+":"+object.GetName())
			_, err = resource.Apply(f.Context(), object.GetName(), object.Unstructured, metav1.ApplyOptions{FieldManager: "argocd-controller"})
		} else {
			kube.SetLabel(object.Unstructured, kube.LabelArgoInstance, f.name)
			applied, _ := json.Marshal(object.Object)
			kube.SetAnnotation(object.Unstructured, kube.AnnotationLastApplied, string(applied))
			_, err = resource.Create(f.Context(), object.Unstructured, metav1.CreateOptions{FieldManager: "argocd-application-controller"})
		}
		require.NoError(f, err)
	}
}

func argoSite(t *testing.T, serverSide bool) *fixture {
	f := newFixture(t, contract.KindSite)
	f.byArgo(serverSide, siteYAML)
	f.install()
	f.control(theCluster, `metadata: {labels: {ztp-done: ""}}`)
	return f
}

// adopt also checks that a dry run writes nothing, and foretells the outcome.
func (f *fixture) adopt(manifests ...string) wire.Adopted {
	f.Helper()
	f.takeWrites()
	planned, err := apply.PlanAdoption(f.Context(), f.hub, f.request(manifests...))
	require.NoError(f, err)
	require.Empty(f, f.takeWrites())
	adoption, err := apply.Adopt(f.Context(), f.hub, f.request(manifests...))
	require.NoError(f, err)
	require.Equal(f, planned, adoption)
	return adoption
}

func (f *fixture) compare(manifests ...string) apply.Comparison {
	f.Helper()
	compared, err := apply.Compare(f.Context(), f.hub, f.owner.Unit, f.objects(manifests...))
	require.NoError(f, err)
	return compared
}

// contents has each object without its metadata, but for its identity and generation.
func (f *fixture) contents(manifests ...string) (all []string) {
	for _, object := range f.objects(manifests...) {
		live, err := f.outsider.Fetch(f.Context(), object.Ref())
		require.NoError(f, err)
		live.Object["metadata"] = fmt.Sprint(live.GetUID(), live.GetGeneration())
		all = append(all, fmt.Sprint(live.Object))
	}
	return all
}

func eachWay(t *testing.T, test func(*fixture)) {
	for _, serverSide := range []bool{false, true} {
		t.Run(fmt.Sprint("server-side ", serverSide), func(t *testing.T) {
			t.Parallel()
			test(argoSite(t, serverSide))
		})
	}
}

func TestAdoptionChangesNoSpecAndLeavesNothingToWrite(t *testing.T) {
	eachWay(t, func(f *fixture) {
		require.Equal(f, apply.Comparison{Found: 8, TrackedBy: "Argo CD application " + f.name}, f.compare(siteYAML))
		before := f.contents(siteYAML)

		require.Equal(f, wire.Adopted{Objects: 8}, f.adopt(siteYAML))
		require.Equal(f, before, f.contents(siteYAML))
		require.NotContains(f, fmt.Sprint(f.value(theCluster, "metadata")), "argocd-")
		require.Contains(f, f.value(theCluster, "metadata", "labels"), kube.LabelDone)
		require.Equal(f, apply.Comparison{Found: 8}, f.compare(siteYAML))
		require.Equal(f, contract.ChangeCount{Unchanged: 8}, f.apply(siteYAML).Count())
		require.Equal(f, wire.Adopted{}, f.adopt(siteYAML))
		require.Empty(f, f.takeWrites())

		f.apply(edited(siteYAML, ", rack: a", ""))
		require.NotContains(f, f.value(theCluster, "metadata", "labels"), "rack")
		require.Equal(f, true, f.value(theDeployment, "spec", "installed"))
	})
}

func TestAdoptingWhatDiffersPausesAndChangesNothing(t *testing.T) {
	eachWay(t, func(f *fixture) {
		inGit := edited(siteYAML, "rack: a", "zone: b", "password: hunter2", "password: hunter3")
		before := f.contents(siteYAML)
		pending := []string{
			f.named("Secret NAME/bmc: data.password differs"),
			f.named("ManagedCluster NAME: metadata.labels.zone differs"), f.named("ManagedCluster NAME: metadata.labels.rack is only on the hub"),
		}
		require.Equal(f, pending, f.compare(inGit).Differences)
		require.Equal(f, pending, f.adopt(inGit).Pending)
		require.Equal(f, pending, f.adopt(inGit).Pending, "as when the first answer was lost")
		require.Equal(f, before, f.contents(siteYAML))
		require.Equal(f, "a", f.value(theCluster, "metadata", "labels", "rack"))
		ledger, err := store.ReadLedger(f.Context(), f.hub, f.owner.Unit)
		require.NoError(f, err)
		require.True(f, ledger.Paused)

		f.apply(inGit)
		require.Nil(f, f.value(theCluster, "metadata", "labels", "rack"))
		require.Empty(f, f.compare(inGit).Differences)
	})
}

func TestAdoptingASiteWithoutZTPDonePausesIt(t *testing.T) {
	f := argoSite(t, false)
	f.control(theCluster, `metadata: {labels: {ztp-done: null}}`)
	require.Contains(t, f.compare(siteYAML).Differences[0], "its policies would be enforced")
	require.Contains(t, f.adopt(siteYAML).Pending[0], "its policies would be enforced")
}

func TestAdoptionIsRefusedForATrackedObjectOfAClusterInstance(t *testing.T) {
	f := argoSite(t, false)
	f.control(theDeployment, `metadata: {ownerReferences: [{apiVersion: siteconfig.open-cluster-management.io/v1alpha1, kind: ClusterInstance, name: NAME, uid: u}]}`)
	require.Contains(t, f.adopt(siteYAML).Refusal, "belongs to a ClusterInstance on the hub, so it cannot be adopted")
	require.Empty(t, f.takeWrites())
}

func TestAdoptionIsRefusedWhileTheApplicationCouldAct(t *testing.T) {
	f := argoSite(t, true)
	f.serve(kube.Application)
	application := kube.Ref(kube.Application, "NAME", "NAME")
	f.create(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NAME, namespace: NAME, finalizers: [resources-finalizer.argocd.argoproj.io/background]}
spec: {syncPolicy: {automated: {prune: true, selfHeal: true}}}
operation: {sync: {}}`)
	for _, step := range [][2]string{
		{"which has prune and selfHeal on", `spec: {syncPolicy: {automated: {prune: false}}}`},
		{"which has selfHeal on", `spec: {syncPolicy: {automated: {selfHeal: null}}}`},
		{"which has syncing on", `spec: {syncPolicy: {automated: {enabled: false}}}`},
		{"remove its finalizer resources-finalizer", `metadata: {finalizers: null}`},
		{"let its running sync end", `operation: null`},
	} {
		require.Contains(t, f.adopt(siteYAML).Refusal, step[0])
		require.Empty(t, f.takeWrites())
		f.control(application, step[1])
	}
	require.Equal(t, wire.Adopted{Objects: 8}, f.adopt(siteYAML))
}

func TestASiteThatArgoCDPrunesBeforeItsAdoptionIsNotInstalledAgain(t *testing.T) {
	f := argoSite(t, false)
	f.create(imageSetYAML)
	require.NotEmpty(t, f.apply(siteYAML).TrackedBy)
	for _, object := range f.objects(installYAML, secretsYAML) {
		f.remove(object.Ref())
	}
	forgotten, err := teardown.Forget(t.Context(), f.hub, f.owner)
	require.NoError(t, err)
	require.False(t, forgotten)
	require.Contains(t, f.apply(siteYAML).Held[0], "could wipe a running machine")
	require.False(t, f.exists(theHost))
}

func TestAFieldLeavesAnObjectThatWasRestoredFromABackup(t *testing.T) {
	f := newSet(t)
	const notes = `{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: NAME}, data: {a: "1", b: "2"}}`
	f.create(edited(notes, "namespace: NAME", "namespace: NAME, labels: {ztpflow.io/unit: policyset.NAME}"))
	f.apply(notes)
	f.apply(edited(notes, `, b: "2"`, ""))
	require.Equal(t, map[string]any{"a": "1"}, f.value(kube.Ref(kube.ConfigMap, "NAME", "notes"), "data"))
}
