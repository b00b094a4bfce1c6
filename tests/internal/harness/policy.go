package harness

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/ztpflow/ztpflow/contract"
)

// Set is a PolicyGenTemplate in a folder of its own, with source CRs of its own.
type Set struct {
	Name string
	// Namespace is one that Git defines elsewhere, or not at all. Unless it is set, the
	// folder holds the namespace ztp-<name>.
	Namespace string
	// Site is the name of the site that the policies are bound to.
	Site string
	// Group, if set, binds them to the sites with the label group=<Group> instead.
	Group string
	// UntilDone takes the policies off a site that is labelled ztp-done, as for a validator.
	UntilDone bool
	Policies  []Policy
}

// Policy wraps one object.
type Policy struct {
	Name string
	Wave int
	// Soak is in seconds.
	Soak int
	// Value is the content of the ConfigMap that the policy wraps, unless Source is set.
	Value string
	// Enforce makes the policy always enforce.
	Enforce bool
	// Source is the YAML of a source CR, with its own wave.
	Source string
}

// NS returns the namespace of the set's policies.
func (s Set) NS() string { return cmp.Or(s.Namespace, "ztp-"+s.Name) }

// ID returns the set's unit.
func (s Set) ID() contract.UnitID { return contract.PolicySet(s.NS(), s.Name) }

// Root returns the name of the Policy object for one of the set's policies.
func (s Set) Root(policy string) string { return s.Name + "-" + policy }

// Replica returns the name of a policy's copy in a site's namespace.
func (s Set) Replica(policy string) string { return s.NS() + "." + s.Root(policy) }

// Folder returns the set's top folder.
func (s Set) Folder() string { return "policies-" + s.Name }

// File returns the path of the template.
func (s Set) File() string { return s.Folder() + "/template.yaml" }

// Files returns the set's folder.
func (s Set) Files() Files {
	files := Files{s.File(): execute(policyTemplate, s)}
	var resources []string
	if s.Namespace == "" {
		resources = []string{"namespace.yaml"}
		files[s.Folder()+"/namespace.yaml"] = Namespace(s.NS())
	}
	var patches []map[string]string
	for _, p := range s.Policies {
		files[s.Folder()+"/source-crs/"+p.Name+".yaml"] = cmp.Or(p.Source, SourceCR(s.Root(p.Name), p.Wave, p.Value))
		if p.Soak > 0 {
			patches = append(patches, map[string]string{"patch": fmt.Sprintf(soakPatch, s.Root(p.Name), s.NS(), strconv.Itoa(p.Soak))})
		}
	}
	files[s.Folder()+"/kustomization.yaml"] = Kustomization([]string{"template.yaml"}, resources)
	if patches != nil {
		files[s.Folder()+"/kustomization.yaml"] += "patches: " + toJSON(patches) + "\n"
	}
	return files
}

// SourceCR returns a ConfigMap for a site, in a wave.
func SourceCR(name string, wave int, value string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata:
  name: %s
  namespace: default
  annotations: {ran.openshift.io/ztp-deploy-wave: "%d"}
data: {value: %q}
`, name, wave, cmp.Or(value, "first"))
}

const soakPatch = `apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: %s
  namespace: %s
  annotations: {ran.openshift.io/soak-seconds: %q}
`

var policyTemplate = parse(`apiVersion: ran.openshift.io/v1
kind: PolicyGenTemplate
metadata: {name: {{.Name}}, namespace: {{.NS}}}
spec:
  bindingRules: {{if .Group}}{group: {{.Group}}}{{else}}{site: {{or .Site "none"}}}{{end}}
  {{- if .UntilDone}}
  bindingExcludedRules: {ztp-done: ""}
  {{- end}}
  sourceFiles:
    {{- range .Policies}}
    - {fileName: {{.Name}}.yaml, policyName: {{.Name}}{{if .Enforce}}, remediationAction: enforce{{end}}}
    {{- end}}
`)
