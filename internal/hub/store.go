package hub

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
)

// store writes a text into one of ztpflow's own ConfigMaps. stored is that ConfigMap as it was
// read, or nil, so a write that somebody else got ahead of fails.
func (h *Hub) store(
	ctx context.Context, at contract.ObjectRef, stored *unstructured.Unstructured, labelKey, labelValue, key, text string,
) (written *unstructured.Unstructured, err error) {
	object := stored
	if object == nil {
		object = newObject(at)
		object.SetLabels(map[string]string{labelKey: labelValue, labelBackup: FieldManager})
	}
	configMaps, err := h.resource(ctx, kindConfigMap, at.Namespace)
	if err != nil {
		return nil, err
	}
	if err := unstructured.SetNestedField(object.Object, text, "data", key); err != nil {
		return nil, err
	}
	creation := metav1.CreateOptions{FieldManager: patchManager}
	if stored != nil {
		written, err = configMaps.Update(ctx, object, metav1.UpdateOptions{FieldManager: patchManager})
	} else if written, err = configMaps.Create(ctx, object, creation); apierrors.IsNotFound(err) {
		if err = h.createOwnNamespace(ctx); err == nil {
			written, err = configMaps.Create(ctx, object, creation)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", at, err)
	}
	return written, nil
}

func (h *Hub) createOwnNamespace(ctx context.Context) error {
	if err := h.create(ctx, kindNamespace, newObject(ref(kindNamespace, "", ledgerNamespace))); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// retryRaces repeats a read and a store until nobody has come between them.
func retryRaces(change func() error) error {
	return retry.OnError(retry.DefaultRetry, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, change)
}

func newObject(ref contract.ObjectRef) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(ref.APIVersion)
	object.SetKind(ref.Kind)
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object
}
