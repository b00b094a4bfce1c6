package apply

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/render"
)

// setApplier orders the apply of a policy set or of resources.
type setApplier struct{ *applier }

// applySet applies a policy set or resources, and then removes what has dropped out of it,
// where that can harm no cluster.
func (s setApplier) applySet(ctx context.Context) error {
	dropped, err := s.pruner.dropped(ctx, s.ledger.AllKinds(), "")
	if err != nil {
		return err
	}
	harmless, held, err := s.sortDropped(ctx, dropped)
	if err != nil {
		return err
	}
	harmless, held = s.pruner.takeConfirmed(harmless, held)
	objects := make([]render.Object, len(s.Objects))
	for i, object := range s.Objects {
		if objects[i], err = s.keepPlaced(ctx, object, held); err != nil {
			return err
		}
	}
	if err := s.applyAll(ctx, objects); err != nil {
		return err
	}
	s.awaitCache(ctx)
	return s.pruner.removeOrName(ctx, harmless, held)
}

// applyAll applies objects in order, but for the policies, their placement and their inputs while those wait for an acceptance.
func (a *applier) applyAll(ctx context.Context, objects []render.Object) error {
	var safe bool
	inputs, err := a.policies.changedInputs(ctx, objects)
	if err == nil {
		safe, err = a.policies.mayChangePolicies(ctx, objects, inputs)
	}
	if apierrors.IsForbidden(err) {
		a.Waiting, a.Refused = kube.AppendNew(a.Waiting, "the hub refuses to show what the policies would act on: "+err.Error()), true
	} else if err != nil {
		return err
	}
	for _, object := range objects {
		if at := object.Ref(); !safe && (slices.Contains(kube.PolicyKinds, at.ObjectKind) || slices.Contains(inputs.objects, at)) {
			a.Unsettled = true
			a.record(object.Ref(), Skipped)
		} else if err := a.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// sortDropped lets policies and their placement go, unless that would prune objects on spokes.
// It holds every other kind, since it cannot know what depends on it.
func (s setApplier) sortDropped(ctx context.Context, dropped []*kube.Record) (harmless, held []*kube.Record, err error) {
	slices.SortStableFunc(dropped, inventory.InTeardownOrder)
	for _, record := range dropped {
		hold := true
		switch record.Kind {
		case kube.Policy, kube.Binding, kube.PolicySet:
			hold, err = policy.Prunes(ctx, s.hub, record.Ref())
		case kube.Placement, kube.PlacementRule:
			hold, err = policy.PlacesPruning(ctx, s.hub, record)
		}
		if err != nil {
			return nil, nil, err
		}
		if hold {
			held = append(held, record)
		} else {
			harmless = append(harmless, record)
		}
	}
	return harmless, held, nil
}

// keepPlaced keeps held policies in the binding or PolicySet that lists them. Leaving one out
// would prune its objects just as deleting it would.
func (s setApplier) keepPlaced(ctx context.Context, object render.Object, held []*kube.Record) (render.Object, error) {
	at := object.Ref()
	path, lists := memberLists[at.ObjectKind]
	if !lists || len(held) == 0 {
		return object, nil
	}
	live, err := s.hub.Lookup(ctx, at)
	if live == nil {
		return object, err
	}
	object.Unstructured = object.DeepCopy()
	entries, _ := kube.ValueAt(object.Object, path...).([]any)
	liveEntries, _ := kube.ValueAt(live.Object, path...).([]any)
	listed := kube.RecordOf(at.ObjectKind, object.Unstructured).Members()
	for i, member := range kube.RecordOf(at.ObjectKind, live).Members() {
		if slices.ContainsFunc(held, func(r *kube.Record) bool { return r.Ref() == member }) && !slices.Contains(listed, member) {
			entries = append(entries, liveEntries[i])
		}
	}
	return object, unstructured.SetNestedSlice(object.Object, entries, path...)
}

const cacheCatchUp = 5 * time.Second

// awaitCache gives the cache a moment to show the policies just written, since a set's
// compliance is read from there. If it takes longer, the watcher corrects the reading.
func (s setApplier) awaitCache(ctx context.Context) {
	if s.lastPolicy == nil || s.DryRun {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cacheCatchUp)
	defer cancel()
	_ = s.hub.Cache.Await(ctx, kube.Scope{Kind: kube.Policy}, s.lastPolicy.Ref(), s.lastPolicy.ResourceVersion)
}
