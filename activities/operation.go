package activities

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/rollout"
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
		const message = "its workflow did not start, or was terminated"
		return contract.OperationReport{Result: contract.SiteFailed, Cause: "lost their upgrade", Message: message}, nil
	}
	firstHop := status.Request.Via == "" || status.Target == status.Request.Via
	unstarted := status.Phase == contract.UpgradePreflight || status.Phase == contract.UpgradeRequesting && firstHop
	if inspection.Withdraw != "" && unstarted {
		err = u.signalIfRunning(ctx, id, contract.CommandAbort, contract.UpgradeCommand{By: "ztpflow", Reason: inspection.Withdraw})
	}
	return rollout.ReportOn(status), err
}
