package hub

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const labelInfraEnv = "infraenvs.agent-install.openshift.io"

// vitalKinds are the cluster itself, as the hub knows it. Only a teardown deletes them.
var vitalKinds = []contract.ObjectKind{kindClusterDeployment, kindAgentClusterInstall, kindImageClusterInstall, kindClusterInstance, kindManagedCluster}

// inertKinds matter only to an install that refers to them. A Secret may be the only copy.
var inertKinds = []contract.ObjectKind{kindConfigMap, kindNMStateConfig, kindFirmwareSettings, kindInfraEnv}

// settleDropped deals with the site's objects that Git no longer defines. It deletes those whose
// loss can harm nothing, and holds the rest for a confirmation.
func (a *applier) settleDropped(ctx context.Context) error {
	if a.Partial || slices.ContainsFunc(a.Objects, func(o render.Object) bool { return o.Ref().ObjectKind == kindClusterInstance }) {
		return nil
	}
	kinds := slices.DeleteFunc(a.ledger.allKinds(), func(k contract.ObjectKind) bool { return k == kindNamespace })
	dropped, err := a.dropped(ctx, kinds, a.Unit.Name)
	if err != nil || len(dropped) == 0 {
		return err
	}
	users, err := a.usersOfObjects(ctx)
	if err != nil {
		return err
	}
	forRemovedNode := func(user contract.ObjectRef) bool { return user.ObjectKind == kindHost && !a.defines(user) }
	var harmless, held []*Record
	for _, record := range dropped {
		switch at := record.Ref(); {
		case record.kind == kindHost:
			a.holdNode(record)
		case slices.Contains(vitalKinds, record.kind):
			a.hold("%s is no longer in Git, and stays on the hub until the site is deprovisioned or reinstalled", at)
		case slices.ContainsFunc(users[at], forRemovedNode):
			// A host needs it in order to go, so it follows the host.
		case slices.Contains(inertKinds, record.kind) && len(users[at]) == 0:
			harmless = append(harmless, record)
		default:
			held = append(held, record)
		}
	}
	harmless, held = a.takeConfirmed(harmless, held)
	return a.removeOrName(ctx, harmless, held)
}

func (a *applier) holdNode(host *Record) {
	node := wire.Node{Name: host.Name, UID: string(host.UID), Worker: host.Annotations[annotationHostRole] == roleWorker}
	a.Nodes = append(a.Nodes, node)
	if host.DeletionTimestamp != nil {
		a.hold("node %s is no longer in Git, and its host is being deleted", node.Name)
		a.Needs = appendNew(a.Needs, wire.Need{host.Ref(), host.ResourceVersion})
	} else if node.Worker {
		a.hold("node %s is no longer in Git, and nothing has been deleted; put it back, or drain and wipe it with `ztpflow site remove-node %s --confirm %[1]s`", node.Name, a.Unit.Name)
	} else {
		a.hold("node %s is no longer in Git, but is not a worker, and stays; put it back, or install the site anew with `ztpflow site reinstall %s`", node.Name, a.Unit.Name)
	}
}

// usersOfObjects maps what the site's live install refers to onto the objects that do.
func (a *applier) usersOfObjects(ctx context.Context) (map[contract.ObjectRef][]contract.ObjectRef, error) {
	users := map[contract.ObjectRef][]contract.ObjectRef{}
	for _, kind := range []contract.ObjectKind{kindClusterDeployment, kindAgentClusterInstall, kindImageClusterInstall, kindInfraEnv, kindHost, kindAgent} {
		err := a.hub.each(ctx, kind, a.Unit.Name, "", func(live *unstructured.Unstructured) {
			user := render.Object{Unstructured: live}
			for _, used := range usedBy(user) {
				users[used] = append(users[used], user.Ref())
			}
		})
		if err != nil && !isMissingAPI(err) {
			return nil, err
		}
	}
	return users, nil
}

func usedBy(user render.Object) (used []contract.ObjectRef) {
	for _, p := range prerequisitesOf(user) {
		used = append(used, p.object)
	}
	at := user.Ref()
	if at.ObjectKind == kindHost {
		used = append(used, ref(kindNMStateConfig, at.Namespace, at.Name), ref(kindFirmwareSettings, at.Namespace, at.Name))
	}
	// An Agent goes with the InfraEnv that it booted from, even after its host has moved to another.
	return append(used, ref(kindInfraEnv, at.Namespace, user.GetLabels()[labelInfraEnv]))
}

// keepNodes keeps a node in a ClusterInstance for as long as its host exists, since the SiteConfig
// operator may delete what is no longer listed.
func (a *applier) keepNodes(ctx context.Context, desired, live *unstructured.Unstructured) error {
	nodes, _ := valueAt(desired.Object, "spec", "nodes").([]any)
	for _, node := range mapsAt(live.Object, "spec", "nodes") {
		name := stringAt(node, "hostName")
		if slices.ContainsFunc(mapsAt(desired.Object, "spec", "nodes"), func(n map[string]any) bool { return n["hostName"] == name }) {
			continue
		}
		host, err := a.currentRecord(ctx, ref(kindHost, live.GetNamespace(), name))
		if err != nil {
			return err
		}
		if host != nil {
			nodes = append(nodes, node)
			a.hold("node %s is no longer in Git, and stays in the ClusterInstance while its host exists; put it back, and remove it with the SiteConfig operator's pruneManifests first", name)
			a.Needs = appendNew(a.Needs, wire.Need{host.Ref(), host.ResourceVersion})
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	return unstructured.SetNestedSlice(desired.Object, nodes, "spec", "nodes")
}
