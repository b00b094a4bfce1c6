package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// guardInstance reports whether the ClusterInstance of a running cluster may be written. The SiteConfig
// operator carries out whatever its spec says, so it is held whole.
func (a *applier) guardInstance(ctx context.Context, p pair) (bool, error) {
	spec, _ := p.desired.Object["spec"].(map[string]any)
	var before map[string]any
	if p.live != nil {
		before, _ = p.live.Object["spec"].(map[string]any)
		if covers(before, spec) && !ourFields(p.live).at("spec").droppedBy(spec) && slices.Equal(pruned(before), pruned(spec)) {
			return true, nil
		}
	}
	harms, err := a.instanceHarms(ctx, p, before, spec)
	safe := true
	for _, harm := range harms {
		safe = a.accepted("%s: %s", p.at, harm) && safe
	}
	return safe && err == nil, err
}

func (a *applier) instanceHarms(ctx context.Context, p pair, before, spec map[string]any) (harms []string, err error) {
	for _, what := range pruned(spec) {
		if !slices.Contains(pruned(before), what) {
			harms = append(harms, "pruneManifests would have the SiteConfig operator delete "+what)
		}
	}
	nodes := mapsAt(before, "nodes")
	for _, node := range mapsAt(spec, "nodes") {
		at := hostOfNode(p.at.Namespace, node)
		live, err := a.currentRecord(ctx, at)
		known := slices.ContainsFunc(nodes, func(n map[string]any) bool { return n["hostName"] == node["hostName"] })
		switch {
		case err != nil:
			return nil, err
		case live != nil && live.Spec.BMC.Address != stringAt(node, "bmcAddress") && stringAt(node, "bmcAddress") != "":
			harms = append(harms, fmt.Sprintf("the change of bmcAddress would point %s at another BMC", at))
		case live == nil && (known || node["role"] != roleWorker) && !omitsHost(spec) && !omitsHost(node):
			harms = append(harms, fmt.Sprintf("any edit has the SiteConfig operator create %s again, which could wipe a running machine", at))
		}
	}
	cluster, err := a.currentRecord(ctx, ref(kindManagedCluster, "", p.at.Name))
	if cluster == nil {
		return harms, err
	}
	relabelled, err := a.relabellingHarms(ctx, cluster, withLabels(cluster.Labels, slices.Collect(maps.Keys(labelsIn(before))), labelsIn(spec)))
	return append(harms, relabelled...), err
}

// pruned names what the pruneManifests of a ClusterInstance's spec, and of its nodes, list.
func pruned(spec map[string]any) (names []string) {
	for _, manifest := range mapsAt(spec, "pruneManifests") {
		names = append(names, "every "+stringAt(manifest, "kind")+" of the cluster")
	}
	for _, node := range mapsAt(spec, "nodes") {
		for _, manifest := range mapsAt(node, "pruneManifests") {
			names = append(names, "the "+stringAt(manifest, "kind")+" of node "+stringAt(node, "hostName"))
		}
	}
	return names
}

// omitsHost reports whether a spec or a node tells the operator to render no host.
func omitsHost(part map[string]any) bool {
	suppressed, _, _ := unstructured.NestedStringSlice(part, "suppressedManifests")
	return slices.Contains(suppressed, kindHost.Kind) ||
		slices.ContainsFunc(mapsAt(part, "pruneManifests"), func(m map[string]any) bool { return m["kind"] == kindHost.Kind })
}

// labelsIn returns the labels that a ClusterInstance's spec gives its ManagedCluster.
func labelsIn(spec map[string]any) map[string]string {
	own, _, _ := unstructured.NestedStringMap(spec, "clusterLabels")
	extra, _, _ := unstructured.NestedStringMap(spec, "extraLabels", kindManagedCluster.Kind)
	return withLabels(own, nil, extra)
}
