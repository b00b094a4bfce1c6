package spoke

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// Kubeconfig returns a site's admin kubeconfig. It is read anew each time, since the installer
// rewrites it, and must never reach a log or a workflow's history.
func Kubeconfig(ctx context.Context, hub *kube.Client, site string) ([]byte, error) {
	at := kube.DeploymentRef(site)
	deployment, err := hub.Fetch(ctx, at)
	if deployment == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s does not exist", at))
	}
	name := kube.StringAt(deployment.Object, "spec", "clusterMetadata", "adminKubeconfigSecretRef", "name")
	if name == "" {
		return nil, fmt.Errorf("%s names no admin kubeconfig yet", at)
	}
	at = kube.Ref(kube.Secret, site, name)
	secret, err := hub.Fetch(ctx, at)
	if secret == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s does not exist", at))
	}
	kubeconfig, err := base64.StdEncoding.DecodeString(kube.StringAt(secret.Object, "data", "kubeconfig"))
	if err != nil || len(kubeconfig) == 0 {
		return nil, fmt.Errorf("%s has no key kubeconfig", at)
	}
	return kubeconfig, nil
}
