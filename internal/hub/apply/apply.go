// Package apply makes the hub match a unit's objects, and holds each change that could harm a live cluster.
package apply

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
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Request is a unit's objects, and what must be known to apply them safely.
type Request struct {
	wire.Owner
	Repo    string
	Objects []render.Object
	// Renderer is set for a site that a ClusterInstance defines.
	Renderer wire.Renderer
	// Formerly is set for a hand-written site: the resources of its folder.
	Formerly contract.UnitID
	// Partial is true if Objects may lack some, because a file cannot be read. Nothing is then deleted.
	Partial bool
	// WasInstalled and WasConfigured are true if the site has ever been seen so.
	WasInstalled, WasConfigured bool
	DriftRule
	// Prune confirms the deletion of the held objects whose ChangeSet.DroppedID it repeats.
	Prune string
	// LastVersion and DowngradeTo are only for ObstaclesToReinstall: what the site last ran, and what was confirmed.
	LastVersion, DowngradeTo string
	// Accepted, if set, lets through what could harm a live cluster.
	Accepted *wire.Acceptance
	// Synced is when the objects came from Git.
	Synced time.Time
	// Keeps reports whether a unit of some repository keeps an object that it applied and that this one defines.
	Keeps func(repo string, other contract.UnitID, object contract.ObjectRef) bool
	// These three are those of policy.Limit.
	MaxEnforced    int
	LabelsInGit    func(site string) map[string]string
	EnforcingInGit func() []policy.Plan
	// ReadFreezes, if set, takes the place of store.ReadFreezes.
	ReadFreezes func(context.Context) (*store.Freezes, error)
	// InGit reports whether Git defines another unit.
	InGit func(other contract.UnitID) bool
	// SiteDefines, if set, reports whether Git gives an object to a site.
	SiteDefines func(contract.ObjectRef) bool
	// IsRollout, if set, reports whether Git has an object as a rollout. One that was applied before is left as it is.
	IsRollout func(contract.ObjectRef) bool
	// AskOtherHubs is set in a fleet of several hubs. It takes the wire.Hashes of the Lookups of machines.
	AskOtherHubs func(ctx context.Context, hashes []string) ([]OtherHub, error)
	// RunsTALM is asked about a new site with accelerated ZTP, unless this is a dry run.
	RunsTALM func(context.Context) (bool, error)
	// DryRun has the hub check every write, and store none.
	DryRun bool
	// Pretended are the objects that the dry runs of other units would have created.
	Pretended map[contract.ObjectRef]bool
	// OnWrite, if set, is told of each object before and after its write. before is nil for a new one.
	OnWrite func(before, after *unstructured.Unstructured)
}

// applier carries out one Request, an object at a time. Its parts each hold one rule, and record what they find in its change set.
type applier struct {
	Request
	ChangeSet
	hub *kube.Client
	// ledger is as it was last read or written, and reached is what a site has come to since.
	ledger  *store.Ledger
	reached wire.Reached
	// seen has each object as it was last read or written, and nil for one that is not there.
	seen map[contract.ObjectRef]*unstructured.Unstructured
	// noSite is the last namespace that was found to belong to no site.
	noSite string
	// lastPolicy is the last Policy written, as the hub returned it.
	lastPolicy *kube.Record
	disputes   []wire.Dispute
	// noVersion is set if the version of a site's image set cannot be told.
	noVersion *unknownVersion

	limit    policy.Limit
	machines *machineGuard
	edits    editGuard
	policies policyGuard
	pruner   *pruner
	freezes  *freezeGuard
}

// Run makes the hub match a unit's objects, as far as that is safe, and writes nothing that
// is already right. It returns ErrFenced once the unit's deprovision has begun.
func Run(ctx context.Context, hub *kube.Client, request Request) (*ChangeSet, error) {
	a := newApplier(hub, request)
	if err := a.declareKinds(ctx); err != nil {
		return nil, err
	}
	a.prepareCache()
	a.readAhead(ctx)
	var err error
	switch tracked, site := a.awaitAdoption(ctx), request.Unit.Kind == contract.KindSite; {
	case site && tracked:
		err = siteApplier{a}.standBy(ctx)
	case site:
		err = siteApplier{a}.applySite(ctx)
	case !tracked:
		err = setApplier{a}.applySet(ctx)
	}
	if err == nil {
		err = a.remember(ctx)
	}
	a.nameUnaccepted()
	a.Inherited = a.reached.Inherited
	if a.AskOtherHubs != nil {
		a.Machines = a.ledger.Hashes()
	}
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
	a.Footprint.Digest, err = inventory.Digest(ctx, a.hub.Cache, a.Unit, a.ledger.Kinds, a.seen, func(r *kube.Record) bool {
		return slices.Contains(a.pruner.unlisted, r.Kind) && a.pruner.hasDropped(r)
	})
	return err
}

