package policygenerator

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// In these types nil means "not set", and an empty string does too unless it is behind a pointer.

type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	BindingDefaults struct {
		Name string `json:"name"`
	} `json:"placementBindingDefaults"`
	Defaults struct {
		Namespace     string `json:"namespace"`
		OrderPolicies bool   `json:"orderPolicies"`
		policyOptions
	} `json:"policyDefaults"`
	Policies    []policy    `json:"policies"`
	SetDefaults setOptions  `json:"policySetDefaults"`
	Sets        []policySet `json:"policySets"`
}

type policy struct {
	Name      string     `json:"name"`
	Manifests []manifest `json:"manifests"`
	policyOptions

	at yamldoc.Place
}

// policyOptions are set in the defaults or on a policy.
type policyOptions struct {
	Categories               []string          `json:"categories"`
	Controls                 []string          `json:"controls"`
	Standards                []string          `json:"standards"`
	Description              string            `json:"description"`
	Annotations              map[string]string `json:"policyAnnotations"`
	Labels                   map[string]string `json:"policyLabels"`
	ConfigurationAnnotations map[string]string `json:"configurationPolicyAnnotations"`
	Disabled                 *bool             `json:"disabled"`
	CopyMetadata             *bool             `json:"copyPolicyMetadata"`
	HubTemplateOptions       struct {
		ServiceAccountName string `json:"serviceAccountName"`
	} `json:"hubTemplateOptions"`
	Dependencies     []dependency `json:"dependencies"`
	Consolidate      *bool        `json:"consolidateManifests"`
	OrderManifests   *bool        `json:"orderManifests"`
	InformGatekeeper *bool        `json:"informGatekeeperPolicies"`
	InformKyverno    *bool        `json:"informKyvernoPolicies"`
	Sets             []string     `json:"policySets"`
	Placement        placement    `json:"placement"`
	Place            *bool        `json:"generatePolicyPlacement"`
	PlaceInSet       *bool        `json:"generatePlacementWhenInSet"`
	manifestOptions
}

// manifestOptions are set in the defaults, on a policy or on a manifest.
type manifestOptions struct {
	// These hold for a ConfigurationPolicy.
	RemediationAction   string            `json:"remediationAction"`
	Severity            string            `json:"severity"`
	PruneObjectBehavior string            `json:"pruneObjectBehavior"`
	EvaluationInterval  byCompliance      `json:"evaluationInterval"`
	CustomMessage       byCompliance      `json:"customMessage"`
	NamespaceSelector   namespaceSelector `json:"namespaceSelector"`
	ExtraDependencies   []dependency      `json:"extraDependencies"`
	IgnorePending       *bool             `json:"ignorePending"`

	// These hold for each object in it.
	ComplianceType         string               `json:"complianceType"`
	MetadataComplianceType string               `json:"metadataComplianceType"`
	RecordDiff             string               `json:"recordDiff"`
	RecreateOption         string               `json:"recreateOption"`
	ObjectSelector         metav1.LabelSelector `json:"objectSelector"`
	GatekeeperAction       string               `json:"gatekeeperEnforcementAction"`
}

type byCompliance struct {
	Compliant    *string `json:"compliant"`
	Noncompliant *string `json:"noncompliant"`
}

type namespaceSelector struct {
	Include []string `json:"include"`
	Exclude []string `json:"exclude"`
	metav1.LabelSelector
}

type dependency struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Compliance string `json:"compliance"`
}

type manifest struct {
	Path    string       `json:"path"`
	Name    string       `json:"name"`
	Patches []render.Map `json:"patches"`
	OpenAPI struct {
		Path string `json:"path"`
	} `json:"openapi"`
	manifestOptions

	at, schemaAt yamldoc.Place
	// patchesAt goes with Patches.
	patchesAt []yamldoc.Place
}

type policySet struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Policies    []string `json:"policies"`
	setOptions

	at yamldoc.Place
}

type setOptions struct {
	Placement placement `json:"placement"`
	Place     *bool     `json:"generatePolicySetPlacement"`
}

type placement struct {
	Name          string     `json:"name"`
	LabelSelector render.Map `json:"labelSelector"`
	PlacementPath string     `json:"placementPath"`
	PlacementName string     `json:"placementName"`
	// These ask for the older PlacementRule.
	ClusterSelector  render.Map `json:"clusterSelector"`
	ClusterSelectors render.Map `json:"clusterSelectors"`
	RulePath         string     `json:"placementRulePath"`
	RuleName         string     `json:"placementRuleName"`

	// target is nil if none of the fields that choose clusters is set.
	target *target
}
