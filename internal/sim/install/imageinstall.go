package install

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	imageInstallFinalizer = "imageclusterinstall.extensions.hive.openshift.io/deprovision"
	restoreLabel          = "velero.io/restore-name"
	imageInstallSteps     = 6

	imageCreationPending = "ImageCreationPending"
	imageInProgress      = "ClusterInstallationInProgress"
	imageSucceeded       = "ClusterInstallationSucceeded"
)

// reconcileImageInstall configures a host that was installed in a factory, boots it, and waits for its cluster.
func (h *hub) reconcileImageInstall(ctx context.Context, p *engine.Pass, ici *world.ImageClusterInstall) error {
	cd := h.deploymentOf(&ici.Meta, ici.Spec.InstallSpec)
	switch {
	case ici.Deleting():
		return h.Release(ctx, p, h.ImageClusterInstalls, ici, imageInstallFinalizer)
	case cd == nil || cd.Deleting() || ici.Status.Conditions.Holds(completed):
		return nil
	case ici.Labels[restoreLabel] != "" && ici.Status.Conditions == nil && ici.Status.Host == nil:
		// Whoever restores the object has yet to write its status.
		return nil
	case !ici.HasFinalizer(imageInstallFinalizer) || !ici.OwnedBy(cd):
		return claim(ctx, h.ImageClusterInstalls, &ici.Meta, &cd.Meta, imageInstallFinalizer)
	case ici.Status.Conditions.Holds(requirementsMet):
		return h.monitorImageInstall(ctx, p, ici, cd)
	}
	host := h.Hosts.Get(ici.Spec.Host.Namespace, ici.Spec.Host.Name)
	if reason, message := h.imageInstallObstacle(ici, cd, host); reason != "" {
		return h.reportImageInstall(ctx, ici, ici.Status.Host, world.False(requirementsMet, reason, message))
	}
	return h.configureHost(ctx, p, ici, cd, host)
}

func (h *hub) imageInstallObstacle(
	ici *world.ImageClusterInstall, cd *world.ClusterDeployment, host *world.Host,
) (reason, message string) {
	missing := cmp.Or(h.missingImageSet(ici.Spec.ImageSet.Name), h.missingPullSecret(cd.Namespace, cd.Spec.PullSecret.Name),
		h.missingConfigMap(ici.Namespace, ici.Spec.Manifests, ici.Spec.CABundle))
	name := ici.Spec.Host.Namespace + "/" + ici.Spec.Host.Name
	switch {
	case missing != "":
		return "ConfigurationFailed", missing
	case host == nil || host.Deleting():
		return "ConfigurationPending", fmt.Sprintf("failed to get BareMetalHost %s", name)
	case host.Status.Provisioning.State != hostExternal && host.Status.Provisioning.State != hostAvailable:
		return "HostValidationPending", fmt.Sprintf("BareMetalHost %s is not ready yet", name)
	}
	return "", ""
}

func (h *hub) configureHost(
	ctx context.Context, p *engine.Pass, ici *world.ImageClusterInstall, cd *world.ClusterDeployment, host *world.Host,
) error {
	switch {
	case ici.Status.Host == nil && !p.Waited("image", 2):
		creating := world.False(requirementsMet, imageCreationPending, "The configuration image is being created")
		return h.reportImageInstall(ctx, ici, nil, creating)
	case ici.Spec.Metadata == nil:
		return h.publishEarlyCredentials(ctx, h.ImageClusterInstalls, &ici.Meta, cd)
	case !host.Spec.Online:
		return h.Hosts.Patch(ctx, host, engine.Fields{"spec.online": true})
	case !host.Status.PoweredOn || !p.Waited("boot", 1):
		waiting := world.False(requirementsMet, "HostConfigurationPending", "Waiting for the host to power on")
		return h.reportImageInstall(ctx, ici, &ici.Spec.Host, waiting)
	}
	if err := h.beginInstall(ctx, &ici.Meta, metav1.Condition{}); err != nil {
		return err
	}
	configured := world.True(requirementsMet, "HostConfigurationSucceeded", "The configuration image is attached to the host")
	if err := h.reportImageInstall(ctx, ici, &ici.Spec.Host, configured); err != nil {
		return err
	}
	h.Record.Note(ici.Namespace, installStarted)
	return nil
}

func (h *hub) monitorImageInstall(ctx context.Context, p *engine.Pass, ici *world.ImageClusterInstall, cd *world.ClusterDeployment) error {
	const inProgress, timedOut = "Cluster installation is in progress", "Cluster failed to install within the timeout (1h0m0s)"
	host, hold := h.Hosts.Get(ici.Spec.Host.Namespace, ici.Spec.Host.Name), h.Fault(ici.Namespace, world.FaultHold)
	switch {
	case !p.Waited("install", imageInstallSteps) || hold != "" && hold != holdImport:
		return h.reportImageInstall(ctx, ici, ici.Status.Host, world.False(completed, imageInProgress, inProgress),
			world.False(failed, imageInProgress, inProgress), world.False(stopped, imageInProgress, inProgress))
	case host == nil || !host.Status.PoweredOn || h.Fault(ici.Namespace, world.FaultInstall) != "" || h.diskIsUsed(host):
		return h.reportImageInstall(ctx, ici, ici.Status.Host, world.False(completed, "ClusterInstallationTimedOut", timedOut),
			world.True(failed, "ClusterInstallationTimedOut", timedOut), world.False(stopped, "ClusterInstallationTimedOut", timedOut))
	}
	if err := h.startSpoke(ctx, cd, spokes.Spec{Version: h.versionOf(ici.Spec.ImageSet), ControlPlane: 1}); err != nil {
		return err
	}
	h.useDisk(host)
	const succeeded = "Cluster installation has succeeded"
	err := h.reportImageInstall(ctx, ici, ici.Status.Host, world.True(completed, imageSucceeded, succeeded),
		world.False(failed, imageSucceeded, succeeded), world.True(stopped, imageSucceeded, succeeded))
	if err == nil {
		h.Record.Note(ici.Namespace, installCompleted)
	}
	return err
}

func (h *hub) reportImageInstall(
	ctx context.Context, ici *world.ImageClusterInstall, host *world.Ref, conditions ...metav1.Condition,
) error {
	status := ici.Status
	status.Host, status.Conditions = host, status.Conditions.With(conditions...)
	return engine.SetStatus(ctx, h.ImageClusterInstalls, ici, ici.Status, status)
}
