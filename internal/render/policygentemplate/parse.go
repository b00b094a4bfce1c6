// Package policygentemplate renders a PolicyGenTemplate: it lays the template's values over
// source CRs, and wraps the results in policies that are bound to clusters by label.
package policygentemplate

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The format's identity.
const (
	Kind       = "PolicyGenTemplate"
	APIVersion = "ran.openshift.io/v1"
)

const (
	ruleSuffix    = "-placementrules"
	bindingSuffix = "-placementbinding"
)

type document struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       struct {
		BindingRules         map[string]string `json:"bindingRules"`
		BindingExcludedRules map[string]string `json:"bindingExcludedRules"`
		MCP                  string            `json:"mcp"`
		WrapInPolicy         *bool             `json:"wrapInPolicy"`
		SourceFiles          []sourceFile      `json:"sourceFiles"`
		options
	} `json:"spec"`
}

type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// options are here for their shapes to be checked. They are read as fields, with their lines.
type options struct {
	RemediationAction  string `json:"remediationAction"`
	ComplianceType     string `json:"complianceType"`
	EvaluationInterval struct {
		Compliant    string `json:"compliant"`
		Noncompliant string `json:"noncompliant"`
	} `json:"evaluationInterval"`
}

type sourceFile struct {
	FileName   string     `json:"fileName"`
	PolicyName string     `json:"policyName"`
	Metadata   metadata   `json:"metadata"`
	Spec       render.Map `json:"spec"`
	Data       render.Map `json:"data"`
	Status     render.Map `json:"status"`
	BinaryData render.Map `json:"binaryData"`
	StringData render.Map `json:"stringData"`
	options
}

// sections are the parts of a source CR that an entry can overlay. The first three need a
// source with one document.
var sections = [...]string{"spec", "data", "status", "binaryData", "stringData"}

const singleDocumentSections = 3

type definition struct {
	at                   yamldoc.Place
	name, namespace, mcp string
	entries              []entry
	policies             []*policy
	rules                []metav1.LabelSelectorRequirement
}

// entry is an item of sourceFiles.
type entry struct {
	at       yamldoc.Place
	fileName string
	// policy is nil for a CR that goes to the hub itself.
	policy         *policy
	complianceType string
	metadata       metadata
	overlays       [len(sections)]yamldoc.Field
}

type policy struct {
	at   yamldoc.Place
	name string
	// values go with settings.
	values [len(settings)]string
}

// settings hold for a whole policy, and any of its entries may change them.
var settings = [...]struct {
	path     []string
	standard string
}{
	action:       {[]string{"remediationAction"}, "inform"},
	compliant:    {[]string{"evaluationInterval", "compliant"}, "10m"},
	noncompliant: {[]string{"evaluationInterval", "noncompliant"}, "10s"},
}

const (
	action = iota
	compliant
	noncompliant
)

// Parse returns the policy set that a document defines, valid or not. If its name cannot be
// read, Parse returns only problems.
func Parse(doc yamldoc.Document) ([]render.Definition, []contract.Problem) {
	var report yamldoc.Report
	var typed document
	top := doc.Top()
	spec, name, namespace := top.Get("spec"), top.Get("metadata", "name"), top.Get("metadata", "namespace")
	yamldoc.Decoder{Report: &report}.Decode(top, &typed)
	report.Require(top.Get("apiVersion"))
	report.OneOf(top.Get("apiVersion"), APIVersion)

	d := &definition{at: name.Place, name: doc.Name, namespace: doc.Namespace, mcp: typed.Spec.MCP}
	d.parseEntries(spec, &typed, &report)
	def := render.Definition{Digest: yamldoc.Digest(top.Get("apiVersion"), name, namespace, spec), Format: d}
	if len(d.policies) > 0 || report.Failed() {
		def.Binding = d.parseRules(spec, &report)
	}
	if len(d.policies) > 0 {
		render.CheckPolicyName(&report, d.at, d.namespace, d.name+bindingSuffix)
	}
	return render.PolicySetOf(namespace, name, def, &report)
}

