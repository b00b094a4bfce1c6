package site

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// urgentJob returns the job of an operation that must not wait for any other, if there is one.
func urgentJob(s *wire.SiteState, now time.Time) string {
	switch op := s.Site.Operation; {
	case len(s.Site.Outbox) > 0:
		return jobSendReports
	case op == nil:
		return ""
	case op.Moving() && (s.Observed.Ledger == "" || s.Desired.Revision.Repo == ""):
		return ""
	case op.Moving():
		return jobMove
	case op.Step == wire.StepStartUpgrade:
		return jobStartUpgrade
	case op.Rollout == nil:
		return ""
	case followsUpgrade(op) && now.Before(op.InspectAt):
		return ""
	case followsUpgrade(op):
		return jobInspectUpgrade
	case op.Step == wire.StepFinish || op.Failure != nil || halt(s, now) != nil:
		return jobFinishOperation
	default:
		return ""
	}
}

func followsUpgrade(op *wire.Operation) bool {
	return op.Failure == nil && (op.Step == wire.StepAwaitUpgrade || op.Step == wire.StepJudgeUpgrade)
}

func operationDue(op *wire.Operation) time.Time {
	switch {
	case op == nil || op.Rollout == nil:
		return time.Time{}
	case followsUpgrade(op):
		return op.InspectAt
	default:
		return op.Rollout.Deadline
	}
}

// halt returns why a rollout's operation must not go on, or nil.
func halt(s *wire.SiteState, now time.Time) *contract.OperationReport {
	op, waves := s.Site.Operation, cmp.Or(s.Site.Policies, &wire.PolicyStep{}).Waves
	switch {
	case s.Desired.Confirmation != nil:
		return failed("were deprovisioned", "the deprovision ended the operation")
	case s.Desired.MoveTo() != "":
		return failed("were given to another hub in Git", "nothing is enforced on such a site")
	case s.Desired.Removed:
		return failed("were removed from Git", "nothing is enforced on such a site")
	case s.Desired.Paused:
		return failed("were paused", "resume the site, and retry it")
	case op.Step == wire.StepFinish:
		return nil
	case op.Rollout.Cancel:
		return failed("were stopped with the rollout", cmp.Or(waves.Message, "before it was done"))
	case now.Before(op.Rollout.Deadline):
		return nil
	case op.Frozen:
		return &contract.OperationReport{Result: contract.SitePending, Message: "a freeze has used up its time"}
	case waves.Offline:
		return failed("were offline", waves.Message)
	case waves.Current.Name != "":
		return failed("did not comply with "+waves.Current.String()+" in time", waves.Message)
	default:
		return failed("ran out of time", waves.Message)
	}
}

func failed(cause, message string) *contract.OperationReport {
	return &contract.OperationReport{Result: contract.SiteFailed, Cause: cause, Message: message}
}

// takeOperation puts a rollout's operation in the slot, or answers why not.
func (s *site) takeOperation(op contract.Operation) {
	switch now, current := s.Now(), s.rollout(); {
	case current != nil && current.ID == op.ID:
		if op.Cancel && !current.Cancel {
			current.Cancel, s.Operation.InspectAt = true, now
		} else if last := s.LastReport(op.ID); last != nil && last.Result == contract.SiteStalled {
			s.report(op, *last)
		}
	case s.LastReport(op.ID) != nil:
		s.report(op, *s.LastReport(op.ID))
	case !now.Before(op.Deadline):
		s.report(op, *failed("did not answer in time", "its workflow was not running, or was started anew"))
	case op.Cancel || s.Operation != nil || s.nodeToRemove() != nil || !op.StartBy.IsZero() && now.After(op.StartBy):
		s.report(op, contract.OperationReport{Result: contract.SitePending})
	case op.Move != nil && s.takeMoveOperation(op):
	case s.Shown.Phase != contract.Ready:
		s.report(op, *failed("were "+string(s.Shown.Phase)+", not Ready", s.Status().Message))
	case s.Desired.Paused:
		s.report(op, *failed("were paused", "resume the site, and retry it"))
	default:
		s.Operation, s.Policies = &wire.Operation{Step: wire.StepMarkCluster, Rollout: &op, Began: now}, nil
	}
}

// rollout is nil unless the slot holds a rollout's operation.
func (s *site) rollout() *contract.Operation {
	if s.Operation == nil {
		return nil
	}
	return s.Operation.Rollout
}

// operationRef names a rollout's operation while that may still change the cluster, and is nil otherwise.
func (s *site) operationRef() *contract.OperationRef {
	if rollout := s.rollout(); rollout != nil && s.Operation.Step != wire.StepFinish {
		return &contract.OperationRef{Rollout: rollout.Rollout, ID: rollout.ID}
	}
	return nil
}

