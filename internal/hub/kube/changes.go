package kube

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/tools/cache"

	"github.com/ztpflow/ztpflow/contract"
)

// Change says that an object changed, or that an API has come to be served.
type Change struct {
	Object contract.ObjectRef
	// Units may see the hub differently now.
	Units []contract.UnitID
}

// changes tells a cache's listeners what changed.
type changes struct {
	listenersMu sync.RWMutex
	listeners   []func(Change)
	subscribers map[contract.UnitID][]chan struct{}
}

// OnChange calls listen for every change. It must not block.
func (c *changes) OnChange(listen func(Change)) {
	c.listenersMu.Lock()
	defer c.listenersMu.Unlock()
	c.listeners = append(c.listeners, listen)
}

// Subscribe returns a channel that is ready after any change that concerns the unit.
func (c *changes) Subscribe(id contract.UnitID) (changed <-chan struct{}, unsubscribe func()) {
	ch := make(chan struct{}, 1)
	c.listenersMu.Lock()
	defer c.listenersMu.Unlock()
	c.subscribers[id] = append(c.subscribers[id], ch)
	return ch, func() {
		c.listenersMu.Lock()
		defer c.listenersMu.Unlock()
		c.subscribers[id] = slices.DeleteFunc(c.subscribers[id], func(other chan struct{}) bool { return other == ch })
		if len(c.subscribers[id]) == 0 {
			delete(c.subscribers, id)
		}
	}
}

// announceUpdate also tells the unit that an object has been taken from, or with which a dispute has ended.
func (c *Cache) announceUpdate(store cache.Store, old, item any) {
	before, wasRecord := old.(*Record)
	if after, isRecord := item.(*Record); wasRecord && isRecord {
		if before.Owner != after.Owner || len(disputedOwners(before)) > 0 {
			c.announce(store, old)
		}
		if after.Kind == ManagedCluster && before.Availability().IsTrue() != after.Availability().IsTrue() {
			c.announceReplicas(after.Name)
		}
	}
	c.announce(store, item)
}

// announceReplicas tells the sets with a policy on a cluster, whose verdicts count only while it is available.
func (c *Cache) announceReplicas(cluster string) {
	c.mu.Lock()
	policies := *cmp.Or(c.watches[Scope{Kind: Policy}], &kindWatch{})
	c.mu.Unlock()
	if policies.informer == nil {
		return
	}
	store := policies.informer.GetIndexer()
	replicas, _ := store.ByIndex(cache.NamespaceIndex, cluster) // The watch has this index.
	for _, replica := range replicas {
		c.announce(store, replica)
	}
}

func (c *changes) announce(store cache.Store, item any) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	record, ok := item.(*Record)
	if !ok {
		return
	}
	// Like an API that comes or goes, the SiteConfig operator may concern any unit.
	if record.Kind == Deployment && record.Name == OperatorDeployment {
		c.Publish(Change{Object: contract.ObjectRef{ObjectKind: Deployment}})
	}
	site := cmp.Or(record.Namespace, record.Name)
	change := Change{Object: record.Ref(), Units: append([]contract.UnitID{contract.Site(site)}, disputedOwners(record)...)}
	// A replica concerns the set that its root belongs to.
	if namespace, name, ok := strings.Cut(record.Labels[LabelRootPolicy], "."); ok && record.Kind == Policy {
		record = RecordIn(store, namespace, name)
	}
	if record != nil && record.Owner != (contract.UnitID{}) && record.Owner != change.Units[0] {
		change.Units = append(change.Units, record.Owner)
	}
	c.Publish(change)
}

func (c *changes) Publish(change Change) {
	c.listenersMu.RLock()
	defer c.listenersMu.RUnlock()
	for _, listen := range c.listeners {
		listen(change)
	}
	for _, id := range change.Units {
		for _, ch := range c.subscribers[id] {
			select {
			case ch <- struct{}{}:
			default:
			}
		}
	}
}

func disputedOwners(r *Record) (owners []contract.UnitID) {
	if r.Ledger != nil && r.Ledger.Tombstone == nil {
		for _, d := range r.Ledger.Disputes {
			owners = AppendNew(owners, d.Owner)
		}
	}
	return owners
}
