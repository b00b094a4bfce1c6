package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// DriftRule says what an apply does about changes that others have made to the unit's objects.
type DriftRule struct {
	// Settled is true if the last apply was of the same objects, and left none uncreated. One
	// that is missing now has been deleted.
	Settled bool
	// Contested are entries of ChangeSet.Reverted that keep coming back, and are left as they are.
	Contested []string
	// ReportOnly leaves all drift as it is.
	ReportOnly bool
}

// sortDrift takes the drift that is to stay out of desired, and reports whether anything is left
// to write. A difference is drift if the object was last applied with the same content.
func (a *applier) sortDrift(p pair) (write bool) {
	at, desired, live := p.at, p.desired, p.live
	if live == nil {
		return !a.Settled || a.reverts(wire.Need{Object: at}, at.String()+" was deleted")
	}
	if kube.OurEntry(live) == nil || live.GetAnnotations()[kube.AnnotationHash] != desired.GetAnnotations()[kube.AnnotationHash] {
		return true
	}
	for _, d := range differences(live.Object, desired.Object) {
		if a.reverts(wire.Need{Object: at, Version: live.GetResourceVersion()}, fmt.Sprintf("%s: %s was changed", at, d.field)) {
			write = true
		} else {
			p.keep(d.path)
		}
	}
	return write
}

func (a *applier) reverts(seen wire.Need, what string) bool {
	var why string
	switch {
	case a.ReportOnly:
		why = "on the hub"
	case slices.Contains(a.Contested, contract.Clip(what)):
		why = "again after each revert, so a controller on the hub keeps changing it"
	default:
		a.Reverted = kube.AppendNew(a.Reverted, what)
		return true
	}
	text := fmt.Sprintf("%s %s; change Git to match, or revert it with `ztpflow %s retry %s`", what, why, a.Unit.Kind, a.Unit.Name)
	a.Drift = kube.AppendNew(a.Drift, text)
	if seen.Version != "" {
		a.Footprint.Drifting = contract.Listed(kube.AppendNew(a.Footprint.Drifting, seen))
	}
	return false
}

// restoreConfigured creates a deleted ManagedCluster with ztp-done already on it, since TALM would
// enforce every policy on one without. The label must not be part of the apply, which would own it.
func (a *applier) restoreConfigured(ctx context.Context, at contract.ObjectRef) error {
	cluster := kube.NewObject(at)
	kube.SetLabel(cluster, kube.LabelDone, "")
	cluster.Object["spec"] = map[string]any{"hubAcceptsClient": false}
	return a.hub.Create(context.WithoutCancel(ctx), cluster)
}
