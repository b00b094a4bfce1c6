package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
)

// History returns a site's commits, phases, upgrades and confirmations. It reads the hub's record,
// so it answers for a site whose workflow ended long ago.
func (c *Client) History(ctx context.Context, site string) (contract.History, error) {
	unit := contract.Site(site)
	if err := checkUnit(unit); err != nil {
		return contract.History{}, err
	}
	history, err := execute[contract.History](ctx, c, "history/", contract.WorkflowHistory, unit)
	if err == nil && len(history.Events) == 0 {
		history.Events = []contract.Event{}
		_, err = c.Get(ctx, unit)
	}
	return history, err
}

// Policies returns the policies that the hub has placed on a site, in wave order, with their verdicts.
func (c *Client) Policies(ctx context.Context, site string) ([]contract.PolicyState, error) {
	// A mistyped name would otherwise be told that it has none.
	if _, err := c.Get(ctx, contract.Site(site)); err != nil {
		return nil, err
	}
	return execute[[]contract.PolicyState](ctx, c, "policies/", contract.WorkflowPolicies, contract.Site(site))
}

// Preview lists what a deprovision in the given mode would delete. It changes nothing.
func (c *Client) Preview(ctx context.Context, unit contract.UnitID, mode contract.Mode) (contract.Preview, error) {
	modes := []contract.Mode{"", contract.ModeDelete, contract.ModeRelease, contract.ModePrune, contract.ModeReinstall}
	switch {
	case !slices.Contains(modes, mode):
		return contract.Preview{}, Errorf(ErrInvalid, "%.60q is not a mode; use delete, release or prune", mode)
	case mode == contract.ModeReinstall && unit.Kind != contract.KindSite:
		return contract.Preview{}, Errorf(ErrInvalid, "only a site can be reinstalled; use the mode delete, release or prune")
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
	return executeAs[Result](ctx, c, idPrefix+uuid.NewString(), workflowType, request)
}

func executeAs[Result, Request any](ctx context.Context, c *Client, id, workflowType string, request Request) (Result, error) {
	var result Result
	options := client.StartWorkflowOptions{
		ID: id, TaskQueue: contract.TaskQueue,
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
