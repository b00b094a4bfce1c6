package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// guardInstance reports whether the ClusterInstance of a running cluster may be written. The SiteConfig
// operator carries out whatever its spec says, so it is held whole.
func (a *applier) guardInstance(ctx context.Context, p pair) (bool, error) {
	spec, _ := p.desired.Object["spec"].(map[string]any)
	var before map[string]any
	if p.live != nil {
		before, _ = p.live.Object["spec"].(map[string]any)
		if covers(before, spec) && !ourFields(p.live).at("spec").droppedBy(spec) && slices.Equal(ordersIn(before), ordersIn(spec)) {
			return true, nil
		}
	}
	for _, wanted := range hostsOf(p.desired) {
		replaced := func(h host) bool { return h.at == wanted.at && h.MAC != "" && wanted.Beyond(h.Machine).MAC != "" }
		if slices.ContainsFunc(hostsOf(p.live), replaced) {
			a.hold("%s: another boot MAC for %s is another machine; revert it in Git, or install the site anew with `ztpflow site reinstall`",
				p.at, wanted.at)
			return false, nil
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
	harms = slices.DeleteFunc(ordersIn(spec), func(order string) bool { return slices.Contains(ordersIn(before), order) })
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
			harms = append(harms,
				fmt.Sprintf("any edit has the SiteConfig operator create %s again, which could wipe a running machine", at))
			a.Needs = appendNew(a.Needs, wire.Need{Object: at})
		}
		if mode := stringAt(node, "automatedCleaningMode"); live != nil && mode != "" && mode != cleaningDisabled &&
			stringAt(a.seen[at].Object, "spec", "automatedCleaningMode") == cleaningDisabled {
			harms = append(harms, fmt.Sprintf("the automatedCleaningMode of %s %s", at, harmWipe))
		}
	}
	cluster, err := a.currentRecord(ctx, ref(kindManagedCluster, "", p.at.Name))
	if cluster == nil {
		return harms, err
	}
	labels := withLabels(cluster.Labels, slices.Collect(maps.Keys(labelsIn(before))), labelsIn(spec))
	relabelled, err := a.relabellingHarms(ctx, cluster, labels)
	return append(harms, relabelled...), err
}

// ordersIn says what the pruneManifests and the hosts' annotations of a ClusterInstance's spec would have the hub do.
func ordersIn(spec map[string]any) (orders []string) {
	add := func(part map[string]any, of string) {
		for _, manifest := range mapsAt(part, "pruneManifests") {
			orders = append(orders,
				fmt.Sprintf("pruneManifests would have the SiteConfig operator delete each %s of %s", stringAt(manifest, "kind"), of))
		}
		annotations, _, _ := unstructured.NestedStringMap(part, "extraAnnotations", kindHost.Kind)
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			if harm := harmOfAnnotation(key); harm != "" {
				orders = append(orders, fmt.Sprintf("the annotation %s of %s %s", key, of, harm))
			}
		}
	}
	add(spec, "the cluster")
	for _, node := range mapsAt(spec, "nodes") {
		add(node, "node "+stringAt(node, "hostName"))
	}
	return orders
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
