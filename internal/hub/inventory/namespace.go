package inventory

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ReasonToKeep says why a unit's deprovision must leave a namespace, or "" if it may go.
func ReasonToKeep(ctx context.Context, hub *kube.Client, id contract.UnitID, name string) (string, error) {
	at := kube.NamespaceRef(name)
	namespace, err := hub.Get(ctx, at)
	if namespace == nil {
		return "", err
	}
	if name == contract.Namespace {
		return at.String() + " stays, since it holds the ledgers", nil
	}
	if namespace.Owner != id && namespace.Owner != (contract.UnitID{}) {
		return fmt.Sprintf("%s stays, since it belongs to %s", at, namespace.Owner), nil
	}
	contents, _, err := Contents(ctx, hub, name)
	if err != nil {
		return "", err
	}
	ledger, err := store.ReadLedger(ctx, hub, id)
	if err != nil {
		return "", err
	}
	// What the SiteConfig operator rendered goes with the unit's ClusterInstance, or after it.
	operated := ledger.Renderer == wire.RendererOperator && name == id.Name ||
		slices.ContainsFunc(contents, func(r *kube.Record) bool { return r.Kind == kube.ClusterInstance && r.Owner == id })
	for _, record := range contents {
		ours := record.Owner != contract.UnitID{}
		// The confirmation named this unit, and not a cluster or a host that somebody else keeps here.
		otherCluster := !ours && !operated && (record.Kind == kube.ClusterDeployment || record.Kind == kube.Host)
		if ours && record.Owner != id {
			return fmt.Sprintf("%s stays, since it holds %s of %s", at, record.Ref(), record.Owner), nil
		} else if otherCluster {
			return fmt.Sprintf("%s stays, since it holds %s", at, record.Ref()), nil
		}
	}
	if namespace.Retained() {
		return fmt.Sprintf("%s stays, since it has the annotation %s", at, kube.AnnotationRetainNamespace), nil
	}
	return "", nil
}

// Contents lists what lies in a namespace, and counts the kinds that we may not list.
func Contents(ctx context.Context, hub *kube.Client, namespace string) (records []*kube.Record, unlisted int, err error) {
	kinds, err := hub.APIs.NamespacedKinds()
	if err != nil {
		return nil, 0, err
	}
	slices.SortFunc(kinds, func(a, b contract.ObjectKind) int {
		return slices.Compare([]string{a.Kind, a.APIVersion}, []string{b.Kind, b.APIVersion})
	})
	var forbidden atomic.Int32
	records, err = listEach(kinds, func(kind contract.ObjectKind) ([]*kube.Record, error) {
		found, err := hub.ListMetadata(ctx, kind, namespace, "")
		if apierrors.IsForbidden(err) {
			forbidden.Add(1)
			return nil, nil
		}
		return found, err
	})
	return records, int(forbidden.Load()), err
}

func RetainNamespace(ctx context.Context, hub *kube.Client, name string) error {
	namespace, err := hub.Get(ctx, kube.NamespaceRef(name))
	if namespace == nil || namespace.Retained() {
		return err
	}
	return hub.Annotate(ctx, namespace, kube.AnnotationRetainNamespace, new("true"))
}

// RetainForReinstall keeps a site's namespace and secrets through the teardown of a reinstall. The hub would
// delete the first once the cluster is gone, and a BMC Secret with the host that owns it.
func RetainForReinstall(ctx context.Context, hub *kube.Client, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		namespace, err := hub.Get(ctx, kube.NamespaceRef(name))
		if namespace == nil {
			return err
		}
		if _, retained := namespace.Annotations[kube.AnnotationRetainNamespace]; !retained {
			if err := hub.Annotate(ctx, namespace, kube.AnnotationRetainNamespace, new(kube.RetainedForReinstall)); err != nil {
				return err
			}
		}
		secrets, err := hub.ListMetadata(ctx, kube.Secret, name, "")
		for _, secret := range secrets {
			if err := addOwner(ctx, hub, secret.Name, namespace); err != nil {
				return err
			}
		}
		return err
	})
}

// addOwner gives a host's Secret an owner that stays. Taking the host's reference away would not
// do, since metal3 puts it back.
func addOwner(ctx context.Context, hub *kube.Client, name string, namespace *kube.Record) error {
	secret, err := hub.Fetch(ctx, kube.Ref(kube.Secret, namespace.Name, name))
	if secret == nil {
		return err
	}
	owners := secret.GetOwnerReferences()
	if !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.Kind == kube.Host.Kind }) ||
		slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == namespace.UID }) {
		return nil
	}
	lasting := metav1.OwnerReference{APIVersion: "v1", Kind: kube.Namespace.Kind, Name: namespace.Name, UID: namespace.UID}
	patch := kube.MetadataPatch{ResourceVersion: secret.GetResourceVersion(), OwnerReferences: append(owners, lasting)}
	return hub.Patch(ctx, kube.RecordOfMetadata(kube.Secret, secret), patch)
}

// EndRetentionForReinstall lets the hub delete a namespace again that only a reinstall retained.
func EndRetentionForReinstall(ctx context.Context, hub *kube.Client, name string) error {
	namespace, err := hub.Get(ctx, kube.NamespaceRef(name))
	if namespace == nil || namespace.Annotations[kube.AnnotationRetainNamespace] != kube.RetainedForReinstall {
		return err
	}
	return hub.Annotate(ctx, namespace, kube.AnnotationRetainNamespace, nil)
}
