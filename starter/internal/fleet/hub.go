package fleet

import (
	"context"
	"errors"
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

// Hub is Hubs for the hub that OnHub names, or else the fleet's first.
func (c *Client) Hub(ctx context.Context) (contract.HubStatus, error) {
	hubs, err := c.hubs(ctx, chosenHub(ctx))
	if err != nil {
		return contract.HubStatus{}, err
	}
	status, _, err := c.at(hubs[max(0, slices.IndexFunc(hubs, func(h contract.FleetHub) bool { return !h.Added }))].Hub).status(ctx)
	return status, err
}

// Hubs says which cluster each hub is bound to, and which clusters its workers refuse.
func (c *Client) Hubs(ctx context.Context) ([]contract.HubStatus, error) {
	hubs, err := c.atEach(ctx, everyHub)
	if err != nil {
		return nil, err
	}
	return values(callEach(hubs, func(at *Client) (contract.HubStatus, error) {
		status, _, err := at.status(ctx)
		return status, err
	}))
}

func (c *Client) status(ctx context.Context) (status contract.HubStatus, running health.Board, err error) {
	if status.Bound, _, err = health.ReadBinding(ctx, c.temporal, c.hub); err != nil {
		return status, nil, err
	}
	board, err := health.ReadBoard(ctx, c.temporal)
	status.Name, running = c.hub.Name, board.Of(c.hub.Name).Running(time.Now())
	for _, report := range running {
		if report.Refused != nil && !slices.Contains(status.Refused, *report.Refused) {
			status.Refused = append(status.Refused, *report.Refused)
		}
	}
	for _, outage := range c.Outages(ctx) {
		if outage.Hub != "" && outage.Hub == c.hub.Name {
			status.Outages = append(status.Outages, outage)
		}
	}
	return status, running, err
}

// rebinding returns a client for the one hub that refuses a cluster, or else for the one that is bound to it.
func (c *Client) rebinding(ctx context.Context, request contract.RebindRequest) (*Client, error) {
	hubs, err := c.atEach(OnHub(ctx, request.Hub), everyHub)
	if err != nil {
		return nil, err
	}
	chosen, refusing := hubs[0], 0
	for _, at := range hubs {
		switch status, _, err := at.status(ctx); {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(status.Refused, func(hub contract.HubIdentity) bool { return hub.UID == request.Confirm }):
			chosen, refusing = at, refusing+1
		case refusing == 0 && status.Bound != nil && status.Bound.UID == request.Confirm:
			chosen = at
		}
	}
	if refusing > 1 {
		return nil, Errorf(ErrInvalid, "the kubeconfigs of several hubs lead to that cluster; say with --hub which one it is")
	}
	other, err := health.OtherHubWith(ctx, c.temporal, chosen.hub, request.Confirm)
	if other != "" {
		err = Errorf(ErrRefused, "that cluster is the fleet's hub %s; fix the kubeconfig of hub %s", other, chosen.hub.Name)
	}
	return chosen, err
}

// Rebind binds a hub to a cluster that a running worker refuses. Workers that still reach the
// former one refuse that from then on. An empty By becomes the user of this process.
func (c *Client) Rebind(ctx context.Context, request contract.RebindRequest) (contract.HubStatus, error) {
	if request.Confirm == "" {
		return contract.HubStatus{}, Errorf(ErrInvalid, "the confirmation is missing; put the UID of the restored hub in `confirm`")
	}
	c, err := c.rebinding(ctx, request)
	if err != nil {
		return contract.HubStatus{}, err
	}
	status, _, err := c.status(ctx)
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
	if err := health.Rebind(ctx, c.temporal.Client, c.hub, binding); err != nil {
		return status, fmt.Errorf("rebind: %w", err)
	}
	// The next command then finds a worker. If none is that quick, the status still says what it refuses.
	_ = wait.PollUntilContextTimeout(ctx, haltCheck/4, rebindTimeout, true, func(ctx context.Context) (bool, error) {
		now, running, err := c.status(ctx)
		return err == nil && !slices.Contains(now.Refused, binding.HubIdentity) &&
			slices.ContainsFunc(running, func(r wire.WorkerReport) bool { return !r.Idle }), nil
	})
	status, _, err = c.status(ctx)
	return status, err
}

// RemoveHub forgets a hub that no worker serves and that has no site, and returns those that are left. It changes nothing on that hub.
func (c *Client) RemoveHub(ctx context.Context, name string, command contract.Command) ([]contract.HubStatus, error) {
	if name == "" || command.Confirm != name {
		return nil, Errorf(ErrInvalid, "the confirmation %.60q is not the hub's name; repeat that in `confirm`", command.Confirm)
	}
	hubs, err := c.hubs(ctx, name)
	if errors.Is(err, ErrInvalid) {
		return nil, Errorf(ErrNotFound, "there is no hub %.60q", name)
	} else if err != nil {
		return nil, err
	}
	c = c.at(hubs[0].Hub)
	if _, running, err := c.status(ctx); err != nil {
		return nil, err
	} else if len(running) > 0 {
		return nil, Errorf(ErrRefused, "the worker %s serves hub %s; take the hub out of every --config, restart, and try again in %s",
			running[0].Worker, name, health.Silence)
	}
	sites, err := c.List(ctx, Filter{Kind: contract.KindSite, Hub: name})
	if sites = slices.DeleteFunc(sites, func(s contract.Summary) bool { return s.Phase == contract.Deprovisioned }); len(sites) > 0 {
		err = Errorf(ErrRefused, "hub %s still has sites, such as %s; move or deprovision them first", name, sites[0].Name)
	}
	if err == nil {
		err = health.RemoveHub(ctx, c.temporal.Client, c.hub, "the hub was removed by "+contract.Clip(auth.Sender(ctx, command.By)))
	}
	if err != nil {
		return nil, err
	}
	return c.Hubs(ctx)
}
