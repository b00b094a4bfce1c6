package flow

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

// giving puts something of a worker's into the context of each of its workflows.
type giving struct {
	interceptor.WorkerInterceptorBase
	key, value any
}

type inbound = interceptor.WorkflowInboundInterceptor

func (g *giving) InterceptWorkflow(_ workflow.Context, next inbound) inbound {
	return &given{interceptor.WorkflowInboundInterceptorBase{Next: next}, g}
}

type given struct {
	interceptor.WorkflowInboundInterceptorBase
	from *giving
}

func (g *given) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	return g.Next.ExecuteWorkflow(workflow.WithValue(ctx, g.from.key, g.from.value), in)
}

type oldRunKey struct{}

// OnOldRun returns the interceptor by which ReportOldRun reaches a worker. report must not block.
func OnOldRun(report func(workflowID string)) interceptor.WorkerInterceptor {
	return &giving{key: oldRunKey{}, value: report}
}

// ReportOldRun tells the worker that this run is of another release, and that something waits for it.
func ReportOldRun(ctx workflow.Context) {
	if report, ok := ctx.Value(oldRunKey{}).(func(string)); ok {
		report(workflow.GetInfo(ctx).WorkflowExecution.ID)
	}
}
