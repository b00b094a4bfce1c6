package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Adoption is what came of adopting a unit.
type Adoption struct {
	// Refusal says why nothing was adopted, and what to change.
	Refusal string
	// Objects counts those that changed hands.
	Objects int
	// Pending is what managing the unit would change. If there is any, the ledger has the unit paused.
	Pending []string
}

// Adopt moves the marks and the field ownership of a unit's objects from another tool to us. It
// writes only values that the hub has already, and so changes no spec.
func (h *Hub) Adopt(ctx context.Context, request Apply) (adoption Adoption, err error) {
	a := newApplier(h, request)
	if err := a.declareKinds(ctx); err != nil {
		return adoption, err
	}
	adoptable, adoption, err := a.planAdoption(ctx)
	if err != nil || adoption.Refusal != "" {
		return adoption, err
	}
	// The pause is stored first, so that no crash lets the pending changes through.
	if len(adoption.Pending) > 0 {
		if err := h.SetPaused(ctx, a.Owner, true); err != nil {
			return adoption, err
		}
	}
	for _, object := range adoptable {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return a.adopt(ctx, object) }); err != nil {
			return adoption, fmt.Errorf("adopt %s: %w", object.Ref(), withoutSecrets(object.Unstructured, err))
		}
		adoption.Objects++
	}
	return adoption, nil
}

func (a *applier) planAdoption(ctx context.Context) (adoptable []render.Object, adoption Adoption, err error) {
	threats := map[tracker]string{}
	for _, object := range a.Objects {
		p, err := a.pair(ctx, object)
		if err != nil {
			return nil, adoption, err
		}
		threat, err := a.threatTo(ctx, p, threats)
		switch {
		case err != nil:
			return nil, adoption, err
		case threat != "" && a.shares(p.at):
			continue
		case threat != "":
			return nil, Adoption{Refusal: threat}, nil
		case p.live != nil && !a.mayAdopt(p):
			continue
		case p.live != nil && (ourEntry(p.live) == nil || len(trackersOf(p.desired, p.live)) > 0):
			adoptable = append(adoptable, object)
		}
		adoption.Pending = append(adoption.Pending, p.differences()...)
	}
	if len(threats) == 0 && !a.ledger.Paused {
		return nil, Adoption{}, nil
	}
	unconfigured, err := a.awaitsPolicies(ctx)
	if unconfigured {
		adoption.Pending = append(adoption.Pending, fmt.Sprintf("%s has no label %s, so its policies would be enforced", ref(kindManagedCluster, "", a.Unit.Name), labelDone))
	}
	return adoptable, adoption, err
}

// threatTo asks the hub about each tracker once, and keeps the answers in known.
func (a *applier) threatTo(ctx context.Context, p pair, known map[tracker]string) (threat string, err error) {
	for _, t := range trackersOf(p.desired, p.live) {
		if _, asked := known[t]; !asked {
			if known[t], err = a.hub.threat(ctx, t); err != nil {
				return "", err
			}
		}
		if known[t] != "" {
			return known[t], nil
		}
	}
	return "", nil
}

func (a *applier) mayAdopt(p pair) bool {
	owner, ours := ownerOf(p.live)
	return p.live.GetDeletionTimestamp() == nil && !ownedByOperator(p.live, ours) && (!ours || owner == a.Unit)
}

// awaitsPolicies reports whether the unit is an installed site that was never marked as configured.
func (a *applier) awaitsPolicies(ctx context.Context) (bool, error) {
	if a.Unit.Kind != contract.KindSite {
		return false, nil
	}
	install, _, err := ReadInstall(ctx, a.hub, a.Unit.Name, false)
	return install.Installed() && !install.Configured, err
}

// adopt first takes a share in the object's fields, and then ends the other tool's.
func (a *applier) adopt(ctx context.Context, object render.Object) error {
	clear(a.seen)
	p, err := a.pair(ctx, object)
	if err != nil || p.live == nil {
		return err
	}
	if _, err := a.hub.fence(ctx, a.Owner); err != nil {
		return err
	}
	resource, err := a.hub.resource(ctx, p.at.ObjectKind, p.at.Namespace)
	if err != nil {
		return err
	}
	removal := metadataPatch{}
	for _, mark := range trackingMarks {
		if foreignMark(p.desired, p.live, mark...) != "" {
			removal.remove(mark)
		}
	}
	// Without force, the hub refuses this if it would change any value that has an owner.
	shared, err := resource.Apply(ctx, p.at.Name, a.claimOf(p), metav1.ApplyOptions{FieldManager: FieldManager})
	if err != nil {
		return err
	}
	return a.hub.succeed(ctx, p.at, shared, removal)
}

