package query

import (
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Report answers with one page of what a hub knows of its clusters' compliance, of its units' histories, or of one site.
func Report(ctx workflow.Context, request wire.ReportRequest) (wire.ReportPage, error) {
	return answer(flow.AsWait(ctx, "Read a page of the report"), flow.Units.Report, request)
}

// DryRun answers with what a command would do to a unit.
func DryRun(ctx workflow.Context, trial wire.Trial) (contract.DryRun, error) {
	return answer(flow.AsWork(ctx, "Try "+trial.Name), flow.Units.DryRun, trial)
}
