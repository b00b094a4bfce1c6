// Package policygenerator renders a PolicyGenerator: it reads and patches manifests, wraps
// them in policies, and places the policies and their sets on clusters.
package policygenerator

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The format's identity.
const (
	Kind       = "PolicyGenerator"
	APIVersion = render.PolicyAPI
)

const (
	kindPolicy = "Policy"
	kindSet    = "PolicySet"
)

// definition is a document with every option inherited down to where it is used.
type definition struct {
	document
	namespace string
	bindingAt yamldoc.Place
	// placed are the policies and then the sets that get a placement.
	placed []subject
	// rules tells whether the generator uses PlacementRule.
	rules bool
}

// Parse returns the policy set that a document defines, valid or not. If its name cannot be
// read, Parse returns only problems.
func Parse(doc yamldoc.Document) ([]render.Definition, []contract.Problem) {
	var report yamldoc.Report
	top := doc.Top()
	d := &definition{bindingAt: top.Get("placementBindingDefaults", "name").Place}
	yamldoc.Decoder{Report: &report, Unknown: yamldoc.RefuseUnknown}.Decode(top, &d.document)
	misread := report.Failed()
	d.namespace = d.Defaults.Namespace
	report.Require(top.Get("apiVersion"))
	report.OneOf(top.Get("apiVersion"), APIVersion)
	checkName(top.Get("placementBindingDefaults", "name"), &report)

	def := render.Definition{Digest: yamldoc.Digest(top.Without("metadata")), Format: d, Binding: render.Binding{Unknown: true}}
	if withinInheritanceLimit(top, &report) {
		d.parsePolicies(top, &report)
		d.parseSets(top, &report)
		d.choosePlaced(&report)
		def.Binding = d.binding()
		def.Binding.Unknown = def.Binding.Unknown || misread
	}
	return render.PolicySetOf(top.Get("policyDefaults", "namespace"), top.Get("metadata", "name"), def, &report)
}

// withinInheritanceLimit bounds the copies of their options that the defaults and each policy
// hand down.
func withinInheritanceLimit(top yamldoc.Field, report *yamldoc.Report) bool {
	var budget render.Budget
	defaults := top.Get("policyDefaults").Size()
	within := budget.Spend(top.Get("policySetDefaults").Size()*top.Get("policySets").Len(), top.Get("policySets").Place, report)
	for _, p := range top.Get("policies").Items() {
		within = within && budget.Spend((defaults+p.Without("manifests").Size())*max(p.Get("manifests").Len(), 1), p.Place, report)
	}
	return within
}

func checkName(f yamldoc.Field, report *yamldoc.Report) {
	if f.Text() != "" && len(validation.IsDNS1123Subdomain(f.Text())) > 0 {
		report.Error(f.Place, yamldoc.Quote(f.Text())+" cannot be an object's name", "use lower-case letters, digits, '-' and '.'")
	}
}

// names checks that the items of a list have distinct, valid names.
type names map[string]int

func (n names) check(item yamldoc.Field, report *yamldoc.Report) {
	f := item.Get("name")
	if !item.IsMap() || !report.Require(f) {
		return
	}
	checkName(f, report)
	if line, duplicate := n[f.Text()]; duplicate {
		report.Error(f.Place, fmt.Sprintf("the name %s is also on line %d", yamldoc.Quote(f.Text()), line), "rename one of the two")
	}
	n[f.Text()] = f.Line
}

func (d *definition) parsePolicies(top yamldoc.Field, report *yamldoc.Report) {
	d.parseOptions(&d.Defaults.policyOptions, new(standardOptions()), top.Get("policyDefaults"), report)
	if len(d.Policies) == 0 {
		report.Error(top.Get("policies").Place, "the generator has no policy", "add one")
	}
	seen := names{}
	for i, f := range top.Get("policies").Items() {
		p := &d.Policies[i]
		p.at = f.Get("name").Place
		seen.check(f, report)
		render.CheckPolicyName(report, p.at, d.namespace, p.Name)
		d.parseOptions(&p.policyOptions, &d.Defaults.policyOptions, f, report)
		if len(p.Manifests) == 0 {
			report.Error(f.Get("manifests").Place, "the policy has no manifest", "add one")
		}
		for j, item := range f.Get("manifests").Items() {
			d.parseManifest(&p.Manifests[j], p, item, report)
		}
	}
}

