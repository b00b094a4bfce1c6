package fleet

import (
	"context"

	"github.com/google/uuid"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/freeze"
)

// Freezes returns the freezes that are in force or to come, their overrides, and the latest changes to both.
func (c *Client) Freezes(ctx context.Context) (contract.Freezes, error) {
	return executeAcross[contract.Freezes](ctx, c, "freeze/", contract.WorkflowFreeze, contract.FreezeInput{})
}

// Freeze starts a freeze, which holds once this has returned. An empty By becomes the user of this process.
func (c *Client) Freeze(ctx context.Context, request contract.FreezeRequest) (contract.Freezes, error) {
	return c.commandFreezes(ctx, contract.FreezeInput{Command: contract.CommandFreeze, FreezeRequest: request})
}

// EndFreeze ends a freeze that is not in Git.
func (c *Client) EndFreeze(ctx context.Context, name string, request contract.FreezeRequest) (contract.Freezes, error) {
	return c.commandFreezes(ctx, contract.FreezeInput{Command: contract.CommandEndFreeze, Target: name, FreezeRequest: request})
}

// OverrideFreeze lets a site out of the freezes that hold it now, for a time.
func (c *Client) OverrideFreeze(ctx context.Context, site string, request contract.FreezeRequest) (contract.Freezes, error) {
	return c.commandFreezes(ctx, contract.FreezeInput{Command: contract.CommandOverrideFreeze, Target: site, FreezeRequest: request})
}

func (c *Client) commandFreezes(ctx context.Context, input contract.FreezeInput) (_ contract.Freezes, err error) {
	input.By = auth.Sender(ctx, input.By)
	if err := freeze.Check(input); err != nil {
		return contract.Freezes{}, Errorf(ErrInvalid, "%s", err)
	}
	var at *Client
	if input.Command != contract.CommandOverrideFreeze {
		at, err = c.acrossHubs(ctx)
	} else if _, err = c.Get(ctx, contract.Site(input.Target)); err == nil {
		at, err = c.atSite(ctx, input.Target)
	}
	if err != nil {
		return contract.Freezes{}, err
	}
	id := "freeze/" + uuid.NewString()
	if input.Approval, err = c.vouch(ctx, auth.TermsFor(id, contract.WorkflowFreeze, input)); err != nil {
		return contract.Freezes{}, err
	}
	return executeAs[contract.Freezes](ctx, at, id, contract.WorkflowFreeze, input)
}
