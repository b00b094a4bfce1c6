package activities

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// carryOn leaves out of a plan what was done before it.
func (e *Environment) carryOn(ctx context.Context, c *choice, silent silence) (err error) {
	if len(c.request.Plan) > 0 {
		c.roster.Content = wire.OriginOf(c.request).Content
		c.roster.StepsDone, err = e.stepsDone(ctx, c.request, silent)
		c.request.Plan = c.request.Plan[c.roster.StepsDone:]
	}
	return err
}

// stepsDone counts the first steps of a request that its name has had already, in Git or by hand.
func (e *Environment) stepsDone(ctx context.Context, request contract.RolloutRequest, silent silence) (int, error) {
	record, err := e.readFileRecord(ctx, request.Name, silent)
	if err != nil {
		return 0, err
	}
	last, err := e.findRoster(ctx, wire.RosterRef{Rollout: request.Name}, silent)
	// The same request again repeats what that run did, and an attempt that was cut off has written its own roster.
	if last.Content == wire.OriginOf(request).Content {
		return last.StepsDone, err
	}
	return wire.StepsIn(request, slices.Concat(record.Past, []string{last.Content})...), err
}