// succeed ends the share of our predecessors in an object's fields, which would keep on the hub a
// field that leaves Git. It makes the given patch along with that.
func (h *Hub) succeed(ctx context.Context, at contract.ObjectRef, live *unstructured.Unstructured, patch metadataPatch) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if live == nil {
			if live, err = h.fetch(ctx, at); live == nil {
				return err
			}
		}
		patch.ResourceVersion, patch.ManagedFields = live.GetResourceVersion(), slices.DeleteFunc(live.GetManagedFields(), isPredecessor)
		record := recordOfMetadata(at.ObjectKind, live)
		live = nil
		return h.patch(ctx, record, patch)
	})
}

// claimOf returns the live values of the fields that Git sets or did set, with our marks.
func (a *applier) claimOf(p pair) *unstructured.Unstructured {
	var managers []fieldSet
	for _, entry := range p.live.GetManagedFields() {
		managers = append(managers, fieldsOf(&entry))
	}
	claim := newObject(p.at)
	for _, path := range slices.Concat(leaves(p.wanted().Object, nil), p.leftovers()) {
		// A map that its manager owns whole, such as a selector, can only be applied whole.
		for n := 1; n < len(path); n++ {
			if slices.ContainsFunc(managers, func(f fieldSet) bool { return f.at(path[:n]...) != nil && len(f.at(path[:n]...)) == 0 }) {
				path = path[:n]
			}
		}
		if value := valueAt(p.live.Object, path...); value != nil {
			_ = unstructured.SetNestedField(claim.Object, value, path...)
		}
	}
	claim.SetUID(p.live.GetUID())
	claim.SetResourceVersion(p.live.GetResourceVersion())
	a.mark(claim)
	// With these, the next apply finds nothing to write.
	if len(p.differences()) == 0 {
		marked := p.desired.DeepCopy()
		a.reconcile(p.at, marked, p.live)
		for key, value := range pick(marked.GetAnnotations(), annotationHash, annotationContent) {
			annotate(claim, key, value)
		}
	}
	return claim
}

// awaitAdoption reports whether another tool tracks any of the unit's objects. Nothing is then written.
func (a *applier) awaitAdoption(ctx context.Context) bool {
	var last *pair
	for _, object := range a.Objects {
		// Whatever keeps an object from being read comes up again when it is applied.
		at, err := a.locate(ctx, object)
		if err != nil {
			continue
		}
		if live, _ := a.current(ctx, at); !a.shares(at) && len(trackersOf(object.Unstructured, live)) > 0 {
			last = &pair{at, object.Unstructured, live}
		}
	}
	if last == nil {
		return false
	}
	t := trackersOf(last.desired, last.live)[0]
	a.TrackedBy = t.String()
	a.waitFor(wire.Need{last.at, last.live.GetResourceVersion()}, fmt.Sprintf("%s is tracked by %s; take it over with `ztpflow %s adopt %s`", last.at, t, a.Unit.Kind, a.Unit.Name))
	labelled := last.live
	if cluster := a.seen[ref(kindManagedCluster, "", a.Unit.Name)]; cluster != nil {
		labelled = cluster
	}
	a.Labels = map[string]string{contract.LabelTracker: t.Name}
	maps.Copy(a.Labels, labelled.GetLabels())
	return true
}

// shares reports whether the unit can do without owning an object. A site's namespace often
// comes with its secrets, from an application that stays.
func (a *applier) shares(at contract.ObjectRef) bool {
	return at.ObjectKind == kindNamespace && a.Unit.Kind == contract.KindSite
}

// handBack removes our marks and our share in its fields from an object, and nothing else.
func (h *Hub) handBack(ctx context.Context, listed *Record) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := h.fetch(ctx, listed.Ref())
		if live == nil || live.GetUID() != listed.UID {
			return err
		}
		removal := metadataPatch{ResourceVersion: live.GetResourceVersion()}
		for _, mark := range ourMarks {
			removal.remove(mark)
		}
		removal.ManagedFields = slices.DeleteFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == FieldManager })
		if len(removal.ManagedFields) == 0 {
			// The API server reads an empty list as "no change", and this as "none".
			removal.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		}
		return h.patch(ctx, listed, removal)
	})
}
