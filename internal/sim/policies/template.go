package policies

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ztpflow/ztpflow/internal/sim/spokes"
)

// template is an entry of a Policy's policy-templates.
type template struct {
	Definition    definition   `json:"objectDefinition"`
	Dependencies  []dependency `json:"extraDependencies"`
	IgnorePending bool         `json:"ignorePending"`
}

// definition is an embedded object, reduced to what the sandbox reads and a digest of the whole.
type definition struct {
	definitionFields
	digest string
}

// definitionFields has the fields of a ConfigurationPolicy and those of a Subscription.
type definitionFields struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string            `json:"name"`
		Namespace string            `json:"namespace"`
		Labels    map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Remediation string   `json:"remediationAction"`
		Prune       string   `json:"pruneObjectBehavior"`
		Objects     []demand `json:"object-templates"`

		Package  string `json:"name"`
		Channel  string `json:"channel"`
		Approval string `json:"installPlanApproval"`
	} `json:"spec"`
	Status struct {
		State string `json:"state"`
	} `json:"status"`
}

// demand is an object that a spoke must have, or must not.
type demand struct {
	Type   string     `json:"complianceType"`
	Object definition `json:"objectDefinition"`
}

func (d *definition) UnmarshalJSON(data []byte) error {
	// It may be of any kind, so a field with one of these names may have another type. That field is skipped.
	_ = json.Unmarshal(data, &d.definitionFields)
	d.digest = digest(data)
	return nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:4])
}

func (t template) name() string { return t.Definition.Metadata.Name }

// remediation is the policy's own if it has one, unless the template may only inform.
func (t template) remediation(p *policy) string {
	own := strings.ToLower(t.Definition.Spec.Remediation)
	if own == "informonly" {
		return own
	}
	return cmp.Or(strings.ToLower(p.Spec.Remediation), own)
}

// generation stands for the template as the spoke has it. Only the controller of ConfigurationPolicies reports on a new action.
func (t template) generation(p *policy) string {
	if t.Definition.Kind != "ConfigurationPolicy" {
		return t.Definition.digest
	}
	return digest([]byte(t.Definition.digest + t.remediation(p)))
}

// demands takes a template that lists no objects, such as an OperatorPolicy, to demand itself.
func (t template) demands() []demand {
	if objects := t.Definition.Spec.Objects; len(objects) > 0 {
		return objects
	}
	return []demand{{Object: t.Definition}}
}

func (d demand) forbids() bool { return strings.EqualFold(d.Type, "mustnothave") }

// identity names the object as the messages of the real controller do.
func (d definition) identity() string {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(d.APIVersion, d.Kind))
	return fmt.Sprintf("%s [%s]", resource.Resource, d.Metadata.Name)
}

func (d definition) describe(state string) string {
	if d.Metadata.Namespace == "" {
		return d.identity() + " " + state
	}
	return d.identity() + " " + state + " in namespace " + d.Metadata.Namespace
}

func (d definition) subscription() (spokes.Subscription, bool) {
	return spokes.Subscription{
		Namespace: d.Metadata.Namespace, Name: d.Metadata.Name, Package: cmp.Or(d.Spec.Package, d.Metadata.Name),
		Channel: d.Spec.Channel, Manual: d.Spec.Approval == "Manual",
	}, d.Kind == "Subscription" && strings.HasPrefix(d.APIVersion, "operators.coreos.com/")
}
