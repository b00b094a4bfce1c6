package catalog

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

func isPolicyKind(id identity) bool {
	return id.group == policyGroup && (id.kind == "Policy" || id.kind == "PolicySet" || id.kind == "PlacementBinding") ||
		id.group == placementGroup && id.kind == "Placement" || id.group == placementRuleGroup && id.kind == "PlacementRule"
}

// outline is what some objects say about which policy goes where.
type outline struct {
	// policies tells of each Policy whether it is enabled.
	policies   map[identity]bool
	sets       map[identity][]string
	placements map[identity]*placement
	bindings   []binding
}

func newOutline() *outline {
	return &outline{policies: map[identity]bool{}, sets: map[identity][]string{}, placements: map[identity]*placement{}}
}

func (o *outline) size() int {
	return entrySize * (1 + len(o.policies) + len(o.sets) + len(o.placements) + len(o.bindings))
}

// placement selects clusters. One that labels cannot decide selects none.
type placement struct {
	selectors render.Binding
	// names, if any, decide in place of the selectors.
	names []string
	sets  []string
}

func (p *placement) selects(c Cluster) bool {
	if len(p.names) > 0 {
		return slices.Contains(p.names, c.Name)
	}
	if len(p.sets) > 0 && !slices.Contains(p.sets, "global") && !slices.Contains(p.sets, c.Labels[clusterSetLabel]) {
		return false
	}
	return p.selectors.Matches(c.Labels)
}

type binding struct {
	placement identity
	subjects  []identity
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
func (o *outline) add(object render.Object) {
	id := identityOf(object.Ref())
	var fields policyFields
	if !isPolicyKind(id) || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields) != nil {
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

func (f policyFields) rule() *placement {
	p := &placement{}
	if f.Spec.ClusterReplicas != nil {
		return p
	}
	for _, cluster := range f.Spec.Clusters {
		p.names = append(p.names, cluster.Name)
	}
	p.selectors.Selectors = []metav1.LabelSelector{f.Spec.ClusterSelector}
	return p
}

func (f policyFields) placement() *placement {
	p := &placement{sets: f.Spec.ClusterSets}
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
	b := binding{placement: identity{group, f.PlacementRef.Kind, namespace, f.PlacementRef.Name}}
	for _, subject := range f.Subjects {
		b.subjects = append(b.subjects, identity{policyGroup, subject.Kind, namespace, subject.Name})
	}
	return b
}
