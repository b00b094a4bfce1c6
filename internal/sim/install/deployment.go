package install

import (
	"context"
	"strconv"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	hiveFinalizer       = "hive.openshift.io/deprovision"
	deploymentFinalizer = "clusterdeployments.agent-install.openshift.io/ai-deprovision"
)

// paused reports whether Hive leaves a ClusterDeployment alone. The assisted installer only holds the start of its install.
func paused(cd *world.ClusterDeployment) bool {
	paused, _ := strconv.ParseBool(cd.Annotations["hive.openshift.io/reconcile-pause"])
	return paused
}

// hiveFinalizers are those that Hive now adds and removes.
func hiveFinalizers(cd *world.ClusterDeployment) []string {
	if paused(cd) {
		return nil
	}
	return []string{hiveFinalizer}
}

// reconcileDeployment mirrors an install on its ClusterDeployment and, as Hive does, writes the spec when it succeeds.
func (h *hub) reconcileDeployment(ctx context.Context, p *engine.Pass, cd *world.ClusterDeployment) error {
	switch {
	case cd.Deleting():
		return h.deleteDeployment(ctx, p, cd)
	case cd.Spec.Install.Kind == kinds.AgentClusterInstall.Name && !cd.HasFinalizer(deploymentFinalizer):
		return h.ClusterDeployments.AddFinalizers(ctx, cd, append(hiveFinalizers(cd), deploymentFinalizer)...)
	case paused(cd):
		return nil
	case !cd.HasFinalizer(hiveFinalizer):
		return h.ClusterDeployments.AddFinalizers(ctx, cd, hiveFinalizer)
	}
	install := h.installConditions(cd)
	if install.Holds(completed) && !cd.Spec.Installed && p.Waited("installed", 1) {
		return h.ClusterDeployments.Patch(ctx, cd, engine.Fields{"spec.installed": true, "spec.clusterMetadata": metadataOf(cd)})
	}
	status := cd.Status
	status.Conditions = mirror(status.Conditions, install, cd.Spec.Installed)
	return engine.SetStatus(ctx, h.ClusterDeployments, cd, cd.Status, status)
}

func (h *hub) installConditions(cd *world.ClusterDeployment) world.Conditions {
	if aci := h.AgentClusterInstalls.Get(cd.Namespace, cd.Spec.Install.Name); aci != nil && aci.Kind == cd.Spec.Install.Kind {
		return aci.Status.Conditions
	}
	if ici := h.ImageClusterInstalls.Get(cd.Namespace, cd.Spec.Install.Name); ici != nil && ici.Kind == cd.Spec.Install.Kind {
		return ici.Status.Conditions
	}
	return nil
}

func mirror(own, install world.Conditions, installed bool) world.Conditions {
	if install == nil {
		return own
	}
	for _, name := range []string{requirementsMet, completed, failed, stopped} {
		if condition := install.Get(name); condition.Type != "" {
			condition.Type = "ClusterInstall" + name
			own = own.With(condition)
		}
	}
	notStopped := world.False("ProvisionStopped", "ProvisionNotStopped", "Provision is not stopped")
	switch {
	case installed:
		return own.With(world.True("Provisioned", "Provisioned", "Cluster is provisioned"), notStopped)
	case install.Holds(stopped) && !install.Holds(completed):
		return own.With(world.False("Provisioned", "ProvisionStopped", "Provisioning failed terminally"),
			world.True("ProvisionStopped", "InstallAttemptsLimitReached", "Install attempts limit reached"))
	}
	return own.With(world.False("Provisioned", "Provisioning", "Cluster is being provisioned"), notStopped)
}

func (h *hub) deleteDeployment(ctx context.Context, p *engine.Pass, cd *world.ClusterDeployment) error {
	aci := h.AgentClusterInstalls.Get(cd.Namespace, cd.Spec.Install.Name)
	if aci == nil || !cd.HasFinalizer(deploymentFinalizer) {
		return h.Release(ctx, p, h.ClusterDeployments, cd, append(hiveFinalizers(cd), deploymentFinalizer)...)
	}
	if err := h.AgentClusterInstalls.Delete(ctx, aci); err != nil {
		return err
	}
	return h.Release(ctx, p, h.ClusterDeployments, cd, hiveFinalizers(cd)...)
}
