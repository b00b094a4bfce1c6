// Package workflows registers the lives of ztpflow's repositories, sites, policy sets, resources,
// upgrades and rollouts. Handlers only record what arrives, and each workflow's main loop acts on it.
//
// Programs use the packages starter and contract. This one is exported for the worker.
package workflows

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/query"
	"github.com/ztpflow/ztpflow/workflows/internal/repo"
	"github.com/ztpflow/ztpflow/workflows/internal/rollout"
	"github.com/ztpflow/ztpflow/workflows/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/workflows/internal/site"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
	"github.com/ztpflow/ztpflow/workflows/internal/upgrade"
)

// Register registers every workflow under its public type.
func Register(r worker.WorkflowRegistry) {
	as := func(name string) workflow.RegisterOptions { return workflow.RegisterOptions{Name: name} }
	r.RegisterWorkflowWithOptions(repo.Life, as(contract.WorkflowRepo))
	r.RegisterWorkflowWithOptions(site.Life, as(contract.WorkflowSite))
	r.RegisterWorkflowWithOptions(unit.Set, as(contract.WorkflowPolicySet))
	r.RegisterWorkflowWithOptions(unit.Set, as(contract.WorkflowResources))
	r.RegisterWorkflowWithOptions(upgrade.Life, as(contract.WorkflowUpgrade))
	r.RegisterWorkflowWithOptions(rollout.Life, as(contract.WorkflowRollout))
	r.RegisterWorkflowWithOptions(rolloutfile.Life, as(wire.WorkflowRolloutFile))
	r.RegisterWorkflowWithOptions(query.UpgradeCheck, as(contract.WorkflowUpgradeCheck))
	r.RegisterWorkflowWithOptions(query.RolloutPlan, as(contract.WorkflowRolloutPlan))
	r.RegisterWorkflowWithOptions(query.RolloutReport, as(contract.WorkflowRolloutReport))
	r.RegisterWorkflowWithOptions(query.Freeze, as(contract.WorkflowFreeze))
	r.RegisterWorkflowWithOptions(query.Sync, as(contract.WorkflowSync))
	r.RegisterWorkflowWithOptions(query.Preview, as(contract.WorkflowPreview))
	r.RegisterWorkflowWithOptions(query.MoveCheck, as(contract.WorkflowMoveCheck))
	r.RegisterWorkflowWithOptions(query.Policies, as(contract.WorkflowPolicies))
	r.RegisterWorkflowWithOptions(query.History, as(contract.WorkflowHistory))
	r.RegisterWorkflowWithOptions(query.DryRun, as(wire.WorkflowDryRun))
	r.RegisterWorkflowWithOptions(query.Report, as(wire.WorkflowReport))
	r.RegisterWorkflowWithOptions(query.AskHub, as(wire.WorkflowAskHub))
}

// Approvals gives a worker's workflows the keys that approvals are checked with. If they are
// required, no destructive command is taken without one.
func Approvals(keys []string, required bool) (interceptor.WorkerInterceptor, error) {
	return flow.Approvals(keys, required)
}

// OnOldRun has a worker's workflows report each unit whose run is of another release. report must not block.
func OnOldRun(report func(workflowID string)) interceptor.WorkerInterceptor {
	return flow.OnOldRun(report)
}
