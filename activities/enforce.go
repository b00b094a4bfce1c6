package activities

import (
	"context"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Enforce makes the given policy the only one that is enforced on the site, and returns it.
func (u *Units) Enforce(ctx context.Context, e wire.Enforcement) (wire.PolicyRef, error) {
	if e.Policy == (wire.PolicyRef{}) {
		return e.Policy, apply.Withdraw(ctx, u.Hub, e.Unit)
	}
	if err := u.checkOperation(ctx, e.Unit.Name, e.Operation); err != nil {
		return e.Policy, err
	}
	u.logFor(e.Unit).Info("enforcing", zap.Stringer("policy", e.Policy))
	return e.Policy, sorted(apply.Enforce(ctx, u.Hub, e.Owner, e.Policy))
}

// MarkConfigured withdraws all enforcement, labels the cluster ztp-done, and observes the result.
func (u *Units) MarkConfigured(ctx context.Context, site wire.ConfiguredSite) (wire.Look, error) {
	defer keepAlive(ctx)()
	if err := apply.MarkConfigured(ctx, u.Hub, site.Owner); err != nil {
		return wire.Look{}, sorted(err)
	}
	return u.Observe(ctx, site.Watch)
}
