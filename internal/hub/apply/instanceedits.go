package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
)

// instanceEdit takes out of a ClusterInstance what the hub would refuse or what could do harm, so that the rest can be applied.
// The SiteConfig operator carries out whatever the spec says.
type instanceEdit struct {
	*applier
	pair
	// cluster is the spec, as it is wanted and as the hub has it.
	cluster level
}

// level is a ClusterInstance's spec, or one of its nodes. was is nil for a new node.
type level struct {
	name       string
	wants, was render.Map
}

// restore leaves a field as the hub has it.
func (l level) restore(field string) {
	if delete(l.wants, field); l.was[field] != nil {
		l.wants[field] = runtime.DeepCopyJSONValue(l.was[field])
	}
}

// nodeDefaults are those of the hub's schema. The nodes are one value to the hub, so managedFields cannot tell a default from Git's.
var nodeDefaults = render.Map{"automatedCleaningMode": cleaningDisabled, "bootMode": "UEFI", "role": "master"}

// changed lists the fields in which a node differs.
func (l level) changed() (fields []string) {
	wants, was := maps.Clone(nodeDefaults), maps.Clone(nodeDefaults)
	maps.Copy(wants, l.wants)
	maps.Copy(was, l.was)
	return slices.DeleteFunc(sets.List(sets.KeySet(wants).Union(sets.KeySet(was))), func(field string) bool {
		return kube.Covers(was[field], wants[field]) && kube.Covers(wants[field], was[field])
	})
}

func (e instanceEdit) nodes() (nodes []level) {
	for _, node := range kube.MapsAt(e.cluster.wants, "nodes") {
		name := kube.StringAt(node, "hostName")
		nodes = append(nodes, level{"node " + name, node, nodeNamed(e.cluster.was, name)})
	}
	return nodes
}

func nodeNamed(spec render.Map, name string) render.Map {
	for _, node := range kube.MapsAt(spec, "nodes") {
		if node["hostName"] == name {
			return node
		}
	}
	return nil
}

// guardInstance reports whether what is left of a ClusterInstance may be written.
func (g editGuard) guardInstance(ctx context.Context, p pair) (bool, error) {
	spec := render.MapAt(p.desired.Object, "spec")
	if err := g.dropSpentReinstall(ctx, spec, p.live); err != nil || p.live == nil || spec == nil {
		return err == nil, err
	}
	e := instanceEdit{g.applier, p, level{"the cluster", spec, render.MapAt(p.live.Object, "spec")}}
	e.keepFrozen()
	if err := e.keepImageSet(ctx); err != nil {
		return false, err
	}
	for _, l := range append(e.nodes(), e.cluster) {
		e.guardPruning(l)
		e.guardAnnotations(l)
	}
	if err := e.keepNodes(ctx); err != nil || !e.running() {
		return err == nil, err
	}
	if err := cmp.Or(e.keepOutNewNodes(ctx), e.guardLabels(ctx)); err != nil || !e.changesSpec() {
		return err == nil, err
	}
	return e.spareLiveObjects(ctx)
}

// dropSpentReinstall leaves spec.reinstall out of a new ClusterInstance, as the hub demands, and later while it is unchanged.
func (g editGuard) dropSpentReinstall(ctx context.Context, spec render.Map, live *unstructured.Unstructured) (err error) {
	generation := kube.StringAt(spec, "reinstall", "generation")
	if live == nil {
		err = g.amendLedger(ctx, func(l *store.Ledger) { l.SpentReinstall = generation })
	}
	if generation == g.ledger.SpentReinstall {
		delete(spec, "reinstall")
	}
	return err
}

// mutableInInstance are the fields of the spec and of a node that the operator's webhook lets change once the cluster is installed.
var mutableInInstance = []string{"extraAnnotations", "extraLabels", "suppressedManifests", "pruneManifests"}

func (e instanceEdit) keepFrozen() {
	const why = "once the cluster is installed"
	frozen := frozenFields(kube.ClusterInstance, e.desired, e.live)
	if e.running() {
		free := append([]string{"nodes", "reinstall", "clusterImageSetNameRef"}, mutableInInstance...)
		frozen = append(frozen, specExcept(e.desired, e.live, why, free...)...)
		for _, node := range e.nodes() {
			for _, field := range node.changed() {
				if node.was != nil && !slices.Contains(mutableInInstance, field) {
					node.restore(field)
					e.hold("%s: %s of %s cannot change %s; %s", e.at, field, node.name, why, revertOrReinstall)
				}
			}
		}
	}
	for _, held := range holdFrozen(e.pair, frozen) {
		e.hold("%s", held)
	}
}

// keepImageSet is for a change that the operator's webhook allows and the installer's does not. The operator would then apply nothing.
func (e instanceEdit) keepImageSet(ctx context.Context) error {
	const field = "clusterImageSetNameRef"
	wanted := e.cluster.wants[field]
	if wanted == e.cluster.was[field] && !e.state().Behind {
		return nil
	}
	at, err := e.installObject(ctx)
	if at.Name == "" || e.omitsInstall(at.ObjectKind) {
		return err
	}
	live, err := e.current(ctx, at)
	if live == nil || at.ObjectKind == kube.ImageClusterInstall && kube.ValueAt(live.Object, "status", "bareMetalHostRef") == nil {
		return err
	}
	if has := kube.StringAt(live.Object, "spec", "imageSetRef", "name"); has != "" && has != wanted {
		e.cluster.wants[field] = has
		e.imageSetChanged(e.at.String() + ": spec." + field)
	}
	return nil
}

