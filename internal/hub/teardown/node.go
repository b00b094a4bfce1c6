package teardown

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/metal3"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// defaultDrainTimeout stands in for the installer's own, which is none.
const defaultDrainTimeout = "30m"

// RemoveNode does what can be done now to drain and delete a worker, and says what it waits for.
// It returns "" when nothing is left to do.
func RemoveNode(ctx context.Context, hub *kube.Client, removal wire.NodeRemoval) (waiting string, err error) {
	if _, err := store.Fence(ctx, hub, removal.Owner); err != nil {
		return "", err
	}
	worker, agents, err := partsOf(ctx, hub, removal.Unit, removal.Node)
	switch {
	case err != nil:
		return "", err
	case worker == nil && len(agents) == 0:
		return "", nil
	case worker == nil:
		return awaitingDeletion(agents), nil
	case worker.DeletionTimestamp != nil:
		return awaitingDeletion([]*kube.Record{worker}), nil
	case removal.Withdrawn:
		return "", hub.Annotate(ctx, worker, kube.AnnotationRemoveNode, nil)
	case !metal3.AsksForWipe(worker):
		timeout := cmp.Or(worker.Annotations[kube.AnnotationDrainTimeout], defaultDrainTimeout)
		marks := map[string]*string{kube.AnnotationRemoveNode: new("true"), kube.AnnotationDrainTimeout: &timeout}
		err = hub.Patch(ctx, worker, kube.MetadataPatch{Annotations: marks})
	case metal3.AwaitsDrain(worker):
		// The machine is about to be wiped. Its host protects it for as long as that takes.
		err = store.AmendLiving(ctx, hub, removal.Owner, func(l *store.Ledger) { l.Claims = l.Without(worker.Machine()) })
		if err == nil {
			err = hub.DeleteIfUnchanged(ctx, worker)
		}
	}
	return fmt.Sprintf("waiting for the installer to take over the deletion of %s, which it does only in its converged flow; "+
		"putting the node back in Git calls the removal off", worker.Ref()), err
}

// partsOf returns a node's host, if it is still there, and those of its Agents that are being deleted.
func partsOf(ctx context.Context, hub *kube.Client, site contract.UnitID, node wire.Node) (*kube.Record, []*kube.Record, error) {
	host, err := hub.Get(ctx, kube.Ref(kube.Host, site.Name, node.Name))
	if err != nil {
		return nil, nil, err
	}
	// A host that the SiteConfig operator rendered has no owner among the units.
	if host != nil && (string(host.UID) != node.UID || host.Owner != site && host.Owner != contract.UnitID{}) {
		return nil, nil, nil
	}
	agents, err := hub.List(ctx, kube.Agent, site.Name)
	agents = slices.DeleteFunc(agents, func(r *kube.Record) bool { return !r.IsAgentOf(node.Name) || r.DeletionTimestamp == nil })
	return host, agents, kube.IgnoreMissingAPI(err)
}
