package hub

import (
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// PolicyPlan is a unit's policies and their placement as Git has them, without the policies' content.
type PolicyPlan struct {
	unit    contract.UnitID
	records []*Record
}

// PlanOf returns the plan of a unit's objects, and whether any of its policies always enforces.
func PlanOf(id contract.UnitID, objects []render.Object) (plan PolicyPlan, enforces bool) {
	plan.unit = id
	for _, object := range objects {
		if kind := object.Ref().ObjectKind; slices.Contains(policyKinds, kind) {
			record := recordOf(kind, object.Unstructured)
			if record.owner = id; kind == kindPolicy {
				record.Annotations = map[string]string{annotationContent: ContentOf(object.Unstructured)}
			}
			plan.records, enforces = append(plan.records, record), enforces || enforcingKey(record) != ""
		}
	}
	return plan, enforces
}

// reachesManyWithOthers reports whether Git, with the changes to its other units, acts on more sites than it may. A source
// CR that each site's own template wraps would otherwise reach a fleet, one site at a time.
func (a *applier) reachesManyWithOthers(ctx context.Context, f *fleet, own impact) (bool, error) {
	var total impact
	total.merge(own)
	for _, plan := range a.EnforcingInGit() {
		if plan.unit == a.Unit {
			continue
		}
		pending, err := a.pendingReach(ctx, f, plan)
		if err != nil {
			return false, err
		}
		// A unit that is held by itself acts on nothing.
		if !a.exceeds(f, pending) {
			total.merge(pending)
		}
		if len(total.sites) > a.MaxEnforced {
			return true, nil
		}
	}
	return false, nil
}

// pendingReach is what applying another unit's plan would act on.
func (a *applier) pendingReach(ctx context.Context, f *fleet, plan PolicyPlan) (reached impact, err error) {
	before, after := newPolicyView(a.hub.Cache), newPolicyView(a.hub.Cache)
	var changed []contract.ObjectRef
	for _, record := range plan.records {
		live, err := before.get(ctx, record.Ref())
		if err != nil {
			return reached, err
		}
		after.put(record.Ref(), record)
		if live == nil || live.placingTerms() != record.placingTerms() || live.content() != record.content() {
			changed = append(changed, record.Ref())
		}
	}
	edits, err := editsOf(ctx, changed, before, after)
	for _, edit := range edits {
		// Another tool's policy has no hashes, and is not written until it is adopted.
		edit.edited = edit.was.policy != nil && edit.is.policy != nil && edit.was.policy.content() != "" &&
			edit.was.policy.content() != edit.is.policy.content()
		edit.judge(f, a.futureLabels, &reached, &impact{})
	}
	return reached, err
}

// placingTerms is equal for two versions of an object that enforce in the same places.
func (r *Record) placingTerms() string {
	terms := fmt.Sprint(r.alwaysEnforces, r.Spec.Disabled, r.refers(), r.SubFilter, r.BindingOverrides)
	if s := r.selection; s != nil {
		terms += fmt.Sprint(s.names, s.sets, s.selectors, s.rest)
	}
	return terms
}