func (e instanceEdit) state() *kube.Instance {
	return kube.RecordOf(kube.ClusterInstance, e.live).Instance
}

// installObject has no name unless there is a ClusterDeployment, and that names one.
func (e instanceEdit) installObject(ctx context.Context) (contract.ObjectRef, error) {
	deployment, err := e.currentRecord(ctx, kube.DeploymentRef(e.Unit.Name))
	if deployment == nil {
		return contract.ObjectRef{}, err
	}
	named, kind := deployment.Spec.ClusterInstallRef, kube.AgentClusterInstall
	if named.Kind == kube.ImageClusterInstall.Kind {
		kind = kube.ImageClusterInstall
	}
	return kube.Ref(kind, e.Unit.Name, named.Name), nil
}

func (e instanceEdit) guardPruning(l level) {
	var kept []any
	for _, entry := range kube.MapsAt(l.wants, "pruneManifests") {
		kind := kube.StringAt(entry, "kind")
		harm := fmt.Sprintf("%s: pruneManifests would have the SiteConfig operator delete each %s of %s", e.at, kind, l.name)
		switch {
		case slices.ContainsFunc(kube.MapsAt(l.was, "pruneManifests"), func(was render.Map) bool { return kube.Covers(was, entry) }):
			kept = append(kept, entry)
		case slices.ContainsFunc(kube.VitalKinds, func(vital contract.ObjectKind) bool { return vital.Kind == kind }):
			e.hold("%s, which stays on the hub until the site is deprovisioned or reinstalled; revert it in Git", harm)
		case e.accepted("%s", harm):
			kept = append(kept, entry)
		}
	}
	if delete(l.wants, "pruneManifests"); len(kept) > 0 {
		l.wants["pruneManifests"] = kept
	}
}

func (e instanceEdit) guardAnnotations(l level) {
	wants, was := render.MapAt(l.wants, "extraAnnotations", kube.Host.Kind), render.MapAt(l.was, "extraAnnotations", kube.Host.Kind)
	for _, key := range slices.Sorted(maps.Keys(wants)) {
		harm := harmOfAnnotation(key)
		if harm != "" && e.running() && wants[key] != was[key] && !e.accepted("%s: the annotation %s of %s %s", e.at, key, l.name, harm) {
			l.restore("extraAnnotations")
		}
	}
}

func (e instanceEdit) guardLabels(ctx context.Context) error {
	cluster, err := e.currentRecord(ctx, kube.ClusterRef(e.Unit.Name))
	if cluster == nil {
		return err
	}
	had, _, _ := unstructured.NestedStringMap(e.cluster.was, "extraLabels", kube.ManagedCluster.Kind)
	wanted, _, _ := unstructured.NestedStringMap(e.cluster.wants, "extraLabels", kube.ManagedCluster.Kind)
	if maps.Equal(had, wanted) {
		return nil
	}
	harms, err := e.limit.RelabellingHarms(ctx, cluster, policy.WithLabels(cluster.Labels, slices.Collect(maps.Keys(had)), wanted))
	frozen, freezeErr := e.freezes.holdsLabels(ctx)
	if frozen || !e.acceptedAll(e.at.String()+": ", harms) {
		e.cluster.restore("extraLabels")
	}
	return cmp.Or(err, freezeErr)
}

// keepNodes keeps a node that has left Git for as long as its host exists, since the operator may delete what is no longer listed.
func (e instanceEdit) keepNodes(ctx context.Context) error {
	for i, node := range kube.MapsAt(e.cluster.was, "nodes") {
		if nodeNamed(e.cluster.wants, kube.StringAt(node, "hostName")) != nil {
			continue
		}
		host, err := e.currentRecord(ctx, kube.HostOfNode(e.at.Namespace, node))
		if err != nil {
			return err
		} else if host == nil {
			continue
		}
		kept := runtime.DeepCopyJSON(node)
		// Otherwise an edit that crosses the host's removal would have it created again.
		suppress(kept, kube.Host)
		nodes, _ := e.cluster.wants["nodes"].([]any)
		e.cluster.wants["nodes"] = slices.Insert(nodes, min(i, len(nodes)), any(kept))
		if e.Needs = kube.AppendNew(e.Needs, host.Need()); host.Namespace == e.Unit.Name {
			siteApplier{e.applier}.holdNode(host)
		} else {
			e.hold("%s is no longer in Git, and stays; put its node back, and remove it with pruneManifests first", host.Ref())
		}
	}
	return nil
}

// changesSpec reports whether the write would make a new generation.
func (e instanceEdit) changesSpec() bool {
	return !kube.Covers(e.cluster.was, e.cluster.wants) || kube.OurFields(e.live).Under("spec").DroppedBy(e.desired) ||
		slices.ContainsFunc(e.nodes(), func(node level) bool { return len(node.changed()) > 0 })
}
