package hub

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
)

// UID returns that of the namespace kube-system. It cannot be deleted and no backup restores its
// UID, so it names one cluster for life. A sandbox may have only the namespace default.
func (h *Hub) UID(ctx context.Context) (string, error) {
	namespaces := h.metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	namespace, err := namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		namespace, err = namespaces.Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	}
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// HasLedgerOf reports whether the hub has the ledger of any of the units, in the given incarnation.
func (h *Hub) HasLedgerOf(ctx context.Context, incarnations map[contract.UnitID]string) (bool, error) {
	ledgers, err := h.allLedgers(ctx)
	for _, ledger := range ledgers {
		if incarnation, ok := incarnations[ledger.Unit]; ok && incarnation == ledger.Incarnation {
			return true, nil
		}
	}
	return false, err
}

// unreachable says why a hub did not tell its UID, and what to do.
func unreachable(server string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the hub %s refuses our token; renew the kubeconfig or its token file, which needs no restart", server)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the hub %s refuses our token (%w); renew it, or run 'ztpflow doctor' for the rights that it lacks", server, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the hub %s does not answer within %s; check its API server, and the way there", server, checkTimeout)
	default:
		return fmt.Errorf("the hub %s does not answer (%w); check its API server, and the way there", server, err)
	}
}
