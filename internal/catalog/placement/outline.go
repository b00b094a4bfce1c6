// Package placement works out from objects in Git which policies the hub would place on a cluster.
package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ztpflow/ztpflow/internal/render"
)

const (
	policyGroup        = render.PolicyGroup
	placementGroup     = "cluster.open-cluster-management.io"
	placementRuleGroup = render.PlacementRuleGroup
	clusterSetLabel    = "cluster.open-cluster-management.io/clusterset"
)

// ref names an object.
type ref struct{ group, kind, namespace, name string }

// Concerns tells whether objects of a kind have a say in which policy goes where.
func Concerns(group, kind string) bool {
	return group == policyGroup && (kind == "Policy" || kind == "PolicySet" || kind == "PlacementBinding") ||
		group == placementGroup && (kind == "Placement" || kind == "ManagedClusterSetBinding") ||
		group == placementRuleGroup && kind == "PlacementRule"
}

// Outline is what some objects say about which policy goes where.
type Outline struct {
	// policies tells of each Policy whether it is enabled.
	policies   map[ref]bool
	sets       map[ref][]string
	placements map[ref]*choice
	bindings   []binding
	// setBindings each have the name of their cluster set, as the hub demands.
	setBindings []ref
}

// NewOutline returns the outline of some objects.
func NewOutline(objects []render.Object) *Outline {
	o := &Outline{policies: map[ref]bool{}, sets: map[ref][]string{}, placements: map[ref]*choice{}}
	for _, object := range objects {
		o.add(object)
	}
	return o
}

// Len counts the objects that the outline holds.
func (o *Outline) Len() int {
	return len(o.policies) + len(o.sets) + len(o.placements) + len(o.bindings) + len(o.setBindings)
}

type binding struct {
	placement ref
	subjects  []ref
}

type named struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// policyFields holds the fields that we read of those kinds.
type policyFields struct {
	PlacementRef named   `json:"placementRef"`
	Subjects     []named `json:"subjects"`
	SubFilter    string  `json:"subFilter"`
	Spec         struct {
		Disabled             bool     `json:"disabled"`
		Policies             []string `json:"policies"`
		render.PlacementSpec `json:",inline"`
	} `json:"spec"`
}

// add notes an object. One whose fields have the wrong types is passed over, as the hub refuses it.
func (o *Outline) add(object render.Object) {
	id := ref{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
	var fields policyFields
	if !Concerns(id.group, id.kind) || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields) != nil {
		return
	}
	switch id.kind {
	case "Policy":
		o.policies[id] = !fields.Spec.Disabled
	case "PolicySet":
		o.sets[id] = fields.Spec.Policies
	case "PlacementRule":
		o.placements[id] = fields.rule()
	case "Placement":
		o.placements[id] = fields.placement(id.namespace)
	case "ManagedClusterSetBinding":
		o.setBindings = append(o.setBindings, id)
	case "PlacementBinding":
		// A restricted binding only changes how a policy acts where another places it.
		if fields.SubFilter != "restricted" {
			o.bindings = append(o.bindings, fields.binding(id.namespace))
		}
	}
}

func (f policyFields) rule() *choice {
	p := &choice{terms: []term{newTerm(f.Spec.ClusterSelector)}, limited: f.Spec.ClusterReplicas != nil}
	for _, cluster := range f.Spec.Clusters {
		p.names = append(p.names, cluster.Name)
	}
	return p
}

func (f policyFields) placement(namespace string) *choice {
	p := &choice{setsOf: namespace, sets: f.Spec.ClusterSets, limited: f.Spec.NumberOfClusters != nil}
	if len(f.Spec.Predicates) == 0 {
		p.terms = []term{newTerm(metav1.LabelSelector{})}
	}
	for _, predicate := range f.Spec.Predicates {
		t := newTerm(predicate.Required.Labels)
		t.claims, t.cel = predicate.Required.Claims.MatchExpressions, len(predicate.Required.CEL.Expressions) > 0
		p.terms = append(p.terms, t)
	}
	return p
}

func (f policyFields) binding(namespace string) binding {
	group := placementGroup
	if f.PlacementRef.Kind == "PlacementRule" {
		group = placementRuleGroup
	}
	b := binding{placement: ref{group, f.PlacementRef.Kind, namespace, f.PlacementRef.Name}}
	for _, subject := range f.Subjects {
		b.subjects = append(b.subjects, ref{policyGroup, subject.Kind, namespace, subject.Name})
	}
	return b
}
