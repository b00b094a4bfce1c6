package hub_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
)

func TestASetHearsWhenOneOfItsClustersGoesOffline(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("a", ""))
	cluster, replica := kube.ClusterRef("NAME"), kube.Ref(kube.Policy, "NAME", "NAME.a")
	available := func(status string) {
		f.control(cluster, `status: {conditions: [{type: ManagedClusterConditionAvailable, status: "`+status+`"}]}`)
	}
	f.create(`{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: NAME}, spec: {hubAcceptsClient: true}}`,
		`{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, spec: {disabled: false, policy-templates: []},
		  metadata: {name: NAME.a, namespace: NAME, labels: {`+kube.LabelRootPolicy+`: NAME.a}}}`)
	available("True")
	f.awaitCached(cluster, thePolicy("a"), replica)

	var told atomic.Bool
	f.hub.Cache.OnChange(func(change kube.Change) {
		now, _ := f.hub.Cache.Get(t.Context(), f.at(cluster))
		if now != nil && !now.Availability().IsTrue() && slices.Contains(change.Units, f.owner.Unit) {
			told.Store(true)
		}
	})
	available("Unknown")
	f.await(told.Load)
	seen, err := policy.ReadPropagation(t.Context(), f.hub.Cache, f.owner.Unit)
	require.NoError(t, err)
	require.Equal(t, []string{f.name}, seen.Compliance.Unknown)
}
