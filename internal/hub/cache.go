package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	// discoveryInterval is how often the hub is asked for an API that somebody waits for.
	discoveryInterval = 2 * time.Second
	syncTimeout       = 20 * time.Second

	indexUnit       = "unit"
	indexRoot       = "root"
	indexMachine    = "machine"
	indexDispute    = "dispute"
	indexReference  = "reference"
	indexEnforcing  = "enforcing"
	indexClusterSet = "cluster set"
)

// Cache holds one watch for each kind that has been asked for, however many sites there are.
// A watch that is cut or has expired lists again, so no change is lost.
type Cache struct {
	ctx      context.Context
	apis     *apis
	objects  dynamic.Interface
	metadata metadata.Interface

	mu      sync.Mutex
	watches map[scope]*kindWatch
	changes
}

// scope is what one watch shows: all objects of a kind, or only those with one label of ours. A hub has
// many times more Secrets and ConfigMaps than we have applied.
type scope struct {
	kind  contract.ObjectKind
	label string
}

// kindWatch is guarded by Cache.mu. It has an informer while the kind is served, and else an error.
type kindWatch struct {
	informer cache.SharedIndexInformer
	err      error
}

func newCache(ctx context.Context, apis *apis, objects dynamic.Interface, meta metadata.Interface) *Cache {
	return &Cache{ctx: ctx, apis: apis, objects: objects, metadata: meta, watches: map[scope]*kindWatch{}}
}

// Get returns one object as the watch last showed it.
func (c *Cache) Get(ctx context.Context, ref contract.ObjectRef) (*Record, error) {
	store, err := c.store(ctx, scope{kind: ref.ObjectKind})
	if err != nil {
		return nil, err
	}
	return recordIn(store, ref.Namespace, ref.Name), nil
}

func recordIn(store cache.Store, namespace, name string) *Record {
	item, _, _ := store.GetByKey(cache.NewObjectName(namespace, name).String())
	record, _ := item.(*Record)
	return record
}

// List returns the objects of one kind in a namespace.
func (c *Cache) List(ctx context.Context, kind contract.ObjectKind, namespace string) ([]*Record, error) {
	return c.byIndex(ctx, kind, cache.NamespaceIndex, namespace)
}

// Served returns a *MissingAPIError while the hub does not serve the kind.
func (c *Cache) Served(ctx context.Context, kind contract.ObjectKind) error {
	_, err := c.store(ctx, scope{kind: kind})
	return err
}

func (c *Cache) byIndex(ctx context.Context, kind contract.ObjectKind, index, value string) ([]*Record, error) {
	return c.search(ctx, scope{kind: kind}, index, value)
}

// ours returns a unit's objects of one kind.
func (c *Cache) ours(ctx context.Context, kind contract.ObjectKind, id contract.UnitID) ([]*Record, error) {
	within := scope{kind, keyUnit}
	if slices.Contains(detailedKinds, kind) {
		within.label = ""
	}
	return c.search(ctx, within, indexUnit, id.String())
}

// all returns what a watch shows, in no order.
func (c *Cache) all(ctx context.Context, within scope) ([]*Record, error) {
	store, err := c.store(ctx, within)
	if err != nil {
		return nil, err
	}
	return asRecords(store.List()), nil
}

func asRecords(items []any) []*Record {
	records := make([]*Record, len(items))
	for i, item := range items {
		records[i], _ = item.(*Record)
	}
	return records
}

func (c *Cache) search(ctx context.Context, within scope, index, value string) ([]*Record, error) {
	store, err := c.store(ctx, within)
	if err != nil {
		return nil, err
	}
	items, err := store.ByIndex(index, value)
	if err != nil {
		return nil, err
	}
	records := asRecords(items)
	slices.SortFunc(records, byName)
	return records, nil
}

// store returns a kind's objects once its first list has arrived.
func (c *Cache) store(ctx context.Context, of scope) (store cache.Indexer, err error) {
	ready := func(context.Context) (bool, error) {
		watch := c.watchOf(of)
		if watch.informer != nil && watch.informer.HasSynced() {
			store = watch.informer.GetIndexer()
			return true, nil
		}
		return false, watch.err
	}
	if done, err := ready(ctx); done || err != nil {
		return store, err
	}
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, syncTimeout, false, ready); err != nil {
		return nil, fmt.Errorf("watch %s: %w", of.kind.Kind, err)
	}
	return store, nil
}

