// Package placement works out from objects in Git which policies the hub would place on a cluster.
package placement

import (
	"slices"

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
		group == placementGroup && kind == "Placement" || group == placementRuleGroup && kind == "PlacementRule"
}

// Outline is what some objects say about which policy goes where.
type Outline struct {
	// policies tells of each Policy whether it is enabled.
	policies   map[ref]bool
	sets       map[ref][]string
	placements map[ref]*choice
	bindings   []binding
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
	return len(o.policies) + len(o.sets) + len(o.placements) + len(o.bindings)
}

// choice is how a Placement or a PlacementRule selects clusters. One that labels cannot decide selects none.
type choice struct {
	selectors render.Binding
	// names, if any, decide in place of the selectors.
	names []string
	sets  []string
}

func (p *choice) selects(c Cluster) bool {
	if len(p.names) > 0 {
		return slices.Contains(p.names, c.Name)
	}
	if len(p.sets) > 0 && !slices.Contains(p.sets, "global") && !slices.Contains(p.sets, c.Labels[clusterSetLabel]) {
		return false
	}
	return p.selectors.Matches(c.Labels)
}

type binding struct {
	placement ref
	subjects  []ref
}

type named struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// policyFields holds the fields that we read of all five kinds.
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
		o.placements[id] = fields.placement()
	case "PlacementBinding":
		// A restricted binding only changes how a policy acts where another places it.
		if fields.SubFilter != "restricted" {
			o.bindings = append(o.bindings, fields.binding(id.namespace))
		}
	}
}

func (f policyFields) rule() *choice {
	p := &choice{}
	if f.Spec.ClusterReplicas != nil {
		return p
	}
	for _, cluster := range f.Spec.Clusters {
		p.names = append(p.names, cluster.Name)
	}
	p.selectors.Selectors = []metav1.LabelSelector{f.Spec.ClusterSelector}
	return p
}

func (f policyFields) placement() *choice {
	p := &choice{sets: f.Spec.ClusterSets}
	if f.Spec.NumberOfClusters != nil {
		return p
	}
	if len(f.Spec.Predicates) == 0 {
		p.selectors.Selectors = []metav1.LabelSelector{{}}
	}
	// A cluster needs to meet only one predicate.
	for _, predicate := range f.Spec.Predicates {
		if r := predicate.Required; len(r.Claims.MatchExpressions) == 0 && len(r.CEL.Expressions) == 0 {
			p.selectors.Selectors = append(p.selectors.Selectors, r.Labels)
		}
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
