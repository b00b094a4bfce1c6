package activities

import (
	"context"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// MarkCluster changes the labels and annotations of the site's ManagedCluster.
func (u *Units) MarkCluster(ctx context.Context, marking wire.Marking) (struct{}, error) {
	defer keepAlive(ctx)()
	if err := u.checkOperation(ctx, marking.Unit.Name, marking.Operation); err != nil {
		return struct{}{}, err
	}
	return struct{}{}, sorted(apply.MarkCluster(ctx, u.Hub, marking.Owner, marking.Marks))
}

// InspectUpgrade words an upgrade's status as a report to a rollout.
func (u *Units) InspectUpgrade(ctx context.Context, inspection wire.Inspection) (contract.OperationReport, error) {
	defer keepAlive(ctx)()
	id := contract.UpgradeWorkflowID(inspection.Site)
	status, err := query[contract.UpgradeStatus](ctx, u.Environment, id)
	if err != nil && !visibility.IsNotFound(err) {
		return contract.OperationReport{}, err
	}
	if status.ID != inspection.ID || inspection.Ended && !status.Phase.Ended() {
		return contract.OperationReport{Result: contract.SiteFailed, Cause: "lost their upgrade", Message: "its workflow did not start, or was terminated"}, nil
	}
	firstHop := status.Request.Via == "" || status.Target == status.Request.Via
	unstarted := status.Phase == contract.UpgradePreflight || status.Phase == contract.UpgradeRequesting && firstHop
	if inspection.Withdraw != "" && unstarted {
		err := u.Temporal.SignalWorkflow(ctx, id, "", contract.CommandAbort, contract.UpgradeCommand{By: "ztpflow", Reason: inspection.Withdraw})
		if err != nil && !visibility.IsNotFound(err) {
			return contract.OperationReport{}, err
		}
	}
	return reportOn(status), nil
}

func reportOn(s contract.UpgradeStatus) contract.OperationReport {
	report := contract.OperationReport{Result: contract.SiteFailed, Message: contract.Clip(s.Message)}
	blocking := slices.IndexFunc(s.Findings, contract.UpgradeFinding.Blocks)
	switch {
	case s.Phase == contract.UpgradeCompleted:
		report.Result = contract.SiteSucceeded
	case s.Phase == contract.UpgradeRefused && blocking >= 0:
		report.Cause, report.Message = "failed the preflight check "+s.Findings[blocking].Check, contract.Clip(s.Findings[blocking].Message)
	case s.Unreachable != "" && (s.Stalled || s.Phase.Ended()):
		report.Cause = "were out of reach"
	case s.Phase.Ended():
		report.Cause = "had their upgrade " + strings.ToLower(string(s.Phase))
	case s.Stalled && len(s.Stuck) > 0:
		report.Cause = "stalled on " + strings.Join(contract.Listed(s.Stuck), ", ")
		// The operator's own message is the same on every site that has this cause.
		if i := slices.IndexFunc(s.Waits, func(w contract.UpgradeWait) bool { return w.Stalled }); i >= 0 {
			report.Message = contract.Clip(s.Waits[i].Message)
		}
	case s.Stalled:
		report.Cause = "stalled in the upgrade's phase " + string(s.Phase)
	default:
		report.Result = contract.SiteRunning
	}
	if report.Result == contract.SiteFailed && !s.Phase.Ended() {
		report.Result = contract.SiteStalled
	}
	return report
}