func (c *Cache) watchOf(of scope) kindWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watches[of] == nil {
		c.watches[of] = &kindWatch{}
		go wait.UntilWithContext(c.ctx, func(ctx context.Context) { c.watchWhileServed(ctx, of) }, discoveryInterval)
	}
	return *c.watches[of]
}

func (c *Cache) setWatch(of scope, informer cache.SharedIndexInformer, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*c.watches[of] = kindWatch{informer, err}
}

func (c *Cache) watchWhileServed(ctx context.Context, of scope) {
	kind := of.kind
	api, err := c.apis.refresh(ctx, kind)
	if err != nil {
		c.setWatch(of, nil, err)
		return
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	informer := c.newInformer(of, api)
	_, handlerErr := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { c.announce(informer.GetStore(), item) },
		UpdateFunc: func(old, item any) { c.announceUpdate(informer.GetStore(), old, item) },
		DeleteFunc: func(item any) { c.announce(informer.GetStore(), item) },
	})
	err = errors.Join(handlerErr, informer.SetTransform(trimTo(kind)),
		informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
			if apierrors.IsNotFound(err) {
				c.setWatch(of, nil, &MissingAPIError{kind})
				stop()
			} else if apierrors.IsForbidden(err) {
				c.setWatch(of, informer, err)
			}
		}))
	if err != nil {
		c.setWatch(of, nil, err)
		return
	}
	c.setWatch(of, informer, nil)
	c.publish(Change{Object: contract.ObjectRef{ObjectKind: kind}})
	informer.RunWithContext(ctx)
}

func (c *Cache) newInformer(of scope, api api) cache.SharedIndexInformer {
	indexers := cache.Indexers{
		cache.NamespaceIndex: indexBy(func(r *Record) string { return r.Namespace }),
		indexRoot:            indexBy(func(r *Record) string { return r.Labels[labelRootPolicy] }),
		indexUnit: indexBy(func(r *Record) string {
			if r.owner == (contract.UnitID{}) {
				return ""
			}
			return r.owner.String()
		}),
	}
	labelled := func(options *metav1.ListOptions) { options.LabelSelector = of.label }
	switch {
	case of == ledgers:
		indexers[indexMachine], indexers[indexDispute] = indexByAll(machineKeys), indexByAll(disputeKeys)
		return dynamicinformer.NewFilteredDynamicInformer(c.objects, api.resource, ledgerNamespace, 0, indexers, labelled).Informer()
	case of.kind == kindHost:
		indexers[indexMachine] = indexByAll(machineKeys)
	case of.kind == kindManagedCluster:
		indexers[indexClusterSet] = indexBy(func(r *Record) string { return r.Labels[labelClusterSet] })
	case slices.Contains(policyKinds, of.kind):
		indexers[indexReference], indexers[indexEnforcing] = indexByAll(referenceKeys), indexBy(enforcingKey)
	}
	if slices.Contains(detailedKinds, of.kind) {
		return dynamicinformer.NewFilteredDynamicInformer(c.objects, api.resource, "", 0, indexers, nil).Informer()
	}
	return metadatainformer.NewFilteredMetadataInformer(c.metadata, api.resource, "", 0, indexers, labelled).Informer()
}

func indexBy(key func(*Record) string) cache.IndexFunc {
	return func(item any) ([]string, error) {
		if record, ok := item.(*Record); ok && key(record) != "" {
			return []string{key(record)}, nil
		}
		return nil, nil
	}
}

func indexByAll(keys func(*Record) []string) cache.IndexFunc {
	return func(item any) ([]string, error) {
		if record, ok := item.(*Record); ok {
			return keys(record), nil
		}
		return nil, nil
	}
}

func trimTo(kind contract.ObjectKind) cache.TransformFunc {
	return func(item any) (any, error) {
		switch object := item.(type) {
		case *unstructured.Unstructured:
			return recordOf(kind, object), nil
		case *metav1.PartialObjectMetadata:
			return recordOfMetadata(kind, object), nil
		default:
			return item, nil
		}
	}
}
