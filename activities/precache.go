package activities

import (
	"context"

	"github.com/ztpflow/ztpflow/internal/precache"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// UpgradePlanPreCache works out what the site shall pull for the target. It changes nothing.
func (u *Upgrades) UpgradePlanPreCache(ctx context.Context, c wire.UpgradeChange) (wire.PreCachePlan, error) {
	client, err := u.connect(ctx, c.Site)
	if err != nil {
		return wire.PreCachePlan{}, err
	}
	defer client.Close()
	site, version := precache.Site{Name: c.Site}, c.Target
	if site.Version, site.Machines, err = client.Releases(ctx); err != nil {
		return wire.PreCachePlan{}, err
	}
	if c.Request.OnlyPreCaches() {
		version = ""
	}
	return u.PreCaches.Plan(ctx, site, c.Request, version)
}

// UpgradeStartPreCache starts the job that pulls the plan's images.
func (u *Upgrades) UpgradeStartPreCache(ctx context.Context, c wire.UpgradeChange) error {
	deadline := upgrade.Deadlines(c.Request.Deadlines).PreCacheLimit()
	return u.advance(ctx, c, "pre-cache started", func(s *spoke.Client) error { return s.StartPreCache(ctx, c.ID, *c.PreCache, deadline) })
}

// UpgradeRecordPreCache notes the job's success on the cluster, where a later upgrade finds it.
func (u *Upgrades) UpgradeRecordPreCache(ctx context.Context, c wire.UpgradeChange) error {
	return u.change(ctx, c, "pre-cache recorded", func(s *spoke.Client) error { return s.RecordPreCache(ctx, c.PreCache.Digest()) })
}

// UpgradeRemovePreCache deletes the job and its privileges.
func (u *Upgrades) UpgradeRemovePreCache(ctx context.Context, c wire.UpgradeChange) error {
	return u.change(ctx, c, "pre-cache job removed", func(s *spoke.Client) error { return s.RemovePreCache(ctx) })
}
