package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// adopter takes objects over from another tool.
type adopter struct {
	*applier
	// applications lists Argo CD's at its first call.
	applications func() ([]application, error)
}

func newAdopter(ctx context.Context, a *applier) adopter {
	return adopter{a, sync.OnceValues(func() ([]application, error) {
		objects := map[resourceID]bool{}
		for _, object := range a.Objects {
			p, err := a.pair(ctx, object)
			if err != nil {
				return nil, err
			}
			objects[resourceIDOf(p.at)] = true
		}
		return readApplications(ctx, a.hub, objects)
	})}
}

// unlabelled returns a pair whose live object lacks the labels that Argo CD was set to track by, and their paths.
// They would otherwise count as fields that have left Git.
func (a adopter) unlabelled(p pair) (pair, [][]string) {
	if p.live == nil || !kube.WrittenByArgo(p.live) {
		return p, nil
	}
	applications, _ := a.applications() // threatOf reports a failure.
	paths := ownLabels(applications, p)
	p.live = p.live.DeepCopy()
	for _, path := range paths {
		unstructured.RemoveNestedField(p.live.Object, path...)
	}
	return p, paths
}

// Adopt moves the marks and the field ownership of a unit's objects from another tool to us. It
// writes only values that the hub has already, and so changes no spec.
func Adopt(ctx context.Context, hub *kube.Client, request Request) (adoption wire.Adopted, err error) {
	a := newAdopter(ctx, newApplier(hub, request))
	if err := cmp.Or(a.declareKinds(ctx), a.keepInfraEnvs(ctx)); err != nil {
		return adoption, err
	}
	adoptable, adoption, err := a.planAdoption(ctx)
	if err != nil || adoption.Refusal != "" {
		return adoption, err
	}
	// The pause is stored first, so that no crash lets the pending changes through.
	if len(adoption.Pending) > 0 {
		if err := install.SetPaused(ctx, hub, a.Owner, true); err != nil {
			return adoption, err
		}
	}
	for _, object := range adoptable {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return a.adopt(ctx, object) }); err != nil {
			return adoption, fmt.Errorf("adopt %s: %w", object.Ref(), WithoutSecrets(object.Unstructured, err))
		}
		adoption.Objects++
	}
	return adoption, nil
}

// PlanAdoption returns what Adopt would, and writes nothing.
func PlanAdoption(ctx context.Context, hub *kube.Client, request Request) (adoption wire.Adopted, err error) {
	a := newAdopter(ctx, newApplier(hub, request))
	if a.ledger, err = store.Fence(ctx, hub, a.Owner); err == nil {
		err = a.keepInfraEnvs(ctx)
	}
	if err != nil {
		return adoption, err
	}
	adoptable, adoption, err := a.planAdoption(ctx)
	adoption.Objects = len(adoptable)
	return adoption, err
}

func (a adopter) planAdoption(ctx context.Context) (adoptable []render.Object, adoption wire.Adopted, err error) {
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
			return nil, wire.Adopted{Refusal: threat}, nil
		case p.live != nil && a.isOperators(p) && len(trackersOf(p.desired, p.live)) > 0:
			return nil, wire.Adopted{Refusal: operatorsAndTracked(p)}, nil
		case p.live != nil && !a.mayAdopt(p):
			continue
		case p.live != nil && (kube.OurEntry(p.live) == nil || len(trackersOf(p.desired, p.live)) > 0):
			adoptable = append(adoptable, object)
		}
		p, _ = a.unlabelled(p)
		adoption.Pending = append(adoption.Pending, p.differences()...)
	}
	if len(threats) == 0 && !a.ledger.Paused {
		return nil, wire.Adopted{}, nil
	}
	enforcing, err := a.wouldEnforce(ctx)
	adoption.Pending = append(adoption.Pending, enforcing...)
	return adoptable, adoption, err
}

// threatTo asks the hub about each tracker once, and keeps the answers in known.
func (a adopter) threatTo(ctx context.Context, p pair, known map[tracker]string) (threat string, err error) {
	for _, t := range trackersOf(p.desired, p.live) {
		// The applications are listed once too, but the answer depends on the object.
		if _, asked := known[t]; !asked || t.ObjectKind == kube.Application {
			if known[t], err = a.threatOf(ctx, t, p.at); err != nil {
				return "", err
			}
		}
		if known[t] != "" {
			return known[t], nil
		}
	}
	return "", nil
}

func (a adopter) mayAdopt(p pair) bool {
	owner, ours := kube.OwnerOf(p.live)
	return p.live.GetDeletionTimestamp() == nil && !a.ownedByOperator(p.live, ours) && (!ours || owner == a.Unit)
}

func (a *applier) isOperators(p pair) bool {
	_, ours := kube.OwnerOf(p.live)
	return a.ownedByOperator(p.live, ours)
}

// operatorsAndTracked is about an object that no adoption would free.
func operatorsAndTracked(p pair) string {
	return fmt.Sprintf("%s has the mark of %s, but belongs to a ClusterInstance on the hub, so it cannot be adopted; "+
		"define the site in Git by that ClusterInstance, or remove the mark from the object", p.at, trackersOf(p.desired, p.live)[0])
}

