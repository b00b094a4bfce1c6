package spoke

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Describe returns the cluster's version, operators and pools, whole, as far as it gives them.
func (c *Client) Describe(ctx context.Context) (objects []unstructured.Unstructured, err error) {
	version, err := get[map[string]any](ctx, c, clusterVersions.path("", "version"))
	if err != nil {
		return nil, err
	}
	objects = []unstructured.Unstructured{{Object: version}}
	for kind, of := range map[string]resource{"ClusterOperator": clusterOperators, "MachineConfigPool": pools} {
		items, listErr := list[map[string]any](ctx, c, of.path("", ""))
		for _, item := range items {
			item["kind"] = kind
			objects = append(objects, unstructured.Unstructured{Object: item})
		}
		err = errors.Join(err, listErr)
	}
	return objects, err
}
