package activities

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// PivotHub is the hub's part in an image-based upgrade.
type PivotHub interface {
	Site(ctx context.Context, site string) (upgrade.HubSnapshot, error)
	Content(ctx context.Context, seed contract.UpgradeSeed) (upgrade.Content, error)
	HoldImport(ctx context.Context, site string, hold bool) error
}

// readFrom answers a query once, from a cluster and from as much of the hub as it needs.
func (u *Upgrades) readFrom(ctx context.Context, client *spoke.Client, q wire.Query) (reading wire.Reading, err error) {
	if !q.Request.ImageBased() {
		return client.Read(ctx, q)
	}
	var hub upgrade.HubSnapshot
	if q.Checks || q.Policies {
		if hub, err = u.Pivot.Site(ctx, q.Site); err != nil {
			return reading, err
		}
	}
	if q.Checks && !q.Request.Action.Follows() {
		if hub.Content, err = u.Pivot.Content(ctx, *q.Request.Seed); err != nil {
			return reading, err
		}
	}
	return client.ReadImageBased(ctx, q, hub)
}

// transit asks the Lifecycle Agent for a stage. before may be nil.
func (u *Upgrades) transit(ctx context.Context, c wire.UpgradeChange, t upgrade.Transition, before func(*spoke.Client) error) error {
	return u.advance(ctx, c, "stage "+t.Stage+" requested", func(s *spoke.Client) error {
		_, err := s.Transit(ctx, c.Request, t, func() error {
			if before == nil {
				return nil
			}
			return before(s)
		})
		return err
	})
}

// UpgradeClearPrep discards a Prep that has failed, since a retry goes through Idle.
func (u *Upgrades) UpgradeClearPrep(ctx context.Context, c wire.UpgradeChange) error {
	return u.transit(ctx, c, upgrade.Retry, nil)
}

// UpgradePrepare sends the seed's ConfigMaps and pull secret from the hub to the site, and starts Prep.
func (u *Upgrades) UpgradePrepare(ctx context.Context, c wire.UpgradeChange) error {
	return u.transit(ctx, c, upgrade.Prepare, func(s *spoke.Client) error {
		content, err := u.Pivot.Content(ctx, *c.Request.Seed)
		if err != nil {
			return err
		}
		return s.SendContent(ctx, *c.Request.Seed, content)
	})
}

// UpgradePivot keeps the hub from importing the site, and starts the stage Upgrade.
func (u *Upgrades) UpgradePivot(ctx context.Context, c wire.UpgradeChange) error {
	return u.transit(ctx, c, upgrade.Pivot, func(*spoke.Client) error { return u.Pivot.HoldImport(ctx, c.Site, true) })
}

// UpgradeAllowImport lets the hub import the site again.
func (u *Upgrades) UpgradeAllowImport(ctx context.Context, c wire.UpgradeChange) error {
	return u.Pivot.HoldImport(ctx, c.Site, false)
}

// UpgradeRollBack starts the stage Rollback.
func (u *Upgrades) UpgradeRollBack(ctx context.Context, c wire.UpgradeChange) error {
	return u.transit(ctx, c, upgrade.RollBack, nil)
}

// UpgradeFinalize has the agent delete the system that is not booted.
func (u *Upgrades) UpgradeFinalize(ctx context.Context, c wire.UpgradeChange) error {
	return u.transit(ctx, c, upgrade.Finalize, nil)
}

// UpgradeDiscard has the agent delete a preparation, or what a failure left.
func (u *Upgrades) UpgradeDiscard(ctx context.Context, c wire.UpgradeChange) error {
	return u.transit(ctx, c, upgrade.Discard, nil)
}

// UpgradeStopAgent aborts a Prep that runs, or a pivot before its reboot, and returns where the agent was.
func (u *Upgrades) UpgradeStopAgent(ctx context.Context, c wire.UpgradeChange) (was wire.Lifecycle, err error) {
	err = u.change(ctx, c, "abort of the stage tried", func(s *spoke.Client) (err error) {
		was, err = s.Transit(ctx, c.Request, upgrade.Stop, nil)
		return err
	})
	return was, err
}
