package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/ztpflow/ztpflow/contract"
)

// MissingAPIError says that the hub does not serve a kind.
type MissingAPIError struct{ Kind contract.ObjectKind }

func (e *MissingAPIError) Error() string {
	return fmt.Sprintf("the hub does not serve %s", contract.ObjectRef{ObjectKind: e.Kind})
}

func IsMissingAPI(err error) bool {
	_, missing := errors.AsType[*MissingAPIError](err)
	return missing
}

type API struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
}

func (a API) Scope(namespace string) string {
	if a.Namespaced {
		return namespace
	}
	return ""
}

// APIs maps kinds to resources. It remembers only what is served, so a new API is seen at once.
type APIs struct {
	client *discovery.DiscoveryClient
	// imagined, if set, serves every kind.
	imagined *imagined

	mu    sync.RWMutex
	known map[contract.ObjectKind]API
}

// Resolve asks the hub only about a kind that it has not seen served. Refresh always asks.
func (a *APIs) Resolve(ctx context.Context, kind contract.ObjectKind) (API, error) {
	a.mu.RLock()
	found, ok := a.known[kind]
	a.mu.RUnlock()
	if ok {
		return found, nil
	}
	return a.Refresh(ctx, kind)
}

func (a *APIs) Refresh(ctx context.Context, wanted contract.ObjectKind) (API, error) {
	version, err := schema.ParseGroupVersion(wanted.APIVersion)
	if err != nil || version.Version == "" {
		return API{}, &MissingAPIError{wanted}
	}
	if a.imagined != nil {
		return API{version.WithResource(wanted.Kind), a.imagined.Namespaced(wanted)}, nil
	}
	prefix := "/apis"
	if version.Group == "" {
		prefix = "/api"
	}
	var list metav1.APIResourceList
	err = a.client.RESTClient().Get().AbsPath(prefix, version.Group, version.Version).Do(ctx).Into(&list)
	if err != nil && !apierrors.IsNotFound(err) {
		return API{}, fmt.Errorf("ask the hub for its %s API: %w", wanted.APIVersion, err)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.known, wanted)
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			a.known[NewKind(wanted.APIVersion, r.Kind)] = API{version.WithResource(r.Name), r.Namespaced}
		}
	}
	if found, ok := a.known[wanted]; ok {
		return found, nil
	}
	return API{}, &MissingAPIError{wanted}
}

// explain tells "no such object" from "no such API". Both are a 404, but only the first comes
// with a Status that names the object.
func (a *APIs) explain(ctx context.Context, kind contract.ObjectKind, err error) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != "" {
		return err
	}
	if _, refreshErr := a.Refresh(ctx, kind); refreshErr != nil {
		return refreshErr
	}
	return errors.New("the hub lists the API " + kind.Kind + ", but does not answer for it yet")
}

// NamespacedKinds returns every kind that can lie in a namespace, but for events.
func (a *APIs) NamespacedKinds() ([]contract.ObjectKind, error) {
	lists, err := a.client.ServerPreferredNamespacedResources()
	// One aggregated API that is down must not hide all the others.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("ask the hub for its APIs: %w", err)
	}
	var kinds []contract.ObjectKind
	for _, list := range lists {
		for _, r := range list.APIResources {
			if r.Kind != "Event" && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") {
				kinds = append(kinds, NewKind(list.GroupVersion, r.Kind))
			}
		}
	}
	return kinds, nil
}

func (a *APIs) listError(ctx context.Context, kind contract.ObjectKind, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("list %s: %w", kind.Kind, a.explain(ctx, kind, err))
}

// IgnoreMissingAPI is for callers to whom a kind that is not served has no objects.
func IgnoreMissingAPI(err error) error {
	if IsMissingAPI(err) {
		return nil
	}
	return err
}
