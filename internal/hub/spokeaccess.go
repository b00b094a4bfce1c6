package hub

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// Kubeconfig returns a site's admin kubeconfig. It is read anew each time, since the installer
// rewrites it, and must never reach a log or a workflow's history.
func (h *Hub) Kubeconfig(ctx context.Context, site string) ([]byte, error) {
	at := ref(kindClusterDeployment, site, site)
	deployment, err := h.fetch(ctx, at)
	if deployment == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s does not exist", at))
	}
	name := stringAt(deployment.Object, "spec", "clusterMetadata", "adminKubeconfigSecretRef", "name")
	if name == "" {
		return nil, fmt.Errorf("%s names no admin kubeconfig yet", at)
	}
	at = ref(kindSecret, site, name)
	secret, err := h.fetch(ctx, at)
	if secret == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s does not exist", at))
	}
	kubeconfig, err := base64.StdEncoding.DecodeString(stringAt(secret.Object, "data", "kubeconfig"))
	if err != nil || len(kubeconfig) == 0 {
		return nil, fmt.Errorf("%s has no key kubeconfig", at)
	}
	return kubeconfig, nil
}

// EnforcedSubscriptions returns the OLM Subscriptions that a policy is enforcing on a site right
// now. It reads the replica, where the hub's templates have been filled in.
func (h *Hub) EnforcedSubscriptions(ctx context.Context, site string, policy wire.PolicyRef) ([]types.NamespacedName, error) {
	replica, err := h.fetch(ctx, ref(kindPolicy, site, policy.Namespace+"."+policy.Name))
	if replica == nil || !strings.EqualFold(stringAt(replica.Object, "spec", "remediationAction"), "enforce") {
		return nil, err
	}
	var subscriptions []types.NamespacedName
	for _, template := range templatesOf(replica) {
		entries := mapsAt(template, "spec", "object-templates")
		if raw := stringAt(template, "spec", "object-templates-raw"); raw != "" {
			// Raw templates that only the spoke can expand are not YAML yet, and name nothing.
			_ = yaml.Unmarshal([]byte(raw), &entries)
		}
		for _, entry := range entries {
			object, _ := entry["objectDefinition"].(map[string]any)
			name := types.NamespacedName{Namespace: stringAt(object, "metadata", "namespace"), Name: stringAt(object, "metadata", "name")}
			if object["kind"] == "Subscription" && strings.HasPrefix(stringAt(object, "apiVersion"), "operators.coreos.com/") &&
				!strings.EqualFold(stringAt(entry, "complianceType"), "mustnothave") && name.Namespace != "" && name.Name != "" {
				subscriptions = appendNew(subscriptions, name)
			}
		}
	}
	return subscriptions, nil
}
