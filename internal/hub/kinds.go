package hub

import (
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

func kind(apiVersion, name string) contract.ObjectKind {
	return contract.ObjectKind{APIVersion: apiVersion, Kind: name}
}

var (
	kindNamespace  = kind("v1", "Namespace")
	kindConfigMap  = kind("v1", "ConfigMap")
	kindSecret     = kind("v1", "Secret")
	kindDeployment = kind("apps/v1", "Deployment")

	kindClusterDeployment   = kind("hive.openshift.io/v1", "ClusterDeployment")
	kindImageSet            = kind("hive.openshift.io/v1", "ClusterImageSet")
	kindAgentClusterInstall = kind("extensions.hive.openshift.io/v1beta1", "AgentClusterInstall")
	kindImageClusterInstall = kind("extensions.hive.openshift.io/v1alpha1", "ImageClusterInstall")
	kindInfraEnv            = kind("agent-install.openshift.io/v1beta1", "InfraEnv")
	kindNMStateConfig       = kind("agent-install.openshift.io/v1beta1", "NMStateConfig")
	kindAgent               = kind("agent-install.openshift.io/v1beta1", "Agent")
	kindHost                = kind("metal3.io/v1alpha1", "BareMetalHost")
	kindFirmwareSettings    = kind("metal3.io/v1alpha1", "HostFirmwareSettings")
	kindManagedCluster      = kind("cluster.open-cluster-management.io/v1", "ManagedCluster")
	kindAddonConfig         = kind("agent.open-cluster-management.io/v1", "KlusterletAddonConfig")
	kindClusterInstance     = kind("siteconfig.open-cluster-management.io/v1alpha1", "ClusterInstance")

	kindPolicy        = kind("policy.open-cluster-management.io/v1", "Policy")
	kindPolicySet     = kind("policy.open-cluster-management.io/v1beta1", "PolicySet")
	kindBinding       = kind("policy.open-cluster-management.io/v1", "PlacementBinding")
	kindPlacement     = kind("cluster.open-cluster-management.io/v1beta1", "Placement")
	kindPlacementRule = kind("apps.open-cluster-management.io/v1", "PlacementRule")
	kindGroupUpgrade  = kind("ran.openshift.io/v1alpha1", "ClusterGroupUpgrade")

	kindRestore = kind("cluster.open-cluster-management.io/v1beta1", "Restore")

	kindApplication       = kind("argoproj.io/v1alpha1", "Application")
	kindFluxKustomization = kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
)

// installKinds are those whose creation sets an install going.
var installKinds = []contract.ObjectKind{
	kindClusterDeployment, kindAgentClusterInstall, kindImageClusterInstall, kindInfraEnv, kindNMStateConfig,
	kindHost, kindFirmwareSettings, kindManagedCluster, kindAddonConfig, kindClusterInstance,
}

// usualKinds are looked for in a unit's teardown without being written in its ledger. Ledgers on
// live hubs rely on that, so a kind is never taken out of these lists.
var usualKinds = map[contract.Kind][]contract.ObjectKind{
	contract.KindSite: {
		kindNamespace, kindConfigMap, kindSecret, kindClusterDeployment, kindAgentClusterInstall, kindInfraEnv,
		kindNMStateConfig, kindHost, kindFirmwareSettings, kindManagedCluster, kindAddonConfig,
		kindBinding, kindPlacement, kindPlacementRule,
	},
	contract.KindPolicySet: {kindPolicy, kindBinding, kindPlacement, kindPlacementRule},
}

func ref(kind contract.ObjectKind, namespace, name string) contract.ObjectRef {
	return contract.ObjectRef{ObjectKind: kind, Namespace: namespace, Name: name}
}

// SameObject reports whether two references name one object, in whichever version of its API. A
// reference with no namespace is cluster-scoped, where a namespace in the other means nothing.
func SameObject(live, defined contract.ObjectRef) bool {
	return live.Kind == defined.Kind && group(live.ObjectKind) == group(defined.ObjectKind) &&
		live.Name == defined.Name && (live.Namespace == "" || live.Namespace == defined.Namespace)
}

func group(kind contract.ObjectKind) string {
	if name, _, found := strings.Cut(kind.APIVersion, "/"); found {
		return name
	}
	return ""
}

// IsPolicy reports whether an object is an ACM Policy.
func IsPolicy(object contract.ObjectRef) bool { return object.ObjectKind == kindPolicy }
