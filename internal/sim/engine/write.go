package engine

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// Fields is a JSON merge patch whose keys are dotted paths, such as "spec.online". A nil value removes the field.
type Fields map[string]any

// Annotations returns the patch that sets and removes annotations.
func Annotations(set map[string]string, remove ...string) Fields {
	patch := map[string]*string{}
	for name, value := range set {
		patch[name] = &value
	}
	for _, name := range remove {
		patch[name] = nil
	}
	return Fields{"metadata.annotations": patch}
}

func (f Fields) nested() map[string]any {
	root := map[string]any{}
	for path, value := range f {
		parent, names := root, strings.Split(path, ".")
		for _, name := range names[:len(names)-1] {
			child, ok := parent[name].(map[string]any)
			if !ok {
				child = map[string]any{}
				parent[name] = child
			}
			parent = child
		}
		parent[names[len(names)-1]] = value
	}
	return root
}

type managerKey struct{}

// manager is the field manager of the controller that the context belongs to.
func manager(ctx context.Context) string {
	if name, ok := ctx.Value(managerKey{}).(string); ok {
		return name
	}
	return "ztpsim"
}

func (t *Table[T]) resource(namespace string) dynamic.ResourceInterface {
	return t.engine.client.Resource(t.kind.Resource()).Namespace(namespace)
}

func (t *Table[T]) wrote(result *unstructured.Unstructured, err error) error {
	if err == nil {
		t.learn(t.decode(result), written)
	}
	return err
}

// Put creates an object, or replaces it if it has a resourceVersion. Fields that T does not declare are lost.
func (t *Table[T]) Put(ctx context.Context, o T) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetAPIVersion(t.kind.APIVersion())
	u.SetKind(t.kind.Name)
	delete(u.Object, "status")
	if u.GetResourceVersion() == "" {
		return t.wrote(t.resource(u.GetNamespace()).Create(ctx, u, metav1.CreateOptions{FieldManager: manager(ctx)}))
	}
	return t.wrote(t.resource(u.GetNamespace()).Update(ctx, u, metav1.UpdateOptions{FieldManager: manager(ctx)}))
}

// Patch changes an object, unless it has changed since it was read.
func (t *Table[T]) Patch(ctx context.Context, o Object, fields Fields) error {
	return t.patch(ctx, o.Metadata(), fields)
}

func (t *Table[T]) patch(ctx context.Context, m *Meta, fields Fields, subresource ...string) error {
	fields = maps.Clone(fields)
	fields["metadata.resourceVersion"] = m.ResourceVersion
	patch, err := json.Marshal(fields.nested())
	if err != nil {
		return err
	}
	opts := metav1.PatchOptions{FieldManager: manager(ctx), FieldValidation: metav1.FieldValidationStrict}
	return t.wrote(t.resource(m.Namespace).Patch(ctx, m.Name, types.MergePatchType, patch, opts, subresource...))
}

// SetStatus writes an object's status, unless it is as wanted already.
func SetStatus[T Object, S any](ctx context.Context, t *Table[T], o T, current, wanted S) error {
	before, err := json.Marshal(current)
	if err != nil {
		return err
	}
	after, err := json.Marshal(wanted)
	if err != nil || slices.Equal(before, after) {
		return err
	}
	// A field that is zero on both sides may be missing from the object, and required by its schema. So send all of them,
	// on top of the difference, which holds the removals.
	difference, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return err
	}
	patch, err := jsonpatch.MergeMergePatches(difference, after)
	if err != nil {
		return err
	}
	return t.patch(ctx, o.Metadata(), Fields{"status": json.RawMessage(patch)}, "status")
}

// AddFinalizers adds those that are missing.
func (t *Table[T]) AddFinalizers(ctx context.Context, o Object, names ...string) error {
	m := o.Metadata()
	missing := slices.DeleteFunc(slices.Clone(names), m.HasFinalizer)
	return t.Patch(ctx, o, Fields{"metadata.finalizers": slices.Concat(m.Finalizers, missing)})
}

// RemoveFinalizers removes those that are present.
func (t *Table[T]) RemoveFinalizers(ctx context.Context, o Object, names ...string) error {
	m := o.Metadata()
	kept := slices.DeleteFunc(slices.Clone(m.Finalizers), func(name string) bool { return slices.Contains(names, name) })
	if len(kept) == len(m.Finalizers) {
		return nil
	}
	return t.Patch(ctx, o, Fields{"metadata.finalizers": kept})
}

// Delete asks for the deletion of this very object, and not of a successor with its name.
func (t *Table[T]) Delete(ctx context.Context, o Object) error {
	return t.delete(ctx, o.Metadata(), metav1.Preconditions{UID: &o.Metadata().UID})
}

// DeleteUnchanged is Delete, unless the object has changed since it was read.
func (t *Table[T]) DeleteUnchanged(ctx context.Context, o Object) error {
	return t.delete(ctx, o.Metadata(), metav1.Preconditions{ResourceVersion: &o.Metadata().ResourceVersion})
}

func (t *Table[T]) delete(ctx context.Context, m *Meta, preconditions metav1.Preconditions) error {
	if m.Deleting() {
		return nil
	}
	err := t.resource(m.Namespace).Delete(ctx, m.Name, metav1.DeleteOptions{Preconditions: &preconditions})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Exists asks the API server, since a table may not yet have heard of a new object.
func (t *Table[T]) Exists(ctx context.Context, key Key, uid types.UID) (bool, error) {
	live, err := t.resource(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && live.GetUID() == uid, err
}

// Unchanged asks the API server whether an object is still as the table has it.
func (t *Table[T]) Unchanged(ctx context.Context, o Object) (bool, error) {
	m := o.Metadata()
	live, err := t.resource(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && live.GetResourceVersion() == m.ResourceVersion, err
}
