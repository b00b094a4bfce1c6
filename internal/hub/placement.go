package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

const labelClusterSet = "cluster.open-cluster-management.io/clusterset"

// policyKinds decide between them which policy acts on which cluster.
var policyKinds = []contract.ObjectKind{kindPolicy, kindPolicySet, kindBinding, kindPlacement, kindPlacementRule}

// selection is what a Placement or a PlacementRule may select. It errs towards more clusters.
type selection struct {
	names, sets []string
	selectors   []labels.Selector
	// rest stands for the terms that labels do not decide, so that a change in them shows.
	rest string
}

func selectionOf(placement *unstructured.Unstructured) *selection {
	var spec render.PlacementSpec
	fields, _ := placement.Object["spec"].(map[string]any)
	// The hub validates these kinds.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec)
	s := &selection{sets: spec.ClusterSets}
	for _, cluster := range spec.Clusters {
		s.names = append(s.names, cluster.Name)
	}
	var selectors []metav1.LabelSelector
	var claims []string
	for _, predicate := range spec.Predicates {
		selectors = append(selectors, predicate.Required.Labels)
		for _, claim := range predicate.Required.Claims.MatchExpressions {
			claims = append(claims, claim.String())
		}
		claims = append(claims, predicate.Required.CEL.Expressions...)
	}
	if len(selectors) == 0 {
		selectors = append(selectors, spec.ClusterSelector)
	}
	for _, selector := range selectors {
		// One that cannot be read selects nothing on the hub either.
		if compiled, err := metav1.LabelSelectorAsSelector(&selector); err == nil {
			s.selectors = append(s.selectors, compiled)
		}
	}
	s.rest = shortHash(hashOf(spec.ClusterReplicas), hashOf(spec.NumberOfClusters),
		fmt.Sprint(claims, spec.ClusterConditions, spec.Tolerations, slices.Sorted(slices.Values(spec.ClusterSets))))
	return s
}

// selects takes a cluster set that no cluster names in its label for one that may hold any, as "global" does.
func (s *selection) selects(c *Record, with map[string]string, exclusive []string) bool {
	if len(s.names) > 0 {
		return slices.Contains(s.names, c.Name)
	}
	inSet := len(s.sets) == 0 || slices.ContainsFunc(s.sets, func(set string) bool {
		return !slices.Contains(exclusive, set) || set == with[labelClusterSet]
	})
	return inSet && slices.ContainsFunc(s.selectors, func(selector labels.Selector) bool { return selector.Matches(labels.Set(with)) })
}

// refers returns what a binding or a PolicySet names.
func (r *Record) refers() (to []contract.ObjectRef) {
	if r.kind == kindBinding {
		to = append(to, r.placementRef())
	}
	for _, s := range r.Subjects {
		kind := kindPolicy
		if s.Kind == kindPolicySet.Kind {
			kind = kindPolicySet
		}
		to = append(to, ref(kind, r.Namespace, s.Name))
	}
	for _, name := range r.Spec.Policies {
		to = append(to, ref(kindPolicy, r.Namespace, name))
	}
	return to
}

func (r *Record) placementRef() contract.ObjectRef {
	return ref(placementKind(r.PlacementRef.Kind), r.Namespace, r.PlacementRef.Name)
}

func referenceKeys(r *Record) (keys []string) {
	for _, at := range r.refers() {
		keys = append(keys, at.String())
	}
	return keys
}

// overrides reports whether a binding always enforces what it binds. One that is not from a set in Git is
// a site's own passing enforcement, or TALM's.
func (r *Record) overrides() bool {
	return strings.EqualFold(r.BindingOverrides.RemediationAction, "enforce") && r.owner.Kind != "" && r.owner.Kind != contract.KindSite
}

// policyView is the hub's policy objects as the cache shows them, with some of a unit's own in their place.
type policyView struct {
	cache *Cache
	// own has nil for an object that is not there.
	own       map[contract.ObjectRef]*Record
	referrers map[contract.ObjectRef][]*Record
}

func newPolicyView(cache *Cache) *policyView {
	return &policyView{cache, map[contract.ObjectRef]*Record{}, map[contract.ObjectRef][]*Record{}}
}

func (v *policyView) put(at contract.ObjectRef, record *Record) {
	if v.own[at] = record; record != nil {
		for _, to := range record.refers() {
			v.referrers[to] = append(v.referrers[to], record)
		}
	}
}

