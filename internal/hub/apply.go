package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Apply is a unit's objects, and what must be known to apply them safely.
type Apply struct {
	wire.Owner
	Repo    string
	Objects []render.Object
	// Partial is true if Objects may lack some, because a file cannot be read. Nothing is then deleted.
	Partial bool
	// WasInstalled and WasConfigured are true if the site has ever been seen so.
	WasInstalled, WasConfigured bool
	Mending
	// Prune confirms the deletion of the held objects whose ChangeSet.DroppedID it repeats.
	Prune string
	// Accepted, if set, lets through what could harm a live cluster.
	Accepted *wire.Acceptance
	// MaxEnforced is how many installed sites a change to always-enforcing policies may act on without that.
	MaxEnforced int
	// Synced is when the objects came from Git.
	Synced time.Time
	// Keeps reports whether a unit of some repository keeps an object that it applied and that this one defines.
	Keeps func(repo string, other contract.UnitID, object contract.ObjectRef) bool
	// LabelsInGit returns the labels that Git gives a site's cluster.
	LabelsInGit func(site string) map[string]string
	// EnforcingInGit returns the plans of the units in Git that have an always-enforcing policy.
	EnforcingInGit func() []PolicyPlan
	// InGit reports whether Git defines another unit.
	InGit func(other contract.UnitID) bool
	// DryRun has the hub check every write, and store none.
	DryRun bool
	// Pretended are the objects that the dry runs of other units would have created.
	Pretended map[contract.ObjectRef]bool
	// OnWrite, if set, is told of each object before and after its write. before is nil for a new one.
	OnWrite func(before, after *unstructured.Unstructured)
}

// applier carries out one Apply.
type applier struct {
	Apply
	ChangeSet
	hub *Hub
	// ledger is as it was read at the start, and reached is what a site has come to since.
	ledger  *Ledger
	reached wire.Reached
	// seen has each object as it was last read or written, and nil for one that is not there.
	seen map[contract.ObjectRef]*unstructured.Unstructured
	// named has Objects by name, once defines has needed it.
	named map[string][]render.Object
	// unlisted are the kinds of which the cache showed no dropped object, so that the hub was not asked.
	unlisted []contract.ObjectKind
	// noSite is the last namespace that was found to belong to no site.
	noSite string
	// lastPolicy is the last Policy written, as the hub returned it.
	lastPolicy *Record
	// pruning are the held objects whose deletion is confirmed.
	pruning []*Record
	// fresh are the machines that this apply has claimed, and hostless those of an installed site whose hosts are missing.
	fresh, hostless []wire.Machine
	// installHeld says why the unit gets no new host, and mayGetHosts is true once it is known that it may.
	installHeld string
	mayGetHosts bool
	disputes    []wire.Dispute
}

// Apply makes the hub match a unit's objects, as far as that is safe, and writes nothing that
// is already right. It returns ErrFenced once the unit's deprovision has begun.
func (h *Hub) Apply(ctx context.Context, request Apply) (*ChangeSet, error) {
	a := newApplier(h, request)
	if err := a.declareKinds(ctx); err != nil {
		return nil, err
	}
	apply := a.applySet
	if request.Unit.Kind == contract.KindSite {
		apply = a.applySite
	}
	var err error
	if !a.awaitAdoption(ctx) {
		err = apply(ctx)
	} else if request.Unit.Kind == contract.KindSite {
		err = a.standBy(ctx)
	}
	if err == nil {
		err = a.remember(ctx)
	}
	a.nameUnaccepted()
	a.Unsettled = a.Unsettled || len(a.Waiting) > 0 || a.Queued > 0
	if err == nil && !a.DryRun && a.TrackedBy == "" {
		err = a.takeFootprint(ctx)
	}
	return &a.ChangeSet, err
}

// takeFootprint leaves out a dropped object that the cache showed too late, whether that is before
// or after this call. The hub then departs from the footprint, which brings another apply.
func (a *applier) takeFootprint(ctx context.Context) (err error) {
	a.Footprint.Kinds = a.ledger.Kinds
	a.Footprint.Digest, err = a.hub.Cache.digest(ctx, a.Unit, a.ledger.Kinds, a.seen, func(r *Record) bool {
		return slices.Contains(a.unlisted, r.kind) && a.hasDropped(r)
	})
	return err
}

func newApplier(h *Hub, request Apply) *applier {
	request.Objects = inWaves(request.Objects)
	a := &applier{Apply: request, hub: h, seen: map[contract.ObjectRef]*unstructured.Unstructured{}}
	a.dropReserved()
	return a
}

// locate returns where an object lies. One of a cluster-wide kind has no namespace, whatever Git says.
func (a *applier) locate(ctx context.Context, object render.Object) (contract.ObjectRef, error) {
	at := object.Ref()
	api, err := a.hub.apis.resolve(ctx, at.ObjectKind)
	at.Namespace = api.scope(at.Namespace)
	if err == nil && api.namespaced && at.Namespace == "" {
		err = errNoNamespace
	}
	return at, err
}

var errNoNamespace = errors.New("has no metadata.namespace; give it one")

