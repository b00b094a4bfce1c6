package siteconfig

import (
	"cmp"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Users' templates reach these types by their Go field names, so those names are part of the
// format. The json tags are the keys of the input.

type site struct {
	BaseDomain             string    `json:"baseDomain"`
	PullSecretRef          nameRef   `json:"pullSecretRef"`
	ClusterImageSetNameRef string    `json:"clusterImageSetNameRef"`
	SshPublicKey           string    `json:"sshPublicKey"`
	SshPrivateKeySecretRef nameRef   `json:"sshPrivateKeySecretRef"`
	Clusters               []cluster `json:"clusters"`
	level
}

// level is what a site, a cluster and a node can each set. The nearest one wins.
type level struct {
	CrTemplates   map[string]string `json:"crTemplates"`
	CrAnnotations struct {
		Add map[string]map[string]string `json:"add"`
	} `json:"crAnnotations"`
	BiosConfigRef struct {
		FilePath string `json:"filePath"`
	} `json:"biosConfigRef"`

	// files holds the crTemplates by kind, and the biosConfigRef under biosFile.
	files map[string]named
}

const biosFile = "biosConfigRef"

// named is a file's or a directory's name, and where it was written.
type named struct {
	name string
	at   yamldoc.Place
}

func nameOf(f yamldoc.Field) named { return named{f.Text(), f.Place} }

type nameRef struct {
	Name string `json:"name"`
}

type cluster struct {
	ClusterName                string            `json:"clusterName"`
	ClusterImageSetNameRef     string            `json:"clusterImageSetNameRef"`
	ApiVIP                     string            `json:"apiVIP"`
	IngressVIP                 string            `json:"ingressVIP"`
	ApiVIPs                    []string          `json:"apiVIPs"`
	IngressVIPs                []string          `json:"ingressVIPs"`
	HoldInstallation           bool              `json:"holdInstallation"`
	AdditionalNTPSources       []string          `json:"additionalNTPSources"`
	ClusterNetwork             []clusterNetwork  `json:"clusterNetwork"`
	MachineNetwork             []machineNetwork  `json:"machineNetwork"`
	ServiceNetwork             []string          `json:"serviceNetwork"`
	NetworkType                string            `json:"networkType"`
	InstallConfigOverrides     string            `json:"installConfigOverrides"`
	CPUPartitioning            string            `json:"cpuPartitioningMode"`
	ClusterLabels              map[string]string `json:"clusterLabels"`
	IgnitionConfigOverride     string            `json:"ignitionConfigOverride"`
	Proxy                      proxy             `json:"proxy"`
	DiskEncryption             diskEncryption    `json:"diskEncryption"`
	ExtraManifestPath          string            `json:"extraManifestPath"`
	ExtraManifests             extraManifests    `json:"extraManifests"`
	MergeDefaultMachineConfigs bool              `json:"mergeDefaultMachineConfigs"`
	SiteConfigMap              siteConfigMap     `json:"siteConfigMap"`
	CrSuppression              []string          `json:"crSuppression"`
	Nodes                      []node            `json:"nodes"`
	level
	legacy

	NumMasters             int       `json:"-"`
	NumWorkers             int       `json:"-"`
	ClusterType            string    `json:"-"`
	ManifestsConfigMapRefs []nameRef `json:"-"`
}

// legacy holds the fields of release 4.9, which later releases work out or have dropped.
type legacy struct {
	OldClusterType     yamldoc.Ignored `json:"clusterType"`
	OldClusterProfile  yamldoc.Ignored `json:"clusterProfile"`
	OldNumMasters      yamldoc.Ignored `json:"numMasters"`
	OldNumWorkers      yamldoc.Ignored `json:"numWorkers"`
	OldManifestsConfig yamldoc.Ignored `json:"manifestsConfig"`
}

type clusterNetwork struct {
	Cidr       string `json:"cidr"`
	HostPrefix int    `json:"hostPrefix"`
}

type machineNetwork struct {
	Cidr string `json:"cidr"`
}

type proxy struct {
	HttpProxy  string `json:"httpProxy,omitempty"`
	HttpsProxy string `json:"httpsProxy,omitempty"`
	NoProxy    string `json:"noProxy,omitempty"`
}

type diskEncryption struct {
	Type string `json:"type"`
	Tang []struct {
		URL        string `json:"url"`
		Thumbprint string `json:"thumbprint"`
	} `json:"tang"`
	Tpm2 struct {
		PCRList string `json:"pcrList"`
	} `json:"tpm2"`
}

type extraManifests struct {
	SearchPaths []string `json:"searchPaths"`
	Filter      struct {
		InclusionDefault string   `json:"inclusionDefault"`
		Include          []string `json:"include"`
		Exclude          []string `json:"exclude"`
	} `json:"filter"`
}

type siteConfigMap struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Data      map[string]string `json:"data"`
}

type node struct {
	HostName               string            `json:"hostName"`
	Role                   string            `json:"role"`
	BmcAddress             string            `json:"bmcAddress"`
	BootMACAddress         string            `json:"bootMACAddress"`
	BmcCredentialsName     nameRef           `json:"bmcCredentialsName"`
	BootMode               string            `json:"bootMode"`
	AutomatedCleaningMode  string            `json:"automatedCleaningMode"`
	IronicInspect          string            `json:"ironicInspect"`
	RootDeviceHints        render.Map        `json:"rootDeviceHints"`
	UserData               render.Map        `json:"userData"`
	NodeNetwork            nodeNetwork       `json:"nodeNetwork"`
	NodeLabels             map[string]string `json:"nodeLabels"`
	InstallerArgs          string            `json:"installerArgs"`
	IgnitionConfigOverride string            `json:"ignitionConfigOverride"`
	Cpuset                 string            `json:"cpuset"`
	DiskPartition          []diskPartition   `json:"diskPartition"`
	CrSuppression          []string          `json:"crSuppression"`
	level

	at, cpusetAt yamldoc.Place
}

// pool returns the node's machine config pool.
func (n *node) pool() string { return cmp.Or(n.Role, master) }

type nodeNetwork struct {
	Config     render.Map `json:"config"`
	Interfaces []struct {
		Name       string `json:"name"`
		MacAddress string `json:"macAddress"`
	} `json:"interfaces"`
}

type diskPartition struct {
	Device     string      `json:"device"`
	Partitions []partition `json:"partitions"`
}

type partition struct {
	MountPoint       string `json:"mount_point"`
	Size             int    `json:"size"`
	Start            int    `json:"start"`
	FileSystemFormat string `json:"file_system_format"`

	Label         string `json:"-"`
	MountFileName string `json:"-"`
}
