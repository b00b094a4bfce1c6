package apiserver

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"
	"k8s.io/client-go/kubernetes"
)

// addNamespaceLifecycle makes a deleted namespace stay Terminating until a controller finalizes it.
func addNamespaceLifecycle(resources map[string]rest.Storage, s store) {
	s.ShouldDeleteDuringUpdate = func(_ context.Context, _ string, object, _ runtime.Object) bool {
		namespace, ok := object.(*corev1.Namespace)
		return ok && len(namespace.Spec.Finalizers) == 0
	}
	resources["namespaces"] = namespaceStore{s}
	for _, name := range []string{"status", "finalize"} {
		rules, copied := s.strategy, *s.Store
		rules.subresource = name
		copied.UpdateStrategy = rules
		resources["namespaces/"+name] = subresource{&copied}
	}
}

type namespaceStore struct{ store }

func (s namespaceStore) Delete(
	ctx context.Context, name string, admit rest.ValidateObjectFunc, opts *metav1.DeleteOptions,
) (runtime.Object, bool, error) {
	key, err := s.KeyFunc(ctx, name)
	if err != nil {
		return nil, false, err
	}
	var preconditions storage.Preconditions
	if p := opts.Preconditions; p != nil {
		preconditions = storage.Preconditions{UID: p.UID, ResourceVersion: p.ResourceVersion}
	}
	terminate := storage.SimpleUpdate(func(object runtime.Object) (runtime.Object, error) {
		namespace, ok := object.(*corev1.Namespace)
		if !ok {
			return nil, fmt.Errorf("stored namespace is a %T", object)
		}
		if namespace.DeletionTimestamp == nil {
			namespace.DeletionTimestamp = new(metav1.Now())
			namespace.Status.Phase = corev1.NamespaceTerminating
		}
		return namespace, admit(ctx, namespace)
	})
	result := &corev1.Namespace{}
	if err := s.Storage.GuaranteedUpdate(ctx, key, result, false, &preconditions, terminate, len(opts.DryRun) > 0, nil); err != nil {
		return nil, false, storageerrors.InterpretDeleteError(err, s.DefaultQualifiedResource, name)
	}
	return result, false, nil
}

// DeleteCollection is refused, as by kube-apiserver: the generic one would skip Terminating.
func (s namespaceStore) DeleteCollection(
	context.Context, rest.ValidateObjectFunc, *metav1.DeleteOptions, *internalversion.ListOptions,
) (runtime.Object, error) {
	return nil, apierrors.NewMethodNotSupported(s.DefaultQualifiedResource, "deletecollection")
}

type subresource struct{ store *registry.Store }

func (s subresource) New() runtime.Object { return s.store.New() }

// Destroy leaves the storage to the main resource, which shares it.
func (subresource) Destroy() {}

func (s subresource) Get(ctx context.Context, name string, opts *metav1.GetOptions) (runtime.Object, error) {
	return s.store.Get(ctx, name, opts)
}

func (s subresource) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc,
	admitUpdate rest.ValidateObjectUpdateFunc, _ bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.store.Update(ctx, name, info, admitCreate, admitUpdate, false, opts)
}

func createSystemNamespaces(ctx context.Context, client kubernetes.Interface) error {
	for _, name := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}
