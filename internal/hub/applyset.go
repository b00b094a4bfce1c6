package hub

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// applySet applies a policy set or resources, and then removes what has dropped out of it,
// where that can harm no cluster.
func (a *applier) applySet(ctx context.Context) error {
	dropped, err := a.dropped(ctx, a.ledger.allKinds(), "")
	if err != nil {
		return err
	}
	harmless, held, err := a.sortDropped(ctx, dropped)
	if err != nil {
		return err
	}
	harmless, held = a.takeConfirmed(harmless, held)
	objects := make([]render.Object, len(a.Objects))
	for i, object := range a.Objects {
		if objects[i], err = a.keepPlaced(ctx, object, held); err != nil {
			return err
		}
	}
	if err := a.applyAll(ctx, objects); err != nil {
		return err
	}
	a.awaitCache(ctx)
	return a.removeOrName(ctx, harmless, held)
}

// applyAll applies objects in order, but for the policies, their placement and their inputs while those wait for an acceptance.
func (a *applier) applyAll(ctx context.Context, objects []render.Object) error {
	var safe bool
	inputs, err := a.changedInputs(ctx, objects)
	if err == nil {
		safe, err = a.mayChangePolicies(ctx, objects, inputs)
	}
	if apierrors.IsForbidden(err) {
		a.Waiting, a.Refused = appendNew(a.Waiting, "the hub refuses to show what the policies would act on: "+err.Error()), true
	} else if err != nil {
		return err
	}
	for _, object := range objects {
		if at := object.Ref(); !safe && (slices.Contains(policyKinds, at.ObjectKind) || slices.Contains(inputs.objects, at)) {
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
func (a *applier) sortDropped(ctx context.Context, dropped []*Record) (harmless, held []*Record, err error) {
	slices.SortStableFunc(dropped, inTeardownOrder)
	for _, record := range dropped {
		hold := true
		switch record.kind {
		case kindPolicy, kindBinding, kindPolicySet:
			hold, err = a.hub.prunes(ctx, record.Ref())
		case kindPlacement, kindPlacementRule:
			hold, err = a.hub.placesPruning(ctx, record)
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

// placesPruning reports whether any binding places a policy that prunes through the placement.
func (h *Hub) placesPruning(ctx context.Context, placement *Record) (bool, error) {
	bindings, err := h.List(ctx, kindBinding, placement.Namespace)
	if err != nil && !isMissingAPI(err) {
		return false, err
	}
	for _, binding := range bindings {
		if binding.PlacementRef.Kind == placement.kind.Kind && binding.PlacementRef.Name == placement.Name {
			if prunes, err := h.prunes(ctx, binding.Ref()); prunes || err != nil {
				return prunes, err
			}
		}
	}
	return false, nil
}

// prunes reports whether a Policy, or any that a binding or a PolicySet names, deletes its
// objects from a cluster when it stops being placed there.
func (h *Hub) prunes(ctx context.Context, at contract.ObjectRef) (bool, error) {
	object, err := h.Lookup(ctx, at)
	if object == nil {
		return false, err
	}
	if at.ObjectKind == kindPolicy {
		return slices.ContainsFunc(templatesOf(object), templatePrunes), nil
	}
	for _, member := range membersOf(at, object) {
		if prunes, err := h.prunes(ctx, member.ref); prunes || err != nil {
			return prunes, err
		}
	}
	return false, nil
}

// member is a Policy or a PolicySet that a binding or a PolicySet lists, with its entry in that list.
type member struct {
	ref   contract.ObjectRef
	entry any
}

var memberLists = map[contract.ObjectKind][]string{kindBinding: {"subjects"}, kindPolicySet: {"spec", "policies"}}

func membersOf(at contract.ObjectRef, object *unstructured.Unstructured) (members []member) {
	entries, _ := valueAt(object.Object, memberLists[at.ObjectKind]...).([]any)
	for _, entry := range entries {
		kind, name := kindPolicy, ""
		switch e := entry.(type) {
		case string:
			name = e
		case map[string]any:
			if name = stringAt(e, "name"); e["kind"] == kindPolicySet.Kind {
				kind = kindPolicySet
			}
		}
		if name != "" {
			members = append(members, member{ref(kind, at.Namespace, name), entry})
		}
	}
	return members
}

// unplaces reports whether a binding or a PolicySet may lose a member. That can prune objects on
// spokes, so a cache that lags must have no say in it.
func (a *applier) unplaces(ctx context.Context) bool {
	return slices.ContainsFunc(a.Objects, func(object render.Object) bool {
		at := object.Ref()
		if _, lists := memberLists[at.ObjectKind]; !lists {
			return false
		}
		live, err := a.current(ctx, at)
		if live == nil {
			return err != nil
		}
		listed := membersOf(at, object.Unstructured)
		return slices.ContainsFunc(membersOf(at, live), func(m member) bool { return !m.isAmong(listed) })
	})
}

func (m member) isAmong(members []member) bool {
	return slices.ContainsFunc(members, func(other member) bool { return other.ref == m.ref })
}

// keepPlaced keeps held policies in the binding or PolicySet that lists them. Leaving one out
// would prune its objects just as deleting it would.
func (a *applier) keepPlaced(ctx context.Context, object render.Object, held []*Record) (render.Object, error) {
	at := object.Ref()
	path, lists := memberLists[at.ObjectKind]
	if !lists || len(held) == 0 {
		return object, nil
	}
	live, err := a.hub.Lookup(ctx, at)
	if live == nil {
		return object, err
	}
	object.Unstructured = object.DeepCopy()
	entries, _ := valueAt(object.Object, path...).([]any)
	listed := membersOf(at, object.Unstructured)
	for _, m := range membersOf(at, live) {
		if slices.ContainsFunc(held, func(r *Record) bool { return r.Ref() == m.ref }) && !m.isAmong(listed) {
			entries = append(entries, m.entry)
		}
	}
	return object, unstructured.SetNestedSlice(object.Object, entries, path...)
}

const cacheCatchUp = 5 * time.Second

// awaitCache gives the cache a moment to show the policies just written, since a set's
// compliance is read from there. If it takes longer, the watcher corrects the reading.
func (a *applier) awaitCache(ctx context.Context) {
	if a.lastPolicy == nil || a.DryRun {
		return
	}
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, cacheCatchUp, true, func(ctx context.Context) (bool, error) {
		seen, err := a.hub.Cache.Get(ctx, a.lastPolicy.Ref())
		return seen != nil && seen.content() == a.lastPolicy.content(), err
	})
}
