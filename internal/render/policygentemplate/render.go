package policygentemplate

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const waveAnnotation = "ran.openshift.io/ztp-deploy-wave"

// builder holds the state of one render.
type builder struct {
	*definition
	in     render.Inputs
	report *yamldoc.Report
	budget render.Budget
}

// contents is what a policy has gathered from its entries.
type contents struct {
	templates []any
	wave      string
	// waveFrom is the entry that gave the wave, if any did.
	waveFrom *entry
}

// Render implements render.Format.
func (d *definition) Render(in render.Inputs, report *yamldoc.Report) []render.Object {
	b := &builder{definition: d, in: in, report: report}
	gathered := make(map[*policy]*contents, len(d.policies))
	for _, p := range d.policies {
		gathered[p] = &contents{}
	}
	var objects []render.Object
	for i := range d.entries {
		e := &d.entries[i]
		for _, doc := range b.documents(e) {
			switch content := b.build(e, doc); {
			case content == nil:
			case e.policy == nil:
				checkPlain(e, content, report)
				objects = append(objects, render.NewObject(content, e.at))
			default:
				gathered[e.policy].add(e, content, report)
			}
		}
	}
	if len(d.policies) == 0 {
		return objects
	}
	var subjects []any
	for _, p := range d.policies {
		objects = append(objects, render.NewObject(d.policyObject(p, gathered[p]), p.at))
		subjects = append(subjects, render.Subject(render.PolicyGroup, "Policy", p.name))
	}
	// With no rule the selector still has its empty list.
	selector := metav1.LabelSelector{MatchExpressions: append([]metav1.LabelSelectorRequirement{}, d.rules...)}
	rule := render.Subject(render.PlacementRuleGroup, "PlacementRule", d.name+ruleSuffix)
	return append(objects,
		render.NewObject(render.PlacementRule(d.namespace, d.name+ruleSuffix, render.Selector(selector, false)), d.at),
		render.NewObject(render.PlacementBinding(d.namespace, d.name+bindingSuffix, rule, subjects), d.at))
}

func checkPlain(e *entry, content render.Map, report *yamldoc.Report) {
	if render.TextAt(content, "metadata", "name") == "" {
		report.Error(e.at, "a CR that goes into no policy needs a name", "set metadata.name in this entry, or give it a policyName")
	}
	if render.TextAt(content, "apiVersion") == "" || render.TextAt(content, "kind") == "" {
		report.Error(e.at, yamldoc.Quote(e.fileName)+" lacks apiVersion or kind", "add them to it")
	}
	if metadata := render.MapAt(content, "metadata"); len(render.MapAt(metadata, "annotations")) == 0 {
		delete(metadata, "annotations")
	}
}

// add wraps a CR, and moves its wave to the policy.
func (c *contents) add(e *entry, content render.Map, report *yamldoc.Report) {
	metadata := render.MapAt(content, "metadata")
	annotations := render.MapAt(metadata, "annotations")
	switch wave, has := annotations[waveAnnotation].(string); {
	case has && c.waveFrom == nil:
		c.wave, c.waveFrom = wave, e
	case has && wave != c.wave:
		report.Error(e.at, fmt.Sprintf("the %s of %s is %s, but that of %s in the same policy is %s", waveAnnotation,
			yamldoc.Quote(e.fileName), yamldoc.Quote(wave), yamldoc.Quote(c.waveFrom.fileName), yamldoc.Quote(c.wave)),
			"use another policyName, or set the annotation in this entry's metadata")
	}
	if delete(annotations, waveAnnotation); len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	c.templates = append(c.templates, render.Map{"complianceType": e.complianceType, "objectDefinition": content})
}

func (d *definition) policyObject(p *policy, c *contents) render.Map {
	configuration := render.Manifest(render.PolicyAPI, "ConfigurationPolicy", "", p.name+"-config")
	configuration["spec"] = render.Map{
		"remediationAction":  p.values[action],
		"severity":           "low",
		"namespaceSelector":  render.UserNamespaces(),
		"evaluationInterval": render.Map{"compliant": p.values[compliant], "noncompliant": p.values[noncompliant]},
		"object-templates":   c.templates,
	}
	annotations := render.Map{
		render.PolicyGroup + "/categories": render.DefaultCategory,
		render.PolicyGroup + "/controls":   render.DefaultControl,
		render.PolicyGroup + "/standards":  render.DefaultStandard,
	}
	if c.waveFrom != nil {
		annotations[waveAnnotation] = c.wave
	}
	object := render.Manifest(render.PolicyAPI, "Policy", d.namespace, p.name)
	render.MapAt(object, "metadata")["annotations"] = annotations
	object["spec"] = render.Map{
		"disabled":          false,
		"remediationAction": p.values[action],
		"policy-templates":  []any{render.Map{"objectDefinition": configuration}},
	}
	return object
}
