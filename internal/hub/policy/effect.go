package policy

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// Effect is an always-enforcing policy that acts on an installed site because of a change.
type Effect struct {
	Policy contract.ObjectRef
	Site   string
	// Prunes is true if it deletes objects there, and Held if the change waits for an acceptance.
	Prunes, Held bool
}

type tracerKey struct{}

// WithTracer returns a context under which a Limit tells of each effect that it weighs, also of those that it lets through.
func WithTracer(ctx context.Context, tell func(Effect)) context.Context {
	return context.WithValue(ctx, tracerKey{}, tell)
}

func (l Limit) trace(ctx context.Context, reached, pruned []Effect, harms []string) {
	if l.ActsOn != nil {
		for _, e := range slices.Concat(reached, pruned) {
			l.ActsOn(e.Site)
		}
	}
	tell, traced := ctx.Value(tracerKey{}).(func(Effect))
	if !traced {
		return
	}
	for _, e := range reached {
		tell(Effect{e.Policy, e.Site, false, len(harms) > 0})
	}
	for _, e := range pruned {
		tell(Effect{e.Policy, e.Site, true, len(harms) > 0})
	}
}
