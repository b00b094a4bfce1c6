package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// siteApplier orders the apply of a site, so that no machine is installed too early or twice.
type siteApplier struct{ *applier }

// applySite applies the namespace and its plain objects first, since the site's secrets are
// among them, and starts the install only when nothing that it needs is missing.
func (s siteApplier) applySite(ctx context.Context) error {
	if err := cmp.Or(s.keepInfraEnvs(ctx), s.succeed(ctx)); err != nil || s.Withheld {
		return err
	}
	deployed, err := s.recall(ctx)
	if err != nil {
		return err
	}
	var installing, plain []render.Object
	for _, object := range s.Objects {
		if slices.Contains(kube.InstallKinds, object.Ref().ObjectKind) {
			installing = append(installing, object)
		} else if !s.isSpentImportSecret(object) {
			plain = append(plain, object)
		}
	}
	if err := s.applyAll(ctx, plain); err != nil {
		return err
	}
	if err := s.readVersion(ctx); err != nil {
		return err
	}
	// An imported site has no install to start or to lose.
	if deployed = deployed || s.Shape == wire.ShapeImported; s.reached.Installed {
		err = s.updateInstalled(ctx, installing, deployed)
	} else {
		err = s.startInstall(ctx, installing, deployed)
	}
	if err == nil {
		err = cmp.Or(s.tidyTicket(ctx), s.unmarkHosts(ctx), s.retryUntakenInstance(ctx), s.settleAcceleration(ctx))
	}
	if err == nil && s.Shape == wire.ShapeUnimported && s.reached.Installed && !s.DryRun {
		// Any other site does this when it is marked as configured.
		err = inventory.EndRetentionForReinstall(ctx, s.hub, s.Unit.Name)
	}
	if err == nil && deployed {
		err = s.settleDropped(ctx)
	}
	return err
}

// standBy is for a site that another tool tracks. If that tool prunes it, the ledger must know that it was installed.
func (s siteApplier) standBy(ctx context.Context) error {
	if _, err := s.recall(ctx); err != nil {
		return err
	}
	return s.tidyTicket(ctx)
}

// recall gathers what the site has reached from all that could know: the workflow, the ledger and
// the cluster's objects. Any of them may have been lost. deployed is true if the ClusterDeployment is there.
func (s siteApplier) recall(ctx context.Context) (deployed bool, err error) {
	deployment, err := s.currentRecord(ctx, kube.DeploymentRef(s.Unit.Name))
	if err != nil {
		return false, err
	}
	cluster, err := s.currentRecord(ctx, kube.ClusterRef(s.Unit.Name))
	if err != nil {
		return false, err
	}
	labelled := cluster != nil && cluster.Configured()
	installed := labelled || cluster.Condition("ManagedClusterJoined").IsTrue()
	if deployment != nil {
		installed = deployment.Spec.Installed
	}
	s.reached = s.ledger.Reached
	s.reached.Installed = s.reached.Installed || s.WasInstalled || installed
	s.reached.Configured = s.reached.Configured || s.WasConfigured || installed && labelled
	return deployment != nil, nil
}

func isWorker(object render.Object) bool {
	return object.Ref().ObjectKind == kube.Host && object.GetAnnotations()[kube.AnnotationHostRole] == kube.RoleWorker
}

