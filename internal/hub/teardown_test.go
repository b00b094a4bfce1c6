package hub_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// tearDown advances as far as it can go, and returns the deletions.
func (f *fixture) tearDown() []string {
	f.takeWrites()
	f.advance()
	return slices.DeleteFunc(f.takeWrites(), func(write string) bool { return !strings.HasPrefix(write, "DELETE") })
}

func (f *fixture) advance() wire.TeardownState {
	f.Helper()
	state, err := teardown.New(f.hub, f.owner).Advance(f.Context())
	require.NoError(f, err)
	return state
}

func TestASiteIsDetachedAndThenDeletedInOrder(t *testing.T) {
	f := installedSite(t)
	require.NoError(t, apply.Enforce(t.Context(), f.hub, f.owner, wire.PolicyRef{Namespace: f.name, Name: "a", PlacementKind: "Placement"}))
	preview, err := teardown.Preview(t.Context(), f.hub, f.owner.Unit, contract.ModeDelete, nil)
	require.NoError(t, err)
	f.writeTombstone(contract.ModeDelete)
	deleted := f.tearDown()
	require.Equal(t, []string{
		"DELETE placementbindings/ztpflow-enforce-NAME", "DELETE managedclusters/NAME", "DELETE baremetalhosts/node", "DELETE clusterdeployments/NAME",
		"DELETE secrets/bmc", "DELETE secrets/pull", "DELETE agentclusterinstalls/NAME", "DELETE infraenvs/NAME", "DELETE placements/ztpflow-enforce-NAME",
		"DELETE namespaces/NAME",
	}, deleted)
	require.Len(t, preview.Delete, len(deleted))
	require.True(t, f.exists(kube.Ref(kube.ImageSet, "", "NAME")))
}

func TestAFinalizerIsNamedAndHoldsUpEveryLaterStep(t *testing.T) {
	f := installedSite(t)
	f.control(theHost, `metadata: {finalizers: [baremetalhost.metal3.io]}`)
	f.writeTombstone(contract.ModeDelete)
	state := f.advance()
	require.Equal(t, contract.Deleting, state.Phase)
	require.Contains(t, state.Message, f.named("BareMetalHost NAME/node to go; held by the finalizers baremetalhost.metal3.io"))
	require.Empty(t, f.tearDown(), "a new teardown carries on, and deletes nothing twice")
	require.True(t, f.exists(theBMCSecret))
}

func TestNothingIsDeletedWithoutThisIncarnationsTombstone(t *testing.T) {
	f := installedSite(t)
	refused := func(owner wire.Owner) {
		f.takeWrites()
		_, err := teardown.New(f.hub, owner).Advance(t.Context())
		require.ErrorIs(t, err, store.ErrFenced)
		require.Empty(t, f.takeWrites())
	}
	refused(f.owner)
	ledger, err := store.WriteTombstone(t.Context(), f.hub, f.tombstone(contract.ModeDelete, "earlier"))
	require.NoError(t, err)
	require.Nil(t, ledger.Tombstone)
	f.writeTombstone(contract.ModeDelete)
	refused(wire.Owner{Unit: f.owner.Unit, Incarnation: "earlier"})

	ledger, err = store.ClearTombstone(t.Context(), f.hub, f.owner, "fleet")
	require.NoError(t, err)
	require.NotNil(t, ledger.Tombstone, "a teardown that has not finished cannot be lifted")
}

func TestAReleaseOnlyWithdrawsEnforcement(t *testing.T) {
	f := installedSite(t)
	require.NoError(t, apply.Enforce(t.Context(), f.hub, f.owner, wire.PolicyRef{Namespace: f.name, Name: "a", PlacementKind: "PlacementRule"}))
	f.writeTombstone(contract.ModeRelease)
	require.Equal(t, []string{"DELETE placementbindings/ztpflow-enforce-NAME", "DELETE placementrules/ztpflow-enforce-NAME"}, f.tearDown())

	ledger, err := store.ClearTombstone(t.Context(), f.hub, f.owner, "fleet")
	require.NoError(t, err)
	require.NotEqual(t, f.owner.Incarnation, ledger.Incarnation)
	require.Nil(t, ledger.Tombstone)
}

func TestANamespaceThatHoldsAnotherUnitsObjectsStays(t *testing.T) {
	f := installedSite(t)
	site := f.owner
	f.owner = f.enrol(contract.PolicySet(f.name, "local"))
	f.apply(policyYAML("a", ""))
	f.owner = site
	f.writeTombstone(contract.ModeDelete)
	state := f.advance()
	require.Equal(t, contract.Deprovisioned, state.Phase)
	require.Contains(t, state.Message, "stays, since it holds Policy")
	require.Equal(t, "true", f.value(theNamespace, "metadata", "annotations", kube.AnnotationRetainNamespace), "or the hub would delete it")
	require.Nil(t, f.value(theNamespace, "metadata", "deletionTimestamp"))
}

func TestResourcesNeverTakeSomebodyElsesClusterWithTheirNamespace(t *testing.T) {
	f := newFixture(t, contract.KindResources)
	f.apply(namespaceYAML, secretsYAML)
	f.create(installYAML)
	f.writeTombstone(contract.ModeDelete)
	require.Equal(t, []string{"DELETE secrets/bmc", "DELETE secrets/pull"}, f.tearDown())
}

func TestAPreviewListsWhatElseWouldGoWithTheNamespace(t *testing.T) {
	f := installedSite(t)
	f.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: NAME}}`)
	f.takeWrites()
	preview, err := teardown.Preview(t.Context(), f.hub, f.owner.Unit, contract.ModeDelete, nil)
	require.NoError(t, err)
	require.Equal(t, []contract.ObjectRef{kube.Ref(kube.ConfigMap, f.name, "notes")}, preview.Others)
	require.Empty(t, f.takeWrites())
}

func TestOnlyAUnitWithNothingOnTheHubIsForgotten(t *testing.T) {
	for _, manifests := range [][]string{nil, {secretsYAML}} {
		f := newSet(t)
		if manifests != nil {
			f.apply(manifests...)
		}
		forgotten, err := teardown.Forget(t.Context(), f.hub, f.owner)
		require.NoError(t, err)
		require.Equal(t, manifests == nil, forgotten)
		require.Equal(t, !forgotten, f.exists(f.ledgerRef()))
	}
}

func TestALedgerFromANewerReleaseIsRefused(t *testing.T) {
	f := newSet(t)
	f.control(f.ledgerRef(), `data: {ledger.json: '{"format": 2}'}`)
	_, err := apply.Run(t.Context(), f.hub, f.request(policyYAML("a", "")))
	require.ErrorContains(t, err, "newer ztpflow")
}

func TestASitesNamespaceStaysWhileItHoldsSomebodyElsesHost(t *testing.T) {
	f := installedSite(t)
	f.create(`{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: by-hand, namespace: NAME}, spec: {online: true}}`)
	f.writeTombstone(contract.ModeDelete)
	require.Contains(t, f.advance().Message, f.named("stays, since it holds BareMetalHost NAME/by-hand"))
}
