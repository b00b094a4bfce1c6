package hub

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// dropped returns the unit's objects on the hub that it no longer defines.
func (a *applier) dropped(ctx context.Context, kinds []contract.ObjectKind, namespace string) ([]*Record, error) {
	if !a.DryRun && !a.unplaces(ctx) && !a.mayHaveDropped(ctx, kinds) {
		a.unlisted = kinds
		return nil, nil
	}
	owned, err := a.hub.inventory(ctx, a.Unit, kinds, namespace)
	return slices.DeleteFunc(owned, func(r *Record) bool { return !a.hasDropped(r) }), err
}

// mayHaveDropped asks the cache, since to list by label the hub reads every object of the kind.
func (a *applier) mayHaveDropped(ctx context.Context, kinds []contract.ObjectKind) bool {
	return slices.ContainsFunc(kinds, func(kind contract.ObjectKind) bool {
		records, err := a.hub.Cache.ours(ctx, kind, a.Unit)
		return err != nil && !isMissingAPI(err) || slices.ContainsFunc(records, a.hasDropped)
	})
}

func (a *applier) hasDropped(r *Record) bool {
	// A host takes long to go, and may need help with it.
	going := r.DeletionTimestamp != nil && r.kind != kindHost
	return !going && r.Name != enforcementName(a.Unit) && !Reserved(r.Ref()) && !a.defines(r.Ref())
}

func (a *applier) defines(live contract.ObjectRef) bool {
	if a.named == nil {
		a.named = map[string][]render.Object{}
		for _, object := range a.Objects {
			a.named[object.GetName()] = append(a.named[object.GetName()], object)
		}
	}
	return slices.ContainsFunc(a.named[live.Name], func(o render.Object) bool { return SameObject(live, o.Ref()) })
}

// takeConfirmed lets the held objects go too, if they are exactly those that a prune was confirmed for.
func (a *applier) takeConfirmed(harmless, held []*Record) (going, staying []*Record) {
	if confirmed := contract.Listed(held); a.Prune != "" && a.Prune == identityOf(confirmed) && !a.Partial {
		harmless, held, a.pruning = append(harmless, confirmed...), held[len(confirmed):], confirmed
		slices.SortStableFunc(harmless, inTeardownOrder)
	}
	return harmless, held
}

func (a *applier) removeOrName(ctx context.Context, harmless, held []*Record) error {
	if a.Partial {
		return nil
	}
	a.nameHeld(held)
	// What replaces an object is on the hub before that object goes.
	if a.blocked() {
		return nil
	}
	return a.remove(ctx, harmless)
}

func (a *applier) nameHeld(held []*Record) {
	a.DroppedID = identityOf(contract.Listed(held))
	for _, record := range contract.Listed(held) {
		a.Dropped = append(a.Dropped, record.Ref())
		// It may only have moved to another unit, which has yet to take it over.
		a.Needs = appendNew(a.Needs, wire.Need{record.Ref(), record.ResourceVersion})
	}
	for _, record := range held {
		a.hold("%s is no longer in Git, and deleting it could harm a cluster; `ztpflow %s deprovision %s --confirm %[3]s --mode prune` deletes it",
			record.Ref(), a.Unit.Kind, a.Unit.Name)
	}
}

func identityOf(records []*Record) string {
	if len(records) == 0 {
		return ""
	}
	var uids []string
	for _, record := range records {
		uids = append(uids, string(record.UID))
	}
	slices.Sort(uids)
	return shortHash(uids...)
}

func (a *applier) remove(ctx context.Context, records []*Record) error {
	for _, record := range records {
		if record.kind == kindNamespace {
			why, err := a.hub.reasonToKeep(ctx, a.Unit, record.Name)
			if err != nil {
				return err
			}
			if why != "" {
				a.hold("%s", why)
				continue
			}
		}
		if !a.DryRun {
			if _, err := a.hub.fence(ctx, a.Owner); err != nil {
				return err
			}
			if err := a.hub.deleteIfStillOurs(ctx, record); err != nil {
				return err
			}
			a.seen[record.Ref()] = nil
		}
		a.record(record.Ref(), Deleted)
	}
	return nil
}
