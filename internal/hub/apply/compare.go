package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Comparison is how a unit's rendered objects compare with the hub.
type Comparison struct {
	// Found counts the objects that the hub has.
	Found int
	// Differences name each object that is missing, and each field that an apply would change. They quote no value.
	Differences []string
	// TrackedBy names another tool that tracks any of the objects.
	TrackedBy string
}

// Compare needs only the right to read: a dry run would need those to write.
func Compare(ctx context.Context, hub *kube.Client, id contract.UnitID, objects []render.Object) (compared Comparison, err error) {
	a := newApplier(hub, Request{Owner: wire.Owner{Unit: id}, Objects: objects})
	if err := a.keepInfraEnvs(ctx); err != nil {
		return compared, err
	}
	for _, object := range a.Objects {
		p, err := a.pair(ctx, object)
		if err != nil {
			return compared, err
		}
		if p.live != nil {
			compared.Found++
		}
		if trackers := trackersOf(p.desired, p.live); len(trackers) > 0 {
			compared.TrackedBy = trackers[0].String()
		}
		compared.Differences = append(compared.Differences, p.differences()...)
	}
	enforcing, err := a.wouldEnforce(ctx)
	compared.Differences = append(compared.Differences, enforcing...)
	return compared, kube.IgnoreMissingAPI(err)
}

// pair is a rendered object, as it may be sent, beside the live one. live is nil if there is none.
type pair struct {
	at            contract.ObjectRef
	desired, live *unstructured.Unstructured
}

// readPair reads the live object for a rendered one. One of a cluster-wide kind has no namespace, whatever Git says.
func (a *applier) readPair(ctx context.Context, object render.Object) (pair, error) {
	p := pair{at: object.Ref(), desired: sendable(object.Unstructured)}
	api, err := a.hub.APIs.Resolve(ctx, p.at.ObjectKind)
	if err != nil {
		return p, err
	}
	if api.Namespaced && p.at.Namespace == "" {
		return p, errNoNamespace
	}
	p.at.Namespace = api.Scope(p.at.Namespace)
	p.desired.SetNamespace(p.at.Namespace)
	p.live, err = a.current(ctx, p.at)
	return p, err
}

// pair is readPair for a caller to whom an object that cannot exist is one that does not.
func (a *applier) pair(ctx context.Context, object render.Object) (pair, error) {
	p, err := a.readPair(ctx, object)
	if errors.Is(err, errNoNamespace) {
		return p, nil
	}
	return p, kube.IgnoreMissingAPI(err)
}

// wanted is desired without the fields that a controller has taken over.
func (p pair) wanted() *unstructured.Unstructured {
	wanted := p.desired.DeepCopy()
	yield(p.at.ObjectKind, wanted, p.live)
	return wanted
}

func (p pair) differences() (texts []string) {
	if p.live == nil {
		return []string{p.at.String() + " is not on the hub"}
	}
	for _, d := range differences(p.live.Object, p.wanted().Object) {
		texts = append(texts, fmt.Sprintf("%s: %s differs", p.at, d.field))
	}
	for _, path := range p.leftovers() {
		texts = append(texts, fmt.Sprintf("%s: %s is only on the hub", p.at, strings.Join(path, ".")))
	}
	return texts
}

// leftovers are the fields that were applied from Git once, by us or by another tool, and are not rendered now.
func (p pair) leftovers() (paths [][]string) {
	exempt := slices.Concat(serverFields, neverSent[p.at.ObjectKind], trackingMarks, kube.OurMarks)
	for _, field := range kube.SharedFields[p.at.ObjectKind] {
		exempt = append(exempt, field.Path)
	}
	for _, declared := range p.declared() {
		// Whoever applied an empty map has no claim to what others put in it.
		if inGit, isMap := kube.ValueAt(p.desired.Object, declared...).(map[string]any); isMap && len(inGit) == 0 {
			continue
		}
		for _, path := range leaves(kube.ValueAt(p.live.Object, declared...), declared) {
			within := func(top []string) bool { return slices.Equal(top, path[:min(len(top), len(path))]) }
			want, have := kube.ValueAt(p.desired.Object, path...), kube.ValueAt(p.live.Object, path...)
			if want == nil && !reflect.ValueOf(have).IsZero() && !slices.ContainsFunc(exempt, within) {
				paths = append(paths, path)
			}
		}
	}
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

// declared returns the fields that came from a manifest. A client-side apply owns the server's
// defaults too, so for it only its annotation tells.
func (p pair) declared() (paths [][]string) {
	for _, entry := range p.live.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply && (entry.Manager == kube.FieldManager || isPredecessor(entry)) {
			paths = append(paths, kube.FieldsOf(&entry)...)
		}
	}
	var applied unstructured.Unstructured
	if json.Unmarshal([]byte(p.live.GetAnnotations()[kube.AnnotationLastApplied]), &applied) == nil {
		paths = append(paths, slices.DeleteFunc(leaves(applied.Object, nil), func(path []string) bool {
			return !kube.Covers(kube.ValueAt(p.live.Object, path...), kube.ValueAt(applied.Object, path...))
		})...)
	}
	return paths
}

// isPredecessor reports whether a manager put the object there before us: it has Argo CD's name, left
// a tool's mark, restored ours from a backup, or stands for whoever wrote before fields were recorded.
func isPredecessor(entry metav1.ManagedFieldsEntry) bool {
	if entry.Manager == kube.FieldManager || entry.Subresource != "" {
		return false
	}
	fields := kube.FieldsOf(&entry)
	return strings.HasPrefix(entry.Manager, "argocd") || entry.Manager == "before-first-apply" ||
		fields.Has("metadata", "labels", kube.KeyUnit) ||
		slices.ContainsFunc(trackingMarks, func(mark []string) bool { return fields.Has(mark...) })
}

// leaves returns the paths of all that is not a map, below a value at a path.
func leaves(value any, path []string) (paths [][]string) {
	object, isMap := value.(map[string]any)
	if !isMap && value != nil {
		return [][]string{path}
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		paths = append(paths, leaves(object[key], append(slices.Clip(path), key))...)
	}
	return paths
}

// difference is a value that a live object lacks. path ends at a list, and field goes on into it.
type difference struct {
	path  []string
	field string
}

func differences(live, desired map[string]any) (found []difference) {
	for _, path := range leaves(desired, nil) {
		have, want := kube.ValueAt(live, path...), kube.ValueAt(desired, path...)
		if !kube.Covers(have, want) {
			found = append(found, difference{path, strings.Join(path, ".") + firstDifference(have, want)})
		}
	}
	return found
}

// firstDifference says where in a list two values part, such as "[2].name".
func firstDifference(live, desired any) string {
	have, _ := live.([]any)
	want, _ := desired.([]any)
	if len(have) != len(want) {
		return ""
	}
	for i := range want {
		haveMap, _ := have[i].(map[string]any)
		wantMap, _ := want[i].(map[string]any)
		if inner := differences(haveMap, wantMap); len(inner) > 0 {
			return fmt.Sprintf("[%d].%s", i, inner[0].field)
		} else if !kube.Covers(have[i], want[i]) {
			return fmt.Sprintf("[%d]", i)
		}
	}
	return ""
}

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
