package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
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
func (h *Hub) Compare(ctx context.Context, id contract.UnitID, objects []render.Object) (compared Comparison, err error) {
	a := newApplier(h, Apply{Owner: wire.Owner{Unit: id}, Objects: objects})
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
	return compared, nil
}

// pair is a rendered object, as it may be sent, beside the live one. live is nil if there is none.
type pair struct {
	at            contract.ObjectRef
	desired, live *unstructured.Unstructured
}

func (a *applier) pair(ctx context.Context, object render.Object) (pair, error) {
	p := pair{at: object.Ref(), desired: sendable(object.Unstructured)}
	at, err := a.locate(ctx, object)
	if isMissingAPI(err) || errors.Is(err, errNoNamespace) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	p.at = at
	p.desired.SetNamespace(at.Namespace)
	p.live, err = a.current(ctx, at)
	return p, err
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
	exempt := slices.Concat(serverFields, neverSent[p.at.ObjectKind], trackingMarks, ourMarks)
	for _, field := range sharedFields[p.at.ObjectKind] {
		exempt = append(exempt, field.path)
	}
	for _, declared := range p.declared() {
		// Whoever applied an empty map has no claim to what others put in it.
		if inGit, isMap := valueAt(p.desired.Object, declared...).(map[string]any); isMap && len(inGit) == 0 {
			continue
		}
		for _, path := range leaves(valueAt(p.live.Object, declared...), declared) {
			within := func(top []string) bool { return slices.Equal(top, path[:min(len(top), len(path))]) }
			if valueAt(p.desired.Object, path...) == nil && !reflect.ValueOf(valueAt(p.live.Object, path...)).IsZero() && !slices.ContainsFunc(exempt, within) {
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
		if entry.Operation == metav1.ManagedFieldsOperationApply && (entry.Manager == FieldManager || isPredecessor(entry)) {
			paths = append(paths, fieldsOf(&entry).leaves(nil)...)
		}
	}
	var applied unstructured.Unstructured
	if json.Unmarshal([]byte(p.live.GetAnnotations()[annotationLastApplied]), &applied) == nil {
		paths = append(paths, slices.DeleteFunc(leaves(applied.Object, nil), func(path []string) bool {
			return !covers(valueAt(p.live.Object, path...), valueAt(applied.Object, path...))
		})...)
	}
	return paths
}

// isPredecessor reports whether a manager put the object there before us: it has Argo CD's name, left
// a tool's mark, restored ours from a backup, or stands for whoever wrote before fields were recorded.
func isPredecessor(entry metav1.ManagedFieldsEntry) bool {
	if entry.Manager == FieldManager || entry.Subresource != "" {
		return false
	}
	fields := fieldsOf(&entry)
	return strings.HasPrefix(entry.Manager, "argocd") || entry.Manager == "before-first-apply" || fields.at("metadata", "labels", keyUnit) != nil ||
		slices.ContainsFunc(trackingMarks, func(mark []string) bool { return fields.at(mark...) != nil })
}

// Stray is a cluster, a host or a policy on the hub, which Git may or may not define.
type Stray struct {
	Object contract.ObjectRef
	// Unit is the site that it is part of or, for a policy, the unit that it would be reported as.
	Unit contract.UnitID
}

// Strays lists every ClusterDeployment and host, and the root policies that came from Git by way of any tool.
func (h *Hub) Strays(ctx context.Context) (strays []Stray, err error) {
	for _, kind := range []contract.ObjectKind{kindClusterDeployment, kindHost, kindPolicy} {
		records, err := h.listMetadata(ctx, kind, "", "!"+labelRootPolicy)
		if err != nil && !isMissingAPI(err) {
			return nil, err
		}
		for _, record := range records {
			if kind != kindPolicy {
				strays = append(strays, Stray{record.Ref(), contract.Site(record.Namespace)})
			} else if record.tracked || record.owner != (contract.UnitID{}) {
				strays = append(strays, Stray{record.Ref(), contract.PolicySet(record.Namespace, record.Name)})
			}
		}
	}
	return strays, nil
}
