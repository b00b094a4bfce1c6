package apiserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/ztpflow/ztpflow/internal/sim/refusals"
)

func newAdmission(client kubernetes.Interface, factory informers.SharedInformerFactory) (admission.Interface, error) {
	namespaces, err := lifecycle.NewLifecycle(sets.New(metav1.NamespaceDefault))
	if err != nil {
		return nil, err
	}
	namespaces.SetExternalKubeClientSet(client)
	namespaces.SetExternalKubeInformerFactory(factory)
	return admission.NewChainHandler(namespaces, hubAdmission{
		Handler:  admission.NewHandler(admission.Create, admission.Update, admission.Delete),
		webhooks: refusals.Webhooks(client),
	}), nil
}

// hubAdmission calls the hub's webhooks directly, and words a refusal as if it had come over the network.
type hubAdmission struct {
	*admission.Handler
	webhooks []refusals.Webhook
}

func (h hubAdmission) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	for _, hook := range h.webhooks {
		if a.GetResource() != hook.Kind.Resource() || a.GetSubresource() != "" {
			continue
		}
		var write refusals.Write
		write.Old, _ = a.GetOldObject().(*unstructured.Unstructured)
		write.New, _ = a.GetObject().(*unstructured.Unstructured)
		if status := hook.Check(ctx, write); status != nil {
			return webhookerrors.ToStatusErr(hook.Name, status)
		}
	}
	return nil
}
