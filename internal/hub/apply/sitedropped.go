package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const labelInfraEnv = "infraenvs.agent-install.openshift.io"

// inertKinds matter only to an install that refers to them. A Secret may be the only copy.
var inertKinds = []contract.ObjectKind{kube.ConfigMap, kube.NMStateConfig, kube.FirmwareSettings, kube.InfraEnv}

// settleDropped deals with the site's objects that Git no longer defines. It deletes those whose
// loss can harm nothing, and holds the rest for a confirmation.
func (s siteApplier) settleDropped(ctx context.Context) error {
	if s.Partial || slices.ContainsFunc(s.Objects, func(o render.Object) bool { return o.Ref().ObjectKind == kube.ClusterInstance }) {
		return nil
	}
	kinds := slices.DeleteFunc(s.ledger.AllKinds(), func(k contract.ObjectKind) bool { return k == kube.Namespace })
	dropped, err := s.pruner.dropped(ctx, kinds, s.Unit.Name)
	if err != nil || len(dropped) == 0 {
		return err
	}
	users, err := s.usersOfObjects(ctx)
	if err != nil {
		return err
	}
	forRemovedNode := func(user contract.ObjectRef) bool { return user.ObjectKind == kube.Host && !s.pruner.defines(user) }
	var harmless, held []*kube.Record
	for _, record := range dropped {
		switch at := record.Ref(); {
		case record.Kind == kube.Host:
			s.holdNode(record)
		case slices.Contains(kube.VitalKinds, record.Kind):
			s.hold("%s is no longer in Git, and stays on the hub until the site is deprovisioned or reinstalled", at)
		case slices.ContainsFunc(users[at], forRemovedNode):
			// A host needs it in order to go, so it follows the host.
		case slices.Contains(inertKinds, record.Kind) && len(users[at]) == 0:
			harmless = append(harmless, record)
		default:
			held = append(held, record)
		}
	}
	harmless, held = s.pruner.takeConfirmed(harmless, held)
	return s.pruner.removeOrName(ctx, harmless, held)
}

func (s siteApplier) holdNode(host *kube.Record) {
	node := wire.Node{Name: host.Name, UID: string(host.UID), Worker: host.Annotations[kube.AnnotationHostRole] == kube.RoleWorker}
	s.Nodes = append(s.Nodes, node)
	if host.DeletionTimestamp != nil {
		s.hold("node %s is no longer in Git, and its host is being deleted", node.Name)
		s.Needs = kube.AppendNew(s.Needs, host.Need())
	} else if node.Worker {
		s.hold("node %s is no longer in Git, and nothing has been deleted; put it back, or drain and wipe it with `ztpflow site remove-node %s --confirm %[1]s`", node.Name, s.Unit.Name)
	} else {
		s.hold("node %s is no longer in Git, but is not a worker, and stays; put it back, or install the site anew with `ztpflow site reinstall %s`", node.Name, s.Unit.Name)
	}
}

// usersOfObjects maps what the site's live install refers to onto the objects that do.
func (s siteApplier) usersOfObjects(ctx context.Context) (map[contract.ObjectRef][]contract.ObjectRef, error) {
	users := map[contract.ObjectRef][]contract.ObjectRef{}
	for _, kind := range []contract.ObjectKind{kube.ClusterDeployment, kube.AgentClusterInstall, kube.ImageClusterInstall, kube.InfraEnv, kube.Host, kube.Agent} {
		err := s.hub.Each(ctx, kind, s.Unit.Name, "", func(live *unstructured.Unstructured) {
			user := render.Object{Unstructured: live}
			for _, used := range usedBy(user) {
				users[used] = append(users[used], user.Ref())
			}
		})
		if kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
	}
	return users, nil
}

func usedBy(user render.Object) (used []contract.ObjectRef) {
	for _, p := range install.PrerequisitesOf(user) {
		used = append(used, p.Object)
	}
	at := user.Ref()
	if at.ObjectKind == kube.Host {
		used = append(used, kube.Ref(kube.NMStateConfig, at.Namespace, at.Name), kube.Ref(kube.FirmwareSettings, at.Namespace, at.Name))
	}
	// An Agent goes with the InfraEnv that it booted from, even after its host has moved to another.
	return append(used, kube.Ref(kube.InfraEnv, at.Namespace, user.GetLabels()[labelInfraEnv]))
}
