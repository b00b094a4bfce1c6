// Package install plays the controllers that install, import and remove a site: the assisted and image-based installers,
// Hive, metal3 and ACM's import controller.
package install

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// The field managers that the real controllers write as.
const (
	assistedManager = "assisted-service"
	hiveManager     = "hive"
	imageManager    = "image-based-install-operator"
	importManager   = "controller"
	metal3Manager   = "baremetal-operator"
)

// The condition types that both installers report to Hive.
const (
	requirementsMet = "RequirementsMet"
	completed       = "Completed"
	failed          = "Failed"
	stopped         = "Stopped"
)

type hub struct {
	*world.World
	machines *machines
	// imports has the UID of the ManagedCluster for which each site was last imported, so that two hubs do not take turns for ever.
	imports sync.Map
}

// Register declares the controllers.
func Register(shared *world.Shared) {
	machines := &machines{last: map[string]occupant{}}
	for _, w := range shared.Hubs {
		h := &hub{World: w, machines: machines}
		h.register()
		if shared.Several() {
			machines.hosts = append(machines.hosts, hostIndex{h, w.Hosts.Index(addressesOf)})
			engine.Control(w.Hosts, "ztpsim", h.noteLiveTwice)
		}
	}
}

func (h *hub) register() {
	w := h.World
	control(h, w.Agents, assistedManager, h.reconcileAgent)
	control(h, w.AgentClusterInstalls, assistedManager, h.reconcileAgentInstall)
	control(h, w.ClusterDeployments, hiveManager, h.reconcileDeployment)
	control(h, w.Hosts, metal3Manager, h.reconcileHost)
	control(h, w.Hosts, assistedManager, h.reconcileHostAgent)
	control(h, w.HostImages, assistedManager, h.reconcileHostImage)
	control(h, w.ImageClusterInstalls, imageManager, h.reconcileImageInstall)
	control(h, w.InfraEnvs, assistedManager, h.reconcileInfraEnv)
	for _, c := range []*engine.Controller{
		engine.Control(w.ManagedClusters, importManager, h.reconcileCluster),
		engine.Control(w.Namespaces, importManager, h.reconcileClusterNamespace),
		w.NewController(assistedManager, h.reconcileSpoke),
	} {
		w.OnTouch(func(namespace string) { c.Wake(engine.Key{Name: namespace}) })
	}
}

// control wakes a controller for any change in an object's site. A pass reads only caches, so that costs little.
func control[T engine.Object](h *hub, table *engine.Table[T], manager string, reconcile func(context.Context, *engine.Pass, T) error) {
	c := engine.Control(table, manager, reconcile)
	h.OnTouch(func(namespace string) { engine.WakeAll(c, table.In(namespace)) })
}

// deploymentOf returns the ClusterDeployment that an install object names, if that names it in turn.
func (h *hub) deploymentOf(install *engine.Meta, spec world.InstallSpec) *world.ClusterDeployment {
	cd := h.ClusterDeployments.Get(install.Namespace, spec.ClusterDeployment.Name)
	if cd == nil || cd.Spec.Install.Kind != install.Kind || cd.Spec.Install.Name != install.Name {
		return nil
	}
	return cd
}

// agentInstallOf returns the AgentClusterInstall of a ClusterDeployment, or nil.
func (h *hub) agentInstallOf(cluster world.Ref) *world.AgentClusterInstall {
	cd := h.ClusterDeployments.Get(cluster.Namespace, cluster.Name)
	if cd == nil {
		return nil
	}
	return h.AgentClusterInstalls.Get(cd.Namespace, cd.Spec.Install.Name)
}

// claim gives an object a finalizer, and makes it go with its owner.
func claim(ctx context.Context, table engine.AnyTable, o, owner *engine.Meta, finalizer string) error {
	fields := engine.Fields{}
	if !o.HasFinalizer(finalizer) {
		fields["metadata.finalizers"] = append(slices.Clone(o.Finalizers), finalizer)
	}
	if !o.OwnedBy(owner) {
		fields["metadata.ownerReferences"] = append(slices.Clone(o.OwnerReferences), owner.AsOwner())
	}
	return table.Patch(ctx, o, fields)
}

// The functions below return the hub's message for a missing prerequisite, or "".

func (h *hub) missingPullSecret(namespace, name string) string {
	secret := h.Secrets.Get(namespace, name)
	if secret == nil {
		return fmt.Sprintf("failed to find secret %s: secrets %q not found", name, name)
	}
	if _, found := secret.Data[corev1.DockerConfigJsonKey]; !found {
		return fmt.Sprintf("secret %s did not contain key %s", name, corev1.DockerConfigJsonKey)
	}
	return ""
}

func (h *hub) missingImageSet(name string) string {
	if h.ClusterImageSets.Get("", name) == nil {
		return fmt.Sprintf("ClusterImageSet %s not found", name)
	}
	return ""
}

func (h *hub) missingConfigMap(namespace string, refs []world.Ref, single *world.Ref) string {
	if single != nil {
		refs = append([]world.Ref{*single}, refs...)
	}
	for _, ref := range refs {
		if h.ConfigMaps.Get(namespace, ref.Name) == nil {
			return fmt.Sprintf("configmaps %q not found", ref.Name)
		}
	}
	return ""
}
