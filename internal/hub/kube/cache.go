package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// discoveryInterval is how often the hub is asked for an API that somebody waits for.
	discoveryInterval = 2 * time.Second
	syncTimeout       = 20 * time.Second

	IndexUnit       = "unit"
	IndexRoot       = "root"
	indexMachine    = "machine"
	IndexDispute    = "dispute"
	IndexReference  = "reference"
	IndexEnforcing  = "enforcing"
	IndexClusterSet = "cluster set"
	IndexRootName   = "root name"
	IndexSharing    = "sharing site"
)

// Cache holds one watch for each kind that has been asked for, however many sites there are.
// A watch that is cut or has expired lists again, so no change is lost.
type Cache struct {
	ctx      context.Context
	apis     *APIs
	objects  dynamic.Interface
	metadata metadata.Interface
	// imagined, if set, stands in for every watch.
	imagined *imagined

	mu      sync.Mutex
	watches map[Scope]*kindWatch
	changes
}

// Scope is what one watch shows: all objects of a kind, or only those with one label of ours. A hub has
// many times more Secrets and ConfigMaps than we have applied.
type Scope struct {
	Kind  contract.ObjectKind
	Label string
	// Name, if set, limits the watch to the objects of that name, which it shows whole.
	Name string
}

// kindWatch is guarded by Cache.mu. It has an informer while the kind is served, and else an error.
type kindWatch struct {
	informer cache.SharedIndexInformer
	err      error
}

// Get returns one object as the watch last showed it.
func (c *Cache) Get(ctx context.Context, ref contract.ObjectRef) (*Record, error) {
	return c.Find(ctx, Scope{Kind: ref.ObjectKind}, ref)
}

// Find is Get within one watch.
func (c *Cache) Find(ctx context.Context, within Scope, ref contract.ObjectRef) (*Record, error) {
	store, err := c.Store(ctx, within)
	if err != nil {
		return nil, err
	}
	return RecordIn(store, ref.Namespace, ref.Name), nil
}

// Await waits until a watch shows an object at the version or a later one, and so every earlier write that it covers.
func (c *Cache) Await(ctx context.Context, within Scope, ref contract.ObjectRef, version string) error {
	err := wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, syncTimeout, true, func(ctx context.Context) (bool, error) {
		cached, err := c.Find(ctx, within, ref)
		return cached != nil && CompareVersions(cached.ResourceVersion, version) >= 0, err
	})
	if err != nil {
		return fmt.Errorf("watch %s: %w", ref, err)
	}
	return nil
}

// CompareVersions compares resourceVersions as the numbers that they are within one kind.
func CompareVersions(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

func RecordIn(store cache.Store, namespace, name string) *Record {
	item, _, _ := store.GetByKey(cache.NewObjectName(namespace, name).String())
	record, _ := item.(*Record)
	return record
}

// List returns the objects of one kind in a namespace.
func (c *Cache) List(ctx context.Context, kind contract.ObjectKind, namespace string) ([]*Record, error) {
	return c.ByIndex(ctx, kind, cache.NamespaceIndex, namespace)
}

// Served returns a *MissingAPIError while the hub does not serve the kind.
func (c *Cache) Served(ctx context.Context, kind contract.ObjectKind) error {
	_, err := c.Store(ctx, Scope{Kind: kind})
	return err
}

func (c *Cache) ByIndex(ctx context.Context, kind contract.ObjectKind, index, value string) ([]*Record, error) {
	return c.Search(ctx, Scope{Kind: kind}, index, value)
}

// Ours returns a unit's objects of one kind.
func (c *Cache) Ours(ctx context.Context, kind contract.ObjectKind, id contract.UnitID) ([]*Record, error) {
	return c.Search(ctx, ourScope(kind), IndexUnit, id.String())
}

func ourScope(kind contract.ObjectKind) Scope {
	if slices.Contains(detailedKinds, kind) {
		return Scope{Kind: kind}
	}
	return Scope{Kind: kind, Label: KeyUnit}
}

// Prepare starts the watches that Ours needs, side by side. The hub puts off the first watch of a kind by a second.
func (c *Cache) Prepare(kinds []contract.ObjectKind) {
	for _, kind := range kinds {
		c.watchOf(ourScope(kind))
	}
}

// All returns what a watch shows, in no order.
func (c *Cache) All(ctx context.Context, within Scope) ([]*Record, error) {
	store, err := c.Store(ctx, within)
	if err != nil {
		return nil, err
	}
	return AsRecords(store.List()), nil
}

func AsRecords(items []any) []*Record {
	records := make([]*Record, len(items))
	for i, item := range items {
		records[i], _ = item.(*Record)
	}
	return records
}

func (c *Cache) Search(ctx context.Context, within Scope, index, value string) ([]*Record, error) {
	store, err := c.Store(ctx, within)
	if err != nil {
		return nil, err
	}
	items, err := store.ByIndex(index, value)
	records := AsRecords(items)
	slices.SortFunc(records, ByName)
	return records, err
}

// Store returns a kind's objects once its first list has arrived.
func (c *Cache) Store(ctx context.Context, of Scope) (store cache.Indexer, err error) {
	if c.imagined != nil {
		return c.imagined.store(of)
	}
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
	if err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, syncTimeout, false, ready); err != nil {
		return nil, fmt.Errorf("watch %s: %w", of.Kind.Kind, err)
	}
	return store, nil
}