// current reads an object live, once. Nothing lies in a namespace that was found missing.
func (a *applier) current(ctx context.Context, at contract.ObjectRef) (live *unstructured.Unstructured, err error) {
	live, known := a.seen[at]
	if namespace, read := a.seen[ref(kindNamespace, "", at.Namespace)]; !known && (!read || namespace != nil) {
		live, err = a.hub.fetch(ctx, at)
	}
	if err == nil {
		a.seen[at] = live
	}
	return live, err
}

var waveAnnotations = []string{"argocd.argoproj.io/sync-wave", "siteconfig.open-cluster-management.io/sync-wave"}

// inWaves sorts namespaces first, and then by sync wave. A binding follows what it binds.
func inWaves(objects []render.Object) []render.Object {
	wave := func(o render.Object) int {
		for _, key := range waveAnnotations {
			if n, err := strconv.Atoi(stringAt(o.Object, "metadata", "annotations", key)); err == nil {
				return n
			}
		}
		return 0
	}
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	sorted := slices.Clone(objects)
	slices.SortStableFunc(sorted, func(a, b render.Object) int {
		ka, kb := a.Ref().ObjectKind, b.Ref().ObjectKind
		return cmp.Or(last(ka != kindNamespace)-last(kb != kindNamespace), cmp.Compare(wave(a), wave(b)),
			last(ka == kindBinding)-last(kb == kindBinding))
	})
	return sorted
}

// apply brings one object to the hub. What stands in its way goes into the change set.
func (a *applier) apply(ctx context.Context, object render.Object) error {
	var action Action
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		action, err = a.attempt(ctx, object)
		return err
	})
	if errors.Is(err, errNoNamespace) {
		a.hold("%s", problem(object, "%s %s", object.Ref(), err))
		action, err = Skipped, nil
	} else if missing, ok := errors.AsType[*MissingAPIError](err); ok {
		a.waitForAPI(missing.Kind)
		action, err = Skipped, nil
	} else if apierrors.IsForbidden(err) {
		a.refused(object, nil, err)
		action, err = Skipped, nil
	}
	if err != nil {
		return fmt.Errorf("apply %s: %w", object.Ref(), err)
	}
	a.record(object.Ref(), action)
	return nil
}

func (a *applier) attempt(ctx context.Context, object render.Object) (Action, error) {
	at, err := a.locate(ctx, object)
	if err != nil {
		return Skipped, err
	}
	desired := sendable(object.Unstructured)
	desired.SetNamespace(at.Namespace)
	live, err := a.current(ctx, at)
	if err != nil {
		return Skipped, err
	}
	if live != nil {
		if may, err := a.mayTake(ctx, object, pair{at, desired, live}); !may {
			return Skipped, err
		}
	}
	if live != nil && at.ObjectKind == kindClusterInstance {
		if err := a.keepNodes(ctx, desired, live); err != nil {
			return Skipped, err
		}
	}
	if safe, err := a.guard(ctx, object, pair{at, desired, live}); !safe || err != nil {
		a.Unsettled = a.Unsettled || live == nil
		return Skipped, err
	}
	if a.reconcile(at, desired, live) {
		return Unchanged, nil
	}
	if !a.sortDrift(at, desired, live) {
		return Skipped, nil
	}
	action, err := a.change(ctx, object, pair{at, desired, live})
	if apierrors.IsConflict(err) {
		delete(a.seen, at)
	}
	a.Unsettled = a.Unsettled || live == nil && action == Skipped && err == nil
	return action, err
}

// change writes an object that is not as Git has it, unless that is unsafe.
func (a *applier) change(ctx context.Context, object render.Object, p pair) (Action, error) {
	if !slices.Equal(hostsOf(p.desired), hostsOf(p.live)) {
		if free, err := a.claim(ctx, render.Object{Unstructured: p.desired, File: object.File, Line: object.Line}); !free {
			return Skipped, err
		}
	}
	allowed, err := a.mayWrite(ctx, p.at)
	switch {
	case !allowed || a.DryRun:
	case p.at.ObjectKind == kindPolicy && p.live != nil:
		err = a.hub.noteOutdatedVerdicts(ctx, p.desired, p.live)
	case p.at.ObjectKind == kindManagedCluster && p.live == nil && a.reached.Configured:
		err = a.restoreConfigured(ctx, p.at)
	}
	if !allowed || err != nil {
		return Skipped, err
	}
	return a.write(ctx, object, p)
}

func (a *applier) mark(object *unstructured.Unstructured) {
	label(object, keyUnit, unitLabel(a.Unit))
	label(object, labelIncarnation, a.Incarnation)
	annotate(object, keyUnit, a.Unit.String())
}

// reconcile turns desired into what may be sent, and reports whether live has all that already.
func (a *applier) reconcile(at contract.ObjectRef, desired, live *unstructured.Unstructured) (unchanged bool) {
	if live != nil {
		for _, held := range holdBack(at, desired, live) {
			a.hold("%s", held)
		}
	}
	if at.ObjectKind == kindPolicy {
		annotate(desired, annotationContent, ContentOf(desired))
	}
	a.mark(desired)
	// The hash notices a field that has left Git, which comparing with the live object cannot.
	annotate(desired, annotationHash, hashOf(desired.Object))
	if live == nil {
		return false
	}
	yield(at.ObjectKind, desired, live)
	return ourEntry(live) != nil && covers(live.Object, desired.Object)
}
