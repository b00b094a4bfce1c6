package activities

import (
	"context"
	"fmt"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
)

// sparedBy returns what the teardown of resources must leave: the objects of a cluster that its site has yet to take over.
func (u *Units) sparedBy(ctx context.Context, id contract.UnitID) (teardown.Spared, error) {
	if id.Kind != contract.KindResources {
		return nil, nil
	}
	ledger, err := store.ReadLedger(ctx, u.Hub, id)
	if err != nil || !ledger.HadClusters() || ledger.Tombstone != nil && ledger.Tombstone.Mode == contract.ModeRelease {
		return nil, err
	}
	head, err := u.headCatalog(ctx, ledger.Repo)
	if err != nil {
		return nil, err
	}
	if unreadable := head.Unreadable(); len(unreadable) > 0 {
		return nil, fmt.Errorf("nothing is deleted, since a site may be defined in what cannot be read: %s", unreadable[0])
	}
	return head.SiteDefines, nil
}
