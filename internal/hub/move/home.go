package move

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Leave hands a site that has nothing on the hub to another, and reports whether it has.
func Leave(ctx context.Context, hub *kube.Client, owner wire.Owner, move contract.Move) (left bool, err error) {
	ledger, err := store.Fence(ctx, hub, owner)
	if err != nil || ledger.Installed {
		return false, err
	}
	if err := install.LeaveQueue(ctx, hub, owner.Unit); err != nil {
		return false, err
	}
	owned, err := inventory.List(ctx, hub, owner.Unit, ledger.AllKinds(), "")
	// A deprovision may have had to leave the namespace.
	if err != nil || slices.ContainsFunc(owned, func(r *kube.Record) bool { return r.Kind != kube.Namespace }) {
		return false, err
	}
	// A cluster that was released, or that another tool tracks, has none of our marks.
	for _, kind := range []contract.ObjectKind{kube.ClusterDeployment, kube.Host, kube.ClusterInstance} {
		if found, err := hub.ListMetadata(ctx, kind, owner.Unit.Name, ""); len(found) > 0 || kube.IgnoreMissingAPI(err) != nil {
			return false, err
		}
	}
	if cluster, err := hub.Lookup(ctx, kube.ClusterRef(owner.Unit.Name)); cluster != nil || err != nil {
		return false, err
	}
	_, err = store.Amend(ctx, hub, owner, (*store.Ledger).Admits, func(l *store.Ledger) { l.Leave(move) })
	return err == nil, err
}

// Home returns the hub that has a site, given its ledgers by hub, for a hub whose own ledger does not say so. A hub of the fleet that
// has none, or is silent, has nil. heir is the ledger to go on from, if the site has come to this hub.
func Home(self string, ledgers map[string]*wire.Ledger) (home string, heir *wire.Ledger) {
	for hub, ledger := range ledgers {
		switch {
		case ledger == nil:
		case ledger.Home(hub):
			// Only a lost ledger makes two. Every hub then chooses the same.
			if home == "" || hub < home {
				home = hub
			}
		case ledger.MovedAway() && (heir == nil || ledger.Move.At.After(heir.Move.At)):
			heir = ledger
		}
	}
	if home != "" {
		return home, nil
	}
	if own := ledgers[self]; own != nil && !own.MovedAway() && (heir == nil || heir.Move.At.Before(own.Move.At)) {
		// The site is on its way here, and the old hub has not said that it has arrived.
		if _, inFleet := ledgers[own.Move.From]; inFleet {
			return own.Move.From, nil
		}
		return self, own
	}
	if heir != nil && heir.Move.To != self {
		if _, inFleet := ledgers[heir.Move.To]; inFleet {
			return heir.Move.To, nil
		}
	}
	return self, heir
}
