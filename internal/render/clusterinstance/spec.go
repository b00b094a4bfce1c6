package clusterinstance

import "github.com/ztpflow/ztpflow/internal/render"

// Users' templates reach these types by their Go field names, so those names are part of the
// format. The json tags are the keys of the input, and of what toYaml and toJson print.

type spec struct {
	ClusterName            string           `json:"clusterName"`
	BaseDomain             string           `json:"baseDomain"`
	ClusterImageSetNameRef string           `json:"clusterImageSetNameRef"`
	PullSecretRef          nameRef          `json:"pullSecretRef"`
	CaBundleRef            *nameRef         `json:"caBundleRef,omitempty"`
	SSHPublicKey           string           `json:"sshPublicKey,omitempty"`
	ApiVIPs                []string         `json:"apiVIPs,omitempty"`
	IngressVIPs            []string         `json:"ingressVIPs,omitempty"`
	HoldInstallation       bool             `json:"holdInstallation,omitempty"`
	AdditionalNTPSources   []string         `json:"additionalNTPSources,omitempty"`
	MachineNetwork         []network        `json:"machineNetwork,omitempty"`
	ServiceNetwork         []network        `json:"serviceNetwork,omitempty"`
	ClusterNetwork         []clusterNetwork `json:"clusterNetwork,omitempty"`
	NetworkType            string           `json:"networkType,omitempty"`
	PlatformType           string           `json:"platformType,omitempty"`
	ClusterType            string           `json:"clusterType,omitempty"`
	CPUPartitioning        string           `json:"cpuPartitioningMode,omitempty"`
	CPUArchitecture        string           `json:"cpuArchitecture,omitempty"`
	InstallConfigOverrides string           `json:"installConfigOverrides,omitempty"`
	IgnitionConfigOverride string           `json:"ignitionConfigOverride,omitempty"`
	Proxy                  *proxy           `json:"proxy,omitempty"`
	DiskEncryption         *diskEncryption  `json:"diskEncryption,omitempty"`
	ExtraManifestsRefs     []nameRef        `json:"extraManifestsRefs,omitempty"`
	Reinstall              *reinstall       `json:"reinstall,omitempty"`
	Nodes                  []node           `json:"nodes"`
	level
}

// level is what both the cluster and a node can set.
type level struct {
	TemplateRefs        []namespacedRef              `json:"templateRefs"`
	ExtraAnnotations    map[string]map[string]string `json:"extraAnnotations,omitempty"`
	ExtraLabels         map[string]map[string]string `json:"extraLabels,omitempty"`
	SuppressedManifests []string                     `json:"suppressedManifests,omitempty"`
	PruneManifests      []typeRef                    `json:"pruneManifests,omitempty"`
}

type nameRef struct {
	Name string `json:"name,omitempty"`
}

type namespacedRef struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type typeRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type network struct {
	CIDR string `json:"cidr"`
}

type clusterNetwork struct {
	CIDR       string `json:"cidr"`
	HostPrefix int32  `json:"hostPrefix,omitempty"`
}

type proxy struct {
	HTTPProxy  string `json:"httpProxy,omitempty"`
	HTTPSProxy string `json:"httpsProxy,omitempty"`
	NoProxy    string `json:"noProxy,omitempty"`
}

type diskEncryption struct {
	Type string `json:"type,omitempty"`
	Tang []struct {
		URL        string `json:"url,omitempty"`
		Thumbprint string `json:"thumbprint,omitempty"`
	} `json:"tang,omitempty"`
}

type reinstall struct {
	Generation       string `json:"generation"`
	PreservationMode string `json:"preservationMode"`
}

type node struct {
	HostName               string            `json:"hostName"`
	BmcAddress             string            `json:"bmcAddress"`
	BmcCredentialsName     nameRef           `json:"bmcCredentialsName"`
	BootMACAddress         string            `json:"bootMACAddress"`
	Role                   string            `json:"role,omitempty"`
	BootMode               string            `json:"bootMode,omitempty"`
	AutomatedCleaningMode  string            `json:"automatedCleaningMode,omitempty"`
	IronicInspect          string            `json:"ironicInspect,omitempty"`
	CPUArchitecture        string            `json:"cpuArchitecture,omitempty"`
	RootDeviceHints        *rootDeviceHints  `json:"rootDeviceHints,omitempty"`
	NodeNetwork            *nodeNetwork      `json:"nodeNetwork,omitempty"`
	NodeLabels             map[string]string `json:"nodeLabels,omitempty"`
	HostRef                *namespacedRef    `json:"hostRef,omitempty"`
	InstallerArgs          string            `json:"installerArgs,omitempty"`
	IgnitionConfigOverride string            `json:"ignitionConfigOverride,omitempty"`
	level
}

type rootDeviceHints struct {
	DeviceName         string `json:"deviceName,omitempty"`
	HCTL               string `json:"hctl,omitempty"`
	Model              string `json:"model,omitempty"`
	Vendor             string `json:"vendor,omitempty"`
	SerialNumber       string `json:"serialNumber,omitempty"`
	MinSizeGigabytes   int    `json:"minSizeGigabytes,omitempty"`
	WWN                string `json:"wwn,omitempty"`
	WWNWithExtension   string `json:"wwnWithExtension,omitempty"`
	WWNVendorExtension string `json:"wwnVendorExtension,omitempty"`
	Rotational         *bool  `json:"rotational,omitempty"`
}

type nodeNetwork struct {
	Interfaces []struct {
		Name       string `json:"name"`
		MacAddress string `json:"macAddress"`
	} `json:"interfaces,omitempty"`
	NetConfig netConfig `json:"config"`
}

// netConfig is an nmstate document.
type netConfig render.Map

// String returns the document as YAML, for a template that prints it as it is.
func (c netConfig) String() string {
	// The values are JSON's, so they encode.
	text, _ := toYAML(c)
	return text
}
