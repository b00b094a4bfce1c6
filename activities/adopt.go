package activities

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Adopt takes the objects of a revision over from the tool that tracks them.
func (u *Units) Adopt(ctx context.Context, request wire.ApplyRequest) (wire.Adopted, error) {
	defer keepAlive(ctx)()
	prepared, rendered, err := u.prepare(ctx, request)
	if err != nil {
		return wire.Adopted{}, err
	}
	if len(rendered.Problems) > 0 {
		return wire.Adopted{Refusal: contract.Clip("it cannot be rendered: " + rendered.Problems[0].String())}, nil
	}
	adoption, err := apply.Adopt(ctx, u.Hub, prepared)
	return wire.Adopted{contract.Clip(adoption.Refusal), adoption.Objects, clipped(adoption.Pending)}, sorted(err)
}
