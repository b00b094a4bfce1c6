package kube

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// Content returns a policy's AnnotationContent.
func (r *Record) Content() string { return r.Annotations[AnnotationContent] }

// ReplicaName is the name of a root policy's replicas, and the value of their root-policy label.
func (r *Record) ReplicaName() string { return r.Namespace + "." + r.Name }

// Claims returns a ManagedCluster's claims by name.
func (r *Record) Claims() map[string]string {
	claims := map[string]string{}
	for _, claim := range r.Status.Claims {
		claims[claim.Name] = claim.Value
	}
	return claims
}

func (r *Record) Enforces() bool { return strings.EqualFold(r.Spec.RemediationAction, "enforce") }

// Refers returns all that a binding or a PolicySet names.
func (r *Record) Refers() []contract.ObjectRef {
	if r.Kind == Binding {
		return append(r.Members(), r.BoundPlacement())
	}
	return r.Members()
}

// Members returns the policies and PolicySets that a binding or a PolicySet lists, in the order of its list.
func (r *Record) Members() (to []contract.ObjectRef) {
	for _, s := range r.Subjects {
		kind := Policy
		if s.Kind == PolicySet.Kind {
			kind = PolicySet
		}
		to = append(to, Ref(kind, r.Namespace, s.Name))
	}
	for _, name := range r.Spec.Policies {
		to = append(to, Ref(Policy, r.Namespace, name))
	}
	return to
}

func (r *Record) BoundPlacement() contract.ObjectRef {
	return Ref(PlacementKind(r.PlacementRef.Kind), r.Namespace, r.PlacementRef.Name)
}

// Overrides reports whether a binding always enforces what it binds. One that is not from a set in Git is
// a site's own passing enforcement, or TALM's.
func (r *Record) Overrides() bool {
	return strings.EqualFold(r.BindingOverrides.RemediationAction, "enforce") && r.Owner.Kind != "" && r.Owner.Kind != contract.KindSite
}

// PlacingTerms is equal for two versions of an object that enforce in the same places.
func (r *Record) PlacingTerms() string {
	terms := fmt.Sprint(r.AlwaysEnforces, r.Spec.Disabled, r.Refers(), r.SubFilter, r.BindingOverrides)
	if s := r.Selection; s != nil {
		terms += fmt.Sprint(s.names, s.sets, s.selectors, s.Rest)
	}
	return terms
}

func PlacementKind(name string) contract.ObjectKind {
	if name == PlacementRule.Kind {
		return PlacementRule
	}
	return Placement
}

// Selection is what a Placement or a PlacementRule may select. It errs towards more clusters.
type Selection struct {
	names, sets []string
	selectors   []labels.Selector
	// Rest stands for the terms that labels do not decide, so that a change in them shows.
	Rest string
}

func selectionOf(placement *unstructured.Unstructured) *Selection {
	var spec render.PlacementSpec
	fields, _ := placement.Object["spec"].(map[string]any)
	// The hub validates these kinds.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec)
	s := &Selection{sets: spec.ClusterSets}
	for _, cluster := range spec.Clusters {
		s.names = append(s.names, cluster.Name)
	}
	var selectors []metav1.LabelSelector
	var claims []string
	for _, predicate := range spec.Predicates {
		selectors = append(selectors, predicate.Required.Labels)
		for _, claim := range predicate.Required.Claims.MatchExpressions {
			claims = append(claims, claim.String())
		}
		claims = append(claims, predicate.Required.CEL.Expressions...)
	}
	if len(selectors) == 0 {
		selectors = append(selectors, spec.ClusterSelector)
	}
	for _, selector := range selectors {
		// One that cannot be read selects nothing on the hub either.
		if compiled, err := metav1.LabelSelectorAsSelector(&selector); err == nil {
			s.selectors = append(s.selectors, compiled)
		}
	}
	s.Rest = ShortHash(HashOf(spec.ClusterReplicas), HashOf(spec.NumberOfClusters),
		fmt.Sprint(claims, spec.ClusterConditions, spec.Tolerations, slices.Sorted(slices.Values(spec.ClusterSets))))
	return s
}

// membersOf returns nil for a cluster set that holds the clusters which name it in their label.
func membersOf(set *unstructured.Unstructured) *Selection {
	if StringAt(set.Object, "spec", "clusterSelector", "selectorType") != "LabelSelector" {
		return nil
	}
	spec := map[string]any{"clusterSelector": ValueAt(set.Object, "spec", "clusterSelector", "labelSelector")}
	return selectionOf(&unstructured.Unstructured{Object: map[string]any{"spec": spec}})
}

// Selects takes a cluster set that no cluster names in its label for one that may hold any, as "global" does.
func (s *Selection) Selects(c *Record, with map[string]string, exclusive []string) bool {
	if len(s.names) > 0 {
		return slices.Contains(s.names, c.Name)
	}
	inSet := len(s.sets) == 0 || slices.ContainsFunc(s.sets, func(set string) bool {
		return !slices.Contains(exclusive, set) || set == with[labelClusterSet]
	})
	return inSet && slices.ContainsFunc(s.selectors, func(selector labels.Selector) bool { return selector.Matches(labels.Set(with)) })
}

func TemplatesOf(policy *unstructured.Unstructured) (templates []map[string]any) {
	for _, entry := range MapsAt(policy.Object, "spec", "policy-templates") {
		if template, ok := entry["objectDefinition"].(map[string]any); ok {
			templates = append(templates, template)
		}
	}
	return templates
}

func templateEnforces(template map[string]any) bool {
	return strings.EqualFold(StringAt(template, "spec", "remediationAction"), "enforce")
}

func TemplatePrunes(template map[string]any) bool {
	return strings.HasPrefix(StringAt(template, "spec", "pruneObjectBehavior"), "Delete")
}