func (c *Cache) watchOf(of Scope) kindWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watches[of] == nil {
		c.watches[of] = &kindWatch{}
		go wait.UntilWithContext(c.ctx, func(ctx context.Context) { c.watchWhileServed(ctx, of) }, discoveryInterval)
	}
	return *c.watches[of]
}

func (c *Cache) setWatch(of Scope, informer cache.SharedIndexInformer, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*c.watches[of] = kindWatch{informer, err}
}

func (c *Cache) watchWhileServed(ctx context.Context, of Scope) {
	kind := of.Kind
	api, err := c.apis.Refresh(ctx, kind)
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
	c.Publish(Change{Object: contract.ObjectRef{ObjectKind: kind}})
	informer.RunWithContext(ctx)
}

func (c *Cache) newInformer(of Scope, api API) cache.SharedIndexInformer {
	indexers := indexersOf(of)
	labelled := func(options *metav1.ListOptions) { options.LabelSelector = of.Label }
	switch {
	case of == Ledgers:
		return dynamicinformer.NewFilteredDynamicInformer(c.objects, api.Resource, contract.Namespace, 0, indexers, labelled).Informer()
	case of.Name != "":
		named := func(options *metav1.ListOptions) { options.FieldSelector = byName(of.Name) }
		return dynamicinformer.NewFilteredDynamicInformer(c.objects, api.Resource, "", 0, indexers, named).Informer()
	case slices.Contains(detailedKinds, of.Kind):
		return dynamicinformer.NewFilteredDynamicInformer(c.objects, api.Resource, "", 0, indexers, nil).Informer()
	default:
		return metadatainformer.NewFilteredMetadataInformer(c.metadata, api.Resource, "", 0, indexers, labelled).Informer()
	}
}

func indexersOf(of Scope) cache.Indexers {
	indexers := cache.Indexers{
		IndexRoot: indexBy(func(r *Record) string { return r.Labels[LabelRootPolicy] }),
		IndexUnit: indexBy(func(r *Record) string {
			if r.Owner == (contract.UnitID{}) {
				return ""
			}
			return r.Owner.String()
		}),
	}
	// An index takes as much memory as the records do, and only whole kinds are listed by namespace.
	if of.Label == "" {
		indexers[cache.NamespaceIndex] = indexBy(func(r *Record) string { return r.Namespace })
	}
	switch {
	case of == Ledgers:
		indexers[indexMachine], indexers[IndexDispute] = indexByAll(machineKeys), indexByNames(disputedOwners)
	case of.Kind == Host:
		indexers[indexMachine] = indexByAll(machineKeys)
	case of.Kind == ManagedCluster:
		indexers[IndexClusterSet] = indexBy(func(r *Record) string { return r.Labels[labelClusterSet] })
	case slices.Contains(PolicyKinds, of.Kind):
		indexers[IndexReference], indexers[IndexEnforcing] = indexByNames((*Record).Refers), indexBy(EnforcingKey)
		indexers[IndexRootName], indexers[IndexSharing] = indexBy(rootName), indexByAll(sharingSites)
	}
	return indexers
}

// indexBy files a record under its key, unless that is empty.
func indexBy(key func(*Record) string) cache.IndexFunc {
	return indexByAll(func(r *Record) []string {
		return slices.DeleteFunc([]string{key(r)}, func(k string) bool { return k == "" })
	})
}

func indexByAll(keys func(*Record) []string) cache.IndexFunc {
	return func(item any) ([]string, error) { return keys(item.(*Record)), nil }
}

// indexByNames files a record under each unit or object that it names.
func indexByNames[T fmt.Stringer](named func(*Record) []T) cache.IndexFunc {
	return indexByAll(func(r *Record) (keys []string) {
		for _, name := range named(r) {
			keys = append(keys, name.String())
		}
		return keys
	})
}

func trimTo(kind contract.ObjectKind) cache.TransformFunc {
	return func(item any) (any, error) {
		switch object := item.(type) {
		case *unstructured.Unstructured:
			return RecordOf(kind, object), nil
		case *metav1.PartialObjectMetadata:
			return RecordOfMetadata(kind, object), nil
		default:
			return item, nil
		}
	}
}

// Ledgers is the watch that shows every ledger whole.
var Ledgers = Scope{Kind: ConfigMap, Label: LabelLedger}

// ByMachine returns the hosts, or the ledgers, that name a machine.
func (c *Cache) ByMachine(ctx context.Context, within Scope, m wire.Machine) (found []*Record, err error) {
	for _, hash := range wire.Hashes(m.Lookups()...) {
		records, err := c.ByMachineHash(ctx, within, hash)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			found = AppendNew(found, record)
		}
	}
	return found, nil
}

// ByMachineHash is ByMachine for one of wire.Hashes.
func (c *Cache) ByMachineHash(ctx context.Context, within Scope, hash string) ([]*Record, error) {
	return c.Search(ctx, within, indexMachine, hash)
}

func machineKeys(r *Record) []string {
	if r.Ledger == nil {
		return wire.Hashes(r.Machine().Keys()...)
	}
	return r.Ledger.Hashes()
}

func rootName(r *Record) string {
	if r.Kind != Policy || r.Labels[LabelRootPolicy] != "" {
		return ""
	}
	return r.Name
}

func EnforcingKey(r *Record) string {
	if r.AlwaysEnforces && r.Labels[LabelRootPolicy] == "" || r.Overrides() {
		return IndexEnforcing
	}
	return ""
}
