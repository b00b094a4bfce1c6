package render

import (
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Scope tells where the objects of a kind lie.
type Scope int

// The scopes of a kind. Only the hub knows that of a kind that is not listed here.
const (
	UnknownScope Scope = iota
	Namespaced
	ClusterWide
)

// scopes holds, by API group, the usual kinds of a hub: those in a namespace, and then those in none.
var scopes = map[string][2]string{
	"": {
		"ConfigMap Secret ServiceAccount Service Endpoints Pod PersistentVolumeClaim LimitRange ResourceQuota ReplicationController",
		"Namespace Node PersistentVolume",
	},
	"apps":                         {"Deployment DaemonSet StatefulSet ReplicaSet"},
	"autoscaling":                  {"HorizontalPodAutoscaler"},
	"batch":                        {"Job CronJob"},
	"policy":                       {"PodDisruptionBudget"},
	"admissionregistration.k8s.io": {"", "MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy"},
	"apiextensions.k8s.io":         {"", "CustomResourceDefinition"},
	"networking.k8s.io":            {"Ingress NetworkPolicy", "IngressClass"},
	"rbac.authorization.k8s.io":    {"Role RoleBinding", "ClusterRole ClusterRoleBinding"},
	"scheduling.k8s.io":            {"", "PriorityClass"},
	"storage.k8s.io":               {"", "StorageClass CSIDriver"},

	"agent-install.openshift.io":        {"InfraEnv NMStateConfig Agent AgentClassification", "AgentServiceConfig"},
	"config.openshift.io":               {"", "ClusterVersion ImageDigestMirrorSet ImageTagMirrorSet OperatorHub OAuth Proxy"},
	"extensions.hive.openshift.io":      {"AgentClusterInstall ImageClusterInstall"},
	"hive.openshift.io":                 {"ClusterDeployment ClusterPool ClusterClaim MachinePool SyncSet", "ClusterImageSet HiveConfig"},
	"hypershift.openshift.io":           {"HostedCluster NodePool"},
	"machineconfiguration.openshift.io": {"", "MachineConfig MachineConfigPool KubeletConfig ContainerRuntimeConfig"},
	"ran.openshift.io":                  {"ClusterGroupUpgrade PreCachingConfig"},
	"route.openshift.io":                {"Route"},
	"metal3.io":                         {"BareMetalHost HostFirmwareSettings HostFirmwareComponents DataImage", "Provisioning"},

	"addon.open-cluster-management.io": {"ManagedClusterAddOn AddOnDeploymentConfig", "ClusterManagementAddOn"},
	"agent.open-cluster-management.io": {"KlusterletAddonConfig"},
	"apps.open-cluster-management.io":  {"PlacementRule Channel Subscription GitOpsCluster"},
	"cluster.open-cluster-management.io": {
		"Placement ManagedClusterSetBinding ClusterCurator", "ManagedCluster ManagedClusterSet",
	},
	"work.open-cluster-management.io": {"ManifestWork ManifestWorkReplicaSet"},
	PolicyGroup:                       {"Policy PolicySet PlacementBinding PolicyAutomation ConfigurationPolicy OperatorPolicy"},

	"argoproj.io":           {"Application ApplicationSet AppProject ArgoCD"},
	"bitnami.com":           {"SealedSecret"},
	"cert-manager.io":       {"Certificate Issuer", "ClusterIssuer"},
	"external-secrets.io":   {"ExternalSecret SecretStore PushSecret", "ClusterExternalSecret ClusterSecretStore"},
	"monitoring.coreos.com": {"PrometheusRule ServiceMonitor PodMonitor"},
	"operators.coreos.com":  {"Subscription OperatorGroup CatalogSource"},
}

// ScopeOf returns the scope of a kind, as far as that is known without a hub.
func ScopeOf(group, kind string) Scope {
	for i, scope := range []Scope{Namespaced, ClusterWide} {
		for known := range strings.FieldsSeq(scopes[group][i]) {
			if known == kind {
				return scope
			}
		}
	}
	return UnknownScope
}

// NoNamespace is the error for an object that needs a namespace and has none.
func NoNamespace(kind, name string, at yamldoc.Place) contract.Problem {
	return at.Problem("the "+kind+" "+yamldoc.Quote(name)+" has no namespace",
		"set its metadata.namespace, or give the path a default: --path FOLDER:namespace=NAME")
}
