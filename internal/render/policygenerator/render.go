package policygenerator

import (
	"cmp"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// builder holds the state of one render.
type builder struct {
	*definition
	in     render.Inputs
	report *yamldoc.Report
	budget render.Budget
}

// Render implements render.Format.
func (d *definition) Render(in render.Inputs, report *yamldoc.Report) []render.Object {
	if in.Builder == nil {
		in.Builder = &kustomize.Budget{}
	}
	b := &builder{definition: d, in: in, report: report}
	var objects []render.Object
	for i := range d.Policies {
		p := &d.Policies[i]
		dependencies := p.Dependencies
		if d.Defaults.OrderPolicies && i > 0 {
			dependencies = []dependency{{Name: d.Policies[i-1].Name}}
		}
		objects = append(objects, render.NewObject(d.policyObject(p, b.templates(p), dependencies), p.at))
	}
	for _, set := range d.Sets {
		content := render.Manifest(render.PolicyGroup+"/v1beta1", kindSet, d.namespace, set.Name)
		content["spec"] = render.Map{"description": set.Description, "policies": render.List(set.Policies)}
		objects = append(objects, render.NewObject(content, set.at))
	}
	return append(objects, b.placements()...)
}

func (d *definition) policyObject(p *policy, templates []render.Map, dependencies []dependency) render.Map {
	object := render.Manifest(render.PolicyAPI, kindPolicy, d.namespace, p.Name)
	annotations := render.TextMap(p.Annotations)
	annotations[render.PolicyGroup+"/categories"] = strings.Join(p.Categories, ",")
	annotations[render.PolicyGroup+"/controls"] = strings.Join(p.Controls, ",")
	annotations[render.PolicyGroup+"/standards"] = strings.Join(p.Standards, ",")
	annotations[render.PolicyGroup+"/description"] = p.Description
	metadata := render.MapAt(object, "metadata")
	put(metadata, "annotations", annotations)
	put(metadata, "labels", render.TextMap(p.Labels))

	spec := render.Map{"disabled": *p.Disabled, "policy-templates": render.List(templates)}
	put(spec, "remediationAction", commonAction(templates))
	put(spec, "dependencies", dependencyList(dependencies, d.namespace))
	if !*p.CopyMetadata {
		spec["copyPolicyMetadata"] = false
	}
	if account := p.HubTemplateOptions.ServiceAccountName; account != "" {
		spec["hubTemplateOptions"] = render.Map{"serviceAccountName": account}
	}
	object["spec"] = spec
	return object
}

// commonAction returns the action that all templates agree on, or "". A policy's action
// overrides those of its templates.
func commonAction(templates []render.Map) string {
	common := ""
	for _, template := range templates {
		action := render.TextAt(template, "objectDefinition", "spec", "remediationAction")
		if common = cmp.Or(common, action); action != "" && action != common {
			return ""
		}
	}
	if strings.EqualFold(common, "informonly") {
		return "inform"
	}
	return common
}
