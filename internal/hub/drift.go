package hub

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Mending says what an apply does about changes that others have made to the unit's objects.
type Mending struct {
	// Settled is true if the last apply was of the same objects, and left none uncreated. One
	// that is missing now has been deleted.
	Settled bool `json:"settled,omitempty"`
	// Contested are entries of ChangeSet.Mended that keep coming back, and are left as they are.
	Contested []string `json:"contested,omitempty"`
	// ReportOnly leaves all drift as it is.
	ReportOnly bool `json:"reportOnly,omitempty"`
}

// sortDrift takes the drift that is to stay out of desired, and reports whether anything is left
// to write. A difference is drift if the object was last applied with the same content.
func (a *applier) sortDrift(at contract.ObjectRef, desired, live *unstructured.Unstructured) (write bool) {
	if live == nil {
		return !a.Settled || a.mends(wire.Need{Object: at}, at.String()+" was deleted")
	}
	if ourEntry(live) == nil || live.GetAnnotations()[annotationHash] != desired.GetAnnotations()[annotationHash] {
		return true
	}
	for _, d := range differences(live.Object, desired.Object) {
		if a.mends(wire.Need{at, live.GetResourceVersion()}, fmt.Sprintf("%s: %s was changed", at, d.field)) {
			write = true
		} else if value := valueAt(live.Object, d.path...); value != nil {
			_ = unstructured.SetNestedField(desired.Object, value, d.path...)
		} else {
			unstructured.RemoveNestedField(desired.Object, d.path...)
		}
	}
	return write
}

func (a *applier) mends(seen wire.Need, what string) bool {
	var why string
	switch {
	case a.ReportOnly:
		why = "on the hub"
	case slices.Contains(a.Contested, contract.Clip(what)):
		why = "again each time that it was put back, so something on the hub wants it so"
	default:
		a.Mended = appendNew(a.Mended, what)
		return true
	}
	a.Drift = appendNew(a.Drift, fmt.Sprintf("%s %s; change Git to match, or put it back with `ztpflow %s retry %s`", what, why, a.Unit.Kind, a.Unit.Name))
	if seen.Version != "" {
		a.Footprint.Drifting = contract.Listed(appendNew(a.Footprint.Drifting, seen))
	}
	return false
}

// restoreConfigured creates a deleted ManagedCluster with ztp-done already on it, since TALM would
// enforce every policy on one without. The label must not be part of the apply, which would own it.
func (a *applier) restoreConfigured(ctx context.Context, at contract.ObjectRef) error {
	cluster := newObject(at)
	label(cluster, labelDone, "")
	cluster.Object["spec"] = map[string]any{"hubAcceptsClient": false}
	return a.hub.create(context.WithoutCancel(ctx), at.ObjectKind, cluster)
}
