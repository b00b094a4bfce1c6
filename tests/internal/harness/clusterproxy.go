package harness

import (
	"fmt"
	"path/filepath"
	"testing"
)

// The kinds by which ztpflow gets its account on a cluster, as a Hub names them.
const (
	AccountKind = "authentication.open-cluster-management.io/v1beta1/ManagedServiceAccount"
	WorkKind    = "work.open-cluster-management.io/v1/ManifestWork"
)

// addOnDefinition stands in for ACM's on a stock hub. ztpflow only reads that kind.
const addOnDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: managedclusteraddons.addon.open-cluster-management.io}
spec:
  group: addon.open-cluster-management.io
  scope: Namespaced
  names: {kind: ManagedClusterAddOn, plural: managedclusteraddons}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// EnableClusterProxy turns the sandbox's add-ons on for the whole hub, and writes a --config file that uses them.
func (h *Hub) EnableClusterProxy(t testing.TB, config string) {
	t.Helper()
	const name = "cluster-proxy.addon"
	h.Apply(t, Documents(Namespace("ztpsim"), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "+name+", namespace: ztpsim}\n"))
	published := h.Await(t, "ConfigMap", "ztpsim", name, func(o *Object) bool { return o.Field("data", "url") != nil })
	authority := filepath.Join(filepath.Dir(config), "cluster-proxy.crt")
	writeFile(t, authority, fmt.Sprint(published.Field("data", "ca.crt")))
	writeFile(t, config, fmt.Sprintf("cluster-proxy: %s\ncluster-proxy-ca-file: %s\n", published.Field("data", "url"), authority))
}
