package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// write sends one object, and sorts out the hub's answer.
func (a *applier) write(ctx context.Context, object render.Object, p pair) (Action, error) {
	kind, desired, live, action := p.at.ObjectKind, p.desired, p.live, Created
	if live != nil {
		// With a UID the apply cannot create, and with a version it cannot undo a change that we have not seen.
		desired.SetUID(live.GetUID())
		desired.SetResourceVersion(live.GetResourceVersion())
		action = Configured
	}
	options := metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true}
	if a.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	// A write is never abandoned, so that a teardown which has waited for us knows that it has landed.
	written, err := a.hub.ServerSideApply(context.WithoutCancel(ctx), desired, options)
	switch {
	case err == nil:
	case live == nil && (apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)):
		return a.awaitNamespace(ctx, desired)
	case IsRefusal(err):
		a.refused(object, live, err)
		return Skipped, nil
	default:
		return Skipped, WithoutSecrets(desired, err)
	}
	if !a.DryRun {
		a.seen[p.at] = written
	}
	if kind == kube.Policy {
		a.lastPolicy = kube.RecordOfMetadata(kind, written)
	}
	if a.OnWrite != nil {
		a.OnWrite(live, written)
	}
	if live != nil && kube.OurEntry(live) == nil && !a.DryRun && slices.ContainsFunc(written.GetManagedFields(), isPredecessor) {
		return action, a.dropOldFieldManagers(ctx, written, kube.MetadataPatch{})
	}
	return action, nil
}

// awaitNamespace is for an object that the hub refused because of its namespace.
func (a *applier) awaitNamespace(ctx context.Context, desired *unstructured.Unstructured) (Action, error) {
	at := kube.NamespaceRef(desired.GetNamespace())
	if a.pretended(at) {
		if a.OnWrite != nil {
			a.OnWrite(nil, desired)
		}
		return Created, nil
	}
	namespace, err := a.hub.Get(ctx, at)
	switch {
	case err != nil:
		return Skipped, err
	case namespace == nil:
		a.waitFor(wire.Need{Object: at}, at.String()+" does not exist")
	case namespace.DeletionTimestamp != nil:
		a.waitFor(namespace.Need(), at.String()+" is being deleted")
	default:
		return Skipped, apierrors.NewConflict(corev1.Resource("namespaces"), at.Name, errors.New("it has only just been created"))
	}
	return Skipped, nil
}

// pretended reports whether an object is missing only because this is a dry run.
func (a *applier) pretended(at contract.ObjectRef) bool {
	return a.DryRun && (a.Pretended[at] || slices.Contains(a.Entries, Entry{at, Created}))
}

// refused records that the hub turned an object down. A new object blocks what comes after it.
func (a *applier) refused(object render.Object, live *unstructured.Unstructured, err error) {
	text := problem(object, "the hub refuses %s: %s", object.Ref(), WithoutSecrets(object.Unstructured, err))
	a.Refused = true
	if live == nil {
		a.Waiting = kube.AppendNew(a.Waiting, text)
	} else {
		a.hold("%s", text)
	}
}

// problem words a cause as "file:line: cause", for an object that comes from a file.
func problem(object render.Object, format string, args ...any) string {
	return contract.Problem{File: object.File, Line: object.Line, Cause: fmt.Sprintf(format, args...)}.String()
}

// IsRefusal reports whether the hub understood a write and said no. Server-side apply reports
// an object that does not fit its schema as an internal error.
func IsRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsMethodNotSupported(err) ||
		err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}
