package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// recentReports is how many operations a site can answer for when a rollout asks again.
const recentReports = 8

// operations is a site's dealings with rollouts. One operation at a time changes a site.
type operations struct {
	Current *operation `json:"current,omitempty"`
	// Recent has the last report on each recent operation, and Outbox those not yet sent.
	Recent []contract.OperationReport `json:"recent,omitempty"`
	Outbox []letter                   `json:"outbox,omitempty"`
}

type letter struct {
	Rollout string                   `json:"rollout"`
	Report  contract.OperationReport `json:"report"`
}

type operation struct {
	contract.Operation
	Began  time.Time `json:"began"`
	Marked bool      `json:"marked,omitempty"`
	// UpgradeID is set once the upgrade has been asked for, and Inspect is when to look at it next.
	UpgradeID string    `json:"upgradeID,omitempty"`
	Inspect   time.Time `json:"inspect,omitzero"`
	Upgraded  bool      `json:"upgraded,omitempty"`
	// Enforcing is true from the first policy, and Complied once the last has passed.
	Enforcing bool `json:"enforcing,omitempty"`
	Complied  bool `json:"complied,omitempty"`
	// Failure is reported once nothing is enforced any more.
	Failure *contract.OperationReport `json:"failure,omitempty"`
}

func (o *operation) upgrading() bool { return o.UpgradeID != "" && !o.Upgraded && o.Failure == nil }

func (o *operation) done() bool {
	return (o.Upgrade == nil || o.Upgraded) && (len(o.Policies) == 0 || o.Complied)
}

func failedWith(cause, message string) *contract.OperationReport {
	return &contract.OperationReport{Result: contract.SiteFailed, Cause: cause, Message: message}
}

func (s site) takeOperation(op contract.Operation) {
	s.news = true
	current := s.Operations.Current
	ongoing := current != nil && current.ID == op.ID
	known := slices.IndexFunc(s.Operations.Recent, func(r contract.OperationReport) bool { return r.ID == op.ID })
	switch now := s.clock(); {
	case ongoing:
		if op.Cancel && !current.Cancel {
			current.Cancel, current.Inspect = true, now
		}
	case known >= 0:
		s.report(op, s.Operations.Recent[known])
	case !now.Before(op.Deadline):
		s.report(op, *failedWith("did not answer in time", "its workflow was not running, or was started anew"))
	case op.Cancel || current != nil || s.Status.Upgrade != "" || s.Life.Site.Removal != nil || !op.StartBy.IsZero() && now.After(op.StartBy):
		s.report(op, contract.OperationReport{Result: contract.SitePending})
	case s.Status.Phase != contract.Ready:
		s.report(op, *failedWith("were "+string(s.Status.Phase)+", not Ready", s.Status.Message))
	case s.Status.Paused:
		s.report(op, *failedWith("were paused", "resume the site, and retry it"))
	default:
		s.Operations.Current, s.Status.Rollout = &operation{Operation: op, Began: now}, op.Rollout
		s.Life.Site.Waves = wire.PolicyStep{}
	}
}

func (s site) report(op contract.Operation, report contract.OperationReport) {
	report.ID = op.ID
	o := &s.Operations
	o.Recent = append(slices.DeleteFunc(o.Recent, func(r contract.OperationReport) bool { return r.ID == op.ID }), report)
	o.Recent = o.Recent[max(0, len(o.Recent)-recentReports):]
	o.Outbox = append(o.Outbox, letter{op.Rollout, report})
}

// tendOperation comes before all else that a site does, so that nothing which is failing can
// keep a policy enforced past its deadline.
func (s site) tendOperation(ctx workflow.Context) error {
	s.Cutoff = time.Time{}
	return inOrder(ctx, s.sendReports, s.startUpgrade, s.followUpgrade, s.concludeOperation, s.sendReports)
}

func (s site) sendReports(ctx workflow.Context) error {
	for len(s.Operations.Outbox) > 0 {
		next := s.Operations.Outbox[0]
		// This fails only if the rollout has ended, and then nobody is waiting.
		sent := workflow.SignalExternalWorkflow(ctx, contract.RolloutWorkflowID(next.Rollout), "", contract.SignalOperationReport, next.Report)
		if err := s.await(ctx, sent.IsReady); err != nil {
			return err
		}
		s.Operations.Outbox = s.Operations.Outbox[1:]
	}
	if s.news {
		return errAgain
	}
	return nil
}

// halt returns why the operation must not go on, or nil.
func (s site) halt(op *operation) *contract.OperationReport {
	waves := s.Life.Site.Waves.Waves
	switch {
	case s.Status.Deprovision != nil:
		return failedWith("were deprovisioned", "the deprovision ended the operation")
	case s.Status.Removed:
		return failedWith("were removed from Git", "nothing is enforced on such a site")
	case s.Status.Paused:
		return failedWith("were paused", "resume the site, and retry it")
	case op.done():
		return nil
	case op.Cancel:
		return failedWith("were stopped with the rollout", cmp.Or(waves.Message, "before it was done"))
	case s.clock().Before(op.Deadline):
		return nil
	case waves.Offline:
		return failedWith("were offline", waves.Message)
	case waves.Current.Name != "":
		return failedWith("did not comply with "+waves.Current.String()+" in time", waves.Message)
	default:
		return failedWith("ran out of time", cmp.Or(waves.Message, s.Status.Message))
	}
}

