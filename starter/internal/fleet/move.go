package fleet

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
)

// CheckMove says what contract.CommandMove would copy to a hub, and what stands in its way. It changes nothing.
func (c *Client) CheckMove(ctx context.Context, site string, order contract.MoveOrder) (none contract.MoveCheck, err error) {
	if order.To == "" {
		return none, Errorf(ErrInvalid, "name the hub in `to`")
	}
	if _, err := c.hubs(ctx, order.To); err != nil {
		return none, err
	}
	if _, err := c.Get(ctx, contract.Site(site)); err != nil {
		return none, err
	}
	request := contract.MoveCheckRequest{Site: site, To: order.To}
	return executeAtSite[contract.MoveCheck](ctx, c, site, "move-check/", contract.WorkflowMoveCheck, request)
}