// wouldEnforce says so if the unit is an installed site that was never marked as configured.
func (a *applier) wouldEnforce(ctx context.Context) ([]string, error) {
	if a.Unit.Kind != contract.KindSite {
		return nil, nil
	}
	install, _, err := install.Read(ctx, a.hub, a.Unit.Name, a.Shape)
	if !install.Installed() || install.Stage == wire.StageUnimported || install.Configured {
		return nil, err
	}
	change := fmt.Sprintf("%s has no label %s, so its policies would be enforced", kube.ClusterRef(a.Unit.Name), kube.LabelDone)
	return []string{change}, err
}

// adopt first takes a share in the object's fields, and then ends the other tool's.
func (a adopter) adopt(ctx context.Context, object render.Object) error {
	clear(a.seen)
	p, err := a.pair(ctx, object)
	if err != nil || p.live == nil {
		return err
	}
	if _, err := store.Fence(ctx, a.hub, a.Owner); err != nil {
		return err
	}
	removal := kube.MetadataPatch{}
	for _, mark := range trackingMarks {
		if foreignMark(p.desired, p.live, mark...) != "" {
			removal.Remove(mark)
		}
	}
	p, custom := a.unlabelled(p)
	for _, label := range custom {
		removal.Remove(label)
	}
	// Without force, the hub refuses this if it would change any value that has an owner.
	shared, err := a.hub.ServerSideApply(ctx, a.claimOf(p), metav1.ApplyOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return err
	}
	return a.dropOldFieldManagers(ctx, shared, removal)
}

// dropOldFieldManagers ends the share of earlier managers in an object's managedFields, which would keep
// on the hub a field that leaves Git. It makes the given patch along with that.
func (a *applier) dropOldFieldManagers(ctx context.Context, live *unstructured.Unstructured, patch kube.MetadataPatch) error {
	at := render.Object{Unstructured: live}.Ref()
	return retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if live == nil {
			if live, err = a.hub.Fetch(ctx, at); live == nil {
				return err
			}
		}
		patch.ResourceVersion, patch.ManagedFields = live.GetResourceVersion(), slices.DeleteFunc(live.GetManagedFields(), isPredecessor)
		record := kube.RecordOfMetadata(at.ObjectKind, live)
		live = nil
		return a.hub.Patch(ctx, record, patch)
	})
}

// claimOf returns the live values of the fields that Git sets or did set, with our marks.
func (a adopter) claimOf(p pair) *unstructured.Unstructured {
	var managed kube.Fields
	for _, entry := range p.live.GetManagedFields() {
		managed = append(managed, kube.FieldsOf(&entry)...)
	}
	claim := kube.NewObject(p.at)
	for _, path := range slices.Concat(leaves(p.wanted().Object, nil), p.leftovers()) {
		// A map that its manager owns whole, such as a selector, can only be applied whole.
		for n := 1; n < len(path); n++ {
			if slices.ContainsFunc(managed, func(field []string) bool { return slices.Equal(field, path[:n]) }) {
				path = path[:n]
			}
		}
		if value := kube.ValueAt(p.live.Object, path...); value != nil {
			_ = unstructured.SetNestedField(claim.Object, value, path...)
		}
	}
	claim.SetUID(p.live.GetUID())
	claim.SetResourceVersion(p.live.GetResourceVersion())
	a.mark(claim)
	// With these, the next apply finds nothing to write.
	if len(p.differences()) == 0 {
		marked := p.desired.DeepCopy()
		a.reconcile(pair{p.at, marked, p.live})
		for key, value := range kube.Pick(marked.GetAnnotations(), kube.AnnotationHash, kube.AnnotationContent) {
			kube.SetAnnotation(claim, key, value)
		}
	}
	return claim
}

// awaitAdoption reports whether another tool tracks any of the unit's objects. Nothing is then written.
func (a *applier) awaitAdoption(ctx context.Context) bool {
	var last *pair
	for _, object := range a.Objects {
		// Whatever keeps an object from being read comes up again when it is applied.
		if p, _ := a.pair(ctx, object); !a.shares(p.at) && len(trackersOf(p.desired, p.live)) > 0 {
			last = &p
		}
	}
	if last == nil {
		return false
	}
	t := trackersOf(last.desired, last.live)[0]
	a.TrackedBy = t.String()
	why := fmt.Sprintf("%s is tracked by %s; take it over with `ztpflow %s adopt %s`", last.at, t, a.Unit.Kind, a.Unit.Name)
	if a.isOperators(*last) {
		why = operatorsAndTracked(*last)
	}
	a.waitFor(wire.Need{Object: last.at, Version: last.live.GetResourceVersion()}, why)
	labelled := cmp.Or(a.seen[kube.ClusterRef(a.Unit.Name)], last.live)
	a.Labels = labels.Merge(labels.Set{contract.LabelTracker: t.Name}, labelled.GetLabels())
	return true
}

// shares reports whether the unit can do without owning an object. A site's namespace often
// comes with its secrets, from an application that stays.
func (a *applier) shares(at contract.ObjectRef) bool {
	return at.ObjectKind == kube.Namespace && a.Unit.Kind == contract.KindSite
}