func (s siteApplier) startInstall(ctx context.Context, installing []render.Object, deployed bool) (err error) {
	if err := cmp.Or(s.machines.checkMachines(ctx, installing), s.checkPrerequisites(ctx, installing)); err != nil {
		return err
	}
	frozen, err := s.freezes.holdsInstall(ctx, installing)
	if err == nil && !deployed {
		s.guardExported(installing)
		err = s.guardDowngrade(ctx)
	}
	if err != nil {
		return err
	}
	if !deployed && !s.blocked() && len(installing) > 0 && !s.DryRun {
		if s.Queued, err = install.QueueUp(ctx, s.hub, s.Unit); err == nil && s.Queued == 0 {
			_, err = s.machines.claim(ctx, installing...)
		}
		if err != nil {
			return err
		}
	}
	if deployed || !s.blocked() && s.Queued == 0 {
		if err := s.keepRenderer(ctx); err != nil {
			return err
		}
	}
	for _, object := range installing {
		// An imported site may be waiting for the namespace that the hub makes for its ManagedCluster.
		imports := s.Shape == wire.ShapeImported && object.Ref().ObjectKind == kube.ManagedCluster && !frozen
		// A dry run goes on, to show what would follow once the wait is over.
		if s.blocked() && !s.DryRun && !imports || s.Queued > 0 {
			s.record(object.Ref(), Skipped)
		} else if err := s.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// started reports whether the hub has been told to install the site.
func (s siteApplier) started() bool {
	return s.seen[kube.DeploymentRef(s.Unit.Name)] != nil || slices.ContainsFunc(s.Objects, func(o render.Object) bool {
		return o.Ref().ObjectKind == kube.ClusterInstance && s.seen[o.Ref()] != nil
	})
}

// tidyTicket keeps a site from holding a slot that it will not use.
func (s siteApplier) tidyTicket(ctx context.Context) error {
	if s.DryRun || !s.reached.Installed && (s.started() || s.Queued > 0) {
		return nil
	}
	return install.DropTicket(ctx, s.hub, s.Unit)
}

// updateInstalled waits for no prerequisite, and creates nothing that could install a machine again.
func (s siteApplier) updateInstalled(ctx context.Context, installing []render.Object, deployed bool) error {
	if err := s.keepRenderer(ctx); err != nil {
		return err
	}
	for _, object := range installing {
		at := object.Ref()
		if s.wouldReinstall(object, deployed) {
			live, err := s.currentRecord(ctx, at)
			if err != nil {
				return err
			}
			if live == nil {
				s.holdCreation(object, deployed)
				// The reinstall that this advises must not be for another site's machine.
				for _, wanted := range hostsOf(object.Unstructured) {
					if free, err := s.machines.isFree(ctx, object, wanted); err != nil {
						return err
					} else if free {
						s.machines.hostless = append(s.machines.hostless, wanted.Machine)
					}
				}
				continue
			}
		}
		if held, err := s.freezes.holdsHost(ctx, at); err != nil {
			return err
		} else if held {
			s.record(at, Skipped)
		} else if err := s.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// wouldReinstall is about creating the object. deployed is true if the ClusterDeployment is there.
func (s siteApplier) wouldReinstall(object render.Object, deployed bool) bool {
	switch object.Ref().ObjectKind {
	case kube.AgentClusterInstall, kube.ImageClusterInstall, kube.ClusterInstance:
		return true
	case kube.Host:
		isNew := isWorker(object) && !s.Settled && !slices.Contains(s.reached.Workers, object.GetName())
		return !deployed || !isNew
	default:
		return !deployed
	}
}

func (s siteApplier) holdCreation(object render.Object, deployed bool) {
	at, instead := object.Ref(), installAnew(s.Unit.Name)
	if isWorker(object) && deployed {
		s.reached.Workers = kube.AppendNew(slices.Clip(s.reached.Workers), at.Name)
		instead = addWorkerAgain
	}
	s.holdMissing(at, instead)
	s.record(at, Skipped)
}

// currentRecord returns nil if the hub has no such object or API.
func (a *applier) currentRecord(ctx context.Context, at contract.ObjectRef) (*kube.Record, error) {
	live, err := a.current(ctx, at)
	if live != nil {
		return kube.RecordOf(at.ObjectKind, live), nil
	}
	return nil, kube.IgnoreMissingAPI(err)
}

func (s siteApplier) checkPrerequisites(ctx context.Context, installing []render.Object) error {
	var checked []contract.ObjectRef
	for _, object := range installing {
		kind := object.Ref().ObjectKind
		if err := s.hub.Served(ctx, kind); kube.IsMissingAPI(err) {
			s.waitForAPI(kind)
		} else if err != nil {
			return err
		}
		for _, p := range install.PrerequisitesOf(object) {
			if p.Object.Name == "" || s.pretended(p.Object) || slices.Contains(checked, p.Object) {
				continue
			}
			checked = append(checked, p.Object)
			if err := s.check(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s siteApplier) check(ctx context.Context, p install.Prerequisite) error {
	live, err := s.current(ctx, p.Object)
	if missing, ok := errors.AsType[*kube.MissingAPIError](err); ok {
		s.waitForAPI(missing.Kind)
		return nil
	} else if err != nil {
		return err
	}
	if live == nil {
		s.waitFor(wire.Need{Object: p.Object}, p.Object.String()+" does not exist")
		return nil
	}
	for _, key := range p.Keys {
		if kube.StringAt(live.Object, "data", key) == "" {
			s.waitFor(wire.Need{Object: p.Object, Version: live.GetResourceVersion()}, fmt.Sprintf("%s has no key %s", p.Object, key))
		}
	}
	return nil
}

// unmarkHosts is for nodes that are back in Git after the workflow that was removing them was lost.
func (s siteApplier) unmarkHosts(ctx context.Context) error {
	for _, object := range s.Objects {
		host := s.seen[object.Ref()]
		if !isWorker(object) || host == nil || host.GetDeletionTimestamp() != nil || s.DryRun {
			continue
		}
		if slices.ContainsFunc(host.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == kube.PatchManager && kube.FieldsOf(&e).Has("metadata", "annotations", kube.AnnotationRemoveNode)
		}) {
			if err := s.hub.Annotate(ctx, kube.RecordOfMetadata(kube.Host, host), kube.AnnotationRemoveNode, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
