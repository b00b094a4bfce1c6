package kube

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LabelArgoOwnInstance is what Argo CD's manual advises in place of LabelArgoInstance. Its users may choose any key.
const LabelArgoOwnInstance = "argocd.argoproj.io/instance"

// IsArgoManager reports whether an entry of managedFields is Argo CD's.
func IsArgoManager(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(entry.Manager, "argocd") && entry.Subresource == ""
}

// WrittenByArgo reports whether Argo CD manages any field of an object. That shows whichever label it tracks by.
func WrittenByArgo(object metav1.Object) bool {
	return slices.ContainsFunc(managersOf(object), IsArgoManager)
}
