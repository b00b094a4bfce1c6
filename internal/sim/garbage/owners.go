// Package garbage deletes objects whose owners are gone and empties namespaces that are being deleted, in the place of
// kube-controller-manager or harmlessly beside it.
package garbage

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
)

const manager = "kube-controller-manager"

type collector struct {
	tables      map[string]engine.AnyTable
	controllers map[string]*engine.Controller
}

// CollectOrphans follows owner references among the engine's tables. An owner of any other kind is taken to exist.
func CollectOrphans(e *engine.Engine) {
	c := &collector{tables: map[string]engine.AnyTable{}, controllers: map[string]*engine.Controller{}}
	for _, table := range e.Tables() {
		c.tables[table.Kind().Name] = table
		c.controllers[table.Kind().Name] = e.NewController(manager, func(ctx context.Context, p *engine.Pass) error {
			if o := table.Lookup(p.Key); o != nil {
				return c.reconcile(ctx, table, o)
			}
			return nil
		})
		table.OnAnyChange(c.wake)
	}
}

func (c *collector) wake(change engine.Change[*engine.Meta]) {
	o := change.Latest
	if len(o.OwnerReferences) > 0 || o.Deleting() {
		c.controllers[o.Kind].Wake(o.Key())
	}
	if !change.Removed && !o.Deleting() {
		return
	}
	for kind, table := range c.tables {
		engine.WakeAll(c.controllers[kind], table.Dependents(o))
	}
	for _, ref := range o.OwnerReferences {
		if table, key := c.locate(o, ref); table != nil {
			c.controllers[ref.Kind].Wake(key)
		}
	}
}

func (c *collector) locate(o *engine.Meta, ref metav1.OwnerReference) (engine.AnyTable, engine.Key) {
	table, key := c.tables[ref.Kind], engine.Key{Name: ref.Name}
	if table == nil || table.Kind().APIVersion() != ref.APIVersion {
		return nil, key
	}
	if table.Kind().Namespaced {
		key.Namespace = o.Namespace
	}
	return table, key
}

func (c *collector) reconcile(ctx context.Context, table engine.AnyTable, o *engine.Meta) error {
	switch {
	case o.Deleting() && o.HasFinalizer(metav1.FinalizerOrphanDependents):
		return c.orphan(ctx, table, o)
	case o.Deleting() && o.HasFinalizer(metav1.FinalizerDeleteDependents) && !c.blocked(o):
		return table.RemoveFinalizers(ctx, o, metav1.FinalizerDeleteDependents)
	case o.Deleting() || len(o.OwnerReferences) == 0:
		return nil
	}
	for _, ref := range o.OwnerReferences {
		if kept, err := c.keeps(ctx, o, ref); kept || err != nil {
			return err
		}
	}
	return table.DeleteUnchanged(ctx, o)
}

func (c *collector) keeps(ctx context.Context, o *engine.Meta, ref metav1.OwnerReference) (bool, error) {
	table, key := c.locate(o, ref)
	if table == nil {
		return true, nil
	}
	if owner := table.Lookup(key); owner != nil && owner.UID == ref.UID {
		return !owner.Deleting() || !owner.HasFinalizer(metav1.FinalizerDeleteDependents), nil
	}
	return table.Exists(ctx, key, ref.UID)
}

// blocked reports whether a deletion in the foreground must wait for a dependent.
func (c *collector) blocked(owner *engine.Meta) bool {
	blocks := func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.UID && ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
	}
	for _, table := range c.tables {
		isBlocking := func(o *engine.Meta) bool { return slices.ContainsFunc(o.OwnerReferences, blocks) }
		if slices.ContainsFunc(table.Dependents(owner), isBlocking) {
			return true
		}
	}
	return false
}

func (c *collector) orphan(ctx context.Context, ownerTable engine.AnyTable, owner *engine.Meta) error {
	for _, table := range c.tables {
		for _, o := range table.Dependents(owner) {
			isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID }
			others := slices.DeleteFunc(slices.Clone(o.OwnerReferences), isOwner)
			if err := table.Patch(ctx, o, engine.Fields{"metadata.ownerReferences": others}); err != nil {
				return err
			}
		}
	}
	return ownerTable.RemoveFinalizers(ctx, owner, metav1.FinalizerOrphanDependents)
}