func (s *site) markStart(ctx workflow.Context) error {
	if s.Operation.Step != wire.StepMarkCluster {
		return nil
	}
	err := s.markCluster(ctx, s.rollout().OnStart)
	if err == nil {
		s.Operation.Advance()
	}
	return err
}

func (s *site) requestUpgrade(workflow.Context) error {
	if rollout := s.rollout(); s.Operation.Step == wire.StepRequestUpgrade {
		// The rollout knows who started it.
		s.acceptUpgrade(*rollout.Upgrade, flow.Sender{Name: "rollout " + rollout.Rollout})
	}
	return nil
}

func (s *site) enforceRollout(ctx workflow.Context) error {
	if err := s.walkPolicies(ctx, contract.Ready); err != nil {
		return err
	}
	switch op, step := s.Operation, s.Policies; {
	case step.Changed:
		op.Failure = &contract.OperationReport{Result: contract.SitePending, Changed: true, Message: "its policies have changed"}
	case step.Frozen:
		op.Failure = &contract.OperationReport{Result: contract.SitePending, Message: step.Waves.Message}
	case step.Waves.Unplaced != "":
		op.Failure = &contract.OperationReport{
			Result: contract.SiteSkipped, Cause: "did not get what is not placed on them: " + step.Waves.Unplaced,
		}
	default:
		op.Advance()
	}
	return nil
}

// withdrawRollout comes before the report, whatever the outcome. A teardown withdraws as its first step.
func (s *site) withdrawRollout(ctx workflow.Context) error {
	op := s.Operation
	op.Failure = cmp.Or(op.Failure, halt(s.state, s.Now()))
	if s.Policies == nil || s.Desired.Confirmation != nil {
		return nil
	}
	return s.enforce(ctx, noPolicy)
}

func (s *site) markSuccess(ctx workflow.Context) error {
	op := s.Operation
	if op.Failure != nil {
		return nil
	}
	err := s.markCluster(ctx, op.Rollout.OnSuccess)
	outOfTime := op.Rollout.Cancel || !s.Now().Before(op.Rollout.Deadline)
	if err != nil && !errors.Is(err, unit.ErrSuperseded) && outOfTime {
		op.Failure = failed("could not be labelled", flow.CauseOf(err))
	}
	return err
}

func (s *site) reportOutcome(workflow.Context) error {
	report := *cmp.Or(s.Operation.Failure, &contract.OperationReport{Result: contract.SiteSucceeded})
	if report.Result == contract.SiteFailed {
		report.Message = cmp.Or(report.Message, s.Status().Message)
	}
	s.noteForRollout(contract.Event{Type: contract.EventRollout, Text: outcomeText(report)})
	s.report(*s.rollout(), report)
	s.Operation, s.Policies = nil, nil
	return nil
}

func outcomeText(report contract.OperationReport) string {
	text := string(report.Result)
	if report.Result == contract.SitePending {
		text = "withdrawn"
	}
	if report.Cause != "" {
		text += ", among the sites that " + report.Cause
	}
	if report.Message != "" {
		text += ": " + report.Message
	}
	return text
}

func (s *site) noteForRollout(e contract.Event) {
	op := s.rollout()
	e.Rollout, e.Run, e.By = op.Rollout, contract.OperationRef{ID: op.ID}.RosterID(), "rollout "+op.Rollout
	s.Note(e)
}

func (s *site) markCluster(ctx workflow.Context, marks contract.ClusterMarks) error {
	if marks.Empty() {
		return nil
	}
	request := wire.Marking{Owner: s.Owner(), Marks: marks, Operation: s.operationRef()}
	_, err := unit.Work(ctx, s.Unit, "Change the ManagedCluster's labels", flow.Units.MarkCluster, request)
	return err
}

func (s *site) report(op contract.Operation, report contract.OperationReport) {
	report.ID = op.ID
	s.KeepReport(report)
	s.Outbox = append(s.Outbox, wire.PendingReport{Rollout: op.Rollout, Report: report})
}

func (s *site) sendReports(ctx workflow.Context) error {
	for len(s.Outbox) > 0 {
		rollout, report := contract.RolloutWorkflowID(s.Outbox[0].Rollout), s.Outbox[0].Report
		// This fails only if the rollout has ended, and then nobody is waiting.
		if err := s.Await(ctx, workflow.SignalExternalWorkflow(ctx, rollout, "", contract.SignalOperationReport, report)); err != nil {
			return err
		}
		s.Outbox = s.Outbox[1:]
	}
	return nil
}
