package world

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
)

const (
	// InfraEnvLabel ties a host or an Agent to an InfraEnv in its namespace.
	InfraEnvLabel = "infraenvs.agent-install.openshift.io"
	// ClusterSetLabel puts a ManagedCluster in an exclusive set.
	ClusterSetLabel = "cluster.open-cluster-management.io/clusterset"

	// Joined is the condition of a ManagedCluster that was imported.
	Joined = "ManagedClusterJoined"
	// Available is the condition of a ManagedCluster that answers.
	Available = "ManagedClusterConditionAvailable"
)

// Ref names another object.
type Ref struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// ConfigMap has its data only if it is a record: a site's extra manifests would fill the cache.
type ConfigMap struct {
	engine.Meta `json:",inline"`
	Data        map[string]string `json:"data"`
}

// Prepare implements engine.Preparer.
func (c *ConfigMap) Prepare() {
	if c.Namespace != RecordNamespace {
		c.Data = nil
	}
}

// Secret holds a pull secret, a BMC's password or a cluster's credentials.
type Secret struct {
	engine.Meta `json:",inline"`
	Type        corev1.SecretType `json:"type,omitempty"`
	Data        map[string][]byte `json:"data"`
}

// ClusterImageSet names a release.
type ClusterImageSet struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		ReleaseImage string `json:"releaseImage"`
	} `json:"spec"`
}

// ClusterMetadata is what an installer tells Hive of the cluster that it made.
type ClusterMetadata struct {
	ClusterID  string `json:"clusterID"`
	InfraID    string `json:"infraID"`
	Kubeconfig Ref    `json:"adminKubeconfigSecretRef"`
	Password   Ref    `json:"adminPasswordSecretRef"`
}

// ClusterDeployment is Hive's view of a cluster.
type ClusterDeployment struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Installed  bool             `json:"installed"`
		Metadata   *ClusterMetadata `json:"clusterMetadata"`
		PullSecret Ref              `json:"pullSecretRef"`
		Install    struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"clusterInstallRef"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
	} `json:"status"`
}

// InstallSpec is what both installers are told.
type InstallSpec struct {
	ClusterDeployment Ref              `json:"clusterDeploymentRef"`
	ImageSet          Ref              `json:"imageSetRef"`
	Metadata          *ClusterMetadata `json:"clusterMetadata"`
}

// AgentClusterInstall is an install by the assisted installer.
type AgentClusterInstall struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		InstallSpec `json:",inline"`
		Hold        bool  `json:"holdInstallation"`
		Manifest    *Ref  `json:"manifestsConfigMapRef"`
		Manifests   []Ref `json:"manifestsConfigMapRefs"`
		Networking  struct {
			UserManaged *bool `json:"userManagedNetworking"`
		} `json:"networking"`
		Needs struct {
			ControlPlane int `json:"controlPlaneAgents"`
			Workers      int `json:"workerAgents"`
			Arbiters     int `json:"arbiterAgents"`
		} `json:"provisionRequirements"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
		DebugInfo  DebugInfo  `json:"debugInfo,omitzero"`
		Progress   struct {
			Percent int `json:"totalPercentage"`
		} `json:"progress,omitzero"`
	} `json:"status"`
}

// DebugInfo is the assisted installer's own state, from which it derives conditions.
type DebugInfo struct {
	State string `json:"state,omitempty"`
	Info  string `json:"stateInfo,omitempty"`
}

// ImageClusterInstall is an image-based install.
type ImageClusterInstall struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		InstallSpec `json:",inline"`
		Host        Ref   `json:"bareMetalHostRef"`
		Manifests   []Ref `json:"extraManifestsRefs"`
		CABundle    *Ref  `json:"caBundleRef"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
		Host       *Ref       `json:"bareMetalHostRef,omitempty"`
	} `json:"status"`
}

// InfraEnv describes a discovery image.
type InfraEnv struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Cluster    Ref                  `json:"clusterRef"`
		PullSecret Ref                  `json:"pullSecretRef"`
		Networks   metav1.LabelSelector `json:"nmStateConfigLabelSelector"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
		ImageURL   string     `json:"isoDownloadURL,omitempty"`
	} `json:"status"`
}

// Site is the site that the image's hosts join.
func (e *InfraEnv) Site() string { return cmp.Or(e.Spec.Cluster.Namespace, e.Namespace) }

// NMStateConfig is a host's static network.
type NMStateConfig struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Interfaces []struct {
			MAC string `json:"macAddress"`
		} `json:"interfaces"`
	} `json:"spec"`
}

// Agent is a host that has booted the discovery image.
type Agent struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Approved bool   `json:"approved"`
		Role     string `json:"role"`
		Hostname string `json:"hostname,omitempty"`
		Cluster  Ref    `json:"clusterDeploymentName,omitzero"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
		Role       string     `json:"role,omitempty"`
		Progress   struct {
			Stage string `json:"currentStage,omitempty"`
		} `json:"progress,omitzero"`
	} `json:"status"`
}

// Host is a BareMetalHost.
type Host struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Online   bool   `json:"online"`
		External bool   `json:"externallyProvisioned"`
		Cleaning string `json:"automatedCleaningMode"`
		MAC      string `json:"bootMACAddress"`
		Deploy   struct {
			Method string `json:"method"`
		} `json:"customDeploy"`
		BMC struct {
			Address     string `json:"address"`
			Credentials string `json:"credentialsName"`
		} `json:"bmc"`
	} `json:"spec"`
	Status HostStatus `json:"status"`
}

// HostStatus has every field that the real schema requires.
type HostStatus struct {
	Operational  string `json:"operationalStatus"`
	ErrorType    string `json:"errorType,omitempty"`
	ErrorMessage string `json:"errorMessage"`
	ErrorCount   int    `json:"errorCount"`
	FailCount    int    `json:"provisioningFailCount"`
	PoweredOn    bool   `json:"poweredOn"`
	Provisioning struct {
		ID    string `json:"ID"`
		State string `json:"state"`
	} `json:"provisioning"`
}

// ManagedCluster is ACM's view of a cluster.
type ManagedCluster struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Accepted bool    `json:"hubAcceptsClient"`
		Taints   []Taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
		Claims     []Claim    `json:"clusterClaims,omitempty"`
	} `json:"status"`
}

// ImportDisabled reports whether the hub must leave the cluster's klusterlet as it is.
func (mc *ManagedCluster) ImportDisabled() bool {
	return mc.Annotated("import.open-cluster-management.io/disable-auto-import")
}

// Claim is a fact that a cluster reports about itself.
type Claim struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Claimed returns the cluster's claims by name.
func (mc *ManagedCluster) Claimed() map[string]string {
	values := map[string]string{}
	for _, claim := range mc.Status.Claims {
		values[claim.Name] = claim.Value
	}
	return values
}

// Taint keeps Placements from selecting a cluster.
type Taint struct {
	Key    string      `json:"key"`
	Value  string      `json:"value,omitempty"`
	Effect string      `json:"effect"`
	Added  metav1.Time `json:"timeAdded,omitzero"`
}
