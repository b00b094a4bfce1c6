package kube

import (
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

func NewKind(apiVersion, name string) contract.ObjectKind {
	return contract.ObjectKind{APIVersion: apiVersion, Kind: name}
}

var (
	Namespace  = NewKind("v1", "Namespace")
	ConfigMap  = NewKind("v1", "ConfigMap")
	Secret     = NewKind("v1", "Secret")
	Deployment = NewKind("apps/v1", "Deployment")

	ClusterDeployment   = NewKind("hive.openshift.io/v1", "ClusterDeployment")
	ImageSet            = NewKind("hive.openshift.io/v1", "ClusterImageSet")
	AgentClusterInstall = NewKind("extensions.hive.openshift.io/v1beta1", "AgentClusterInstall")
	ImageClusterInstall = NewKind("extensions.hive.openshift.io/v1alpha1", "ImageClusterInstall")
	InfraEnv            = NewKind("agent-install.openshift.io/v1beta1", "InfraEnv")
	NMStateConfig       = NewKind("agent-install.openshift.io/v1beta1", "NMStateConfig")
	Agent               = NewKind("agent-install.openshift.io/v1beta1", "Agent")
	Host                = NewKind("metal3.io/v1alpha1", "BareMetalHost")
	FirmwareSettings    = NewKind("metal3.io/v1alpha1", "HostFirmwareSettings")
	ManagedCluster      = NewKind("cluster.open-cluster-management.io/v1", "ManagedCluster")
	AddonConfig         = NewKind("agent.open-cluster-management.io/v1", "KlusterletAddonConfig")
	ClusterInstance     = NewKind("siteconfig.open-cluster-management.io/v1alpha1", "ClusterInstance")

	Policy              = NewKind("policy.open-cluster-management.io/v1", "Policy")
	PolicySet           = NewKind("policy.open-cluster-management.io/v1beta1", "PolicySet")
	Binding             = NewKind("policy.open-cluster-management.io/v1", "PlacementBinding")
	Placement           = NewKind("cluster.open-cluster-management.io/v1beta1", "Placement")
	PlacementRule       = NewKind("apps.open-cluster-management.io/v1", "PlacementRule")
	ClusterSet          = NewKind("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSet")
	ClusterSetBinding   = NewKind("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding")
	ClusterGroupUpgrade = NewKind("ran.openshift.io/v1alpha1", "ClusterGroupUpgrade")

	ImageBasedGroupUpgrade = NewKind("lcm.openshift.io/v1alpha1", "ImageBasedGroupUpgrade")

	Restore = NewKind("cluster.open-cluster-management.io/v1beta1", "Restore")

	Application       = NewKind("argoproj.io/v1alpha1", "Application")
	FluxKustomization = NewKind("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
)

// InstallKinds are those whose creation sets an install going.
var InstallKinds = []contract.ObjectKind{
	ClusterDeployment, AgentClusterInstall, ImageClusterInstall, InfraEnv, NMStateConfig,
	Host, FirmwareSettings, ManagedCluster, AddonConfig, ClusterInstance,
}

// UsualKinds are looked for in a unit's teardown without being written in its ledger. Ledgers on
// live hubs rely on that, so a kind is never taken out of these lists.
var UsualKinds = map[contract.Kind][]contract.ObjectKind{
	contract.KindSite: {
		Namespace, ConfigMap, Secret, ClusterDeployment, AgentClusterInstall, InfraEnv,
		NMStateConfig, Host, FirmwareSettings, ManagedCluster, AddonConfig,
		Binding, Placement, PlacementRule,
	},
	contract.KindPolicySet: {Policy, Binding, Placement, PlacementRule},
}

func Ref(kind contract.ObjectKind, namespace, name string) contract.ObjectRef {
	return contract.ObjectRef{ObjectKind: kind, Namespace: namespace, Name: name}
}

// SameObject reports whether two references name one object, in whichever version of its API. A
// reference with no namespace is cluster-scoped, where a namespace in the other means nothing.
func SameObject(live, defined contract.ObjectRef) bool {
	return live.Kind == defined.Kind && GroupOf(live.ObjectKind) == GroupOf(defined.ObjectKind) &&
		live.Name == defined.Name && (live.Namespace == "" || live.Namespace == defined.Namespace)
}

func GroupOf(kind contract.ObjectKind) string {
	if name, _, found := strings.Cut(kind.APIVersion, "/"); found {
		return name
	}
	return ""
}

// ClusterRef, DeploymentRef and NamespaceRef name a site's ManagedCluster, ClusterDeployment and namespace.
func ClusterRef(site string) contract.ObjectRef { return Ref(ManagedCluster, "", site) }

func DeploymentRef(site string) contract.ObjectRef { return Ref(ClusterDeployment, site, site) }

func NamespaceRef(name string) contract.ObjectRef { return Ref(Namespace, "", name) }

// PolicyKinds decide between them which policy acts on which cluster.
var PolicyKinds = []contract.ObjectKind{Policy, PolicySet, Binding, Placement, PlacementRule}

// VitalKinds are the cluster itself, as the hub knows it. Only a teardown deletes them.
var VitalKinds = []contract.ObjectKind{ClusterDeployment, AgentClusterInstall, ImageClusterInstall, ClusterInstance, ManagedCluster}
