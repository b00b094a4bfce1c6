package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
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
		return status, errorf(ErrInvalid, "%.60q is not a command; use one of %s", name, strings.Join(unit.Kind.Commands(), ", "))
	}
	if command.By == "" {
		command.By = auth.Self()
	}
	status, err := update[contract.Status](ctx, c, unit, name, command)
	if err == nil {
		status.Outages = bearingOn(status.Repo, c.Outages(ctx))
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

// Preview lists what a deprovision in the given mode would delete. It changes nothing.
func (c *Client) Preview(ctx context.Context, unit contract.UnitID, mode contract.Mode) (contract.Preview, error) {
	switch {
	case !slices.Contains([]contract.Mode{"", contract.ModeDelete, contract.ModeRelease, contract.ModePrune, contract.ModeReinstall}, mode):
		return contract.Preview{}, errorf(ErrInvalid, "%.60q is not a mode; use delete, release or prune", mode)
	case mode == contract.ModeReinstall && unit.Kind != contract.KindSite:
		return contract.Preview{}, errorf(ErrInvalid, "only a site can be reinstalled; use the mode delete, release or prune")
	}
	// A mistyped name would otherwise be told that nothing would go.
	if _, err := c.Get(ctx, unit); err != nil {
		return contract.Preview{}, err
	}
	request := contract.PreviewRequest{Unit: unit, Mode: mode}
	preview, err := execute[contract.Preview](ctx, c, "preview/", contract.WorkflowPreview, request)
	preview.Delete = append([]contract.ObjectRef{}, preview.Delete...)
	preview.Others = append([]contract.ObjectRef{}, preview.Others...)
	return preview, err
}

// execute runs a workflow that exists only to answer its caller, and cancels it if the caller goes.
func execute[Result, Request any](ctx context.Context, c *Client, idPrefix, workflowType string, request Request) (Result, error) {
	var result Result
	options := client.StartWorkflowOptions{
		ID: idPrefix + uuid.NewString(), TaskQueue: contract.TaskQueue,
		// A caller that is killed cancels nothing.
		WorkflowExecutionTimeout: 24 * time.Hour,
	}
	run, err := c.temporal.ExecuteWorkflow(ctx, options, workflowType, request)
	if err == nil {
		_, err = unlessHalted(ctx, c.temporal, func(ctx context.Context) (struct{}, error) { return struct{}{}, run.Get(ctx, &result) })
	}
	if err != nil && (gone(ctx) || errors.Is(err, ErrOutage)) {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		// If this fails, the workflow never started, or its timeout ends it.
		_ = c.temporal.CancelWorkflow(cleanup, options.ID, "")
	}
	if err != nil && gone(ctx) {
		<-ctx.Done()
		return result, ctx.Err()
	}
	return result, translate(err, options.ID)
}

// gone also looks at the clock, since gRPC can notice a deadline before the context does.
func gone(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && time.Until(deadline) < time.Second/10
}
