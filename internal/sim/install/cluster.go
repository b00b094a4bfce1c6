package install

import (
	"bytes"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	accepted = "HubAcceptedManagedCluster"
	imported = "ManagedClusterImportSucceeded"

	unreachable = "cluster.open-cluster-management.io/unreachable"
	holdImport  = "import"

	autoImportSecret = "auto-import-secret"
	immediateImport  = "import.open-cluster-management.io/immediate-import"
	// missedLeases is how many steps the hub goes on taking a silent cluster to be available.
	missedLeases = 5
)

var clusterFinalizers = []string{
	"cluster.open-cluster-management.io/api-resource-cleanup",
	"cluster.open-cluster-management.io/resource-cleanup",
	"managedcluster-import-controller.open-cluster-management.io/cleanup",
	"managedcluster-import-controller.open-cluster-management.io/manifestwork-cleanup",
}

// reconcileCluster imports an installed cluster, follows its lease, and detaches it.
func (h *hub) reconcileCluster(ctx context.Context, p *engine.Pass, mc *world.ManagedCluster) error {
	if mc.Deleting() {
		return h.detachCluster(ctx, p, mc)
	}
	if err := h.ensureClusterNamespace(ctx, mc); err != nil {
		return err
	}
	if _, known := h.Klusterlet(mc.Name); !known && mc.Status.Conditions.Holds(world.Available) {
		// The cluster joined this hub before this process began.
		h.EditKlusterlet(mc.Name, func(k *world.Klusterlet) { k.Hub = h.World })
	}
	if h.importAgain(mc) {
		return h.ManagedClusters.Patch(ctx, mc, engine.Annotations(map[string]string{immediateImport: "Completed"}))
	}
	status := mc.Status
	status.Conditions = h.withLease(p, mc, status.Conditions.With(h.importConditions(p, mc)...))
	status.Claims = h.claimsOf(p, mc)
	if fields := h.hubFields(mc); len(fields) > 0 {
		return h.ManagedClusters.Patch(ctx, mc, fields)
	}
	if err := engine.SetStatus(ctx, h.ManagedClusters, mc, mc.Status, status); err != nil {
		return err
	}
	if status.Conditions.Holds(world.Joined) && !mc.Status.Conditions.Holds(world.Joined) {
		h.Record.Note(mc.Name, "imported")
		if secret := h.Secrets.Get(mc.Name, autoImportSecret); secret != nil {
			return h.Secrets.Delete(ctx, secret)
		}
	}
	return nil
}

// importable reports whether the hub has a way into a cluster: its ClusterDeployment, or else a Secret.
func (h *hub) importable(mc *world.ManagedCluster, cd *world.ClusterDeployment) bool {
	if mc.ImportDisabled() {
		return false
	}
	if cd == nil {
		return h.Secrets.Get(mc.Name, autoImportSecret) != nil && h.Running(mc.Name)
	}
	return cd.Spec.Installed && !cd.Deleting()
}

// opens reports whether the admin kubeconfig that this hub has, of several, is the cluster's.
func (h *hub) opens(site string, cd *world.ClusterDeployment) bool {
	if !h.Several() || cd == nil {
		return true
	}
	secret := h.Secrets.Get(site, metadataOf(cd).Kubeconfig.Name)
	kubeconfig, running := h.Spokes.Kubeconfig(site)
	return running && secret != nil && bytes.Equal(secret.Data["kubeconfig"], kubeconfig)
}

// importOnce points a cluster's klusterlet at this hub, whichever it had.
func (h *hub) importOnce(mc *world.ManagedCluster) {
	if last, _ := h.imports.Load(mc.Name); last != mc.UID && h.ApplyImport(mc.Name) {
		h.imports.Store(mc.Name, mc.UID)
	}
}

// importAgain does so on request, and reports whether it has.
func (h *hub) importAgain(mc *world.ManagedCluster) bool {
	cd := h.ClusterDeployments.Get(mc.Name, mc.Name)
	return h.Several() && mc.Annotated(immediateImport) && mc.Annotations[immediateImport] == "" &&
		h.importable(mc, cd) && h.Online(mc.Name) && h.opens(mc.Name, cd) && h.ApplyImport(mc.Name)
}

