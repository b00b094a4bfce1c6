package hub_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (f *fixture) sharing(name, kind string) policy.Sharing {
	root := wire.PolicyRef{Namespace: f.name, Name: name, PlacementKind: kind}
	return policy.Sharing{Rollout: f.name, Run: "1", Policy: root, Content: "pinned"}
}

// shared returns the objects of one kind that rollouts have in the unit's namespace.
func (f *fixture) shared(kind contract.ObjectKind) []*kube.Record {
	records, err := f.outsider.ListRecords(f.Context(), kind, f.name, kube.LabelShared)
	require.NoError(f, err)
	return records
}

func (f *fixture) sharingSites() (sites []string) {
	for _, placement := range slices.Concat(f.shared(kube.Placement), f.shared(kube.PlacementRule)) {
		sites = append(sites, placement.Shared.Sites...)
	}
	return sites
}

func (f *fixture) deleteShared(ended bool) {
	require.NoError(f, policy.DeleteShared(f.Context(), f.hub, func(rollout, _ string) (bool, error) { return ended && rollout == f.name, nil }))
}

func TestManySitesOfTwoWorkersShareAFewBindings(t *testing.T) {
	for _, kind := range []contract.ObjectKind{kube.Placement, kube.PlacementRule} {
		f := newSet(t)
		sharing, workers := f.sharing("a", kind.Kind), []*kube.Client{f.hub, f.outsider}
		var sites []string
		for n := range 80 {
			sites = append(sites, fmt.Sprint(f.name, "-", n))
		}
		together := func(sites []string, do func(hub *kube.Client, site contract.UnitID) error) {
			var all sync.WaitGroup
			for n, site := range sites {
				all.Go(func() { assert.NoError(t, do(workers[n%2], contract.Site(site))) })
			}
			all.Wait()
		}
		leave := func(hub *kube.Client, site contract.UnitID) error {
			ledger := &store.Ledger{Ledger: wire.Ledger{Owner: wire.Owner{Unit: site}, Enforced: sharing.PlacementFor(site.Name)}}
			return policy.LeaveShared(t.Context(), hub, ledger, contract.ObjectRef{})
		}
		for range 2 {
			together(sites, func(hub *kube.Client, site contract.UnitID) error {
				return sharing.Join(t.Context(), hub, wire.Owner{Unit: site, Incarnation: "first"})
			})
		}
		require.ElementsMatch(t, sites, f.sharingSites())
		require.Len(t, f.shared(kube.Binding), 16)

		together(sites[1:], leave)
		require.Equal(t, sites[:1], f.sharingSites())
		f.deleteShared(false)
		require.False(t, slices.ContainsFunc(f.takeWrites(), func(write string) bool { return strings.HasPrefix(write, "DELETE") }))

		f.deleteShared(true)
		require.Len(t, f.shared(kube.Binding), 1, "a site has yet to leave it")
		together(sites[:1], leave)
		f.deleteShared(true)
		require.Empty(t, slices.Concat(f.shared(kube.Binding), f.shared(kind)))
	}
}

func TestAnEmptyBindingStaysWhileAReplicaEnforces(t *testing.T) {
	f := installedSite(t)
	require.NoError(t, apply.EnforceShared(t.Context(), f.hub, f.owner, f.sharing("a", "Placement")))
	require.NoError(t, apply.Withdraw(t.Context(), f.hub, f.owner.Unit))
	replica := edited(policyYAML("NAME.a", ""), "Action: inform", "Action: enforce", "annotations:", "labels: {"+kube.LabelRootPolicy+": NAME.a}, annotations:")
	f.create(policyYAML("a", ""), replica)
	f.awaitCached(thePolicy("a"), thePolicy("NAME.a"))
	f.deleteShared(true)
	require.Len(t, f.shared(kube.Binding), 1)

	f.control(thePolicy("NAME.a"), "spec: {remediationAction: inform}")
	f.awaitCached(thePolicy("NAME.a"))
	f.deleteShared(true)
	require.Empty(t, f.shared(kube.Binding))
}