// followUpgrade looks at the operation's upgrade now and then. One that has started cannot be
// taken back, so past a halt it is reported as stalled, and the operation goes on holding the site.
func (s site) followUpgrade(ctx workflow.Context) error {
	op := s.Operations.Current
	if op == nil || !op.upgrading() {
		return nil
	}
	halt, ended := s.halt(op), s.Status.Upgrade != op.UpgradeID
	if ended || !s.clock().Before(op.Inspect) {
		inspection := wire.Inspection{Site: s.Status.Name, ID: op.UpgradeID, Ended: ended}
		if halt != nil {
			inspection.Withdraw = "rollout " + op.Rollout + " has halted on this site"
		}
		report, err := work(ctx, s.unit, "Look at the upgrade", units.InspectUpgrade, inspection)
		if err != nil {
			return err
		}
		s.takeInspection(op, report, halt != nil, ended)
	}
	s.Cutoff = op.Inspect
	return nil
}

func (s site) takeInspection(op *operation, report contract.OperationReport, halted, ended bool) {
	now := s.clock()
	// The longer an upgrade has run, the less a minute matters.
	if op.Inspect = now.Add(min(time.Second+now.Sub(op.Began)/8, 10*time.Minute)); now.Before(op.Deadline) && op.Deadline.Before(op.Inspect) {
		op.Inspect = op.Deadline
	}
	switch final := report.Result == contract.SiteSucceeded || report.Result == contract.SiteFailed; {
	case final && !ended:
		return // Its last signal is on its way.
	case report.Result == contract.SiteSucceeded:
		op.Upgraded, report = true, contract.OperationReport{Result: contract.SiteRunning}
	case final:
		op.Failure = &report
		return
	case halted && report.Result == contract.SiteRunning:
		report.Result, report.Cause = contract.SiteStalled, "were still upgrading when their time was up"
	}
	last := contract.OperationReport{Result: contract.SiteRunning}
	if i := slices.IndexFunc(s.Operations.Recent, func(r contract.OperationReport) bool { return r.ID == op.ID }); i >= 0 {
		last = s.Operations.Recent[i]
	}
	if report.Result != last.Result || report.Cause != last.Cause {
		s.report(op.Operation, report)
	}
}

// concludeOperation ends an operation that is done or halted: it withdraws, and only then reports.
func (s site) concludeOperation(ctx workflow.Context) error {
	op := s.Operations.Current
	if op == nil || op.upgrading() {
		return nil
	}
	if op.Failure = cmp.Or(op.Failure, s.halt(op)); op.Failure == nil && !op.done() {
		s.Cutoff = op.Deadline
		return nil
	}
	// A teardown withdraws enforcement as its first step.
	if op.Enforcing && s.Status.Deprovision == nil {
		if err := s.enforce(ctx, noPolicy); err != nil {
			return err
		}
	}
	if op.Failure == nil {
		if err := s.markCluster(ctx, op.OnSuccess); err != nil {
			if s.Status.Error != "" && (op.Cancel || !s.clock().Before(op.Deadline)) {
				op.Failure = failedWith("could not be labelled", s.Status.Error)
			}
			return err
		}
	}
	s.report(op.Operation, *cmp.Or(op.Failure, &contract.OperationReport{Result: contract.SiteSucceeded}))
	s.Operations.Current, s.Status.Rollout, s.Life.Site.Waves, s.Cutoff = nil, "", wire.PolicyStep{}, time.Time{}
	return nil
}

func (s site) markCluster(ctx workflow.Context, marks contract.ClusterMarks) error {
	if marks.Empty() {
		return nil
	}
	request := wire.Marking{Owner: s.owner(), Marks: marks, Operation: s.Operations.operationRef()}
	_, err := work(ctx, s.unit, "Change the ManagedCluster's labels", units.MarkCluster, request)
	return err
}

// operate takes the next step of a rollout's operation on a Ready site.
func (s site) operate(ctx workflow.Context) error {
	op := s.Operations.Current
	switch {
	case op == nil || op.upgrading():
		return nil
	case s.interrupted(ctx):
	case !op.Marked:
		if err := s.markCluster(ctx, op.OnStart); err != nil {
			return err
		}
		op.Marked = true
	case op.Upgrade != nil && !op.Upgraded:
		request := *op.Upgrade
		// Nothing vouches for a name that is given here. The rollout knows who started it.
		request.By = "rollout " + op.Rollout
		op.UpgradeID, op.Inspect = s.acceptUpgrade(request), s.clock().Add(time.Second)
	default:
		op.Enforcing = true
		if err := s.walkPolicies(ctx, policyWalk{contract.Ready, fmt.Sprintf("rollout %s: ", op.Rollout), op.Policies}); err != nil {
			return err
		}
		op.Complied = true
	}
	return errAgain
}
