package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// DryRun puts a command to the checks of the unit's workflow, and then to those on the hub. It changes nothing.
func (u *Units) DryRun(ctx context.Context, trial wire.Trial) (run contract.DryRun, err error) {
	defer keepAlive(ctx)()
	var judged wire.Judged
	answer, err := u.Temporal.QueryWorkflow(ctx, u.Self.UnitWorkflowID(trial.Unit), "", wire.QueryTrial, trial)
	if err == nil {
		err = answer.Get(&judged)
	}
	run = contract.DryRun{UnitID: trial.Unit, Incarnation: judged.Incarnation, Refusal: judged.Refusal}
	if err != nil || run.Refusal != "" {
		return run, err
	}
	request := contract.PreviewRequest{Unit: trial.Unit, Mode: trial.Command.Mode}
	switch trial.Name {
	case contract.CommandAdopt:
		adopted, err := u.adopt(ctx, wire.ApplyRequest{Owner: judged.Owner, Revision: judged.Revision}, apply.PlanAdoption)
		run.Refusal, run.Adopted, run.Pending = adopted.Refusal, adopted.Objects, adopted.Pending
		return run, err
	case contract.CommandReinstall:
		request.Mode = contract.ModeReinstall
		err = u.checkReinstall(ctx, wire.TombstoneRequest{
			Claim: judged.Claim, Version: judged.Version, Revision: judged.Revision,
			Confirmation: contract.Confirmation{
				Mode: request.Mode, Incarnation: judged.Incarnation, DowngradeTo: trial.Command.DowngradeTo,
			},
		})
	}
	if refused, ok := errors.AsType[*temporal.ApplicationError](err); ok && refused.Type() == contract.ErrorRefused {
		run.Refusal = refused.Message()
		return run, nil
	} else if err != nil {
		return run, err
	}
	preview, err := u.Preview(ctx, request)
	run.Preview = &preview
	return run, err
}
