package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// editGuard holds the edits that could harm a running cluster.
type editGuard struct{ *applier }

// harmfulField is one whose edit could cut a running cluster off, power it down or wipe it.
type harmfulField struct {
	path []string
	harm string
	// only, if set, limits the harm to a field that has this value now.
	only any
}

const (
	annotationReboot = "reboot.metal3.io"
	cleaningDisabled = "disabled"

	harmLeftRunning = "%s would wipe a machine that %s left running"
	harmPowerOff    = "would power the machine off"
	harmWipe        = "would have the machine wiped when its host is deleted"
)

var (
	pathBMC    = []string{"spec", "bmc", "address"}
	pathMAC    = []string{"spec", "bootMACAddress"}
	pathLabels = []string{"metadata", "labels"}
)

var harmfulFields = map[contract.ObjectKind][]harmfulField{
	kube.ManagedCluster: {{[]string{"spec", "hubAcceptsClient"}, "would cut the cluster off from the hub", true}},
	kube.Host: {
		{[]string{"spec", "online"}, harmPowerOff, true},
		{[]string{"spec", "externallyProvisioned"}, "would let the hub provision the machine again", true},
		{[]string{"spec", "automatedCleaningMode"}, harmWipe, cleaningDisabled},
		{[]string{"spec", "image"}, "would let the hub provision the machine again", nil},
		{pathBMC, "would point the host at another BMC", nil},
	},
}

// guard takes out of desired what could harm a live cluster, unless that was accepted. It reports
// whether the rest may be written.
func (g editGuard) guard(ctx context.Context, object render.Object, p pair) (bool, error) {
	if p.live != nil && p.at.ObjectKind == kube.ClusterInstance {
		if err := g.keepNodes(ctx, p.desired, p.live); err != nil {
			return false, err
		}
	}
	free, err := g.machines.mayBoot(ctx, object, p.live)
	switch kind := p.at.ObjectKind; {
	case err != nil:
		return false, err
	case kind == kube.ClusterInstance && g.running():
		safe, err := g.guardInstance(ctx, p)
		return free && safe, err
	case p.live == nil || kind == kube.ClusterInstance:
		return free, nil
	case !free:
		p.keep(pathBMC)
		p.keep(pathMAC)
	}
	if !g.running() {
		return true, nil
	}
	g.guardFields(p)
	if p.at.ObjectKind == kube.ManagedCluster {
		return true, g.guardLabels(ctx, p)
	}
	return true, nil
}

func (g editGuard) guardFields(p pair) {
	fields := harmfulFields[p.at.ObjectKind]
	if len(fields) == 0 {
		return
	}
	wanted, owned := p.wanted(), kube.OurFields(p.live)
	frozen := frozenFields(p.at.ObjectKind, wanted, p.live)
	for _, field := range slices.Concat(fields, harmfulAnnotations(p)) {
		have, want := kube.ValueAt(p.live.Object, field.path...), kube.ValueAt(wanted.Object, field.path...)
		switch {
		case field.only != nil && have != field.only:
		case kube.Covers(have, want) && (have != nil || want == nil) && !owned.Under(field.path...).DroppedBy(wanted):
		case slices.ContainsFunc(frozen, func(f frozenField) bool { return slices.Equal(f.path, field.path) }):
			// The hub would refuse it, and holdBack says so.
		case slices.Equal(field.path, pathBMC) && hostsOf(wanted)[0].Beyond(hostsOf(p.live)[0].Machine).MAC != "":
			// That is another machine, and holdBack says that it takes a reinstall.
			p.keep(field.path)
		case !g.accepted("%s: the change of %s %s", p.at, strings.Join(field.path, "."), field.harm):
			p.keep(field.path)
		}
	}
}

// harmfulAnnotations are those of a host that Git adds or changes, and that are commands to the hub.
func harmfulAnnotations(p pair) (fields []harmfulField) {
	if p.at.ObjectKind != kube.Host {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(p.desired.GetAnnotations())) {
		if harm := harmOfAnnotation(key); harm != "" {
			fields = append(fields, harmfulField{path: []string{"metadata", "annotations", key}, harm: harm})
		}
	}
	return fields
}

func harmOfAnnotation(key string) string {
	switch {
	case strings.HasPrefix(key, annotationReboot):
		return harmPowerOff
	case key == kube.AnnotationRemoveNode:
		return harmWipe
	default:
		return ""
	}
}

// keep leaves a field as the hub has it.
func (p pair) keep(path []string) {
	if have := kube.ValueAt(p.live.Object, path...); have != nil {
		_ = unstructured.SetNestedField(p.desired.Object, have, path...)
	} else {
		unstructured.RemoveNestedField(p.desired.Object, path...)
	}
}

// guardLabels holds the labels of a running cluster where their change would do what a change to a policy may not.
func (g editGuard) guardLabels(ctx context.Context, p pair) error {
	cluster := kube.RecordOf(kube.ManagedCluster, p.live)
	harms, err := g.limit.RelabellingHarms(ctx, cluster, policy.WithLabels(cluster.Labels, cluster.LabelsFromGit, p.wanted().GetLabels()))
	if !g.acceptedAll(p.at.String()+": ", harms) {
		unstructured.RemoveNestedField(p.desired.Object, pathLabels...)
		p.desired.SetLabels(kube.Pick(cluster.Labels, cluster.LabelsFromGit...))
	}
	return err
}

// guardInstance reports whether the ClusterInstance of a running cluster may be written. The SiteConfig
// operator carries out whatever its spec says, so it is held whole.
func (g editGuard) guardInstance(ctx context.Context, p pair) (bool, error) {
	spec, _ := p.desired.Object["spec"].(map[string]any)
	var before map[string]any
	if p.live != nil {
		before, _ = p.live.Object["spec"].(map[string]any)
		shrinks := kube.OurFields(p.live).Under("spec").DroppedBy(p.desired)
		if kube.Covers(before, spec) && !shrinks && slices.Equal(ordersIn(before), ordersIn(spec)) {
			return true, nil
		}
	}
	for _, wanted := range hostsOf(p.desired) {
		replaced := func(h host) bool { return h.at == wanted.at && h.MAC != "" && wanted.Beyond(h.Machine).MAC != "" }
		if slices.ContainsFunc(hostsOf(p.live), replaced) {
			g.hold("%s: another boot MAC for %s is another machine; %s", p.at, wanted.at, revertOrReinstall)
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
		sameName := func(n map[string]any) bool { return n["hostName"] == name }
		if slices.ContainsFunc(kube.MapsAt(desired.Object, "spec", "nodes"), sameName) {
			continue
		}
		host, err := g.currentRecord(ctx, kube.Ref(kube.Host, live.GetNamespace(), name))
		if err != nil {
			return err
		}
		if host != nil {
			nodes = append(nodes, node)
			g.hold("node %s is no longer in Git, and stays in the ClusterInstance while its host exists; "+
				"put it back, and remove it with the SiteConfig operator's pruneManifests first", name)
			g.Needs = kube.AppendNew(g.Needs, host.Need())
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	return unstructured.SetNestedSlice(desired.Object, nodes, "spec", "nodes")
}
