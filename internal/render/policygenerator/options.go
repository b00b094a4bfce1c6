package policygenerator

import (
	"cmp"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/render"
)

// standardOptions lie below a generator's own defaults, so every pointer is set in the end.
func standardOptions() policyOptions {
	ofManifests := manifestOptions{RemediationAction: "inform", Severity: "low", ComplianceType: "musthave", IgnorePending: new(false)}
	return policyOptions{
		Categories: []string{render.DefaultCategory},
		Controls:   []string{render.DefaultControl},
		Standards:  []string{render.DefaultStandard},
		Disabled:   new(false), CopyMetadata: new(true),
		Consolidate: new(true), OrderManifests: new(false),
		InformGatekeeper: new(true), InformKyverno: new(true),
		Place: new(true), PlaceInSet: new(false),
		manifestOptions: ofManifests,
	}
}

func inherit[T comparable](value *T, from T) { *value = cmp.Or(*value, from) }

func (o *policyOptions) inherit(from *policyOptions) {
	if *cmp.Or(o.OrderManifests, from.OrderManifests) {
		inherit(&o.Consolidate, new(false))
	}
	inherit(&o.Placement.target, from.Placement.target)
	inheritFields(reflect.ValueOf(o).Elem(), reflect.ValueOf(from).Elem())
}

// inheritFields gives each option that is not set the value of the level above. A selector is inherited whole or not at all.
func inheritFields(own, from reflect.Value) {
	for i := range own.NumField() {
		switch field := own.Field(i); field.Type() {
		case reflect.TypeFor[placement]():
			// A default placement's name is only a stem for those that are generated.
		case reflect.TypeFor[manifestOptions](), reflect.TypeFor[byCompliance]():
			inheritFields(field, from.Field(i))
		default:
			if field.IsZero() {
				field.Set(from.Field(i))
			}
		}
	}
}

func given[T metav1.LabelSelector | namespaceSelector](selector T) bool {
	return !reflect.ValueOf(selector).IsZero()
}

// put sets a key unless the value is empty.
func put[V string | []any | render.Map](m render.Map, key string, value V) {
	if len(value) > 0 {
		m[key] = value
	}
}

// configurationSpec returns the spec of a ConfigurationPolicy, without its objects.
func (o *manifestOptions) configurationSpec() render.Map {
	spec := render.Map{"remediationAction": o.RemediationAction, "severity": o.Severity}
	put(spec, "pruneObjectBehavior", o.PruneObjectBehavior)
	put(spec, "evaluationInterval", o.EvaluationInterval.content())
	put(spec, "customMessage", o.CustomMessage.content())
	if s := o.NamespaceSelector; given(s) {
		selector := render.Selector(s.LabelSelector, true)
		put(selector, "include", render.List(s.Include))
		put(selector, "exclude", render.List(s.Exclude))
		spec["namespaceSelector"] = selector
	}
	return spec
}

// templateOptions returns what goes beside the objectDefinition of a policy template.
func (o *manifestOptions) templateOptions(namespace string) render.Map {
	options := render.Map{}
	put(options, "extraDependencies", dependencyList(o.ExtraDependencies, namespace))
	if *o.IgnorePending {
		options["ignorePending"] = true
	}
	return options
}

func (o *manifestOptions) objectTemplate(object render.Map) render.Map {
	template := render.Map{"complianceType": o.ComplianceType, "objectDefinition": object}
	put(template, "metadataComplianceType", o.MetadataComplianceType)
	put(template, "recordDiff", o.RecordDiff)
	put(template, "recreateOption", o.RecreateOption)
	if given(o.ObjectSelector) {
		template["objectSelector"] = render.Selector(o.ObjectSelector, true)
	}
	return template
}

func (c byCompliance) content() render.Map {
	content := render.Map{}
	for key, value := range map[string]*string{"compliant": c.Compliant, "noncompliant": c.Noncompliant} {
		if value != nil {
			put(content, key, *value)
		}
	}
	return content
}

func dependencyList(dependencies []dependency, namespace string) []any {
	var list []any
	for _, d := range dependencies {
		if inherit(&d.Kind, kindPolicy); d.Kind == kindPolicy {
			inherit(&d.Namespace, namespace)
		}
		item := render.Map{
			"apiVersion": cmp.Or(d.APIVersion, render.PolicyAPI), "kind": d.Kind, "name": d.Name,
			"compliance": cmp.Or(d.Compliance, "Compliant"),
		}
		put(item, "namespace", d.Namespace)
		list = append(list, item)
	}
	return list
}