func (v *policyView) get(ctx context.Context, at contract.ObjectRef) (*Record, error) {
	if record, own := v.own[at]; own {
		return record, nil
	}
	record, err := v.cache.Get(ctx, at)
	if isMissingAPI(err) {
		return nil, nil
	}
	return record, err
}

// bindingsOf returns the bindings that name an object, directly or through a PolicySet.
func (v *policyView) bindingsOf(ctx context.Context, at contract.ObjectRef) (bindings []*Record, err error) {
	referrers := slices.Clone(v.referrers[at])
	for _, kind := range []contract.ObjectKind{kindBinding, kindPolicySet} {
		cached, err := v.cache.byIndex(ctx, kind, indexReference, at.String())
		if err != nil && !isMissingAPI(err) {
			return nil, err
		}
		referrers = append(referrers, slices.DeleteFunc(cached, func(r *Record) bool { _, own := v.own[r.Ref()]; return own })...)
	}
	for _, referrer := range referrers {
		more := []*Record{referrer}
		if referrer.kind == kindPolicySet {
			if more, err = v.bindingsOf(ctx, referrer.Ref()); err != nil {
				return nil, err
			}
		}
		bindings = append(bindings, more...)
	}
	return bindings, nil
}

// policiesOf returns the policies whose placing an object has a part in.
func (v *policyView) policiesOf(ctx context.Context, at contract.ObjectRef) (policies []contract.ObjectRef, err error) {
	var next []contract.ObjectRef
	switch at.ObjectKind {
	case kindPolicy:
		return []contract.ObjectRef{at}, nil
	case kindPlacement, kindPlacementRule:
		var bindings []*Record
		bindings, err = v.bindingsOf(ctx, at)
		for _, binding := range bindings {
			next = append(next, binding.Ref())
		}
	default:
		var record *Record
		if record, err = v.get(ctx, at); record != nil {
			next = slices.DeleteFunc(record.refers(), func(to contract.ObjectRef) bool { return to == record.placementRef() })
		}
	}
	for i := 0; i < len(next) && err == nil; i++ {
		var more []contract.ObjectRef
		more, err = v.policiesOf(ctx, next[i])
		policies = append(policies, more...)
	}
	return policies, err
}

// placing is where one policy goes, and where it always enforces.
type placing struct {
	policy *Record
	// placed and overridden are the selections of its bindings, and of those among them that enforce.
	placed, overridden []*selection
	// incomplete is true if it enforces, and lacks a binding or a placement. Another unit may be about to write them.
	incomplete bool
}

func (v *policyView) placingOf(ctx context.Context, at contract.ObjectRef) (p placing, err error) {
	if p.policy, err = v.get(ctx, at); p.policy == nil || p.policy.Spec.Disabled {
		return placing{}, err
	}
	bindings, err := v.bindingsOf(ctx, at)
	enforces := p.policy.alwaysEnforces || slices.ContainsFunc(bindings, (*Record).overrides)
	for _, binding := range bindings {
		placement, err := v.get(ctx, binding.placementRef())
		if err != nil {
			return p, err
		}
		if placement == nil {
			p.incomplete = enforces
			continue
		}
		// A restricted binding only changes how a policy acts where another places it.
		if binding.SubFilter != "restricted" {
			p.placed = append(p.placed, placement.selection)
		}
		if binding.overrides() || p.policy.alwaysEnforces {
			p.overridden = append(p.overridden, placement.selection)
		}
	}
	p.incomplete = p.incomplete || enforces && len(p.placed) == 0
	return p, err
}

// acts reports whether the policy always enforces anywhere, or may be about to.
func (p placing) acts() bool { return len(p.overridden) > 0 || p.incomplete }

func (p placing) placedOn(c *Record, exclusive []string) bool {
	return slices.ContainsFunc(p.placed, func(s *selection) bool { return s.selects(c, c.Labels, exclusive) })
}

// enforcesOn reports whether the policy always enforces on a cluster with the given labels.
func (p placing) enforcesOn(c *Record, with map[string]string, exclusive []string) bool {
	selects := func(s *selection) bool { return s.selects(c, with, exclusive) }
	return slices.ContainsFunc(p.placed, selects) && slices.ContainsFunc(p.overridden, selects)
}

// rest sums up the terms of its placements that labels do not decide.
func (p placing) rest() string {
	var terms []string
	for _, s := range slices.Concat(p.placed, p.overridden) {
		terms = appendNew(terms, s.rest)
	}
	slices.Sort(terms)
	return shortHash(terms...)
}
