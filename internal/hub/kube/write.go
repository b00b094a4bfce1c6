package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
)

// MetadataPatch sets labels and annotations, and removes those that are nil. It replaces a list
// whole, so a patch with one needs the ResourceVersion.
type MetadataPatch struct {
	UID             types.UID                   `json:"uid"`
	ResourceVersion string                      `json:"resourceVersion,omitempty"`
	Labels          map[string]*string          `json:"labels,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	Finalizers      []string                    `json:"finalizers,omitzero"`
	OwnerReferences []metav1.OwnerReference     `json:"ownerReferences,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

// Remove takes the path of a label or an annotation.
func (p *MetadataPatch) Remove(mark []string) {
	from := &p.Annotations
	if mark[1] == "labels" {
		from = &p.Labels
	}
	if *from == nil {
		*from = map[string]*string{}
	}
	(*from)[mark[2]] = nil
}

// Patch changes the metadata of exactly the object that was read, by its UID.
func (c *Client) Patch(ctx context.Context, record *Record, patch MetadataPatch) error {
	patch.UID = record.UID
	body, err := json.Marshal(map[string]MetadataPatch{"metadata": patch})
	if err != nil {
		return err
	}
	return c.patch(ctx, record, types.MergePatchType, body)
}

// SetCleaningMode changes the automatedCleaningMode of exactly the host that was read.
func (c *Client) SetCleaningMode(ctx context.Context, host *Record, mode string) error {
	body := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"automatedCleaningMode":%q}}`, host.UID, mode)
	return c.patch(ctx, host, types.MergePatchType, body)
}

// TakeTurn keeps this client's writers of one object from undoing each other's reads. Use `defer c.TakeTurn(at)()`.
func (c *Client) TakeTurn(at contract.ObjectRef) (end func()) {
	turn := &c.turns[int(crc32.ChecksumIEEE([]byte(at.String()))>>1)%len(c.turns)]
	turn.Lock()
	return turn.Unlock
}

// ErrChanged says that an object is no longer as it was read.
var ErrChanged = errors.New("it has changed meanwhile")

// ReplaceSpec changes exactly the placement that was read, or returns ErrChanged. Unlike an update it is indifferent to a new status.
func (c *Client) ReplaceSpec(ctx context.Context, record *Record, from *unstructured.Unstructured) error {
	spec, err := json.Marshal(from.Object["spec"])
	if err != nil {
		return err
	}
	const steps = `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":"/metadata/generation","value":%d},` +
		`{"op":"replace","path":"/spec","value":%s}]`
	err = c.patch(ctx, record, types.JSONPatchType, fmt.Appendf(nil, steps, record.UID, record.Generation, spec))
	// A failed test is Invalid too, but names no field as its cause.
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) {
		if details := refusal.Status().Details; details == nil || len(details.Causes) == 0 {
			return fmt.Errorf("patch %s: %w", record.Ref(), ErrChanged)
		}
	}
	return err
}

func (c *Client) patch(ctx context.Context, record *Record, format types.PatchType, body []byte) error {
	resource, err := c.Resource(ctx, record.Kind, record.Namespace)
	if err != nil {
		return err
	}
	_, err = resource.Patch(ctx, record.Name, format, body, metav1.PatchOptions{FieldManager: PatchManager})
	if err != nil {
		return fmt.Errorf("patch %s: %w", record.Ref(), err)
	}
	return nil
}

// Create makes an object that no apply of ours owns.
func (c *Client) Create(ctx context.Context, object *unstructured.Unstructured) error {
	resource, err := c.Resource(ctx, NewKind(object.GetAPIVersion(), object.GetKind()), object.GetNamespace())
	if err == nil {
		_, err = resource.Create(ctx, object, metav1.CreateOptions{FieldManager: PatchManager})
	}
	return err
}

// ServerSideApply sends an object, and returns it as the hub then has it.
func (c *Client) ServerSideApply(
	ctx context.Context, object *unstructured.Unstructured, options metav1.ApplyOptions,
) (*unstructured.Unstructured, error) {
	kind := NewKind(object.GetAPIVersion(), object.GetKind())
	resource, err := c.Resource(ctx, kind, object.GetNamespace())
	if err != nil {
		return nil, err
	}
	written, err := resource.Apply(ctx, object.GetName(), object, options)
	return written, c.APIs.explain(ctx, kind, err)
}

// Annotate sets one annotation of an object, or removes it if value is nil.
func (c *Client) Annotate(ctx context.Context, record *Record, key string, value *string) error {
	return c.Patch(ctx, record, MetadataPatch{Annotations: map[string]*string{key: value}})
}

func NewObject(ref contract.ObjectRef) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(ref.APIVersion)
	object.SetKind(ref.Kind)
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object
}

// Delete removes exactly the version of the object that was read. It deletes in the background,
// since a host and its Secret deadlock in the foreground.
func (c *Client) Delete(ctx context.Context, record *Record) error {
	resource, err := c.Resource(ctx, record.Kind, record.Namespace)
	if err != nil {
		return err
	}
	err = resource.Delete(ctx, record.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if IgnoreGone(err) != nil {
		return fmt.Errorf("delete %s: %w", record.Ref(), err)
	}
	return nil
}

// DeleteIfUnchanged leaves alone an object that was replaced, or taken over by another unit,
// since it was listed.
func (c *Client) DeleteIfUnchanged(ctx context.Context, listed *Record) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := c.Get(ctx, listed.Ref())
		if live == nil || live.UID != listed.UID || live.Owner != listed.Owner || live.DeletionTimestamp != nil {
			return err
		}
		return c.Delete(ctx, live)
	})
}

func IgnoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
