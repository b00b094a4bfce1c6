package render

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Binding tells which clusters a policy set binds, as far as its document does.
type Binding struct {
	// Selectors bind a cluster that matches any one of them. An empty selector matches all.
	Selectors []metav1.LabelSelector
	// Unknown is set if the set may bind other clusters too: its placement lies in another
	// file, or its rules could not be read.
	Unknown bool
}

// Matches tells whether some selector matches a cluster's labels. Unlike Kubernetes' own
// selectors, it accepts values that no label can have: they match nothing.
func (b Binding) Matches(labels map[string]string) bool {
	return slices.ContainsFunc(b.Selectors, func(s metav1.LabelSelector) bool {
		for key, want := range s.MatchLabels {
			if value, has := labels[key]; !has || value != want {
				return false
			}
		}
		return !slices.ContainsFunc(s.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return !meets(labels, r) })
	})
}

func meets(labels map[string]string, r metav1.LabelSelectorRequirement) bool {
	value, has := labels[r.Key]
	switch r.Operator {
	case metav1.LabelSelectorOpIn:
		return has && slices.Contains(r.Values, value)
	case metav1.LabelSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	case metav1.LabelSelectorOpExists:
		return has
	case metav1.LabelSelectorOpDoesNotExist:
		return !has
	default:
		return false
	}
}

// Selector returns a selector as it was written, or with values in every expression.
func Selector(s metav1.LabelSelector, alwaysValues bool) Map {
	content := Map{}
	if s.MatchLabels != nil {
		content["matchLabels"] = TextMap(s.MatchLabels)
	}
	var expressions []Map
	for _, e := range s.MatchExpressions {
		expression := Map{"key": e.Key, "operator": string(e.Operator)}
		if alwaysValues || e.Values != nil {
			expression["values"] = List(e.Values)
		}
		expressions = append(expressions, expression)
	}
	if s.MatchExpressions != nil {
		content["matchExpressions"] = List(expressions)
	}
	return content
}

// PlacementSpec has the fields by which a PlacementRule, and then a Placement, chooses clusters.
type PlacementSpec struct {
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	Clusters        []struct {
		Name string `json:"name"`
	} `json:"clusters"`
	ClusterReplicas   *int64 `json:"clusterReplicas"`
	ClusterConditions []struct {
		Type   string `json:"type"`
		Status string `json:"status"`
	} `json:"clusterConditions"`

	ClusterSets      []string `json:"clusterSets"`
	NumberOfClusters *int64   `json:"numberOfClusters"`
	Tolerations      []struct {
		Key string `json:"key"`
	} `json:"tolerations"`
	Predicates []struct {
		Required struct {
			Labels metav1.LabelSelector `json:"labelSelector"`
			Claims metav1.LabelSelector `json:"claimSelector"`
			CEL    struct {
				Expressions []string `json:"celExpressions"`
			} `json:"celSelector"`
		} `json:"requiredClusterSelector"`
	} `json:"predicates"`
}
