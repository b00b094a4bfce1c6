package rollout

import (
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

var errMoveUnapproved = errors.New("a move needs an approval from the API; use `ztpflow rollout start`")

// admit asks of a rollout what a site asks of a move or a forced upgrade. For a move, the sites then go by its status.
func (r *roller) admit(ctx workflow.Context, starter flow.Sender) (err error) {
	switch upgrade := r.request.Upgrade; {
	case r.request.Move != nil:
		if why := r.request.Unconfirmed(); why != "" {
			return errors.New(why)
		}
		if err = unlessVouched(ctx, starter, errMoveUnapproved); err == nil {
			r.Status.Move = r.request.Move
		}
	case upgrade != nil && upgrade.Force && workflow.GetVersion(ctx, "force-approved", workflow.DefaultVersion, 1) == 1:
		err = unlessVouched(ctx, starter, flow.ErrForceUnapproved)
	}
	return err
}

func unlessVouched(ctx workflow.Context, starter flow.Sender, refusal error) error {
	required, err := flow.Once(ctx, "Check whether an approval is needed", func() bool { return flow.ApprovalsRequired(ctx) })
	if err == nil && required && starter.SelfDeclared {
		return refusal
	}
	return err
}
