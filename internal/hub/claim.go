package hub

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
)

const labelInstanceOwner = "siteconfig.open-cluster-management.io/owned-by"

// mayTake reports whether the unit may apply over an object that exists. If not, it records why.
func (a *applier) mayTake(at contract.ObjectRef, desired, live *unstructured.Unstructured) bool {
	need := Need{at, live.GetResourceVersion()}
	owner, ours := ownerOf(live)
	switch {
	case live.GetDeletionTimestamp() != nil:
		a.waitFor(need, at.String()+" is being deleted")
	case ownedByOperator(live, ours):
		a.hold("%s belongs to a ClusterInstance on the hub, and only the SiteConfig operator changes it", at)
	case ours && owner != a.Unit && a.Keeps(owner, at):
		if !covers(live.Object, desired.Object) {
			a.hold("%s belongs to %s, which defines it differently; define it in one place", at, owner)
		}
		a.Needs = appendNew(a.Needs, need)
	default:
		return len(trackersOf(desired, live)) == 0
	}
	return false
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
			a.Needs = appendNew(a.Needs, Need{ledgerRef(site), ledger.stored.GetResourceVersion()})
			return false, nil
		}
	}
	_, err := a.hub.fence(ctx, a.Owner)
	return err == nil, err
}
