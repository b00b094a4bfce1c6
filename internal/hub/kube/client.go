// Package kube connects to a hub: it reads and writes objects, and watches them in one cache.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/ztpflow/ztpflow/contract"
)

const requestTimeout = 30 * time.Second

// Client is a connection to a hub. As a Reader it reads live.
type Client struct {
	objects  dynamic.Interface
	metadata metadata.Interface
	APIs     *APIs
	// InstallSlots is how many installs may run at once, or 0 for any number.
	InstallSlots int
	// InstallQueue is the queue for those slots as it last stood. It may hold nil.
	InstallQueue atomic.Pointer[InstallQueue]
	// SiteConfigOperator says whether the operator renders a new site's ClusterInstance: auto, on or off.
	SiteConfigOperator string
	// Cache is the same hub as its watches last showed it.
	Cache *Cache

	turns [64]sync.Mutex
}

// InstallQueue has the place of each ticket, which is 0 unless it waits, and counts the tickets that hold a slot or wait for one.
type InstallQueue struct {
	Places map[types.UID]int
	Length int
}

// New connects to a hub. The cache's watches start on first use, and end with ctx.
func New(ctx context.Context, config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.WarningHandler = FieldManager, rest.NoWarnings{}
	config.QPS, config.Timeout = -1, 0
	watchObjects, watchObjectsErr := dynamic.NewForConfig(config)
	watchMetadata, watchMetadataErr := metadata.NewForConfig(config)

	config.Timeout = requestTimeout
	slots := make(chan struct{}, maxInFlight)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &retrying{next, slots} })
	objects, objectsErr := dynamic.NewForConfig(config)
	meta, metaErr := metadata.NewForConfig(config)
	disco, discoErr := discovery.NewDiscoveryClientForConfig(config)
	if err := cmp.Or(watchObjectsErr, watchMetadataErr, objectsErr, metaErr, discoErr); err != nil {
		return nil, fmt.Errorf("connect to the hub: %w", err)
	}
	served := &APIs{client: disco, known: map[contract.ObjectKind]API{}}
	watched := &Cache{ctx: ctx, apis: served, objects: watchObjects, metadata: watchMetadata, watches: map[Scope]*kindWatch{}}
	watched.subscribers = map[contract.UnitID][]chan struct{}{}
	return &Client{objects: objects, metadata: meta, APIs: served, Cache: watched}, nil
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
func (c *Client) Get(ctx context.Context, ref contract.ObjectRef) (*Record, error) {
	object, err := c.Fetch(ctx, ref)
	if object == nil {
		return nil, err
	}
	return RecordOf(ref.ObjectKind, object), nil
}

// List reads the objects of one kind in a namespace live.
func (c *Client) List(ctx context.Context, kind contract.ObjectKind, namespace string) ([]*Record, error) {
	return c.ListRecords(ctx, kind, namespace, "")
}

// Served returns a *MissingAPIError if the hub does not serve the kind.
func (c *Client) Served(ctx context.Context, kind contract.ObjectKind) error {
	_, err := c.APIs.Resolve(ctx, kind)
	return err
}

func (c *Client) Resource(ctx context.Context, kind contract.ObjectKind, namespace string) (dynamic.ResourceInterface, error) {
	api, err := c.APIs.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	return c.objects.Resource(api.Resource).Namespace(api.Scope(namespace)), nil
}

// Fetch returns the whole object, or nil if there is none.
func (c *Client) Fetch(ctx context.Context, ref contract.ObjectRef) (*unstructured.Unstructured, error) {
	resource, err := c.Resource(ctx, ref.ObjectKind, ref.Namespace)
	if err != nil {
		return nil, err
	}
	object, err := resource.Get(ctx, ref.Name, metav1.GetOptions{})
	if err = c.APIs.explain(ctx, ref.ObjectKind, err); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return object, nil
}

// Lookup returns a whole object, or nil if the hub has no such object or API.
func (c *Client) Lookup(ctx context.Context, ref contract.ObjectRef) (*unstructured.Unstructured, error) {
	object, err := c.Fetch(ctx, ref)
	return object, IgnoreMissingAPI(err)
}

func (c *Client) ListRecords(ctx context.Context, kind contract.ObjectKind, namespace, selector string) (records []*Record, err error) {
	err = c.Each(ctx, kind, namespace, selector, func(o *unstructured.Unstructured) { records = append(records, RecordOf(kind, o)) })
	return records, err
}

// Each visits the whole objects in one namespace or in all, a page at a time.
func (c *Client) Each(ctx context.Context, kind contract.ObjectKind, in, selector string, visit func(*unstructured.Unstructured)) error {
	resource, err := c.Resource(ctx, kind, in)
	if err != nil {
		return err
	}
	return c.APIs.listError(ctx, kind, eachItem(ctx, resource.List, metav1.ListOptions{LabelSelector: selector}, visit))
}

func eachItem[List runtime.Object, Item any](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, visit func(*Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(item runtime.Object) error {
		visit(any(item).(*Item))
		return nil
	})
}

// ListMetadata is ListRecords without specs or statuses, so a Secret's data never travels.
func (c *Client) ListMetadata(ctx context.Context, kind contract.ObjectKind, namespace, selector string) ([]*Record, error) {
	return c.SelectMetadata(ctx, kind, namespace, metav1.ListOptions{LabelSelector: selector})
}

// SelectMetadata is ListMetadata with any selectors.
func (c *Client) SelectMetadata(ctx context.Context, kind contract.ObjectKind, in string, by metav1.ListOptions) ([]*Record, error) {
	api, err := c.APIs.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	var records []*Record
	list := c.metadata.Resource(api.Resource).Namespace(api.Scope(in)).List
	err = eachItem(ctx, list, by, func(object *metav1.PartialObjectMetadata) { records = append(records, RecordOfMetadata(kind, object)) })
	return records, c.APIs.listError(ctx, kind, err)
}

// RequestsPerUnit is how many reads one unit makes side by side. It leaves most of maxInFlight to the others.
const RequestsPerUnit = 4

const (
	maxInFlight     = 32
	attemptsPerCall = 5
	firstBackoff    = 50 * time.Millisecond
)

// retrying bounds the requests in flight, in place of a rate limit, and repeats those
// that the server could not take. Every request of ours is safe to repeat.
type retrying struct {
	next  http.RoundTripper
	slots chan struct{}
}

func (r *retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, backoff*2 {
		response, err := r.next.RoundTrip(request)
		if err != nil || attempt == attemptsPerCall || !worthRepeating(request, response) {
			return response, err
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		select {
		case <-time.After(backoff + rand.N(backoff)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		request = request.Clone(ctx)
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// worthRepeating leaves an answer with Retry-After to client-go, which waits as it is told.
func worthRepeating(request *http.Request, response *http.Response) bool {
	busy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
	rewindable := request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
	return busy && rewindable && response.Header.Get("Retry-After") == ""
}
