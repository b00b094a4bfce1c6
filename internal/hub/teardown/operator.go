package teardown

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func isInstance(r *kube.Record) bool { return r.Kind == kube.ClusterInstance }

// withRendered adds to a site's own objects the install objects that the SiteConfig operator made of its ClusterInstance.
// The operator would delete the hosts before the cluster is detached, and leaves everything if it is paused, absent or forced.
func withRendered(ctx context.Context, hub *kube.Client, ledger *store.Ledger, owned []*kube.Record) ([]*kube.Record, error) {
	if ledger.Renderer != wire.RendererOperator && !slices.ContainsFunc(owned, isInstance) {
		return owned, nil
	}
	site := ledger.Unit.Name
	for _, kind := range kube.InstallKinds {
		add := func(live *unstructured.Unstructured) {
			if _, ours := kube.OwnerOf(live); !ours && strings.HasPrefix(live.GetLabels()[kube.LabelInstanceOwner], site+"_") {
				owned = append(owned, kube.RecordOf(kind, live))
			}
		}
		if kind != kube.ManagedCluster {
			if err := hub.Each(ctx, kind, site, kube.LabelInstanceOwner, add); kube.IgnoreMissingAPI(err) != nil {
				return nil, err
			}
		} else if cluster, err := hub.Lookup(ctx, kube.ClusterRef(site)); err != nil {
			return nil, err
		} else if cluster != nil {
			add(cluster)
		}
	}
	return owned, nil
}

// deleteInstance keeps the operator from creating anything again, and does not wait for it. The ledger then tells what is the site's.
func (t *Teardown) deleteInstance(ctx context.Context, instance *kube.Record) error {
	_, err := store.Amend(ctx, t.hub, t.owner, (*store.Ledger).TearsDown, func(l *store.Ledger) { l.Renderer = wire.RendererOperator })
	if err != nil {
		return err
	}
	return t.hub.DeleteIfUnchanged(ctx, instance)
}

// helpOperator says why the operator does not let go of a deleted ClusterInstance. It ends a pause whose cause is gone.
func (t *Teardown) helpOperator(ctx context.Context, instance *kube.Record) (obstacle string, err error) {
	live, err := t.hub.Fetch(ctx, instance.Ref())
	if live == nil {
		return "", err
	}
	runs, err := t.hub.OperatorRuns(ctx, t.hub)
	if instance = kube.RecordOf(kube.ClusterInstance, live); err != nil || runs && !instance.Instance.Paused {
		return "", err
	}
	obstacle = "; " + install.OperatorObstacle(instance, runs)
	if !runs {
		return obstacle, nil
	}
	for _, m := range kube.MapsAt(live.Object, "status", "manifestsRendered") {
		rendered, err := t.hub.Lookup(ctx, kube.ManifestRef(m))
		if apierrors.IsForbidden(err) || rendered != nil && rendered.GetDeletionTimestamp() != nil {
			return obstacle, nil
		} else if err != nil {
			return "", err
		}
	}
	return "", kube.IgnoreGone(t.hub.Annotate(ctx, instance, kube.AnnotationInstancePaused, nil))
}
