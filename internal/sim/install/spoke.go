package install

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	installStarted   = "install started"
	installCompleted = "install completed"

	// fallbackVersion is for a release that is pinned by digest, in an image set whose name has no version either.
	fallbackVersion = "4.18.0"
)

var (
	versionInTag  = regexp.MustCompile(`:(\d+\.\d+\.\d+(?:-(?:ec|rc)\.\d+)?)[^/:]*$`)
	versionInName = regexp.MustCompile(`(\d+\.\d+)(\.\d+)?`)
)

func (h *hub) versionOf(imageSet world.Ref) string {
	if set := h.ClusterImageSets.Get("", imageSet.Name); set != nil {
		return releaseVersion(set.Spec.ReleaseImage, set.Name)
	}
	return releaseVersion("", imageSet.Name)
}

func releaseVersion(image, name string) string {
	image, _, _ = strings.Cut(image, "@")
	if match := versionInTag.FindStringSubmatch(image); match != nil {
		return match[1]
	}
	if match := versionInName.FindStringSubmatch(name); match != nil {
		return match[1] + cmp.Or(match[2], ".0")
	}
	return fallbackVersion
}

func metadataOf(cd *world.ClusterDeployment) world.ClusterMetadata {
	if cd.Spec.Metadata != nil {
		return *cd.Spec.Metadata
	}
	return world.ClusterMetadata{
		ClusterID: string(cd.UID), InfraID: string(cd.UID),
		Kubeconfig: world.Ref{Name: cd.Name + "-admin-kubeconfig"}, Password: world.Ref{Name: cd.Name + "-admin-password"},
	}
}

// beginInstall overwrites whatever ran on the site's hosts. The Stopped condition tells one attempt of an object from the next.
func (h *hub) beginInstall(ctx context.Context, install *engine.Meta, stopped metav1.Condition) error {
	h.machines.installers.Store(install.Namespace, h)
	h.Wipe(install.Namespace)
	return h.Record.CountInstall(ctx, install.Namespace, fmt.Sprint(install.UID, stopped.Reason, stopped.LastTransitionTime.Unix()))
}

func (h *hub) publishEarlyCredentials(
	ctx context.Context, table engine.AnyTable, install *engine.Meta, cd *world.ClusterDeployment,
) error {
	metadata := metadataOf(cd)
	// Whoever uses a kubeconfig too early reaches the hub itself, and is turned away.
	kubeconfig, err := world.Kubeconfig(h.Config, "not-installed-yet")
	if err != nil {
		return err
	}
	early := map[string][]byte{"kubeconfig": kubeconfig}
	if err := h.putSecret(ctx, cd.Namespace, &cd.Meta, metadata.Kubeconfig, early); err != nil {
		return err
	}
	return table.Patch(ctx, install, engine.Fields{"spec.clusterMetadata": metadata})
}

// startSpoke brings up a site's cluster, and publishes the credentials that reach it.
func (h *hub) startSpoke(ctx context.Context, cd *world.ClusterDeployment, spec spokes.Spec) error {
	site, metadata := cd.Namespace, metadataOf(cd)
	if err := h.Spokes.Add(site, spec); err != nil {
		return err
	}
	kubeconfig, _ := h.Spokes.Kubeconfig(site)
	if err := h.putSecret(ctx, cd.Namespace, &cd.Meta, metadata.Kubeconfig, map[string][]byte{"kubeconfig": kubeconfig}); err != nil {
		return err
	}
	login := map[string][]byte{"username": []byte("kubeadmin"), "password": []byte(rand.Text())}
	if err := h.putSecret(ctx, cd.Namespace, &cd.Meta, metadata.Password, login); err != nil {
		return err
	}
	h.SetRunning(site)
	return nil
}

