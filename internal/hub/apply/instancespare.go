package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// spareLiveObjects is for any edit of a running cluster's spec, after which the operator applies every object again by force, and
// creates those that are missing. It lists under suppressedManifests the ones for which that would wipe or power off a machine.
func (e instanceEdit) spareLiveObjects(ctx context.Context) (safe bool, err error) {
	site := e.Unit.Name
	deployment, err := e.current(ctx, kube.DeploymentRef(site))
	if deployment == nil {
		e.holdMissing(kube.DeploymentRef(site), installAnew(site))
		return false, err
	}
	at, err := e.installObject(ctx)
	if err != nil {
		return false, err
	}
	if at.Name != "" && !e.omitsInstall(at.ObjectKind) {
		if live, err := e.current(ctx, at); err != nil {
			return false, err
		} else if live == nil {
			suppress(e.cluster.wants, at.ObjectKind)
			e.holdMissing(at, installAnew(site))
		}
	}
	for _, node := range e.nodes() {
		if err := e.spareHost(ctx, node); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (e instanceEdit) spareHost(ctx context.Context, node level) error {
	if omits(e.cluster.wants, kube.Host) || omits(node.wants, kube.Host) {
		return nil
	}
	at, worker := kube.HostOfNode(e.at.Namespace, node.wants), node.wants["role"] == kube.RoleWorker
	host, err := e.current(ctx, at)
	switch {
	case err != nil:
		return err
	case host == nil && worker && e.isNew(node, at):
	case host == nil && worker:
		suppress(node.wants, kube.Host)
		e.holdMissing(at, addWorkerAgain)
	case host == nil:
		suppress(node.wants, kube.Host)
		e.holdMissing(at, installAnew(e.Unit.Name))
	case poweredOnByInstaller(host):
		suppress(node.wants, kube.Host)
		if !e.hasExtras(node, host) {
			e.hold("%s does not get its labels and annotations from Git, since the SiteConfig operator would also power it off; "+
				"set them on the hub, or revert them in Git", at)
		}
	}
	return nil
}

// isNew reports whether a node has never had a host: it comes with this edit, or with one that the operator has yet to apply.
func (e instanceEdit) isNew(node level, host contract.ObjectRef) bool {
	state, omitted := e.state(), omits(node.was, kube.Host) || omits(e.cluster.was, kube.Host)
	return node.was == nil || state.Behind && !omitted && !slices.Contains(state.Rendered, host)
}

// poweredOnByInstaller is true for the host of an image-based install, which is rendered with online: false.
func poweredOnByInstaller(host *unstructured.Unstructured) bool {
	return kube.ValueAt(host.Object, "spec", "online") == true && kube.ValueAt(host.Object, "spec", "externallyProvisioned") == true &&
		!kube.OperatorFields(host).Has("spec", "online")
}

// hasExtras reports whether a host has the labels and annotations that its node, or else the cluster, gives it.
func (e instanceEdit) hasExtras(node level, host *unstructured.Unstructured) bool {
	for extras, section := range map[string]string{"extraLabels": "labels", "extraAnnotations": "annotations"} {
		wanted := kube.ValueAt(node.wants, extras, kube.Host.Kind)
		if wanted == nil {
			wanted = kube.ValueAt(e.cluster.wants, extras, kube.Host.Kind)
		}
		if !kube.Covers(kube.ValueAt(host.Object, "metadata", section), wanted) {
			return false
		}
	}
	return true
}

// omitsInstall asks the node too about an ImageClusterInstall, which comes from a node's templates.
func (e instanceEdit) omitsInstall(kind contract.ObjectKind) bool {
	return omits(e.cluster.wants, kind) ||
		kind == kube.ImageClusterInstall && slices.ContainsFunc(e.nodes(), func(node level) bool { return omits(node.wants, kind) })
}

// omits reports whether a spec or a node tells the operator to apply no object of a kind.
func omits(level render.Map, kind contract.ObjectKind) bool {
	suppressed, _ := level["suppressedManifests"].([]any)
	prunes := func(m render.Map) bool { return m["kind"] == kind.Kind && m["apiVersion"] == kind.APIVersion }
	return slices.Contains(suppressed, any(kind.Kind)) || slices.ContainsFunc(kube.MapsAt(level, "pruneManifests"), prunes)
}

func suppress(level render.Map, kind contract.ObjectKind) {
	if suppressed, _ := level["suppressedManifests"].([]any); !omits(level, kind) {
		level["suppressedManifests"] = append(suppressed, kind.Kind)
	}
}

const addWorkerAgain = "remove the node from Git, add it again and accept that, which wipes and installs it"

func installAnew(site string) string {
	return "install the site anew with `ztpflow site reinstall " + site + "`"
}

// holdMissing is for an object of a running cluster that is not created again.
func (a *applier) holdMissing(at contract.ObjectRef, instead string) {
	a.hold("%s is not on the hub, and creating it could wipe a running machine; restore it from a backup, or %s", at, instead)
	// What a backup brings back may have none of our marks, and so would go unnoticed.
	a.Needs = kube.AppendNew(a.Needs, wire.Need{Object: at})
}

// restoreCluster is restoreConfigured for a deleted ManagedCluster that the operator is about to create again.
func (a *applier) restoreCluster(ctx context.Context, p pair) error {
	at := kube.ClusterRef(a.Unit.Name)
	if p.live == nil || !a.reached.Configured || omits(render.MapAt(p.desired.Object, "spec"), kube.ManagedCluster) {
		return nil
	}
	e := instanceEdit{a, p, level{wants: render.MapAt(p.desired.Object, "spec"), was: render.MapAt(p.live.Object, "spec")}}
	if live, err := a.current(ctx, at); live != nil || err != nil || !e.changesSpec() {
		return err
	}
	return a.restoreConfigured(ctx, at)
}
