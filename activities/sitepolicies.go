package activities

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
)

// SitePolicies lists the policies on a site. It reads the cache, so that looking costs the hub nothing.
func (u *Units) SitePolicies(ctx context.Context, site contract.UnitID) ([]contract.PolicyState, error) {
	defer keepAlive(ctx)()
	return policy.OnSite(ctx, u.Hub.Cache, site.Name)
}
