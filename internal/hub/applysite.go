package hub

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const annotationHostRole = "bmac.agent-install.openshift.io/role"

// applySite applies the namespace and its plain objects first, since the site's secrets are
// among them, and starts the install only when nothing that it needs is missing.
func (a *applier) applySite(ctx context.Context) error {
	var install, plain []render.Object
	for _, object := range a.Objects {
		if slices.Contains(installKinds, object.Ref().ObjectKind) {
			install = append(install, object)
		} else {
			plain = append(plain, object)
		}
	}
	if err := a.applyAll(ctx, plain); err != nil {
		return err
	}
	deployed, err := a.recall(ctx)
	if err != nil {
		return err
	}
	if a.reached.Installed {
		err = a.updateInstalled(ctx, install, deployed)
	} else {
		err = a.startInstall(ctx, install, deployed)
	}
	if err == nil {
		err = cmp.Or(a.tidyTicket(ctx), a.unmarkHosts(ctx))
	}
	if err == nil && deployed {
		err = a.settleDropped(ctx)
	}
	return err
}

// standBy is for a site that another tool tracks. If that tool prunes it, the ledger must know that it was installed.
func (a *applier) standBy(ctx context.Context) error {
	if _, err := a.recall(ctx); err != nil {
		return err
	}
	return a.tidyTicket(ctx)
}

// recall gathers what the site has reached from all that could know: the workflow, the ledger and
// the cluster's objects. Any of them may have been lost. deployed is true if the ClusterDeployment is there.
func (a *applier) recall(ctx context.Context) (deployed bool, err error) {
	deployment, err := a.currentRecord(ctx, ref(kindClusterDeployment, a.Unit.Name, a.Unit.Name))
	if err != nil {
		return false, err
	}
	cluster, err := a.currentRecord(ctx, ref(kindManagedCluster, "", a.Unit.Name))
	if err != nil {
		return false, err
	}
	labelled := cluster != nil && cluster.Configured()
	installed := labelled || cluster.condition("ManagedClusterJoined").isTrue()
	if deployment != nil {
		installed = deployment.Spec.Installed
	}
	a.reached = a.ledger.Reached
	a.reached.Installed = a.reached.Installed || a.WasInstalled || installed
	a.reached.Configured = a.reached.Configured || a.WasConfigured || installed && labelled
	return deployment != nil, nil
}

func isWorker(object render.Object) bool {
	return object.Ref().ObjectKind == kindHost && object.GetAnnotations()[annotationHostRole] == roleWorker
}

func (a *applier) startInstall(ctx context.Context, install []render.Object, deployed bool) (err error) {
	if err := cmp.Or(a.checkMachines(ctx, install), a.checkPrerequisites(ctx, install)); err != nil {
		return err
	}
	if !deployed && !a.blocked() && len(install) > 0 && !a.DryRun {
		if a.Queued, err = a.hub.queueUp(ctx, a.Unit); err == nil && a.Queued == 0 {
			_, err = a.claim(ctx, install...)
		}
		if err != nil {
			return err
		}
	}
	for _, object := range install {
		// A dry run goes on, to show what would follow once the wait is over.
		if a.blocked() && !a.DryRun || a.Queued > 0 {
			a.record(object.Ref(), Skipped)
		} else if err := a.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// checkMachines records what stands in the way of the objects' machines, before any object of an install is written.
func (a *applier) checkMachines(ctx context.Context, objects []render.Object) error {
	for _, object := range objects {
		if len(hostsOf(object.Unstructured)) == 0 {
			continue
		}
		live, err := a.current(ctx, object.Ref())
		if err == nil {
			_, err = a.mayBoot(ctx, object, live)
		}
		if err != nil && !isMissingAPI(err) && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// tidyTicket keeps a site from holding a slot that it will not use.
func (a *applier) tidyTicket(ctx context.Context) error {
	started := a.seen[ref(kindClusterDeployment, a.Unit.Name, a.Unit.Name)] != nil || a.seen[ref(kindClusterInstance, a.Unit.Name, a.Unit.Name)] != nil
	if a.DryRun || !a.reached.Installed && (started || a.Queued > 0) {
		return nil
	}
	return a.hub.dropTicket(ctx, a.Unit)
}

// updateInstalled waits for no prerequisite, and creates nothing that could install a machine again.
func (a *applier) updateInstalled(ctx context.Context, install []render.Object, deployed bool) error {
	for _, object := range install {
		at := object.Ref()
		if a.wouldReinstall(object, deployed) {
			live, err := a.currentRecord(ctx, at)
			if err != nil {
				return err
			}
			if live == nil {
				a.holdCreation(object, deployed)
				// The reinstall that this advises must not be for another site's machine.
				for _, wanted := range hostsOf(object.Unstructured) {
					if free, err := a.isFree(ctx, object, wanted); err != nil {
						return err
					} else if free {
						a.hostless = append(a.hostless, wanted.Machine)
					}
				}
				continue
			}
		}
		if err := a.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// wouldReinstall is about creating the object. deployed is true if the ClusterDeployment is there.
func (a *applier) wouldReinstall(object render.Object, deployed bool) bool {
	switch object.Ref().ObjectKind {
	case kindAgentClusterInstall, kindImageClusterInstall:
		return true
	case kindHost:
		isNew := isWorker(object) && !a.Settled && !slices.Contains(a.reached.Workers, object.GetName())
		return !deployed || !isNew
	default:
		return !deployed
	}
}

func (a *applier) holdCreation(object render.Object, deployed bool) {
	at, instead := object.Ref(), "install the site anew with `ztpflow site reinstall "+a.Unit.Name+"`"
	if isWorker(object) && deployed {
		a.reached.Workers = appendNew(slices.Clip(a.reached.Workers), at.Name)
		instead = "remove the node from Git, add it again and accept that, which wipes and installs it"
	}
	a.hold("%s is not on the hub, and creating it could wipe a running machine; restore it from a backup, or %s", at, instead)
	// What a backup brings back may have none of our marks, and so would go unnoticed.
	a.Needs = appendNew(a.Needs, wire.Need{Object: at})
	a.record(at, Skipped)
}

// currentRecord returns nil if the hub has no such object or API.
func (a *applier) currentRecord(ctx context.Context, at contract.ObjectRef) (*Record, error) {
	live, err := a.current(ctx, at)
	if live != nil {
		return recordOf(at.ObjectKind, live), nil
	} else if isMissingAPI(err) {
		return nil, nil
	}
	return nil, err
}

// RunsSiteConfigOperator reports whether the hub renders ClusterInstances by itself.
func (h *Hub) RunsSiteConfigOperator(ctx context.Context) (bool, error) {
	_, err := h.apis.refresh(ctx, kindClusterInstance)
	if isMissingAPI(err) {
		return false, nil
	}
	return err == nil, err
}
