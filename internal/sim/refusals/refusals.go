// Package refusals rejects the writes that the admission webhooks of an ACM hub reject, with the same messages.
package refusals

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

// Write is a change to an object's main resource. Old is nil for a creation, and New for a deletion.
type Write struct {
	Old, New *unstructured.Unstructured
}

func (w Write) isUpdate() bool { return w.Old != nil && w.New != nil }

// Webhook guards one kind.
type Webhook struct {
	// Name is the name of the real webhook, which API servers quote in a refusal.
	Name string
	Kind kinds.Kind
	// Check returns nil for a write that is allowed.
	Check func(context.Context, Write) *metav1.Status
}

// Webhooks returns the hub's webhooks.
func Webhooks(client kubernetes.Interface) []Webhook {
	namespaces, deployments := client.CoreV1().Namespaces(), client.AppsV1().Deployments(metav1.NamespaceAll)
	return []Webhook{
		{"clusterdeploymentvalidators.admission.hive.openshift.io", kinds.ClusterDeployment, checkClusterDeployment},
		{"agentclusterinstallvalidators.admission.agentinstall.openshift.io", kinds.AgentClusterInstall, checkAgentClusterInstall},
		{"infraenvvalidators.admission.agentinstall.openshift.io", kinds.InfraEnv, checkInfraEnv},
		{"baremetalhost.metal3.io", kinds.BareMetalHost, checkBareMetalHost},
		{"imageclusterinstalls.extensions.hive.openshift.io", kinds.ImageClusterInstall, checkImageClusterInstall},
		{"managedclustervalidators.admission.cluster.open-cluster-management.io", kinds.ManagedCluster, checkManagedCluster(namespaces)},
		{"policy.open-cluster-management.io.webhook", kinds.Policy, checkPolicy},
		{"clusterinstances.siteconfig.open-cluster-management.io", kinds.ClusterInstance, checkClusterInstance(deployments)},
	}
}

func badRequest(message string) *metav1.Status {
	return &apierrors.NewBadRequest(message).ErrStatus
}

func forbidden(format string, args ...any) *metav1.Status {
	return &metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
		Message: fmt.Sprintf(format, args...),
	}
}

func groupKind(k kinds.Kind) schema.GroupKind {
	return schema.GroupKind{Group: k.Group, Kind: k.Name}
}
