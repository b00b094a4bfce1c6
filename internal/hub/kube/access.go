package kube

import "github.com/ztpflow/ztpflow/contract"

// The kinds by which a cluster is reached through ACM's cluster-proxy.
var (
	AddOn          = NewKind("addon.open-cluster-management.io/v1alpha1", "ManagedClusterAddOn")
	ManagedAccount = NewKind("authentication.open-cluster-management.io/v1beta1", "ManagedServiceAccount")
	ManifestWork   = NewKind("work.open-cluster-management.io/v1", "ManifestWork")
)

// AccessName is that of ztpflow's account on a cluster, of its role, and of the objects on the hub that bring them.
const AccessName = "ztpflow-access"

// AccessRef names a site's ManagedServiceAccount, the Secret with its token, or the ManifestWork with its role.
func AccessRef(kind contract.ObjectKind, site string) contract.ObjectRef {
	return Ref(kind, site, AccessName)
}
