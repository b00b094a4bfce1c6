package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/join"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// History returns a site's commits, phases, upgrades and confirmations. It reads the hub's record,
// so it answers for a site whose workflow ended long ago.
func (c *Client) History(ctx context.Context, site string) (contract.History, error) {
	unit := contract.Site(site)
	if err := checkUnit(unit); err != nil {
		return contract.History{}, err
	}
	history, err := c.history(ctx, unit)
	if err == nil && len(history.Events) == 0 {
		history.Events = []contract.Event{}
		_, err = c.Get(ctx, unit)
	}
	return history, err
}

// history asks every hub about a site that has no workflow any more, and takes the record that ends last.
func (c *Client) history(ctx context.Context, site contract.UnitID) (latest contract.History, err error) {
	run, err := visibility.Latest(ctx, c.temporal, site.String())
	hubs := []*Client{c.at(contract.HubOfQueue(run.GetTaskQueue()))}
	if err == nil && run == nil {
		hubs, err = c.atEach(ctx, everyHub)
	}
	if err != nil {
		return latest, err
	}
	var end time.Time
	for _, r := range callEach(hubs, func(at *Client) (contract.History, error) {
		return execute[contract.History](ctx, at, "history/", contract.WorkflowHistory, site)
	}) {
		if events := r.value.Events; len(events) > 0 && !events[len(events)-1].At.Before(end) {
			latest, end = r.value, events[len(events)-1].At
		}
		err = cmp.Or(err, r.named())
	}
	if len(latest.Events) > 0 {
		return latest, nil
	}
	return latest, err
}

// Policies returns the policies that the hub has placed on a site, in wave order, with their verdicts.
func (c *Client) Policies(ctx context.Context, site string) ([]contract.PolicyState, error) {
	// A mistyped name would otherwise be told that it has none.
	if _, err := c.Get(ctx, contract.Site(site)); err != nil {
		return nil, err
	}
	return executeAtSite[[]contract.PolicyState](ctx, c, site, "policies/", contract.WorkflowPolicies, contract.Site(site))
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
	preview, err := c.preview(ctx, contract.PreviewRequest{Unit: unit, Mode: mode})
	preview.Delete = append([]contract.ObjectRef{}, preview.Delete...)
	preview.Others = append([]contract.ObjectRef{}, preview.Others...)
	return preview, err
}

func (c *Client) preview(ctx context.Context, request contract.PreviewRequest) (none contract.Preview, err error) {
	// A mistyped name would otherwise be told that nothing would go.
	if _, err := c.Get(ctx, request.Unit); err != nil {
		return none, err
	}
	if request.Unit.Kind == contract.KindSite {
		return executeAtSite[contract.Preview](ctx, c, request.Unit.Name, "preview/", contract.WorkflowPreview, request)
	}
	targets, err := c.targets(ctx, request.Unit, contract.CommandDeprovision)
	if err != nil {
		return none, err
	}
	previews, err := values(callEach(targets, func(at *Client) (contract.Preview, error) {
		return execute[contract.Preview](ctx, at, "preview/", contract.WorkflowPreview, request)
	}))
	return join.Previews(hubsOf(targets), previews), err
}

// executeAtSite is execute on the hub that a site is on.
func executeAtSite[Result, Request any](
	ctx context.Context, c *Client, site, idPrefix, workflowType string, request Request,
) (none Result, err error) {
	if c, err = c.atSite(ctx, site); err != nil {
		return none, err
	}
	return execute[Result](ctx, c, idPrefix, workflowType, request)
}

// execute runs a workflow that exists only to answer its caller, and cancels it if the caller goes.
func execute[Result, Request any](ctx context.Context, c *Client, idPrefix, workflowType string, request Request) (Result, error) {
	return executeAs[Result](ctx, c, idPrefix+uuid.NewString(), workflowType, request)
}

func executeAs[Result, Request any](ctx context.Context, c *Client, id, workflowType string, request Request) (Result, error) {
	var result Result
	options := client.StartWorkflowOptions{
		ID: id, TaskQueue: c.hub.TaskQueue(),
		// A caller that is killed cancels nothing.
		WorkflowExecutionTimeout: 24 * time.Hour,
	}
	run, err := c.temporal.ExecuteWorkflow(ctx, options, workflowType, request)
	if err == nil {
		await := func(ctx context.Context) (struct{}, error) { return struct{}{}, run.Get(ctx, &result) }
		_, err = unlessHalted(ctx, c.temporal, id, await)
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