func (h *hub) putSecret(ctx context.Context, site string, owner *engine.Meta, ref world.Ref, data map[string][]byte) error {
	if ref.Name == "" {
		return nil
	}
	if existing := h.Secrets.Get(site, ref.Name); existing != nil {
		return h.Secrets.Patch(ctx, existing, engine.Fields{"data": data})
	}
	secret := &world.Secret{Meta: engine.Named(site, ref.Name), Data: data}
	secret.OwnerReferences = []metav1.OwnerReference{owner.AsOwner()}
	return h.Secrets.Put(ctx, secret)
}

// reconcileSpoke passes faults on to a site's cluster. It also starts the cluster of a site that was installed before this
// process began, and stops one that every hub has forgotten.
func (h *hub) reconcileSpoke(ctx context.Context, p *engine.Pass) error {
	site := p.Key.Name
	deployments, cluster := h.ClusterDeployments.In(site), h.ManagedClusters.Get("", site)
	running := h.Running(site)
	installer, installed := h.machines.installers.Load(site)
	switch {
	case running && !slices.ContainsFunc(h.Hubs, func(w *world.World) bool { return knows(w, site) }):
		h.machines.installers.Delete(site)
		h.Wipe(site)
	case running:
		for _, event := range h.Spokes.TakeEvents(site) {
			h.Record.Note(site, event)
		}
		h.Spokes.SetOffline(site, !h.Online(site) || h.Rebooting(site))
		h.passFaults(site)
	case installed && installer != h:
		// Another hub is installing over the cluster that this one knows.
	case len(deployments) > 0 && deployments[0].Spec.Installed && !deployments[0].Deleting():
		return h.startSpoke(ctx, deployments[0], h.specOfInstalled(deployments[0], cluster))
	case len(deployments) == 0 && cluster != nil && !cluster.Deleting() &&
		(h.Secrets.Get(site, autoImportSecret) != nil || cluster.Status.Conditions.Holds(imported)):
		return h.startForeignSpoke(ctx, cluster)
	}
	return nil
}

func knows(w *world.World, site string) bool {
	return len(w.ClusterDeployments.In(site)) > 0 || w.ManagedClusters.Get("", site) != nil
}

func (h *hub) passFaults(site string) {
	annotations, found := map[string]string{}, false
	for _, w := range h.Hubs {
		if namespace := w.Namespaces.Get("", site); namespace != nil {
			maps.Copy(annotations, namespace.Annotations)
			found = true
		}
	}
	if !found {
		return
	}
	if err := h.Spokes.SetFaults(site, annotations); err != nil {
		h.Log.Warn("no such fault: see docs/sandbox.md", zap.String("site", site), zap.Error(err))
	}
}

// startForeignSpoke brings up a cluster that was installed elsewhere, and publishes its kubeconfig as its administrator would.
func (h *hub) startForeignSpoke(ctx context.Context, cluster *world.ManagedCluster) error {
	site := cluster.Name
	spec := spokes.Spec{Version: releaseVersion(":"+cluster.Labels[versionLabel], fallbackVersion), ControlPlane: 1}
	if err := h.Spokes.Add(site, spec); err != nil {
		return err
	}
	kubeconfig, _ := h.Spokes.Kubeconfig(site)
	ref := world.Ref{Name: site + "-admin-kubeconfig"}
	if err := h.putSecret(ctx, site, &cluster.Meta, ref, map[string][]byte{"kubeconfig": kubeconfig}); err != nil {
		return err
	}
	h.SetRunning(site)
	return nil
}

func (h *hub) specOfInstalled(cd *world.ClusterDeployment, cluster *world.ManagedCluster) spokes.Spec {
	spec := spokes.Spec{Version: fallbackVersion, ControlPlane: 1}
	if aci := h.AgentClusterInstalls.Get(cd.Namespace, cd.Spec.Install.Name); aci != nil {
		spec = h.specOf(aci)
	} else if ici := h.ImageClusterInstalls.Get(cd.Namespace, cd.Spec.Install.Name); ici != nil {
		spec.Version = h.versionOf(ici.Spec.ImageSet)
	}
	if cluster != nil && cluster.Labels[versionLabel] != "" {
		spec.Version = releaseVersion(":"+cluster.Labels[versionLabel], spec.Version)
	}
	return spec
}
