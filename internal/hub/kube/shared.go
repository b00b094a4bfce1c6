package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
)

// These mark a placement, and the binding of the same name, that sites of a rollout share.
const (
	LabelShared      = "ztpflow.io/shared-by"
	annotationRun    = "ztpflow.io/run"
	annotationName   = "ztpflow.io/rollout"
	annotationPolicy = "ztpflow.io/policy"
)

// NoCluster is no cluster's name. A shared placement lists it, since a selector needs a value.
const NoCluster = "no_cluster"

// Shared says what such an object is for.
type Shared struct {
	Rollout, Run string
	// Policy is the name of the root policy, which is in the same namespace.
	Policy string
	// Sites are those that a placement lists.
	Sites []string
}

// Mark writes all but the sites on a new object.
func (s Shared) Mark(object *unstructured.Unstructured) {
	SetLabel(object, LabelShared, string(contract.KindRollout))
	SetAnnotation(object, annotationName, s.Rollout)
	SetAnnotation(object, annotationRun, s.Run)
	SetAnnotation(object, annotationPolicy, s.Policy)
}

// sharedOf returns nil for an object from Git, whatever its labels.
func sharedOf(record *Record, object *unstructured.Unstructured) *Shared {
	if record.Marked || StringAt(object.Object, "metadata", "labels", LabelShared) == "" {
		return nil
	}
	marks := object.GetAnnotations()
	s := &Shared{Rollout: marks[annotationName], Run: marks[annotationRun], Policy: marks[annotationPolicy]}
	selector := ValueAt(object.Object, "spec", "clusterSelector")
	for _, predicate := range MapsAt(object.Object, "spec", "predicates") {
		selector = ValueAt(predicate, "requiredClusterSelector", "labelSelector")
	}
	terms, _ := selector.(map[string]any)
	for _, term := range MapsAt(terms, "matchExpressions") {
		names, _, _ := unstructured.NestedStringSlice(term, "values") // The hub validates these kinds.
		for _, name := range names {
			if name != NoCluster {
				s.Sites = append(s.Sites, name)
			}
		}
	}
	return s
}

func sharingSites(r *Record) []string {
	if r.Shared == nil {
		return nil
	}
	return r.Shared.Sites
}
