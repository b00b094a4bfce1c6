package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// haltCheck is how often a call that has no answer yet looks for an outage that explains it.
const haltCheck = time.Second

// Outages returns the parts that are out now. It needs no worker, and waits a few seconds at most.
func (c *Client) Outages(ctx context.Context) []contract.Outage {
	return append([]contract.Outage{}, c.temporal.outages(ctx)...)
}

// WithOutages returns a client that asks the given function for the outages, in place of Temporal.
func (c *Client) WithOutages(outages func(context.Context) []contract.Outage) *Client {
	copied := *c
	copied.temporal = &connection{c.temporal.Client, outages}
	return &copied
}

// affecting leaves out the outages of other repositories and of other hubs. An empty hub stands for any.
func affecting(repo, hub string, outages []contract.Outage) []contract.Outage {
	var bearing []contract.Outage
	for _, outage := range outages {
		if (outage.Repo == "" || outage.Repo == repo) && (outage.Hub == "" || hub == "" || outage.Hub == hub) {
			bearing = append(bearing, outage)
		}
	}
	return bearing
}

// connection is a Temporal client whose calls give up during an outage that halts the workflows.
type connection struct {
	client.Client
	outages func(context.Context) []contract.Outage
}

func (c *connection) QueryWorkflow(ctx context.Context, id, run, query string, args ...any) (converter.EncodedValue, error) {
	return unlessHalted(ctx, c, id, func(ctx context.Context) (converter.EncodedValue, error) {
		return c.Client.QueryWorkflow(ctx, id, run, query, args...)
	})
}

type description = *workflowservice.DescribeWorkflowExecutionResponse

func (c *connection) DescribeWorkflowExecution(ctx context.Context, id, run string) (description, error) {
	return unlessHalted(ctx, c, "", func(ctx context.Context) (description, error) {
		return c.Client.DescribeWorkflowExecution(ctx, id, run)
	})
}

func (c *connection) ExecuteWorkflow(
	ctx context.Context, o client.StartWorkflowOptions, name any, args ...any,
) (client.WorkflowRun, error) {
	return unlessHalted(ctx, c, "", func(ctx context.Context) (client.WorkflowRun, error) {
		return c.Client.ExecuteWorkflow(ctx, o, name, args...)
	})
}

// unlessHalted always makes the call, since a disk that counts as full may still take an abort.
// If that fails or waits during an outage that halts the workflows, the error names the outage.
// waitsFor is the id of a workflow whose worker must answer, if there is one.
func unlessHalted[T any](ctx context.Context, c *connection, waitsFor string, call func(context.Context) (T, error)) (T, error) {
	calling, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		check := func(ctx context.Context) (bool, error) { return false, c.halted(ctx, waitsFor) }
		cancel(wait.PollUntilContextCancel(calling, haltCheck, false, check))
	}()
	value, err := call(calling)
	if err == nil || isAnswer(err) {
		return value, err
	}
	if cause := context.Cause(calling); errors.Is(cause, ErrOutage) {
		return value, cause
	}
	if halt := c.halted(ctx, waitsFor); halt != nil {
		return value, halt
	}
	return value, err
}

// isAnswer reports whether an error is what a workflow, or Temporal, has to say of the request itself.
func isAnswer(err error) bool {
	err = translate(err, "")
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrRefused) || errors.Is(err, ErrOutage) ||
		errors.As(err, new(*serviceerror.WorkflowExecutionAlreadyStarted))
}

func (c *connection) halted(ctx context.Context, waitsFor string) error {
	for _, outage := range c.outages(ctx) {
		if outage.HaltsAll() || outage.Halts && waitsFor != "" && c.runsOn(ctx, waitsFor, outage.Hub) {
			return Errorf(ErrOutage, "%s", outage)
		}
	}
	return nil
}

// runsOn is false in doubt, and the call then goes on waiting.
func (c *connection) runsOn(ctx context.Context, workflowID, hub string) bool {
	run, _ := visibility.Latest(ctx, c.Client, workflowID)
	hubs, _ := health.ReadHubs(ctx, c.Client)
	return slices.ContainsFunc(hubs, func(h contract.FleetHub) bool { return h.Name == hub && h.TaskQueue() == run.GetTaskQueue() })
}
