package policy

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// PlacementOf returns a Placement or a PlacementRule that selects clusters by name.
func PlacementOf(at contract.ObjectRef, clusters ...string) *unstructured.Unstructured {
	names := make([]any, len(clusters))
	for i, name := range clusters {
		names[i] = name
	}
	selector := map[string]any{"matchExpressions": []any{map[string]any{"key": "name", "operator": "In", "values": names}}}
	placement := kube.NewObject(at)
	placement.Object["spec"] = map[string]any{"clusterSelector": selector}
	if at.ObjectKind == kube.Placement {
		// Without the tolerations, a reboot of a site would drop it from the placement.
		placement.Object["spec"] = map[string]any{
			"predicates": []any{map[string]any{"requiredClusterSelector": map[string]any{"labelSelector": selector}}},
			"tolerations": []any{
				map[string]any{"key": "cluster.open-cluster-management.io/unavailable", "operator": "Exists"},
				map[string]any{"key": "cluster.open-cluster-management.io/unreachable", "operator": "Exists"},
			},
		}
	}
	return placement
}

// EnforcingBinding returns the binding, of the placement's name, that enforces a policy through it. The root policy stays
// as it is: a restricted binding overrides the action on the replicas of those clusters alone.
func EnforcingBinding(placement contract.ObjectRef, policy string) *unstructured.Unstructured {
	refer := func(kind contract.ObjectKind, name string) any {
		return map[string]any{"apiGroup": kube.GroupOf(kind), "kind": kind.Kind, "name": name}
	}
	binding := kube.NewObject(kube.Ref(kube.Binding, placement.Namespace, placement.Name))
	binding.Object["bindingOverrides"] = map[string]any{"remediationAction": "enforce"}
	binding.Object["subFilter"] = "restricted"
	binding.Object["placementRef"] = refer(placement.ObjectKind, placement.Name)
	binding.Object["subjects"] = []any{refer(kube.Policy, policy)}
	return binding
}
