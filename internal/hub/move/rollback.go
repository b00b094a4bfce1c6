package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// rollBack gives the cluster back to the old hub even while the new one does not answer, and then deletes the copies.
func (m Mover) rollBack(ctx context.Context, move contract.Move) (waiting string, err error) {
	site := m.Unit.Name
	refusing := edit(ctx, m.To, kube.ClusterRef(site), func(o object) error {
		if !isCopy(o) {
			return nil
		}
		return accept(o, false)
	})
	ledger, err := m.fence(ctx, move)
	if err != nil {
		return "", err
	}
	originals, err := read(ctx, m.From, ledger)
	original := originals.find(kube.ClusterRef(site))
	if original != nil && kube.ValueAt(original.Object, "spec", "hubAcceptsClient") != true {
		// ACM does not hear from a cluster that it accepts again while the old lease is there.
		err = remove(ctx, m.From, kube.Ref(lease, site, "managed-cluster-lease"))
	}
	for _, o := range originals.of(kube.ManagedCluster, kube.ClusterDeployment, kube.Host, kube.ClusterInstance) {
		err = cmp.Or(err, edit(ctx, m.From, refOf(o), resume))
	}
	if err != nil {
		return "", err
	}
	if err := cmp.Or(m.withdrawOffer(ctx), refusing); err != nil {
		return "", err
	}
	if waiting, err = m.deleteCopies(ctx, move, ledger, originals); waiting != "" || err != nil {
		return waiting, err
	}
	cluster, err := m.From.Get(ctx, kube.ClusterRef(site))
	if cluster != nil && move.FailedAt == contract.MoveSwitch && !cluster.Availability().IsTrue() {
		return fmt.Sprintf("waiting for hub %s to see the cluster again", move.From), nil
	}
	return "", kube.IgnoreMissingAPI(err)
}

func (m Mover) deleteCopies(ctx context.Context, move contract.Move, ledger *store.Ledger, originals objects) (waiting string, err error) {
	copies, err := read(ctx, m.To, ledger)
	if err != nil {
		return "", err
	}
	// A copy that has yet to get its managers is not known as the unit's.
	for _, o := range originals {
		if copies.find(refOf(o)) != nil {
			continue
		}
		if found, err := m.To.Lookup(ctx, refOf(o)); err != nil {
			return "", err
		} else if found != nil {
			copies = append(copies, found)
		}
	}
	if namespace := copies.find(kube.NamespaceRef(m.Unit.Name)); namespace != nil && !isCopy(namespace) {
		if err := inventory.RetainNamespace(ctx, m.To, m.Unit.Name); err != nil {
			return "", err
		}
	}
	going := slices.DeleteFunc(copies, func(o object) bool { return !isCopy(o) })
	if waiting, err = discard(ctx, m.To, going); err != nil {
		return "", err
	}
	if waiting != "" {
		waiting += " from hub " + move.To
	}
	received, err := store.ReadLedger(ctx, m.To, m.Unit)
	if err != nil || received.Move == nil || received.Move.ID != move.ID {
		return waiting, err
	}
	return waiting, received.Delete(ctx, m.To)
}
