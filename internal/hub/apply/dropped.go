package apply

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
)

// pruner finds the unit's objects that Git no longer defines, and deletes or holds them.
type pruner struct {
	*applier
	// named has Objects by name, once defines has needed it.
	named map[string][]render.Object
	// unlisted are the kinds of which the cache showed no dropped object, so that the hub was not asked.
	unlisted []contract.ObjectKind
	// pruning are the held objects whose deletion is confirmed.
	pruning []*kube.Record
}

// dropped returns the unit's objects on the hub that it no longer defines.
func (p *pruner) dropped(ctx context.Context, kinds []contract.ObjectKind, namespace string) ([]*kube.Record, error) {
	if !p.DryRun && !p.unplaces(ctx) && !p.mayHaveDropped(ctx, kinds) {
		p.unlisted = kinds
		return nil, nil
	}
	owned, err := inventory.List(ctx, p.hub, p.Unit, kinds, namespace)
	return slices.DeleteFunc(owned, func(r *kube.Record) bool { return !p.hasDropped(r) }), err
}

// mayHaveDropped asks the cache, since to list by label the hub reads every object of the kind.
func (p *pruner) mayHaveDropped(ctx context.Context, kinds []contract.ObjectKind) bool {
	return slices.ContainsFunc(kinds, func(kind contract.ObjectKind) bool {
		records, err := p.hub.Cache.Ours(ctx, kind, p.Unit)
		return kube.IgnoreMissingAPI(err) != nil || slices.ContainsFunc(records, p.hasDropped)
	})
}

func (p *pruner) hasDropped(r *kube.Record) bool {
	// A host takes long to go, and may need help with it.
	going := r.DeletionTimestamp != nil && r.Kind != kube.Host
	return !going && r.Name != inventory.EnforcementName(p.Unit) && !Reserved(r.Ref()) && !p.defines(r.Ref())
}

func (p *pruner) defines(live contract.ObjectRef) bool {
	if p.named == nil {
		p.named = map[string][]render.Object{}
		for _, object := range p.Objects {
			p.named[object.GetName()] = append(p.named[object.GetName()], object)
		}
	}
	return slices.ContainsFunc(p.named[live.Name], func(o render.Object) bool { return kube.SameObject(live, o.Ref()) })
}

// takeConfirmed lets the held objects go too, if they are exactly those that a prune was confirmed for.
func (p *pruner) takeConfirmed(harmless, held []*kube.Record) (going, staying []*kube.Record) {
	if confirmed := contract.Listed(held); p.Prune != "" && p.Prune == inventory.IdentityOf(confirmed) && !p.Partial {
		harmless, held, p.pruning = append(harmless, confirmed...), held[len(confirmed):], confirmed
		slices.SortStableFunc(harmless, inventory.InTeardownOrder)
	}
	return harmless, held
}

func (p *pruner) removeOrName(ctx context.Context, harmless, held []*kube.Record) error {
	if p.Partial {
		return nil
	}
	p.nameHeld(held)
	// What replaces an object is on the hub before that object goes.
	if p.blocked() {
		return nil
	}
	return p.remove(ctx, harmless)
}

func (p *pruner) nameHeld(held []*kube.Record) {
	p.DroppedID = inventory.IdentityOf(contract.Listed(held))
	for _, record := range contract.Listed(held) {
		p.Dropped = append(p.Dropped, record.Ref())
		// It may only have moved to another unit, which has yet to take it over.
		p.Needs = kube.AppendNew(p.Needs, record.Need())
	}
	for _, record := range held {
		p.hold("%s is no longer in Git, and deleting it could harm a cluster; `ztpflow %s deprovision %s --confirm %[3]s --mode prune` deletes it",
			record.Ref(), p.Unit.Kind, p.Unit.Name)
	}
}

func (p *pruner) remove(ctx context.Context, records []*kube.Record) error {
	for _, record := range records {
		if record.Kind == kube.Namespace {
			why, err := inventory.ReasonToKeep(ctx, p.hub, p.Unit, record.Name)
			if err != nil {
				return err
			}
			if why != "" {
				p.hold("%s", why)
				continue
			}
		}
		if !p.DryRun {
			if _, err := store.Fence(ctx, p.hub, p.Owner); err != nil {
				return err
			}
			if err := p.hub.DeleteIfUnchanged(ctx, record); err != nil {
				return err
			}
			p.seen[record.Ref()] = nil
		}
		p.record(record.Ref(), Deleted)
	}
	return nil
}

// unplaces reports whether a binding or a PolicySet may lose a member. That can prune objects on
// spokes, so a cache that lags must have no say in it.
func (p *pruner) unplaces(ctx context.Context) bool {
	return slices.ContainsFunc(p.Objects, func(object render.Object) bool {
		at := object.Ref()
		if _, lists := policy.MemberLists[at.ObjectKind]; !lists {
			return false
		}
		live, err := p.current(ctx, at)
		if live == nil {
			return err != nil
		}
		listed := policy.MembersOf(at, object.Unstructured)
		return slices.ContainsFunc(policy.MembersOf(at, live), func(m policy.Member) bool { return !m.IsAmong(listed) })
	})
}
