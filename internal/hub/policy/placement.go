package policy

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// view is the hub's policy objects as the cache shows them, with some of a unit's own in their place.
type view struct {
	cache *kube.Cache
	// own has nil for an object that is not there.
	own       map[contract.ObjectRef]*kube.Record
	referrers map[contract.ObjectRef][]*kube.Record
}

func newView(cache *kube.Cache) *view {
	return &view{cache, map[contract.ObjectRef]*kube.Record{}, map[contract.ObjectRef][]*kube.Record{}}
}

func (v *view) put(at contract.ObjectRef, record *kube.Record) {
	if v.own[at] = record; record != nil {
		for _, to := range record.Refers() {
			v.referrers[to] = append(v.referrers[to], record)
		}
	}
}

func (v *view) get(ctx context.Context, at contract.ObjectRef) (*kube.Record, error) {
	if record, own := v.own[at]; own {
		return record, nil
	}
	record, err := v.cache.Get(ctx, at)
	return record, kube.IgnoreMissingAPI(err)
}

// bindingsOf returns the bindings that name an object, directly or through a PolicySet.
func (v *view) bindingsOf(ctx context.Context, at contract.ObjectRef) (bindings []*kube.Record, err error) {
	referrers := slices.Clone(v.referrers[at])
	for _, kind := range []contract.ObjectKind{kube.Binding, kube.PolicySet} {
		cached, err := v.cache.ByIndex(ctx, kind, kube.IndexReference, at.String())
		if kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
		referrers = append(referrers, slices.DeleteFunc(cached, func(r *kube.Record) bool { _, own := v.own[r.Ref()]; return own })...)
	}
	for _, referrer := range referrers {
		more := []*kube.Record{referrer}
		if referrer.Kind == kube.PolicySet {
			if more, err = v.bindingsOf(ctx, referrer.Ref()); err != nil {
				return nil, err
			}
		}
		bindings = append(bindings, more...)
	}
	return bindings, nil
}

// policiesOf returns the policies whose placing any of the objects has a part in.
func (v *view) policiesOf(ctx context.Context, objects []contract.ObjectRef) (policies []contract.ObjectRef, err error) {
	for queue := slices.Clone(objects); len(queue) > 0 && err == nil; queue = queue[1:] {
		switch at := queue[0]; at.ObjectKind {
		case kube.Policy:
			policies = append(policies, at)
		case kube.Placement, kube.PlacementRule:
			var bindings []*kube.Record
			bindings, err = v.bindingsOf(ctx, at)
			for _, binding := range bindings {
				queue = append(queue, binding.Ref())
			}
		default:
			var record *kube.Record
			if record, err = v.get(ctx, at); record != nil {
				queue = append(queue, record.Members()...)
			}
		}
	}
	return policies, err
}

// placing is where one policy goes, and where it always enforces.
type placing struct {
	policy *kube.Record
	// placed and overridden are the selections of its bindings, and of those among them that enforce.
	placed, overridden []*kube.Selection
	// incomplete is true if it enforces, and lacks a binding or a placement. Another unit may be about to write them.
	incomplete bool
}

func (v *view) placingOf(ctx context.Context, at contract.ObjectRef) (p placing, err error) {
	if p.policy, err = v.get(ctx, at); p.policy == nil || p.policy.Spec.Disabled {
		return placing{}, err
	}
	bindings, err := v.bindingsOf(ctx, at)
	enforces := p.policy.AlwaysEnforces || slices.ContainsFunc(bindings, (*kube.Record).Overrides)
	for _, binding := range bindings {
		placement, err := v.get(ctx, binding.BoundPlacement())
		if err != nil {
			return p, err
		}
		if placement == nil {
			p.incomplete = enforces
			continue
		}
		// A restricted binding only changes how a policy acts where another places it.
		if binding.SubFilter != "restricted" {
			p.placed = append(p.placed, placement.Selection)
		}
		if binding.Overrides() || p.policy.AlwaysEnforces {
			p.overridden = append(p.overridden, placement.Selection)
		}
	}
	p.incomplete = p.incomplete || enforces && len(p.placed) == 0
	return p, err
}

// acts reports whether the policy always enforces anywhere, or may be about to.
func (p placing) acts() bool { return len(p.overridden) > 0 || p.incomplete }

func (p placing) placedOn(c *kube.Record, exclusive []string) bool {
	return slices.ContainsFunc(p.placed, func(s *kube.Selection) bool { return s.Selects(c, c.Labels, exclusive) })
}

// enforcesOn reports whether the policy always enforces on a cluster with the given labels.
func (p placing) enforcesOn(c *kube.Record, with map[string]string, exclusive []string) bool {
	selects := func(s *kube.Selection) bool { return s.Selects(c, with, exclusive) }
	return slices.ContainsFunc(p.placed, selects) && slices.ContainsFunc(p.overridden, selects)
}

// rest sums up the terms of its placements that labels do not decide.
func (p placing) rest() string {
	var terms []string
	for _, s := range slices.Concat(p.placed, p.overridden) {
		terms = kube.AppendNew(terms, s.Rest)
	}
	slices.Sort(terms)
	return kube.ShortHash(terms...)
}

// Enforcing returns the root policies that always enforce somewhere.
func Enforcing(ctx context.Context, cache *kube.Cache) (policies []contract.ObjectRef, err error) {
	var enforcing []contract.ObjectRef
	for _, kind := range []contract.ObjectKind{kube.Policy, kube.Binding} {
		records, err := cache.ByIndex(ctx, kind, kube.IndexEnforcing, kube.IndexEnforcing)
		if kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
		for _, record := range records {
			enforcing = append(enforcing, record.Ref())
		}
	}
	policies, err = newView(cache).policiesOf(ctx, enforcing)
	return distinct(policies), err
}
