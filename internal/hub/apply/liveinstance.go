package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// guardInstance reports whether the ClusterInstance of a running cluster may be written. The SiteConfig
// operator carries out whatever its spec says, so it is held whole.
func (g editGuard) guardInstance(ctx context.Context, p pair) (bool, error) {
	spec, _ := p.desired.Object["spec"].(map[string]any)
	var before map[string]any
	if p.live != nil {
		before, _ = p.live.Object["spec"].(map[string]any)
		if kube.Covers(before, spec) && !kube.OurFields(p.live).Under("spec").DroppedBy(p.desired) && slices.Equal(ordersIn(before), ordersIn(spec)) {
			return true, nil
		}
	}
	for _, wanted := range hostsOf(p.desired) {
		replaced := func(h host) bool { return h.at == wanted.at && h.MAC != "" && wanted.Beyond(h.Machine).MAC != "" }
		if slices.ContainsFunc(hostsOf(p.live), replaced) {
			g.hold("%s: another boot MAC for %s is another machine; revert it in Git, or install the site anew with `ztpflow site reinstall`",
				p.at, wanted.at)
			return false, nil
		}
	}
	harms, err := g.instanceHarms(ctx, p, before, spec)
	return g.acceptedAll(p.at.String()+": ", harms) && err == nil, err
}

func (g editGuard) instanceHarms(ctx context.Context, p pair, before, spec map[string]any) (harms []string, err error) {
	harms = slices.DeleteFunc(ordersIn(spec), func(order string) bool { return slices.Contains(ordersIn(before), order) })
	nodes := kube.MapsAt(before, "nodes")
	for _, node := range kube.MapsAt(spec, "nodes") {
		at := hostOfNode(p.at.Namespace, node)
		live, err := g.currentRecord(ctx, at)
		known := slices.ContainsFunc(nodes, func(n map[string]any) bool { return n["hostName"] == node["hostName"] })
		switch {
		case err != nil:
			return nil, err
		case live != nil && live.Spec.BMC.Address != kube.StringAt(node, "bmcAddress") && kube.StringAt(node, "bmcAddress") != "":
			harms = append(harms, fmt.Sprintf("the change of bmcAddress would point %s at another BMC", at))
		case live == nil && (known || node["role"] != kube.RoleWorker) && !omitsHost(spec) && !omitsHost(node):
			harms = append(harms,
				fmt.Sprintf("any edit has the SiteConfig operator create %s again, which could wipe a running machine", at))
			g.Needs = kube.AppendNew(g.Needs, wire.Need{Object: at})
		}
		if mode := kube.StringAt(node, "automatedCleaningMode"); live != nil && mode != "" && mode != cleaningDisabled &&
			kube.StringAt(g.seen[at].Object, "spec", "automatedCleaningMode") == cleaningDisabled {
			harms = append(harms, fmt.Sprintf("the automatedCleaningMode of %s %s", at, harmWipe))
		}
	}
	cluster, err := g.currentRecord(ctx, kube.ClusterRef(p.at.Name))
	if cluster == nil {
		return harms, err
	}
	labels := policy.WithLabels(cluster.Labels, slices.Collect(maps.Keys(labelsIn(before))), labelsIn(spec))
	relabelled, err := g.limit.RelabellingHarms(ctx, cluster, labels)
	return append(harms, relabelled...), err
}

// ordersIn says what the pruneManifests and the hosts' annotations of a ClusterInstance's spec would have the hub do.
func ordersIn(spec map[string]any) (orders []string) {
	add := func(part map[string]any, of string) {
		for _, manifest := range kube.MapsAt(part, "pruneManifests") {
			orders = append(orders,
				fmt.Sprintf("pruneManifests would have the SiteConfig operator delete each %s of %s", kube.StringAt(manifest, "kind"), of))
		}
		annotations, _, _ := unstructured.NestedStringMap(part, "extraAnnotations", kube.Host.Kind)
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			if harm := harmOfAnnotation(key); harm != "" {
				orders = append(orders, fmt.Sprintf("the annotation %s of %s %s", key, of, harm))
			}
		}
	}
	add(spec, "the cluster")
	for _, node := range kube.MapsAt(spec, "nodes") {
		add(node, "node "+kube.StringAt(node, "hostName"))
	}
	return orders
}

// omitsHost reports whether a spec or a node tells the operator to render no host.
func omitsHost(part map[string]any) bool {
	suppressed, _, _ := unstructured.NestedStringSlice(part, "suppressedManifests")
	return slices.Contains(suppressed, kube.Host.Kind) ||
		slices.ContainsFunc(kube.MapsAt(part, "pruneManifests"), func(m map[string]any) bool { return m["kind"] == kube.Host.Kind })
}

// labelsIn returns the labels that a ClusterInstance's spec gives its ManagedCluster.
func labelsIn(spec map[string]any) map[string]string {
	own, _, _ := unstructured.NestedStringMap(spec, "clusterLabels")
	extra, _, _ := unstructured.NestedStringMap(spec, "extraLabels", kube.ManagedCluster.Kind)
	return policy.WithLabels(own, nil, extra)
}

// keepNodes keeps a node in a ClusterInstance for as long as its host exists, since the SiteConfig
// operator may delete what is no longer listed.
func (g editGuard) keepNodes(ctx context.Context, desired, live *unstructured.Unstructured) error {
	nodes, _ := kube.ValueAt(desired.Object, "spec", "nodes").([]any)
	for _, node := range kube.MapsAt(live.Object, "spec", "nodes") {
		name := kube.StringAt(node, "hostName")
		if slices.ContainsFunc(kube.MapsAt(desired.Object, "spec", "nodes"), func(n map[string]any) bool { return n["hostName"] == name }) {
			continue
		}
		host, err := g.currentRecord(ctx, kube.Ref(kube.Host, live.GetNamespace(), name))
		if err != nil {
			return err
		}
		if host != nil {
			nodes = append(nodes, node)
			g.hold("node %s is no longer in Git, and stays in the ClusterInstance while its host exists; put it back, and remove it with the SiteConfig operator's pruneManifests first", name)
			g.Needs = kube.AppendNew(g.Needs, host.Need())
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	return unstructured.SetNestedSlice(desired.Object, nodes, "spec", "nodes")
}
