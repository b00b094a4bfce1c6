package activities

import (
	"context"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub"
)

// Enforcement names the one policy to enforce on a site. With none, all is withdrawn.
type Enforcement struct {
	hub.Owner
	Policy hub.PolicyRef `json:"policy,omitzero"`
	// Operation is set if the policy is a rollout's.
	Operation *contract.OperationRef `json:"operation,omitempty"`
}

// Enforce makes the given policy the only one that is enforced on the site, and returns it.
func (u *Units) Enforce(ctx context.Context, e Enforcement) (hub.PolicyRef, error) {
	if e.Policy == (hub.PolicyRef{}) {
		return e.Policy, u.Hub.Withdraw(ctx, e.Unit)
	}
	if err := u.checkOperation(ctx, e.Unit.Name, e.Operation); err != nil {
		return e.Policy, err
	}
	u.logFor(e.Unit).Info("enforcing", zap.Stringer("policy", e.Policy))
	return e.Policy, sorted(u.Hub.Enforce(ctx, e.Owner, e.Policy))
}

// MarkConfigured withdraws all enforcement, labels the cluster ztp-done, and observes the result.
func (u *Units) MarkConfigured(ctx context.Context, site ConfiguredSite) (Look, error) {
	defer keepAlive(ctx)()
	if err := u.Hub.MarkConfigured(ctx, site.Owner); err != nil {
		return Look{}, sorted(err)
	}
	return u.Observe(ctx, site.Watch)
}

// ConfiguredSite is a site whose policies have all passed.
type ConfiguredSite struct {
	hub.Owner
	Watch hub.Watch `json:"watch"`
}
