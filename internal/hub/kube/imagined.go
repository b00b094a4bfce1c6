package kube

import (
	"context"
	"errors"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/ztpflow/ztpflow/contract"
)

// Contents are the objects of a hub that does not exist. The caller may change what they return.
type Contents interface {
	// Get returns nil if there is no such object.
	Get(ref contract.ObjectRef) *unstructured.Unstructured
	// List may leave out what lies outside a namespace, or lacks a value of the label KeyUnit. Either may be empty.
	List(kind contract.ObjectKind, namespace, unitLabel string) []*unstructured.Unstructured
	Namespaced(kind contract.ObjectKind) bool
}

// Imagine returns a client that reads the given contents, serves every kind, and agrees to every dry run of an apply.
// Any other request fails, and none leaves the process.
func Imagine(ctx context.Context, contents Contents) (*Client, error) {
	c, err := New(ctx, configOver(nowhere{}))
	if err != nil {
		return nil, err
	}
	hub := &imagined{Contents: contents}
	c.objects, c.metadata = imaginedObjects{c.objects, hub}, imaginedMetadata{c.metadata, hub}
	c.APIs.imagined, c.Cache.imagined = hub, hub
	return c, nil
}

var errImagined = errors.New("this cannot be told without a hub")

type nowhere struct{}

func (nowhere) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		_ = request.Body.Close() // Nothing has read it.
	}
	return nil, errImagined
}

type imagined struct {
	Contents
	// stores has, for each Scope, the function that fills its store once.
	stores sync.Map
}

func (h *imagined) store(of Scope) (cache.Indexer, error) {
	fill, known := h.stores.Load(of)
	if !known {
		fill, _ = h.stores.LoadOrStore(of, sync.OnceValues(func() (cache.Indexer, error) {
			store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexersOf(of))
			objects, err := h.list(of.Kind, "", of.Label)
			for _, object := range objects {
				err = errors.Join(err, store.Add(RecordOf(of.Kind, object)))
			}
			return store, err
		}))
	}
	return fill.(func() (cache.Indexer, error))()
}

func (h *imagined) list(kind contract.ObjectKind, namespace, selector string) (found []*unstructured.Unstructured, err error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	unit, _ := parsed.RequiresExactMatch(KeyUnit)
	for _, object := range h.List(kind, namespace, unit) {
		if (namespace == "" || object.GetNamespace() == namespace) && parsed.Matches(labels.Set(object.GetLabels())) {
			found = append(found, object)
		}
	}
	return found, nil
}

// kindOf can go by the resource, since an imagined API names each after its kind.
func kindOf(resource schema.GroupVersionResource) contract.ObjectKind {
	return NewKind(resource.GroupVersion().String(), resource.Resource)
}

// The types below embed clients that lead nowhere, for the requests that they do not answer.

type imaginedObjects struct {
	dynamic.Interface
	hub *imagined
}

func (o imaginedObjects) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return imaginedResource{o.Interface.Resource(resource), o.hub, kindOf(resource), ""}
}

type imaginedResource struct {
	dynamic.NamespaceableResourceInterface
	hub       *imagined
	kind      contract.ObjectKind
	namespace string
}

func (r imaginedResource) Namespace(name string) dynamic.ResourceInterface {
	r.namespace = name
	return r
}

func (r imaginedResource) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	if object := r.hub.Get(Ref(r.kind, r.namespace, name)); object != nil {
		return object, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: r.kind.Kind}, name)
}

func (r imaginedResource) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	objects, err := r.hub.list(r.kind, r.namespace, options.LabelSelector)
	list := &unstructured.UnstructuredList{}
	for _, object := range objects {
		list.Items = append(list.Items, *object)
	}
	return list, err
}

func (r imaginedResource) Apply(
	_ context.Context, _ string, object *unstructured.Unstructured, options metav1.ApplyOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	if len(options.DryRun) == 0 {
		return nil, errImagined
	}
	return object, nil
}

type imaginedMetadata struct {
	metadata.Interface
	hub *imagined
}

func (m imaginedMetadata) Resource(resource schema.GroupVersionResource) metadata.Getter {
	return imaginedHeaders{m.Interface.Resource(resource), m.hub, kindOf(resource), ""}
}

type imaginedHeaders struct {
	metadata.Getter
	hub       *imagined
	kind      contract.ObjectKind
	namespace string
}

func (h imaginedHeaders) Namespace(name string) metadata.ResourceInterface {
	h.namespace = name
	return h
}

func (h imaginedHeaders) List(_ context.Context, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	objects, err := h.hub.list(h.kind, h.namespace, options.LabelSelector)
	list := &metav1.PartialObjectMetadataList{}
	for _, object := range objects {
		list.Items = append(list.Items, *meta.AsPartialObjectMetadata(object))
	}
	return list, err
}
