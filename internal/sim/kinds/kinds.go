// Package kinds lists the kinds of object that an ACM hub serves and that the sandbox knows.
package kinds

import "k8s.io/apimachinery/pkg/runtime/schema"

// Kind says how one kind of object is served.
type Kind struct {
	Name       string
	Group      string
	Version    string
	Plural     string
	Short      string
	Namespaced bool
}

// Resource is the kind's address in the API.
func (k Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Plural}
}

// APIVersion is the apiVersion of the kind's objects.
func (k Kind) APIVersion() string {
	return k.Resource().GroupVersion().String()
}

const (
	assisted   = "agent-install.openshift.io"
	cluster    = "cluster.open-cluster-management.io"
	hive       = "hive.openshift.io"
	installers = "extensions.hive.openshift.io"
	metal3     = "metal3.io"
	ocm        = "open-cluster-management.io"
	policy     = "policy.open-cluster-management.io"
	siteconfig = "siteconfig.open-cluster-management.io"
)

// The kinds that Kubernetes itself serves.
var (
	ConfigMap = Kind{"ConfigMap", "", "v1", "configmaps", "cm", true}
	Namespace = Kind{"Namespace", "", "v1", "namespaces", "ns", false}
	Secret    = Kind{"Secret", "", "v1", "secrets", "", true}

	ServiceAccount     = Kind{"ServiceAccount", "", "v1", "serviceaccounts", "sa", true}
	Deployment         = Kind{"Deployment", "apps", "v1", "deployments", "deploy", true}
	Role               = Kind{"Role", "rbac.authorization.k8s.io", "v1", "roles", "", true}
	RoleBinding        = Kind{"RoleBinding", "rbac.authorization.k8s.io", "v1", "rolebindings", "", true}
	ClusterRole        = Kind{"ClusterRole", "rbac.authorization.k8s.io", "v1", "clusterroles", "", false}
	ClusterRoleBinding = Kind{"ClusterRoleBinding", "rbac.authorization.k8s.io", "v1", "clusterrolebindings", "", false}

	CustomResourceDefinition = Kind{"CustomResourceDefinition", "apiextensions.k8s.io", "v1", "customresourcedefinitions", "crd", false}
)

// The kinds that the hub's operators add.
var (
	Agent                    = Kind{"Agent", assisted, "v1beta1", "agents", "", true}
	AgentClusterInstall      = Kind{"AgentClusterInstall", installers, "v1beta1", "agentclusterinstalls", "aci", true}
	BareMetalHost            = Kind{"BareMetalHost", metal3, "v1alpha1", "baremetalhosts", "bmh", true}
	ClusterDeployment        = Kind{"ClusterDeployment", hive, "v1", "clusterdeployments", "cd", true}
	ClusterGroupUpgrade      = Kind{"ClusterGroupUpgrade", "ran.openshift.io", "v1alpha1", "clustergroupupgrades", "cgu", true}
	ClusterImageSet          = Kind{"ClusterImageSet", hive, "v1", "clusterimagesets", "imgset", false}
	ClusterInstance          = Kind{"ClusterInstance", siteconfig, "v1alpha1", "clusterinstances", "", true}
	HostFirmwareSettings     = Kind{"HostFirmwareSettings", metal3, "v1alpha1", "hostfirmwaresettings", "hfs", true}
	ImageClusterInstall      = Kind{"ImageClusterInstall", installers, "v1alpha1", "imageclusterinstalls", "ici", true}
	InfraEnv                 = Kind{"InfraEnv", assisted, "v1beta1", "infraenvs", "", true}
	KlusterletAddonConfig    = Kind{"KlusterletAddonConfig", "agent.open-cluster-management.io", "v1", "klusterletaddonconfigs", "", true}
	ManagedCluster           = Kind{"ManagedCluster", cluster, "v1", "managedclusters", "mcl", false}
	ManagedClusterSet        = Kind{"ManagedClusterSet", cluster, "v1beta2", "managedclustersets", "mclset", false}
	ManagedClusterSetBinding = Kind{"ManagedClusterSetBinding", cluster, "v1beta2", "managedclustersetbindings", "mclsetbinding", true}
	NMStateConfig            = Kind{"NMStateConfig", assisted, "v1beta1", "nmstateconfigs", "", true}
	Placement                = Kind{"Placement", cluster, "v1beta1", "placements", "", true}
	PlacementBinding         = Kind{"PlacementBinding", policy, "v1", "placementbindings", "pb", true}
	PlacementDecision        = Kind{"PlacementDecision", cluster, "v1beta1", "placementdecisions", "", true}
	PlacementRule            = Kind{"PlacementRule", "apps.open-cluster-management.io", "v1", "placementrules", "", true}
	Policy                   = Kind{"Policy", policy, "v1", "policies", "plc", true}
	PolicySet                = Kind{"PolicySet", policy, "v1beta1", "policysets", "plcset", true}
	PreprovisioningImage     = Kind{"PreprovisioningImage", metal3, "v1alpha1", "preprovisioningimages", "ppimg", true}

	KlusterletConfig      = Kind{"KlusterletConfig", "config." + ocm, "v1alpha1", "klusterletconfigs", "", false}
	ManagedClusterAddOn   = Kind{"ManagedClusterAddOn", "addon." + ocm, "v1alpha1", "managedclusteraddons", "mca", true}
	ManagedServiceAccount = Kind{"ManagedServiceAccount", "authentication." + ocm, "v1beta1", "managedserviceaccounts", "", true}
	ManifestWork          = Kind{"ManifestWork", "work." + ocm, "v1", "manifestworks", "", true}
)

// Custom lists the kinds that need a CustomResourceDefinition.
var Custom = []Kind{
	Agent, AgentClusterInstall, BareMetalHost, ClusterDeployment, ClusterGroupUpgrade, ClusterImageSet, ClusterInstance,
	HostFirmwareSettings, ImageClusterInstall, InfraEnv, KlusterletAddonConfig, ManagedCluster,
	ManagedClusterSet, ManagedClusterSetBinding,
	NMStateConfig, Placement, PlacementBinding, PlacementDecision, PlacementRule, Policy, PolicySet, PreprovisioningImage,
	KlusterletConfig, ManagedClusterAddOn, ManagedServiceAccount, ManifestWork,
}
