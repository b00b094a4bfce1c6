// Package site is the life of one cluster, from its first commit until after its deprovision.
package site

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// Life starts with no argument and a contract.SignalRevision.
func Life(ctx workflow.Context, carried *wire.SiteState) error {
	s, err := start(ctx, carried)
	if err != nil {
		return err
	}
	return unit.Live(ctx, s.Unit, unit.Jobs{
		// From Git to a configured cluster. Each commit, and each change on the hub, converges or looks again.
		unit.JobAwaitGit:      {s.AwaitGit},
		unit.JobReadLedger:    {s.ReadLedger},
		unit.JobAwaitAdoption: {s.AwaitAdoption},
		unit.JobAdopt:         {s.Adopt},
		unit.JobConverge:      {s.renderAndApply},
		unit.JobLook:          {s.Look},
		jobProvision:          {s.awaitPrerequisites, s.awaitSlot, s.awaitInstall, s.configure, s.markConfigured},
		jobRest:               {s.rest},

		// Day two: one operation at a time.
		jobRemoveNode:      {s.removeNode},
		jobOperate:         {s.markStart, s.requestUpgrade, s.enforceRollout},
		jobStartUpgrade:    {s.startUpgrade},
		jobInspectUpgrade:  {s.inspectUpgrade},
		jobFinishOperation: {s.withdrawRollout, s.markSuccess, s.reportOutcome},
		jobSendReports:     {s.sendReports},
		jobFinalize:        {s.finalizeAfterSoak},

		// Another hub. Git alone only holds the site.
		jobHoldForMove: {s.changeHubIfEmpty, s.showPendingMove, s.withdrawUnlessConfigured, s.awaitMove},
		jobMove:        {s.move},

		// The end. Git alone only holds the site, and a reinstall goes from the teardown straight to the reprovision.
		unit.JobHold:              {s.ShowRemoval, s.withdrawUnlessConfigured, s.AwaitConfirmation},
		unit.JobTearDown:          {s.WriteTombstone, s.AwaitWrite, s.withdrawForRelease, s.Detach, s.Delete},
		unit.JobStayDeprovisioned: {s.StayDeprovisioned},
		unit.JobReprovision:       {s.ClearTombstone},
	}, s.state)
}

// next chooses the job. What an operation cannot wait for comes first, so that no step which is failing
// keeps a policy enforced past its deadline.
func next(s *wire.SiteState, now time.Time) string {
	switch job := cmp.Or(urgentJob(s, now), unit.Next(&s.Desired, &s.Observed, now)); {
	case job == unit.JobHold && s.Desired.MoveTo() != "":
		return jobHoldForMove
	case job != "":
		return job
	}
	switch op := s.Site.Operation; {
	case s.Desired.Asked(contract.CommandRemoveNode) && !s.Desired.Paused:
		return jobRemoveNode
	case !provisioned(s):
		return jobProvision
	case op != nil && !op.Upgrading() && op.Step != wire.StepJudgeUpgrade:
		return jobOperate
	case op == nil && soakIsOver(s, now):
		return jobFinalize
	default:
		return jobRest
	}
}

// The jobs that only a site has.
const (
	jobProvision       = "provision"
	jobRest            = "rest"
	jobRemoveNode      = "remove-node"
	jobOperate         = "operate"
	jobStartUpgrade    = "start-upgrade"
	jobInspectUpgrade  = "inspect-upgrade"
	jobFinishOperation = "finish-operation"
	jobSendReports     = "send-reports"
	jobFinalize        = "finalize"
	jobHoldForMove     = "hold-for-move"
	jobMove            = "move"
)
