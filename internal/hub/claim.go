package hub

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const labelInstanceOwner = "siteconfig.open-cluster-management.io/owned-by"

// mayTake reports whether the unit may apply over an object that exists. If not, it records why.
func (a *applier) mayTake(ctx context.Context, object render.Object, p pair) (bool, error) {
	need := wire.Need{p.at, p.live.GetResourceVersion()}
	_, ours := ownerOf(p.live)
	switch keeper, err := a.keeperOf(ctx, p.at, p.live); {
	case err != nil:
		return false, err
	case p.live.GetDeletionTimestamp() != nil:
		a.waitFor(need, p.at.String()+" is being deleted")
	case ownedByOperator(p.live, ours):
		a.hold("%s belongs to a ClusterInstance on the hub, and only the SiteConfig operator changes it", p.at)
	case keeper != nil:
		if !covers(p.live.Object, p.desired.Object) {
			a.dispute(object, p.at, keeper)
		}
		a.Needs = appendNew(a.Needs, need)
		if keeper.stored != nil && keeper.Unit.Kind != contract.KindSite {
			a.Needs = appendNew(a.Needs, wire.Need{ledgerRef(keeper.Unit), keeper.stored.GetResourceVersion()})
		}
	default:
		return len(trackersOf(p.desired, p.live)) == 0, nil
	}
	return false, nil
}

// keeperOf returns the ledger of another unit that owns a live object and still defines it, or nil.
func (a *applier) keeperOf(ctx context.Context, at contract.ObjectRef, live *unstructured.Unstructured) (*Ledger, error) {
	owner, ours := ownerOf(live)
	if !ours || owner == a.Unit {
		return nil, nil
	}
	ledger, err := a.hub.Ledger(ctx, owner)
	if err != nil || !a.Keeps(cmp.Or(ledger.Repo, a.Repo), owner, at) {
		return nil, err
	}
	return ledger, nil
}

// ownedByOperator cannot go by the label alone, since our render of a ClusterInstance sets it too.
func ownedByOperator(live *unstructured.Unstructured, ours bool) bool {
	return !ours && live.GetLabels()[labelInstanceOwner] != "" && live.GetKind() != kindNamespace.Kind ||
		slices.ContainsFunc(live.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.Kind == kindClusterInstance.Kind })
}

// mayWrite reads the tombstones live: the unit's own, and that of the site whose namespace the
// object lies in. A namespace that is no site's is asked about once for the objects that follow in it.
func (a *applier) mayWrite(ctx context.Context, at contract.ObjectRef) (bool, error) {
	site := contract.Site(at.Namespace)
	if at.ObjectKind == kindNamespace || at.ObjectKind == kindManagedCluster {
		site = contract.Site(at.Name)
	}
	if site.Name != "" && site != a.Unit && site.Name != a.noSite {
		ledger, err := a.hub.Ledger(ctx, site)
		if err != nil {
			return false, err
		}
		if ledger.stored == nil {
			a.noSite = site.Name
		}
		if ledger.Tombstone != nil && ledger.Tombstone.Mode != contract.ModeReinstall {
			a.hold("%s is not applied, because %s has been deprovisioned; remove it from Git, or reprovision the site", at, site)
			a.Needs = appendNew(a.Needs, wire.Need{ledgerRef(site), ledger.stored.GetResourceVersion()})
			return false, nil
		}
	}
	_, err := a.hub.fence(ctx, a.Owner)
	return err == nil, err
}
