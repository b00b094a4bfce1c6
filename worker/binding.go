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

// binding holds a worker to the cluster that one of the fleet's hubs is.
type binding struct {
	hub       contract.Hub
	temporal  client.Client
	namespace string
	log       *zap.Logger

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
	bound, safe, err := health.ReadBinding(ctx, b.temporal, b.hub)
	if err == nil && bound == nil {
		bound = b.current()
	}
	if err == nil && bound != nil && !safe {
		bound, err = health.Bind(ctx, b.temporal, b.hub, *bound)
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
		b.log.Info("the namespace is bound to the hub", zap.String("server", bound.Server), zap.String("uid", bound.UID),
			zap.String("by", bound.By), zap.String("reason", bound.Reason))
	}
	b.bound = bound
}

// admit is a kube.Admit. The first hub that fits the namespace's units becomes its own.
func (b *binding) admit(ctx context.Context, found contract.HubIdentity, direct *kube.Client) (err error) {
	var other string
	if b.current() == nil {
		if other, err = b.bindIfFitting(ctx, found, direct); err != nil {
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
	return &health.WrongHubError{Namespace: b.namespace, Found: found, Bound: b.bound, Other: other}
}

// firstBinding keeps two hubs whose kubeconfigs lead to one cluster from both being bound to it.
var firstBinding sync.Mutex

// bindIfFitting passes over a cluster that lacks the hub's ledgers, and over one that is another hub, whose name it returns.
func (b *binding) bindIfFitting(ctx context.Context, found contract.HubIdentity, direct *kube.Client) (other string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	incarnations, err := incarnationsOn(ctx, b.temporal, b.hub)
	if err != nil {
		return "", err
	}
	if len(incarnations) > 0 {
		if fits, err := store.HasLedgerOf(ctx, direct, incarnations); !fits {
			return "", err
		}
	}
	firstBinding.Lock()
	defer firstBinding.Unlock()
	if other, err := health.OtherHubWith(ctx, b.temporal, b.hub, found.UID); other != "" || err != nil {
		return other, err
	}
	bound, err := health.Bind(ctx, b.temporal, b.hub, contract.HubBinding{HubIdentity: found, Since: time.Now().UTC()})
	if err == nil {
		b.set(bound)
	}
	return "", err
}

// incarnationsOn returns those of a hub's units that have a ledger. Units can be older than their hub's binding.
func incarnationsOn(ctx context.Context, temporal client.Client, hub contract.Hub) (map[contract.UnitID]string, error) {
	fleet, err := activities.Fleet(ctx, &activities.Environment{Self: hub, Temporal: temporal})
	incarnations := map[contract.UnitID]string{}
	for id, unit := range fleet {
		if unit.Incarnation != "" {
			incarnations[id] = unit.Incarnation
		}
	}
	return incarnations, err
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