func newApplier(hub *kube.Client, request Request) *applier {
	request.Objects = inWaves(request.Objects)
	a := &applier{Request: request, hub: hub, seen: map[contract.ObjectRef]*unstructured.Unstructured{}}
	a.machines, a.edits, a.policies, a.pruner = &machineGuard{applier: a}, editGuard{a}, policyGuard{a}, &pruner{applier: a}
	a.freezes = &freezeGuard{applier: a}
	a.limit = policy.Limit{Cache: hub.Cache, Unit: a.Unit, MaxEnforced: a.MaxEnforced, ActsOn: a.freezes.noteActedOn}
	a.limit.LabelsInGit, a.limit.EnforcingInGit = a.LabelsInGit, a.EnforcingInGit
	if a.dropReserved(); a.Unit.Kind == contract.KindSite {
		a.Shape = install.ShapeOf(a.Objects)
	}
	return a
}

var errNoNamespace = errors.New("has no metadata.namespace; give it one")

// current reads an object live, once. Nothing lies in a namespace that was found missing.
func (a *applier) current(ctx context.Context, at contract.ObjectRef) (live *unstructured.Unstructured, err error) {
	live, known := a.seen[at]
	if namespace, read := a.seen[kube.NamespaceRef(at.Namespace)]; !known && (!read || namespace != nil) {
		live, err = a.hub.Fetch(ctx, at)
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
			if n, err := strconv.Atoi(kube.StringAt(o.Object, "metadata", "annotations", key)); err == nil {
				return n
			}
		}
		return 0
	}
	first, last := map[contract.ObjectKind]int{kube.Namespace: -1}, map[contract.ObjectKind]int{kube.Binding: 1}
	sorted := slices.Clone(objects)
	slices.SortStableFunc(sorted, func(a, b render.Object) int {
		ka, kb := a.Ref().ObjectKind, b.Ref().ObjectKind
		return cmp.Or(first[ka]-first[kb], cmp.Compare(wave(a), wave(b)), last[ka]-last[kb])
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
	} else if missing, ok := errors.AsType[*kube.MissingAPIError](err); ok {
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
	p, err := a.readPair(ctx, object)
	if err != nil {
		return Skipped, err
	}
	if p.live != nil {
		if may, err := a.mayTake(ctx, object, p); !may {
			return Skipped, err
		}
	}
	if safe, err := a.edits.guard(ctx, object, p); !safe || err != nil {
		a.Unsettled = a.Unsettled || p.live == nil
		return Skipped, err
	}
	if a.reconcile(p) {
		return Unchanged, nil
	}
	if !a.sortDrift(p) {
		return Skipped, nil
	}
	action, err := a.change(ctx, object, p)
	if apierrors.IsConflict(err) {
		delete(a.seen, p.at)
	}
	a.Unsettled = a.Unsettled || p.live == nil && action == Skipped && err == nil
	return action, err
}

// change writes an object that is not as Git has it, unless that is unsafe.
func (a *applier) change(ctx context.Context, object render.Object, p pair) (Action, error) {
	if !slices.Equal(hostsOf(p.desired), hostsOf(p.live)) {
		if free, err := a.machines.claim(ctx, render.Object{Unstructured: p.desired, File: object.File, Line: object.Line}); !free {
			return Skipped, err
		}
	}
	allowed, err := a.mayWrite(ctx, p.at)
	switch {
	case !allowed || a.DryRun:
	case p.at.ObjectKind == kube.Policy && p.live != nil:
		if err = policy.AwaitWithdrawal(ctx, a.hub, p.desired); err == nil {
			err = policy.NoteOutdatedVerdicts(ctx, a.hub, p.desired, p.live)
		}
	case p.at.ObjectKind == kube.ManagedCluster && p.live == nil && a.reached.Configured:
		err = a.restoreConfigured(ctx, p.at)
	case p.at.ObjectKind == kube.Host && p.live != nil:
		err = a.machines.inherit(ctx, p.live)
	}
	if !allowed || err != nil {
		return Skipped, err
	}
	if p.at.ObjectKind == kube.ClusterInstance && a.Renderer == wire.RendererOperator {
		return a.writeInstance(ctx, object, p)
	}
	return a.write(ctx, object, p)
}

func (a *applier) mark(object *unstructured.Unstructured) {
	kube.SetLabel(object, kube.KeyUnit, kube.UnitLabel(a.Unit))
	kube.SetLabel(object, kube.LabelIncarnation, a.Incarnation)
	kube.SetAnnotation(object, kube.KeyUnit, a.Unit.String())
}

// reconcile turns desired into what may be sent, and reports whether live has all that already.
func (a *applier) reconcile(p pair) (unchanged bool) {
	if p.live != nil {
		a.keepImageSetRef(p)
		for _, held := range holdBack(p) {
			a.hold("%s", held)
		}
	}
	if p.at.ObjectKind == kube.Policy {
		kube.SetAnnotation(p.desired, kube.AnnotationContent, policy.ContentOf(p.desired))
	}
	a.mark(p.desired)
	// The hash notices a field that has left Git, which comparing with the live object cannot.
	kube.SetAnnotation(p.desired, kube.AnnotationHash, kube.HashOf(p.desired.Object))
	if p.live == nil {
		return false
	}
	yield(p.at.ObjectKind, p.desired, p.live)
	return kube.OurEntry(p.live) != nil && kube.Covers(p.live.Object, p.desired.Object)
}
