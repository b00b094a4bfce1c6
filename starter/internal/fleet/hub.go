package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// rebindTimeout is how long a rebind waits for the workers to take it up.
const rebindTimeout = 20 * time.Second

// Hub says which hub the fleet is bound to, and which hubs its workers refuse.
func (c *Client) Hub(ctx context.Context) (status contract.HubStatus, err error) {
	status, _, err = c.hub(ctx)
	return status, err
}

func (c *Client) hub(ctx context.Context) (status contract.HubStatus, running health.Board, err error) {
	if status.Bound, _, err = health.ReadBinding(ctx, c.temporal); err != nil {
		return status, nil, err
	}
	board, err := health.ReadBoard(ctx, c.temporal)
	running = board.Running(time.Now())
	for _, report := range running {
		if report.Refused != nil && !slices.Contains(status.Refused, *report.Refused) {
			status.Refused = append(status.Refused, *report.Refused)
		}
	}
	return status, running, err
}

// Rebind moves the fleet to a hub that a running worker refuses. Workers that still reach the
// former hub refuse that from then on. An empty By becomes the user of this process.
func (c *Client) Rebind(ctx context.Context, request contract.RebindRequest) (contract.HubStatus, error) {
	if request.Confirm == "" {
		return contract.HubStatus{}, Errorf(ErrInvalid, "the confirmation is missing; put the UID of the restored hub in `confirm`")
	}
	status, err := c.Hub(ctx)
	if err != nil || status.Bound != nil && status.Bound.UID == request.Confirm {
		return status, err
	}
	i := slices.IndexFunc(status.Refused, func(hub contract.HubIdentity) bool { return hub.UID == request.Confirm })
	if i < 0 {
		return status, Errorf(ErrRefused, "no running worker refuses a hub with the UID %.60q; "+
			"give a worker the restored hub's kubeconfig, and take the UID from 'ztpflow hub get'", request.Confirm)
	}
	binding := contract.HubBinding{
		HubIdentity: status.Refused[i], Since: time.Now().UTC(),
		By: contract.Clip(auth.Sender(ctx, request.By)), Reason: contract.Clip(request.Reason),
	}
	if auth.CallerOf(ctx).Name == "" {
		binding.By += contract.SelfDeclaredMark
	}
	if err := health.Rebind(ctx, c.temporal.Client, binding); err != nil {
		return status, fmt.Errorf("rebind: %w", err)
	}
	// The next command then finds a worker. If none is that quick, the status still says what it refuses.
	_ = wait.PollUntilContextTimeout(ctx, haltCheck/4, rebindTimeout, true, func(ctx context.Context) (bool, error) {
		now, running, err := c.hub(ctx)
		return err == nil && !slices.Contains(now.Refused, binding.HubIdentity) &&
			slices.ContainsFunc(running, func(r wire.WorkerReport) bool { return !r.Idle }), nil
	})
	return c.Hub(ctx)
}
