package query

import (
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Freeze starts, ends or overrides a freeze, and answers with them all. The hub keeps them, so none needs a workflow of its own.
func Freeze(ctx workflow.Context, input contract.FreezeInput) (contract.Freezes, error) {
	token := input.Approval
	input.Approval = ""
	sender, err := flow.Starter(ctx, input, input.By, token)
	if err == nil && sender.SelfDeclared && input.Command == contract.CommandOverrideFreeze {
		var required bool
		required, err = flow.Once(ctx, "Check whether an approval is needed", func() bool { return flow.ApprovalsRequired(ctx) })
		if required {
			err = errors.New("an override needs an approval from the API; use `ztpflow freeze override`")
		}
	}
	if err != nil {
		return contract.Freezes{}, flow.Refused(err)
	}
	input.By = sender.Name
	order := wire.FreezeOrder{FreezeInput: input, SelfDeclared: sender.SelfDeclared, At: workflow.Now(ctx).UTC()}
	// The queue of work may be behind a whole fleet's applies.
	return answer(flow.AsWait(ctx, "Read or change the freezes on the hub"), flow.Repos.CommandFreezes, order)
}