// hubFields returns the finalizers, labels and taints that the hub has yet to write.
func (h *hub) hubFields(mc *world.ManagedCluster) engine.Fields {
	fields := engine.Fields{}
	if missing := slices.DeleteFunc(slices.Clone(clusterFinalizers), mc.HasFinalizer); len(missing) > 0 {
		fields["metadata.finalizers"] = slices.Concat(mc.Finalizers, missing)
	}
	labels := hubLabels(mc)
	if maps.DeleteFunc(labels, func(name, value string) bool { return mc.Labels[name] == value }); len(labels) > 0 {
		fields["metadata.labels"] = labels
	}
	taints := slices.DeleteFunc(slices.Clone(mc.Spec.Taints), func(t world.Taint) bool { return t.Key == unreachable })
	if !mc.Status.Conditions.Holds(world.Available) {
		taints = append(taints, world.Taint{Key: unreachable, Effect: "NoSelect", Added: metav1.Now()})
	}
	if len(taints) != len(mc.Spec.Taints) {
		fields["spec.taints"] = slices.Concat(taints) // Nil when empty, which removes the field.
	}
	return fields
}

func (h *hub) importConditions(p *engine.Pass, mc *world.ManagedCluster) []metav1.Condition {
	if !mc.Spec.Accepted {
		return []metav1.Condition{world.False(accepted, "HubClusterAdminDenied", "Denied by hub cluster admin")}
	}
	conditions := []metav1.Condition{world.True(accepted, "HubClusterAdminAccepted", "Accepted by hub cluster admin")}
	cd := h.ClusterDeployments.Get(mc.Name, mc.Name)
	switch {
	case mc.Status.Conditions.Holds(world.Joined):
		return conditions
	case mc.Status.Conditions.Holds(imported) && h.Online(mc.Name):
		return append(conditions, world.True(world.Joined, world.Joined, "Managed cluster joined"))
	case h.Several() && h.Heard(mc.Name):
		// The klusterlet has registered, after an import or by its own choice.
	case !h.importable(mc, cd) || h.Fault(mc.Name, world.FaultHold) == holdImport:
		return append(conditions, world.False(imported, "ManagedClusterWaitForImporting", "Wait for importing"))
	case !h.Online(mc.Name):
		const message = "Try to import managed cluster, error: connection refused"
		return append(conditions, world.False(imported, "ManagedClusterImportFailed", message))
	case !h.opens(mc.Name, cd):
		return append(conditions,
			world.False(imported, "ManagedClusterImportFailed", "Try to import managed cluster, error: Unauthorized"))
	case h.Several():
		h.importOnce(mc)
		fallthrough
	case !p.Waited("import", 1):
		const message = "Importing resources are applied, wait for resources be available"
		return append(conditions, world.False(imported, "ManagedClusterImporting", message))
	}
	return append(conditions, world.True(imported, "ManagedClusterImported", "Import succeeded"))
}

func (h *hub) withLease(p *engine.Pass, mc *world.ManagedCluster, conditions world.Conditions) world.Conditions {
	switch {
	case !conditions.Holds(world.Joined):
		return conditions
	case h.Heard(mc.Name) && mc.Spec.Accepted && !h.Rebooting(mc.Name):
		return conditions.With(world.True(world.Available, "ManagedClusterAvailable", "Managed cluster is available"))
	case conditions.Holds(world.Available) && (h.Rebooting(mc.Name) || p.Waited("lease", missedLeases)):
		const message = "Registration agent stopped updating its lease."
		return conditions.With(world.Unknown(world.Available, "ManagedClusterLeaseUpdateStopped", message))
	}
	return conditions
}

// detachCluster needs the spoke's help for as long as it takes the spoke to be available.
func (h *hub) detachCluster(ctx context.Context, p *engine.Pass, mc *world.ManagedCluster) error {
	if !slices.ContainsFunc(clusterFinalizers, mc.HasFinalizer) {
		return nil
	}
	status := mc.Status
	status.Conditions = h.withLease(p, mc, status.Conditions)
	forced := !status.Conditions.Holds(world.Available) || !mc.Spec.Accepted
	event, condition := "detached", world.False(imported, "ManagedClusterDetaching", "The managed cluster is being detached now")
	if forced {
		const message = "The managed cluster is being detached by force"
		event, condition = "force-detached", world.False(imported, "ManagedClusterForceDetaching", message)
	}
	status.Conditions = status.Conditions.With(condition)
	if !forced && !h.Heard(mc.Name) || h.Stuck(mc) || !p.Waited(event, 2) {
		return engine.SetStatus(ctx, h.ManagedClusters, mc, mc.Status, status)
	}
	if err := h.ManagedClusters.RemoveFinalizers(ctx, mc, clusterFinalizers...); err != nil {
		return err
	}
	if !forced {
		h.RemoveKlusterlet(mc.Name)
	}
	h.Record.NoteAfter(mc, mc.Name, event)
	return nil
}
