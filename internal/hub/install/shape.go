package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ShapeOf tells from a site's objects whether the hub is to install it, import it, or both.
func ShapeOf(objects []render.Object) wire.Shape {
	has := func(kinds ...contract.ObjectKind) bool {
		return slices.ContainsFunc(objects, func(o render.Object) bool { return slices.Contains(kinds, o.Ref().ObjectKind) })
	}
	installs := has(kube.ClusterDeployment, kube.AgentClusterInstall, kube.ImageClusterInstall)
	switch imports := has(kube.ManagedCluster); {
	case installs == imports || has(kube.ClusterInstance):
		return wire.ShapeWhole
	case installs:
		return wire.ShapeUnimported
	default:
		return wire.ShapeImported
	}
}

// rendersNoCluster reports whether the SiteConfig operator has rendered a site, and made no ManagedCluster for it.
func rendersNoCluster(ctx context.Context, hub kube.Reader, site string) (bool, error) {
	instance, err := kube.InstanceOf(ctx, hub, site)
	if instance == nil {
		return false, err
	}
	rendered := func(kind contract.ObjectKind) bool {
		return slices.ContainsFunc(instance.Instance.Rendered, func(at contract.ObjectRef) bool { return at.ObjectKind == kind })
	}
	return !instance.Instance.Behind && rendered(kube.ClusterDeployment) && !rendered(kube.ManagedCluster), nil
}

// judgeJoin is for a cluster that was installed elsewhere. Nothing shows that it exists until it has joined.
func (o installObjects) judgeJoin(site string) wire.Install {
	switch {
	case o.cluster == nil:
		return wire.Install{Stage: wire.StageAbsent, Message: kube.ClusterRef(site).String() + " does not exist"}
	case o.cluster.Configured() || o.cluster.Condition("ManagedClusterJoined").IsTrue() || o.cluster.Availability().IsTrue():
		return o.judgeImport(site)
	}
	const text = "waiting for the cluster to be imported, by the Secret %s/auto-import-secret or by hand: %s"
	why := cmp.Or(o.cluster.Condition("ManagedClusterImportSucceeded").Message, "it has not joined")
	return wire.Install{Stage: wire.StagePreparing, Message: fmt.Sprintf(text, site, why)}
}

// judgeProvision is for a cluster that Hive installs by itself, as it does in a cloud.
func (o installObjects) judgeProvision() wire.Install {
	if stopped := o.deployment.Condition("ProvisionStopped"); stopped.IsTrue() {
		why := cmp.Or(o.deployment.Condition("ProvisionFailed").Message, stopped.Message)
		return wire.Install{Stage: wire.StageFailed, Message: "Hive has given the install up: " + why}
	}
	says := cmp.Or(o.deployment.Condition("Provisioned").Message, "it has not started")
	return wire.Install{Stage: wire.StageInstalling, Message: "waiting for Hive to install the cluster: " + says}
}
