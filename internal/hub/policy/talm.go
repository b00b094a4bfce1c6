package policy

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const talmDeployment = "cluster-group-upgrades-controller-manager"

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
