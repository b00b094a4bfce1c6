package render

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
