package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// succeed comes before the first write of a hand-written site, whose objects an earlier release applied as resources.
// What was paused or deprovisioned there stays so, and a cluster that is running is not taken for a new one.
func (s siteApplier) succeed(ctx context.Context) error {
	if s.Formerly == (contract.UnitID{}) || s.ledger.Succeeded || s.ledger.Installed {
		return nil
	}
	former, err := store.ReadLedger(ctx, s.hub, s.Formerly)
	if err != nil {
		return err
	}
	stopped := former.HadClusters() && (former.Paused || former.Tombstone != nil)
	const harm = "the site would be applied, though %s, which had the clusters of its folder, is paused or deprovisioned"
	if stopped && !s.accepted(harm, s.Formerly) {
		s.Withheld, s.Needs, s.reached = true, kube.AppendNew(s.Needs, former.Need()), s.ledger.Reached
		return nil
	}
	if _, err := s.recall(ctx); err != nil {
		return err
	}
	ofResources := func(at contract.ObjectRef) bool {
		return s.seen[at] != nil && kube.RecordOfMetadata(at.ObjectKind, s.seen[at]).Owner.Kind == contract.KindResources
	}
	wasResources := ofResources(kube.DeploymentRef(s.Unit.Name)) || ofResources(kube.ClusterRef(s.Unit.Name))
	return s.amendLedger(ctx, func(l *store.Ledger) {
		if l.Succeeded = true; s.reached.Installed && (wasResources || stopped) {
			l.Installed, l.Configured, l.Inherited = true, true, !s.reached.Configured
		}
	})
}

// inherit moves the machine of a host that changes hands from the last owner's ledger to the unit's.
func (g *machineGuard) inherit(ctx context.Context, live *unstructured.Unstructured) error {
	from, ours := kube.OwnerOf(live)
	if !ours || from == g.Unit {
		return nil
	}
	m := hostsOf(live)[0].Machine
	if err := g.amendLedger(ctx, func(l *store.Ledger) { l.Machines = store.AddMachines(l.Machines, m) }); err != nil {
		return err
	}
	_, err := store.Amend(ctx, g.hub, wire.Owner{Unit: from}, nil, func(l *store.Ledger) { l.Claims = l.Without(m) })
	return err
}

// guardExported holds an install whose ClusterDeployment says in Git that it is over, as one does that was copied from a hub.
// That field is never sent, so this hub would install the machines again.
func (s siteApplier) guardExported(installing []render.Object) {
	for _, object := range installing {
		if object.Ref().ObjectKind == kube.ClusterDeployment && kube.ValueAt(object.Object, "spec", "installed") == true {
			s.accepted("%s", problem(object, "%s has spec.installed, and creating it would install the cluster anew", object.Ref()))
		}
	}
}

// isSpentImportSecret is true for the Secret with which the hub imports a cluster, and which it then deletes.
func (s siteApplier) isSpentImportSecret(object render.Object) bool {
	at := object.Ref()
	return s.reached.Installed && at == kube.Ref(kube.Secret, s.Unit.Name, "auto-import-secret") && s.seen[at] == nil
}