func TestOnlyOnePolicyIsEnforcedThoughTheCacheShowsNone(t *testing.T) {
	f := installedSite(t)
	own := func(kind string) error {
		return apply.Enforce(t.Context(), f.hub, f.owner, f.sharing("a", kind).Policy)
	}
	f.awaitCached(thePolicy("a"))
	f.wideLists = nil
	f.lag.Lock()
	defer f.lag.Unlock()

	require.NoError(t, own("Placement"))
	require.NoError(t, own("PlacementRule"))
	require.False(t, f.exists(kube.Ref(kube.Placement, "NAME", "ztpflow-enforce-NAME")))
	for _, name := range []string{"a", "b"} {
		require.NoError(t, apply.EnforceShared(t.Context(), f.hub, f.owner, f.sharing(name, "Placement")))
		require.Equal(t, []string{f.name}, f.sharingSites())
		require.False(t, f.exists(kube.Ref(kube.Binding, "NAME", "ztpflow-enforce-NAME")))
	}
	require.NoError(t, apply.Withdraw(t.Context(), f.hub, f.owner.Unit))
	require.Empty(t, f.sharingSites())
	require.Empty(t, f.wideLists, "a search of the hub costs as much as the fleet is large")
}

func TestEnforcementIsWithdrawnThoughTheLedgerIsLost(t *testing.T) {
	f := installedSite(t)
	sharing := f.sharing("a", "PlacementRule")
	require.NoError(t, apply.Enforce(t.Context(), f.hub, f.owner, sharing.Policy))
	require.NoError(t, sharing.Join(t.Context(), f.hub, f.owner))
	f.awaitCached(sharing.PlacementFor(f.name))
	f.remove(f.ledgerRef())

	require.NoError(t, apply.Withdraw(t.Context(), f.hub, f.owner.Unit))
	require.Empty(t, f.sharingSites())
	require.False(t, f.exists(kube.Ref(kube.Binding, "NAME", "ztpflow-enforce-NAME")))
}

func TestADeprovisionedSiteLeavesASharedPlacementAndCannotJoinOne(t *testing.T) {
	for _, mode := range []contract.Mode{contract.ModeDelete, contract.ModeRelease, contract.ModeReinstall} {
		f := installedSite(t)
		sharing := f.sharing("a", "PlacementRule")
		require.NoError(t, apply.EnforceShared(t.Context(), f.hub, f.owner, sharing))
		f.writeTombstone(mode)
		f.takeWrites()
		f.advance()
		require.Equal(t, "PATCH placementrules/"+sharing.PlacementFor(f.name).Name, f.takeObjectWrites()[0], mode)
		require.ErrorIs(t, sharing.Join(t.Context(), f.hub, f.owner), store.ErrFenced)
		require.Empty(t, f.sharingSites())
		f.takeWrites()
		require.ErrorIs(t, f.sharing("b", "PlacementRule").Join(t.Context(), f.hub, f.owner), store.ErrFenced)
		require.Empty(t, f.takeWrites(), "not even a binding is made")
	}
}

func TestAPlacementThatChangedMeanwhileIsNotOverwritten(t *testing.T) {
	f := installedSite(t)
	sharing := f.sharing("a", "Placement")
	require.NoError(t, sharing.Join(t.Context(), f.hub, f.owner))
	read := f.shared(kube.Placement)[0]
	require.NoError(t, f.hub.ReplaceSpec(t.Context(), read, policy.PlacementOf(read.Ref(), "one")))
	require.ErrorIs(t, f.hub.ReplaceSpec(t.Context(), read, policy.PlacementOf(read.Ref(), "another")), kube.ErrChanged)
}

func TestAnEditOfAPolicyDeletesTheBindingsOfItsOldContentFirst(t *testing.T) {
	f := newSet(t)
	f.apply(policyYAML("a", ""))
	sharing, site := f.sharing("a", "PlacementRule"), contract.Site(f.name+"-1")
	at := sharing.PlacementFor(site.Name)
	require.NoError(t, sharing.Join(t.Context(), f.hub, wire.Owner{Unit: site, Incarnation: "first"}))
	ledger := &store.Ledger{Ledger: wire.Ledger{Owner: wire.Owner{Unit: site}, Enforced: at}}
	require.NoError(t, policy.LeaveShared(t.Context(), f.outsider, ledger, contract.ObjectRef{}))
	f.awaitCached(at, kube.Ref(kube.Binding, at.Namespace, at.Name))

	f.apply(policyYAML("a", "severity: high"))
	require.Equal(t, []string{"DELETE placementbindings/" + at.Name, "PATCH policies/a"}, f.takeObjectWrites())
}
