package worker

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// binding holds a worker to the hub that its Temporal namespace serves.
type binding struct {
	config   Config
	temporal client.Client

	mu sync.Mutex
	// bound is nil until the namespace has a hub.
	bound *contract.HubBinding
	// admitted and refused are the hub that answered last. At most one is set.
	admitted, refused *contract.HubIdentity
}

// refresh takes up a rebind, and restores a binding whose workflow somebody has ended or deleted.
func (b *binding) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	bound, safe, err := health.ReadBinding(ctx, b.temporal)
	if err == nil && bound == nil {
		bound = b.current()
	}
	if err == nil && bound != nil && !safe {
		bound, err = health.Bind(ctx, b.temporal, *bound)
	}
	if err == nil && bound != nil {
		b.set(bound)
	}
	return err
}

func (b *binding) current() *contract.HubBinding {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bound
}

func (b *binding) set(bound *contract.HubBinding) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bound == nil || b.bound.UID != bound.UID {
		b.config.Log.Info("the namespace serves one hub", zap.String("server", bound.Server), zap.String("uid", bound.UID),
			zap.String("by", bound.By), zap.String("reason", bound.Reason))
	}
	b.bound = bound
}

// admit is a kube.Admit. The first hub that fits the namespace's units becomes its own.
func (b *binding) admit(ctx context.Context, found contract.HubIdentity, direct *kube.Client) error {
	if b.current() == nil {
		if err := b.bindIfFitting(ctx, found, direct); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bound != nil && b.bound.UID == found.UID {
		b.admitted, b.refused = &found, nil
		return nil
	}
	b.admitted, b.refused = nil, &found
	return &health.WrongHubError{Namespace: b.config.Temporal.Namespace, Found: found, Bound: b.bound}
}

// bindIfFitting passes over a hub that has none of the ledgers of units that are older than the binding.
func (b *binding) bindIfFitting(ctx context.Context, found contract.HubIdentity, direct *kube.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	fleet, err := activities.Fleet(ctx, &activities.Environment{Temporal: b.temporal})
	if err != nil {
		return err
	}
	incarnations := map[contract.UnitID]string{}
	for id, unit := range fleet {
		if unit.Incarnation != "" {
			incarnations[id] = unit.Incarnation
		}
	}
	if len(incarnations) > 0 {
		if fits, err := store.HasLedgerOf(ctx, direct, incarnations); !fits {
			return err
		}
	}
	bound, err := health.Bind(ctx, b.temporal, contract.HubBinding{HubIdentity: found, Since: time.Now().UTC()})
	if err == nil {
		b.set(bound)
	}
	return err
}

// verdict says whether the worker may take work, and for the hub with which UID, if that is known.
// Before any hub has answered it goes by the address, so that commits reach their units during an
// outage, while a worker of another fleet takes none of them.
func (b *binding) verdict(server string) (uid string, allowed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.admitted != nil:
		// After a rebind, the hub that was admitted may never answer again.
		return b.admitted.UID, b.admitted.UID == b.bound.UID
	case b.refused != nil:
		return "", false
	default:
		return "", b.bound == nil || b.bound.Server == server
	}
}

func (b *binding) refusal() *contract.HubIdentity {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refused
}
