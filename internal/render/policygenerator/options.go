package policygenerator

import (
	"cmp"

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

func inheritList[T any](list *[]T, from []T) {
	if *list == nil {
		*list = from
	}
}

func inheritMap(m *map[string]string, from map[string]string) {
	if *m == nil {
		*m = from
	}
}

func (o *policyOptions) inherit(from *policyOptions) {
	inheritList(&o.Categories, from.Categories)
	inheritList(&o.Controls, from.Controls)
	inheritList(&o.Standards, from.Standards)
	inheritList(&o.Dependencies, from.Dependencies)
	inheritList(&o.Sets, from.Sets)
	inheritMap(&o.Annotations, from.Annotations)
	inheritMap(&o.Labels, from.Labels)
	inheritMap(&o.ConfigurationAnnotations, from.ConfigurationAnnotations)
	inherit(&o.Description, from.Description)
	inherit(&o.Disabled, from.Disabled)
	inherit(&o.CopyMetadata, from.CopyMetadata)
	inherit(&o.HubTemplateOptions, from.HubTemplateOptions)
	inherit(&o.InformGatekeeper, from.InformGatekeeper)
	inherit(&o.InformKyverno, from.InformKyverno)
	inherit(&o.Placement.target, from.Placement.target)
	inherit(&o.Place, from.Place)
	inherit(&o.PlaceInSet, from.PlaceInSet)
	if inherit(&o.OrderManifests, from.OrderManifests); *o.OrderManifests {
		inherit(&o.Consolidate, new(false))
	}
	inherit(&o.Consolidate, from.Consolidate)
	o.manifestOptions.inherit(&from.manifestOptions)
}

func (o *manifestOptions) inherit(from *manifestOptions) {
	inherit(&o.RemediationAction, from.RemediationAction)
	inherit(&o.Severity, from.Severity)
	inherit(&o.PruneObjectBehavior, from.PruneObjectBehavior)
	o.EvaluationInterval.inherit(from.EvaluationInterval)
	o.CustomMessage.inherit(from.CustomMessage)
	inheritList(&o.ExtraDependencies, from.ExtraDependencies)
	inherit(&o.IgnorePending, from.IgnorePending)
	inherit(&o.ComplianceType, from.ComplianceType)
	inherit(&o.MetadataComplianceType, from.MetadataComplianceType)
	inherit(&o.RecordDiff, from.RecordDiff)
	inherit(&o.RecreateOption, from.RecreateOption)
	inherit(&o.GatekeeperAction, from.GatekeeperAction)
	if !o.NamespaceSelector.given() {
		o.NamespaceSelector = from.NamespaceSelector
	}
	if !o.ObjectSelector.given() {
		o.ObjectSelector = from.ObjectSelector
	}
}

func (c *byCompliance) inherit(from byCompliance) {
	inherit(&c.Compliant, from.Compliant)
	inherit(&c.Noncompliant, from.Noncompliant)
}

func (s labelSelector) given() bool { return s.MatchLabels != nil || s.MatchExpressions != nil }

func (s namespaceSelector) given() bool {
	return s.Include != nil || s.Exclude != nil || s.labelSelector.given()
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
	if s := o.NamespaceSelector; s.given() {
		selector := s.content(true)
		put(selector, "include", render.TextList(s.Include))
		put(selector, "exclude", render.TextList(s.Exclude))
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
	if o.ObjectSelector.given() {
		template["objectSelector"] = o.ObjectSelector.content(true)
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

// content returns the selector as it was written, or with values in every expression.
func (s labelSelector) content(alwaysValues bool) render.Map {
	content := render.Map{}
	if s.MatchLabels != nil {
		content["matchLabels"] = render.TextMap(s.MatchLabels)
	}
	if s.MatchExpressions == nil {
		return content
	}
	list := make([]any, len(s.MatchExpressions))
	for i, e := range s.MatchExpressions {
		item := render.Map{"key": e.Key, "operator": e.Operator}
		if alwaysValues || e.Values != nil {
			item["values"] = render.TextList(e.Values)
		}
		list[i] = item
	}
	content["matchExpressions"] = list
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
