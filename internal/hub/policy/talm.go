package policy

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const (
	talmDeployment = "cluster-group-upgrades-controller-manager"
	// InstallNamespace is where TALM keeps a ClusterGroupUpgrade for each new cluster, under the cluster's name.
	InstallNamespace = "ztp-install"
)

// RunsTALM reports whether TALM's controller is on the hub. Its CRD alone proves nothing, since
// uninstalling an operator leaves that behind.
func RunsTALM(ctx context.Context, hub *kube.Client) (bool, error) {
	if _, err := hub.APIs.Refresh(ctx, kube.ClusterGroupUpgrade); err != nil {
		return false, kube.IgnoreMissingAPI(err)
	}
	deployments, err := hub.ListMetadata(ctx, kube.Deployment, metav1.NamespaceAll, "")
	if kube.IgnoreMissingAPI(err) != nil {
		return false, fmt.Errorf("look for TALM (or set --talm to on or off): %w", err)
	}
	for _, deployment := range deployments {
		if !strings.HasPrefix(deployment.Name, talmDeployment) {
			continue
		}
		whole, err := hub.Fetch(ctx, deployment.Ref())
		if err != nil {
			return false, err
		}
		if whole != nil && kube.ValueAt(whole.Object, "spec", "replicas") != int64(0) {
			return true, nil
		}
	}
	return false, nil
}

// PreCacheImage returns the image of TALM's pre-caching job, or "". TALM may be scaled down. The image runs privileged on the
// sites, so it is taken only from a namespace that no ordinary user of the hub can make.
func PreCacheImage(ctx context.Context, hub *kube.Client) (string, error) {
	deployments, err := hub.ListMetadata(ctx, kube.Deployment, metav1.NamespaceAll, "")
	for _, deployment := range deployments {
		if !strings.HasPrefix(deployment.Name, talmDeployment) || !strings.HasPrefix(deployment.Namespace, "openshift-") {
			continue
		}
		whole, err := hub.Fetch(ctx, deployment.Ref())
		if whole == nil {
			return "", err
		}
		for _, container := range kube.MapsAt(whole.Object, "spec", "template", "spec", "containers") {
			for _, variable := range kube.MapsAt(container, "env") {
				if variable["name"] == "PRECACHE_IMG" {
					return kube.StringAt(variable, "value"), nil
				}
			}
		}
	}
	return "", kube.IgnoreMissingAPI(err)
}

// GroupUpgradeRef names the ClusterGroupUpgrade by which TALM configures a site.
func GroupUpgradeRef(site string) contract.ObjectRef {
	return kube.Ref(kube.ClusterGroupUpgrade, InstallNamespace, site)
}

// TimedOut reports whether TALM has given a ClusterGroupUpgrade up. It never takes one up again.
func TimedOut(upgrade *kube.Record) bool { return upgrade.Condition("Succeeded").Reason == "TimedOut" }

// UnderTALM says how far TALM is with a site, by its ClusterGroupUpgrade, which may be nil.
func UnderTALM(site string, upgrade *kube.Record) string {
	const waiting = "TALM runs on this hub and enforces the site's policies; waiting for it to label the cluster ztp-done"
	at := GroupUpgradeRef(site)
	if upgrade == nil {
		return fmt.Sprintf("%s; it has not made %s yet", waiting, at)
	}
	if TimedOut(upgrade) {
		return fmt.Sprintf("TALM has stopped enforcing the site's policies, since %s has timed out (%s); "+
			"`ztpflow site policies %s` shows which do not comply, and `ztpflow site retry %[3]s` has TALM start again",
			at, upgrade.Condition("Succeeded").Message, site)
	}
	for _, name := range []string{"ClustersSelected", "Validated", "Progressing"} {
		if c := upgrade.Condition(name); c.IsFalse() && c.Reason != "Completed" {
			return fmt.Sprintf("waiting for TALM to label the cluster ztp-done, but it is not enforcing: %s says: %s", at, c.Message)
		}
	}
	return waiting
}
