package activities

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestAClusterPassesFromResourcesToItsSiteAndIsNeverTheirsToDelete(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	units, resources, site := &Units{w.Environment}, contract.Resources(w.north, ""), contract.Site(w.north)
	manifests := strings.Split(strings.ReplaceAll(`{apiVersion: v1, kind: Namespace, metadata: {name: SITE}}
{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment, metadata: {name: SITE, namespace: SITE}, spec: {clusterName: SITE}}
{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: SITE}, spec: {}}`, "SITE", w.north), "\n")
	earlier := apply.Request{Owner: w.enrol(resources, w.north), Repo: w.north}
	for _, manifest := range manifests {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(manifest), object))
		earlier.Objects = append(earlier.Objects, render.Object{Unstructured: object})
	}
	_, err := apply.Run(t.Context(), w.Hub, earlier)
	require.NoError(t, err)
	w.put(`{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment, metadata: {name: SITE, namespace: SITE},
		spec: {installed: true, clusterMetadata: {clusterID: a}}}`)

	plan, err := w.Repos[w.north].Plan(t.Context(), w.push(w.north, append(manifests, imageSet(w.north, "4.18.1"))...), nil)
	require.NoError(t, err)
	require.Empty(t, run(w, units.Apply, wire.ApplyRequest{Owner: earlier.Owner, Revision: plan.Revisions[resources]}).Held)
	doomed := run(w, units.Preview, contract.PreviewRequest{Unit: resources, Mode: contract.ModeDelete}).Delete
	require.Equal(t, []contract.ObjectRef{kube.Ref(kube.ImageSet, "", w.north)}, doomed)

	applied := run(w, units.Apply, wire.ApplyRequest{Owner: w.enrol(site, w.north), Revision: plan.Revisions[site]})
	require.True(t, applied.Inherited)
	require.Equal(t, &contract.ChangeCount{Configured: len(manifests)}, applied.Changes)

	w.push(w.north, "kind: [")
	_, err = units.sparedBy(t.Context(), resources)
	require.ErrorContains(t, err, "nothing is deleted")
}
