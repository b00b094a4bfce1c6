package site

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// startAttempts covers the moment between an earlier upgrade's last signal and its closing.
const startAttempts = 5

func (s *site) takeUpgrade(request contract.UpgradeRequest, from flow.Sender) {
	s.Operation = &wire.Operation{}
	s.acceptUpgrade(request, from)
}

// acceptUpgrade gives the operation in the slot an upgrade to start.
func (s *site) acceptUpgrade(request contract.UpgradeRequest, from flow.Sender) {
	request.By, s.Shown.Refusal = from.Marked(), nil
	s.AcceptUpgrade(request, s.Now())
	s.Note(contract.Event{
		Type: contract.EventUpgrade, By: from.Name, SelfDeclared: from.SelfDeclared && from.Name != "", Reason: request.Reason,
		Text: fmt.Sprintf("upgrade %s accepted: %s", s.Operation.UpgradeID, s.asked(request)) + overrides(request),
	})
}

func (s *site) asked(request contract.UpgradeRequest) string {
	text := "from " + s.Shown.Version + " to " + request.To
	if request.Action != "" {
		text = request.Title(s.ID.Name) + ", at " + s.Shown.Version
	}
	if request.Seed != nil && !request.Action.Follows() {
		text += ", with the seed " + request.Seed.Image
	}
	return text
}

// overrides lists the safeguards that a request sets aside.
func overrides(request contract.UpgradeRequest) (text string) {
	if request.Force {
		text += ", with --force"
	}
	if len(request.Override) > 0 {
		text += ", with --override " + strings.Join(request.Override, ",")
	}
	if len(request.Acknowledge) > 0 {
		text += ", with --acknowledge " + strings.Join(request.Acknowledge, ",")
	}
	return text
}

func (s *site) takeUpgradeEnd(ended contract.UpgradeEnded) {
	if !s.EndUpgrade(ended.ID, s.Now()) {
		return
	}
	s.Desired.Looks++
	s.followSoak(ended)
	s.Unfinished = cmp.Or(ended.Unfinished, s.Unfinished)
	s.SeeVersion(ended.Version)
	text := fmt.Sprintf("upgrade %s ended: %s, at version %s",
		ended.ID, cmp.Or(ended.Outcome, "its workflow was lost"), cmp.Or(ended.Version, s.Shown.Version))
	if ended.Message != "" {
		text += ": " + ended.Message
	}
	s.Note(contract.Event{Type: contract.EventUpgrade, Text: text})
}

// startUpgrade starts a child that outlives this run, and reports by signal.
func (s *site) startUpgrade(ctx workflow.Context) error {
	op := s.Operation
	input := contract.UpgradeInput{ID: op.UpgradeID, Site: s.ID.Name, Request: *op.Upgrade, Operation: s.operationRef()}
	if op.Rollout != nil {
		input.Deadline = op.Rollout.Deadline
	}
	detached, _ := workflow.NewDisconnectedContext(ctx)
	detached = workflow.WithChildOptions(detached, workflow.ChildWorkflowOptions{
		WorkflowID:            contract.UpgradeWorkflowID(s.ID.Name),
		TaskQueue:             flow.RunsOn(ctx).TaskQueue(),
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	})
	for attempt := 1; op.Step == wire.StepStartUpgrade; attempt++ {
		started := workflow.ExecuteChildWorkflow(detached, contract.WorkflowUpgrade, input).GetChildWorkflowExecution()
		// An upgrade that is refused at once may have reported its end by now.
		if err := s.Await(ctx, started); err != nil || op.Step != wire.StepStartUpgrade {
			return err
		}
		switch err := started.Get(ctx, nil); {
		case err == nil:
			op.Step = wire.StepAwaitUpgrade
		case attempt == startAttempts:
			s.EndUpgrade(op.UpgradeID, s.Now())
			s.Inbox.Refuse(contract.CommandUpgrade, fmt.Errorf("the upgrade's workflow did not start: %s", flow.CauseOf(err)))
		default:
			if err := s.Await(ctx, workflow.NewTimer(ctx, time.Second)); err != nil {
				return err
			}
		}
	}
	return nil
}

// inspectUpgrade looks at a rollout's upgrade. One that has started cannot be taken back, so past a
// halt the operation goes on holding the site.
func (s *site) inspectUpgrade(ctx workflow.Context) error {
	op := s.Operation
	due, ended, halted := op.InspectAt, op.Step == wire.StepJudgeUpgrade, halt(s.state, s.Now()) != nil
	inspection := wire.Inspection{Site: s.ID.Name, ID: op.UpgradeID, Ended: ended, Cancelled: op.Rollout.Cancel, Frozen: op.Frozen}
	if halted {
		inspection.Withdraw = "rollout " + op.Rollout.Rollout + " has halted on this site"
	}
	report, err := unit.Work(ctx, s.Unit, "Look at the upgrade", flow.Units.InspectUpgrade, inspection)
	// The upgrade's end, or the rollout's, may have come meanwhile, and calls for another look.
	if err != nil || !op.InspectAt.Equal(due) {
		return err
	}
	op.InspectAt, op.Frozen = nextInspection(op, s.Now()), op.Frozen || report.Frozen
	switch final := report.Result != contract.SiteRunning && report.Result != contract.SiteStalled; {
	case final && !ended:
		return nil // Its last signal is on its way.
	case report.Result == contract.SiteSucceeded:
		op.Advance()
		report = contract.OperationReport{Result: contract.SiteRunning}
	case final:
		op.Failure = &report
		return nil
	case report.Result == contract.SiteRunning && !op.Rollout.Cancel && !op.Frozen && !s.Now().Before(op.Rollout.Deadline):
		report.Result, report.Cause = contract.SiteStalled, "were still upgrading when their time was up"
	}
	last := cmp.Or(s.LastReport(op.Rollout.ID), &contract.OperationReport{Result: contract.SiteRunning})
	if report.Result != last.Result || report.Cause != last.Cause || report.Finishing != last.Finishing {
		s.report(*op.Rollout, report)
	}
	return nil
}

// nextInspection spaces the looks out: the longer an upgrade has run, the less a minute matters.
func nextInspection(op *wire.Operation, now time.Time) time.Time {
	at := now.Add(min(time.Second+now.Sub(op.Began)/8, 10*time.Minute))
	if now.Before(op.Rollout.Deadline) {
		return flow.Earliest(at, op.Rollout.Deadline)
	}
	return at
}