func (d *definition) parseEntries(spec yamldoc.Field, typed *document, report *yamldoc.Report) {
	wrap := typed.Spec.WrapInPolicy == nil || *typed.Spec.WrapInPolicy
	complianceType := spec.Get("complianceType").TextOr("musthave")
	var standard policy
	for i, s := range settings {
		standard.values[i] = spec.Get(s.path...).TextOr(s.standard)
	}
	byName := map[string]*policy{}
	for i, f := range spec.Get("sourceFiles").Items() {
		file := typed.Spec.SourceFiles[i]
		if !f.IsMap() || !report.Require(f.Get("fileName")) {
			continue
		}
		e := entry{at: f.Get("fileName").Place, fileName: file.FileName, metadata: file.Metadata}
		e.complianceType = f.Get("complianceType").TextOr(complianceType)
		for j, section := range sections {
			if overlay := f.Get(section); overlay.IsMap() {
				e.overlays[j] = overlay
			}
		}
		if wrap && file.PolicyName != "" {
			if e.policy = byName[file.PolicyName]; e.policy == nil {
				e.policy = &policy{at: f.Get("policyName").Place, name: d.name + "-" + file.PolicyName, values: standard.values}
				byName[file.PolicyName], d.policies = e.policy, append(d.policies, e.policy)
				render.CheckPolicyName(report, e.policy.at, d.namespace, e.policy.name)
			}
			e.policy.change(f, standard, report)
		}
		d.entries = append(d.entries, e)
	}
	if len(d.policies) > 0 {
		checkOptions(spec, report)
	}
}

// change applies an entry's settings. Whether two entries conflict depends on their order:
// that is how the format's own generator decides, and users' files rely on it.
func (p *policy) change(entry yamldoc.Field, standard policy, report *yamldoc.Report) {
	checkOptions(entry, report)
	for i, s := range settings {
		f := entry.Get(s.path...)
		if !f.Given() {
			continue
		}
		if current := p.values[i]; current != f.Text() && current != standard.values[i] {
			report.Error(f.Place, fmt.Sprintf("%s conflicts with %s, which an earlier entry set for the policy %s",
				yamldoc.Quote(f.Text()), yamldoc.Quote(current), yamldoc.Quote(p.name)), "make them agree, or use another policyName")
		}
		p.values[i] = f.Text()
	}
}

func checkOptions(level yamldoc.Field, report *yamldoc.Report) {
	for _, s := range settings[compliant:] {
		if f := level.Get(s.path...); f.Given() {
			render.CheckInterval(report, f)
		}
	}
	render.CheckCompliance(report, level)
}

func (d *definition) parseRules(spec yamldoc.Field, report *yamldoc.Report) render.Binding {
	required, excluded := spec.Get("bindingRules"), spec.Get("bindingExcludedRules")
	requiredRules, requiredRead := rulesOf(required)
	excludedRules, excludedRead := rulesOf(excluded)
	if !requiredRead || !excludedRead || !spec.IsMap() {
		return render.Binding{Unknown: true}
	}
	for _, key := range render.SortedKeys(requiredRules) {
		d.addRule(key, requiredRules[key], metav1.LabelSelectorOpExists, metav1.LabelSelectorOpIn, report)
	}
	for _, key := range render.SortedKeys(excludedRules) {
		f := excludedRules[key]
		if other, both := requiredRules[key]; both && (f.Text() == "" || f.Text() == other.Text()) {
			report.Error(f.Place, "bindingRules requires what this excludes, so no cluster can match", "remove one of the two")
		}
		d.addRule(key, f, metav1.LabelSelectorOpDoesNotExist, metav1.LabelSelectorOpNotIn, report)
	}
	return render.Binding{Selectors: []metav1.LabelSelector{{MatchExpressions: d.rules}}}
}

// rulesOf returns a map's entries, and whether it has the right shape.
func rulesOf(f yamldoc.Field) (map[string]yamldoc.Field, bool) {
	rules, sound := map[string]yamldoc.Field{}, f.IsMap() || !f.Given()
	for key, value := range f.Entries() {
		rules[key], sound = value, sound && !value.IsMap() && !value.IsList()
	}
	return rules, sound
}

func (d *definition) addRule(key string, f yamldoc.Field, bare, listed metav1.LabelSelectorOperator, report *yamldoc.Report) {
	rule := metav1.LabelSelectorRequirement{Key: key, Operator: bare}
	if f.Text() != "" {
		rule.Operator, rule.Values = listed, strings.Split(f.Text(), ",")
	}
	for _, value := range rule.Values {
		report.CheckLabelValue(f.Place, value)
	}
	d.rules = append(d.rules, rule)
}
