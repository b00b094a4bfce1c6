package hub_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

func TestAnEditListsNoKindAcrossTheHub(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("a", ""), bindingYAML("a"))
	f.apply(policyYAML("a", ""), policyYAML("b", ""), bindingYAML("a", "b"))
	require.Equal(t, []string{"PATCH policies/b", "PATCH placementbindings/binding"}, f.takeWrites())
	require.Empty(t, f.wideLists)
	f.apply(policyYAML("b", ""), bindingYAML("b"))
	require.Contains(t, f.wideLists, "policies")
}

func TestASitesTeardownListsOnlyWhereItHasObjects(t *testing.T) {
	f := appliedSite(t)
	f.create(edited(namespaceYAML, "NAME", "NAME-beside"))
	require.False(t, f.drifted(f.apply(siteYAML, `{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, namespace: NAME-beside}}`)))
	f.writeTombstone(contract.ModeDelete)
	require.Subset(t, f.tearDown(), []string{"DELETE configmaps/stray", "DELETE managedclusters/NAME", "DELETE namespaces/NAME"})
	require.Subset(t, []string{"placementbindings", "placements", "placementrules"}, f.wideLists)
}

// behind has another worker apply, while this one's cache stands still.
func (f *fixture) behind(manifests ...string) (catchUp func()) {
	f.lag.Lock()
	_, err := apply.Run(f.Context(), f.outsider, f.request(manifests...))
	require.NoError(f, err)
	return f.lag.Unlock
}

func TestWhatACacheShowsLateIsStillDropped(t *testing.T) {
	f := newSet(t)
	f.drifted(f.apply(policyYAML("a", "")))
	catchUp := f.behind(policyYAML("a", ""), policyYAML("b", ""))
	changes := f.apply(policyYAML("a", ""))
	catchUp()
	f.await(func() bool { return f.drifted(changes) })
	require.False(t, f.drifted(f.apply(policyYAML("a", ""))))
	require.False(t, f.exists(thePolicy("b")))
}

func TestACacheThatLagsNeverUnplacesAPruningPolicy(t *testing.T) {
	f := newSet(t)
	f.drifted(f.apply(policyYAML("a", ""), bindingYAML("a")))
	defer f.behind(policyYAML("a", ""), policyYAML("b", pruning), bindingYAML("a", "b"))()
	changes := f.apply(policyYAML("a", ""), bindingYAML("a"))
	require.Equal(t, []contract.ObjectRef{f.at(thePolicy("b"))}, changes.Dropped)
	require.Len(t, f.value(kube.Ref(kube.Binding, "NAME", "binding"), "subjects"), 2)
}
