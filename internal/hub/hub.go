// Package hub reads and changes an ACM hub: it applies a unit's objects, follows installs and
// policies, and tears units down. It knows nothing of Temporal or Git.
package hub

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
)

const requestTimeout = 30 * time.Second

// Hub is a connection to a hub. As a Reader it reads live.
type Hub struct {
	objects  dynamic.Interface
	metadata metadata.Interface
	apis     *apis
	// slots is how many installs may run at once, or 0 for any number.
	slots int
	// Cache is the same hub as its watches last showed it.
	Cache *Cache
}

// New connects to a hub. The cache's watches start on first use, and end with ctx.
func New(ctx context.Context, config *rest.Config) (*Hub, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = FieldManager
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	config.Timeout = 0
	watchObjects, watchMetadata, err := clients(config)
	if err != nil {
		return nil, err
	}

	config.Timeout = requestTimeout
	config.Wrap(patientTransport())
	objects, meta, err := clients(config)
	if err != nil {
		return nil, err
	}
	disco, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the hub: %w", err)
	}
	h := &Hub{objects: objects, metadata: meta, apis: newAPIs(disco)}
	h.Cache = newCache(ctx, h.apis, watchObjects, watchMetadata)
	return h, nil
}

func clients(config *rest.Config) (dynamic.Interface, metadata.Interface, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, nil, fmt.Errorf("connect to the hub: %w", err)
	}
	meta, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, nil, fmt.Errorf("connect to the hub: %w", err)
	}
	return objects, meta, nil
}

// Reader shows the hub, either live or from the cache. An API that the hub does not serve is a
// *MissingAPIError, and never an empty answer.
type Reader interface {
	// Get returns nil if there is no such object.
	Get(ctx context.Context, ref contract.ObjectRef) (*Record, error)
	List(ctx context.Context, kind contract.ObjectKind, namespace string) ([]*Record, error)
	// Served returns nil if the hub serves the kind.
	Served(ctx context.Context, kind contract.ObjectKind) error
}

// Get reads one object live.
func (h *Hub) Get(ctx context.Context, ref contract.ObjectRef) (*Record, error) {
	object, err := h.fetch(ctx, ref)
	if object == nil {
		return nil, err
	}
	return recordOf(ref.ObjectKind, object), nil
}

// List reads the objects of one kind in a namespace live.
func (h *Hub) List(ctx context.Context, kind contract.ObjectKind, namespace string) ([]*Record, error) {
	return h.listRecords(ctx, kind, namespace, "")
}

// Served returns a *MissingAPIError if the hub does not serve the kind.
func (h *Hub) Served(ctx context.Context, kind contract.ObjectKind) error {
	_, err := h.apis.resolve(ctx, kind)
	return err
}

func (h *Hub) resource(ctx context.Context, kind contract.ObjectKind, namespace string) (dynamic.ResourceInterface, error) {
	api, err := h.apis.resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	return h.objects.Resource(api.resource).Namespace(api.scope(namespace)), nil
}

// fetch returns the whole object, or nil if there is none.
func (h *Hub) fetch(ctx context.Context, ref contract.ObjectRef) (*unstructured.Unstructured, error) {
	resource, err := h.resource(ctx, ref.ObjectKind, ref.Namespace)
	if err != nil {
		return nil, err
	}
	object, err := resource.Get(ctx, ref.Name, metav1.GetOptions{})
	if err = h.apis.explain(ctx, ref.ObjectKind, err); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return object, nil
}

// Lookup returns a whole object for a renderer, or nil if the hub has no such object or API.
func (h *Hub) Lookup(ctx context.Context, ref contract.ObjectRef) (*unstructured.Unstructured, error) {
	object, err := h.fetch(ctx, ref)
	if isMissingAPI(err) {
		return nil, nil
	}
	return object, err
}

const pageSize = 500

func (h *Hub) listRecords(ctx context.Context, kind contract.ObjectKind, namespace, selector string) (records []*Record, err error) {
	err = h.each(ctx, kind, namespace, selector, func(object *unstructured.Unstructured) { records = append(records, recordOf(kind, object)) })
	return records, err
}

// each visits whole objects, a page at a time.
func (h *Hub) each(ctx context.Context, kind contract.ObjectKind, namespace, selector string, visit func(*unstructured.Unstructured)) error {
	resource, err := h.resource(ctx, kind, namespace)
	if err != nil {
		return err
	}
	options := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	for {
		page, err := resource.List(ctx, options)
		if err = h.apis.explain(ctx, kind, err); err != nil {
			return fmt.Errorf("list %s: %w", kind.Kind, err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}

// listMetadata is listRecords without specs or statuses, so a Secret's data never travels.
func (h *Hub) listMetadata(ctx context.Context, kind contract.ObjectKind, namespace, selector string) ([]*Record, error) {
	return h.selectMetadata(ctx, kind, namespace, metav1.ListOptions{LabelSelector: selector})
}

func (h *Hub) selectMetadata(ctx context.Context, kind contract.ObjectKind, namespace string, options metav1.ListOptions) ([]*Record, error) {
	api, err := h.apis.resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	list, err := h.metadata.Resource(api.resource).Namespace(api.scope(namespace)).List(ctx, options)
	if err = h.apis.explain(ctx, kind, err); err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Kind, err)
	}
	records := make([]*Record, len(list.Items))
	for i := range list.Items {
		records[i] = recordOfMetadata(kind, &list.Items[i])
	}
	return records, nil
}