func (d *definition) parseOptions(o, from *policyOptions, f yamldoc.Field, report *yamldoc.Report) {
	o.Placement.parse(f.Get("placement"), report)
	o.inherit(from)
	checkOwnOptions(f, report)
	for _, set := range f.Get("policySets").Items() {
		report.Require(set)
		checkName(set, report)
	}
	report.CheckLabels(f.Get("policyLabels"))
	if dependencies := f.Get("dependencies"); d.Defaults.OrderPolicies && dependencies.Len() > 0 {
		report.Error(dependencies.Place, "dependencies cannot be set with orderPolicies", "remove one of the two")
	}
	if *o.OrderManifests && *o.Consolidate {
		const cause = "consolidateManifests cannot be true with orderManifests"
		report.Error(f.Get("consolidateManifests").Place, cause, "remove one of the two")
	}
	checkOrder(o, &o.manifestOptions, f, report)
}

func checkOrder(p *policyOptions, o *manifestOptions, f yamldoc.Field, report *yamldoc.Report) {
	if *p.OrderManifests && len(o.ExtraDependencies) > 0 {
		report.Error(f.Get("extraDependencies").Place, "extraDependencies cannot be set with orderManifests", "remove one of the two")
	}
}

// checkOwnOptions checks what one level sets, so that a fault is reported where it is written.
func checkOwnOptions(f yamldoc.Field, report *yamldoc.Report) {
	for _, half := range []string{"compliant", "noncompliant"} {
		if interval := f.Get("evaluationInterval", half); interval.Text() != "" {
			render.CheckInterval(report, interval)
		}
	}
	for _, item := range slices.Concat(f.Get("dependencies").Items(), f.Get("extraDependencies").Items()) {
		report.Require(item.Get("name"))
	}
	render.CheckCompliance(report, f)
}

func (d *definition) parseManifest(m *manifest, p *policy, f yamldoc.Field, report *yamldoc.Report) {
	m.at, m.schemaAt = f.Get("path").Place, f.Get("openapi", "path").Place
	for _, patch := range f.Get("patches").Items() {
		m.patchesAt = append(m.patchesAt, patch.Place)
	}
	if f.IsMap() {
		report.Require(f.Get("path"))
	}
	inheritFields(reflect.ValueOf(&m.manifestOptions).Elem(), reflect.ValueOf(p.manifestOptions))
	checkOwnOptions(f, report)
	if f.Get("extraDependencies").Given() {
		checkOrder(&p.policyOptions, &m.manifestOptions, f, report)
	}
	if !*p.Consolidate {
		return
	}
	own, shared := m.configurationSpec(), p.configurationSpec()
	maps.Copy(own, m.templateOptions(d.namespace))
	maps.Copy(shared, p.templateOptions(d.namespace))
	for key, option := range f.Entries() {
		if !reflect.DeepEqual(own[key], shared[key]) {
			report.Error(option.Place, "the manifest's "+key+" differs from the policy's, and its manifests are consolidated",
				"set it on the policy, or set consolidateManifests to false")
		}
	}
}

// parseSets also adds the sets that only policies name, and gives each set all its policies.
func (d *definition) parseSets(top yamldoc.Field, report *yamldoc.Report) {
	d.SetDefaults.Placement.parse(top.Get("policySetDefaults", "placement"), report)
	inherit(&d.SetDefaults.Place, new(true))
	seen, index := names{}, map[string]int{}
	for i, f := range top.Get("policySets").Items() {
		set := &d.Sets[i]
		set.at, index[set.Name] = f.Get("name").Place, i
		seen.check(f, report)
		set.Placement.parse(f.Get("placement"), report)
	}
	for i := range d.Policies {
		p := &d.Policies[i]
		for _, name := range p.Sets {
			if _, declared := index[name]; !declared {
				index[name], d.Sets = len(d.Sets), append(d.Sets, policySet{Name: name, at: p.at})
			}
			set := &d.Sets[index[name]]
			set.Policies = append(set.Policies, p.Name)
		}
	}
	for i := range d.Sets {
		set := &d.Sets[i]
		slices.Sort(set.Policies)
		set.Policies = slices.Compact(set.Policies)
		inherit(&set.Place, d.SetDefaults.Place)
		inherit(&set.Placement.target, d.SetDefaults.Placement.target)
	}
}
