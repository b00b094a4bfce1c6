package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// mayTake reports whether the unit may apply over an object that exists. If not, it records why.
func (a *applier) mayTake(ctx context.Context, object render.Object, p pair) (bool, error) {
	need := wire.Need{Object: p.at, Version: p.live.GetResourceVersion()}
	_, ours := kube.OwnerOf(p.live)
	switch keeper, err := a.keeperOf(ctx, p.at, p.live); {
	case err != nil:
		return false, err
	case p.live.GetDeletionTimestamp() != nil:
		a.waitFor(need, p.at.String()+" is being deleted")
	case a.ownedByOperator(p.live, ours):
		a.hold("%s belongs to a ClusterInstance on the hub, and only the SiteConfig operator changes it", p.at)
	case keeper != nil:
		if !kube.Covers(p.live.Object, p.desired.Object) {
			a.dispute(object, p.at, keeper)
		}
		a.Needs = kube.AppendNew(a.Needs, need)
		if keeper.Stored() && keeper.Unit.Kind != contract.KindSite {
			a.Needs = kube.AppendNew(a.Needs, keeper.Need())
		}
	default:
		return len(trackersOf(p.desired, p.live)) == 0, nil
	}
	return false, nil
}

// keeperOf returns the ledger of another unit that owns a live object and still defines it, or nil.
func (a *applier) keeperOf(ctx context.Context, at contract.ObjectRef, live *unstructured.Unstructured) (*store.Ledger, error) {
	if live == nil {
		return nil, nil
	}
	owner, ours := kube.OwnerOf(live)
	if !ours || owner == a.Unit {
		return nil, nil
	}
	ledger, err := store.ReadLedger(ctx, a.hub, owner)
	if err != nil || !a.Keeps(cmp.Or(ledger.Repo, a.Repo), owner, at) {
		return nil, err
	}
	return ledger, nil
}

// ownedByOperator cannot go by the label alone, since our render of a ClusterInstance sets it too.
func (a *applier) ownedByOperator(live *unstructured.Unstructured, ours bool) bool {
	ours = ours || a.Renderer == wire.RendererZtpflow && len(kube.OperatorFields(live)) == 0
	return !ours && live.GetLabels()[kube.LabelInstanceOwner] != "" && live.GetKind() != kube.Namespace.Kind ||
		slices.ContainsFunc(live.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.Kind == kube.ClusterInstance.Kind })
}

// mayWrite reads the tombstones live: the unit's own, and that of the site whose namespace the
// object lies in. A namespace that is no site's is asked about once for the objects that follow in it.
func (a *applier) mayWrite(ctx context.Context, at contract.ObjectRef) (bool, error) {
	site := contract.Site(at.Namespace)
	if at.ObjectKind == kube.Namespace || at.ObjectKind == kube.ManagedCluster {
		site = contract.Site(at.Name)
	}
	if site.Name != "" && site != a.Unit && site.Name != a.noSite {
		ledger, err := store.ReadLedger(ctx, a.hub, site)
		if err != nil {
			return false, err
		}
		if !ledger.Stored() {
			a.noSite = site.Name
		}
		if ledger.Tombstone != nil && ledger.Tombstone.Mode != contract.ModeReinstall {
			a.hold("%s is not applied, because %s has been deprovisioned; remove it from Git, or reprovision the site", at, site)
			a.Needs = kube.AppendNew(a.Needs, ledger.Need())
			return false, nil
		}
	}
	_, err := store.Fence(ctx, a.hub, a.Owner)
	return err == nil, err
}

func (a *applier) dispute(object render.Object, at contract.ObjectRef, owner *store.Ledger) {
	a.hold("%s belongs to %s, which defines it differently; %s", at, owner.Unit, inventory.OneDefinition)
	a.Problems = kube.AppendNew(a.Problems, contract.Problem{
		File: object.File, Line: object.Line, Fix: inventory.OneDefinition,
		Cause: fmt.Sprintf("%s is not written, since %s of repository %s owns it and defines it differently", at, owner.Unit, owner.Repo),
	})
	dispute := wire.Dispute{Owner: owner.Unit, Object: at, File: contract.Clip(object.File), Line: object.Line}
	a.disputes = contract.Listed(kube.AppendNew(a.disputes, dispute))
}

// Reserved reports whether an object is ztpflow's own namespace, or lies in it. A commit that could
// write there could forge a tombstone, or replace the key of approvals.
func Reserved(at contract.ObjectRef) bool {
	return at.Namespace == contract.Namespace || at.ObjectKind == kube.Namespace && at.Name == contract.Namespace
}

// ReservedProblem is the error for such an object, which a file defines at a place.
func ReservedProblem(at contract.ObjectRef, place yamldoc.Place) contract.Problem {
	return contract.Problem{
		File: place.File, Line: place.Line,
		Cause: yamldoc.Quote(at.String()) + " is refused, since the namespace " + contract.Namespace + " is ztpflow's own",
		Fix:   "take it out of the paths that ztpflow follows",
	}
}

// dropReserved takes such objects out of the apply.
func (a *applier) dropReserved() {
	a.Objects = slices.DeleteFunc(a.Objects, func(object render.Object) bool {
		reserved := Reserved(object.Ref())
		if reserved {
			a.Problems = append(a.Problems, ReservedProblem(object.Ref(), yamldoc.Place{File: object.File, Line: object.Line}))
		}
		return reserved
	})
}
