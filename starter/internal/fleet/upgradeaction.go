package fleet

import (
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
)

// UpgradeActions are those that act on the image-based upgrade which a site has.
var UpgradeActions = []contract.UpgradeAction{
	contract.UpgradeActionRollback, contract.UpgradeActionFinalize, contract.UpgradeActionDiscard,
}

// ActOnUpgrade rolls back, finalizes or discards a site's image-based upgrade, as request.Action says. A running
// upgrade takes a rollback or a finalize as a command. Otherwise it starts one of its own, as StartUpgrade does.
func (c *Client) ActOnUpgrade(ctx context.Context, site string, request contract.UpgradeRequest) (contract.UpgradeStatus, error) {
	if !request.Action.Follows() {
		return contract.UpgradeStatus{}, Errorf(ErrInvalid, "action: %.60q is not rollback, finalize or discard", request.Action)
	}
	if err := checkUpgrade(site, request); err != nil {
		return contract.UpgradeStatus{}, err
	}
	running, err := c.runningUpgrade(ctx, site)
	switch {
	case err != nil:
		return contract.UpgradeStatus{}, err
	case running == nil || request.Action == contract.UpgradeActionDiscard:
		return c.StartUpgrade(ctx, site, request)
	case request.To != "" && request.To != running.Request.To:
		return contract.UpgradeStatus{}, Errorf(ErrRefused, "the %s is running", running.Request.Title(site))
	}
	command := contract.UpgradeCommand{Confirm: request.Confirm, Reason: request.Reason, By: request.By}
	return c.commandUpgrade(ctx, site, string(request.Action), command)
}

// runningUpgrade returns nil if a site has none. It waits out the moments in which an upgrade holds the site and is not running.
func (c *Client) runningUpgrade(ctx context.Context, site string) (*contract.UpgradeStatus, error) {
	return awaitStart(ctx, func() (*contract.UpgradeStatus, bool, error) {
		held, err := c.ask(ctx, contract.Site(site))
		if err != nil || held.Upgrade == "" {
			return nil, true, err
		}
		status, err := c.latestUpgrade(ctx, site)
		switch {
		case errors.Is(err, ErrNotFound):
			// One that was terminated before its first task never answers.
			return nil, true, nil
		case status.ID == held.Upgrade && !status.Phase.Ended():
			return &status, true, err
		default:
			return nil, status.ID == held.Upgrade && status.Reason == contract.ReasonTerminated, err
		}
	})
}
