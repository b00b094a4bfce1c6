package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/join"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// DryRun says what one of contract.DryRunCommands would do, or why it would be refused. It changes nothing, and needs no Confirm.
func (c *Client) DryRun(
	ctx context.Context, unit contract.UnitID, name string, command contract.Command,
) (run contract.DryRun, err error) {
	if !slices.Contains(contract.DryRunCommands, name) || !slices.Contains(unit.Kind.Commands(), name) {
		return run, Errorf(ErrInvalid, "%.60q has no dry run; use one of %s", name, strings.Join(contract.DryRunCommands, ", "))
	}
	if _, err := c.Get(ctx, unit); err != nil {
		return run, err
	}
	command.Confirm, command.Approval = cmp.Or(command.Confirm, unit.Name), ""
	trial := wire.Trial{Unit: unit, Name: name, Command: command}
	if unit.Kind == contract.KindSite {
		return executeAtSite[contract.DryRun](ctx, c, unit.Name, "dry-run/", wire.WorkflowDryRun, trial)
	}
	targets, err := c.targets(ctx, unit, name)
	if err != nil {
		return run, err
	}
	runs, err := values(callEach(targets, func(at *Client) (contract.DryRun, error) {
		return execute[contract.DryRun](ctx, at, "dry-run/", wire.WorkflowDryRun, trial)
	}))
	return join.DryRuns(hubsOf(targets), runs), err
}

func hubsOf(clients []*Client) (hubs []contract.Hub) {
	for _, at := range clients {
		hubs = append(hubs, at.hub)
	}
	return hubs
}
