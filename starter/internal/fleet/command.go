package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

// cleanupTimeout bounds a call that is made for a caller who may have gone.
const cleanupTimeout = 2 * time.Second

// Command gives a unit one of the contract's commands, such as contract.CommandPause, and returns
// its status once it has accepted. An empty By becomes the user of this process.
func (c *Client) Command(ctx context.Context, unit contract.UnitID, name string, command contract.Command) (contract.Status, error) {
	var status contract.Status
	if err := checkUnit(unit); err != nil {
		return status, err
	}
	if !slices.Contains(unit.Kind.Commands(), name) {
		return status, Errorf(ErrInvalid, "%.60q is not a command; use one of %s", name, strings.Join(unit.Kind.Commands(), ", "))
	}
	command.By = auth.Sender(ctx, command.By)
	status, err := update[contract.Status](ctx, c, unit, name, command)
	if err == nil {
		status.Outages = affecting(status.Repo, c.Outages(ctx))
	}
	return status, err
}

// update gives a workflow a command, and vouches for it if the API knows who asks.
func update[Reply, Payload any](ctx context.Context, c *Client, to contract.UnitID, name string, payload Payload) (Reply, error) {
	var reply Reply
	sent, err := vouched(ctx, c, to, name, payload)
	if err != nil {
		return reply, err
	}
	reply, err = unlessHalted(ctx, c.temporal, func(ctx context.Context) (reply Reply, err error) {
		handle, err := c.temporal.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
			WorkflowID: to.String(), UpdateName: name, Args: []any{sent}, WaitForStage: client.WorkflowUpdateStageCompleted,
		})
		if err == nil {
			err = handle.Get(ctx, &reply)
		}
		return reply, err
	})
	if errors.Is(err, ErrOutage) {
		return reply, fmt.Errorf("%s got no answer, and may still take effect: %w", name, err)
	}
	if err = translate(err, to.String()); errors.Is(err, ErrRefused) {
		return reply, c.recordRefusal(ctx, to, name, err)
	}
	return reply, err
}

// recordRefusal makes a refusal show in the unit's status: a rejected update leaves no trace.
func (c *Client) recordRefusal(ctx context.Context, unit contract.UnitID, command string, refusal error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	record := contract.Refusal{Command: command, Reason: refusal.Error()}
	if err := c.temporal.SignalWorkflow(ctx, unit.String(), "", contract.SignalRefused, record); err != nil {
		return fmt.Errorf("%w (the unit's status does not record this: %s)", refusal, err.Error())
	}
	return refusal
}
