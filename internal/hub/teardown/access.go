package teardown

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// revokeAccess deletes ztpflow's account on a site's cluster, and its role. It does not wait: the ManifestWork stays until the
// cluster has answered or is detached, and it may never answer.
func revokeAccess(ctx context.Context, hub *kube.Client, site string) error {
	for _, kind := range []contract.ObjectKind{kube.ManagedAccount, kube.ManifestWork} {
		found, err := hub.Get(ctx, kube.AccessRef(kind, site))
		if found != nil {
			err = hub.DeleteIfUnchanged(ctx, found)
		} else if apierrors.IsForbidden(err) {
			continue // Whoever may not read these has not made them.
		}
		if kube.IgnoreMissingAPI(err) != nil {
			return err
		}
	}
	return nil
}
