package policygenerator

import (
	"cmp"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const rawKey = "object-templates-raw"

// assembly gathers the templates of one policy.
type assembly struct {
	*builder
	policy *policy
	// The policy's templates are those in own, then one of all in held, then those in added.
	own, added []render.Map
	held       []any
	heldName   string
	// uses counts the ConfigurationPolicies that were built under each name.
	uses map[string]int
}

func (b *builder) templates(p *policy) []render.Map {
	a := assembly{builder: b, policy: p, uses: map[string]int{}}
	complete := true
	for i := range p.Manifests {
		m := &p.Manifests[i]
		if !b.budget.Spend(0, m.at, b.report) {
			return nil
		}
		objects, ok := b.objects(m)
		// Each object gets a copy of the options, in one template or another.
		options := render.SizeOf(m.configurationSpec()) + render.SizeOf(m.templateOptions(b.namespace)) +
			render.SizeOf(m.objectTemplate(nil)) + render.SizeOf(render.TextMap(p.ConfigurationAnnotations))
		if !b.budget.Spend(options*len(objects), m.at, b.report) {
			return nil
		}
		for _, object := range objects {
			ok = a.add(m, object) && ok
		}
		a.addInformers(m, objects)
		complete = complete && ok
	}
	if len(a.held) > 0 {
		a.own = append(a.own, a.configuration(a.heldName, &p.manifestOptions, "object-templates", a.held))
	}
	templates := append(a.own, a.added...)
	if complete && len(templates) == 0 {
		b.report.Error(p.at, "the policy's manifests hold no object", "add one, or remove the policy")
	}
	for i := 1; *p.OrderManifests && i < len(templates); i++ {
		previous := render.MapAt(templates[i-1], "objectDefinition")
		templates[i]["extraDependencies"] = []any{render.Map{
			"apiVersion": previous["apiVersion"], "kind": previous["kind"],
			"name": render.TextAt(previous, "metadata", "name"), "compliance": "Compliant",
		}}
	}
	return templates
}

// add puts an object into the policy, and tells whether it could.
func (a *assembly) add(m *manifest, object render.Map) bool {
	if raw, ok := object[rawKey].(string); ok {
		a.own = append(a.own, a.configuration(m.Name, &m.manifestOptions, rawKey, raw))
		return true
	}
	apiVersion, kind := render.TextAt(object, "apiVersion"), render.TextAt(object, "kind")
	ofPolicies := strings.HasPrefix(apiVersion, render.PolicyGroup)
	if isConstraint(object) && m.GatekeeperAction != "" {
		render.Ensure(object, "spec")["enforcementAction"] = m.GatekeeperAction
	}
	switch {
	case apiVersion == "" || kind == "":
		a.report.Error(m.at, "an object of "+yamldoc.Quote(m.Path)+" lacks apiVersion or kind", "add them to it")
		return false
	case ofPolicies && kind == kindPolicy:
		cause := yamldoc.Quote(m.Path) + " holds a Policy, which cannot go into another"
		a.report.Error(m.at, cause, "list it under resources, or give its templates here")
		return false
	case ofPolicies && strings.HasSuffix(kind, kindPolicy):
		delete(render.MapAt(object, "metadata"), "namespace")
		return a.passThrough(m, object, m.templateOptions(a.namespace))
	case !*a.policy.InformGatekeeper && (isConstraint(object) || isConstraintTemplate(object)):
		render.Ensure(object, "metadata", "annotations")[render.PolicyGroup+"/severity"] = a.policy.Severity
		return a.passThrough(m, object, render.Map{})
	case *a.policy.Consolidate:
		a.held, a.heldName = append(a.held, m.objectTemplate(object)), cmp.Or(a.heldName, m.Name)
	default:
		a.own = append(a.own, a.configuration(m.Name, &m.manifestOptions, "object-templates", []any{m.objectTemplate(object)}))
	}
	return true
}

// passThrough adds an object that the cluster's policy framework runs itself.
func (a *assembly) passThrough(m *manifest, object, template render.Map) bool {
	if render.TextAt(object, "metadata", "name") == "" {
		cause := "the " + yamldoc.Quote(render.TextAt(object, "kind")) + " in " + yamldoc.Quote(m.Path) + " has no name"
		a.report.Error(m.at, cause, "set its metadata.name")
		return false
	}
	template["objectDefinition"] = object
	a.own = append(a.own, template)
	return true
}

// configuration returns the template of a ConfigurationPolicy that has its objects under a key.
func (a *assembly) configuration(name string, o *manifestOptions, key string, objects any) render.Map {
	name = cmp.Or(name, a.policy.Name)
	a.uses[name]++
	spec := o.configurationSpec()
	spec[key] = objects
	template := a.configurationTemplate(numbered(name, a.uses[name]), spec, o)
	put(render.MapAt(template, "objectDefinition", "metadata"), "annotations", render.TextMap(a.policy.ConfigurationAnnotations))
	return template
}

func (a *assembly) configurationTemplate(name string, spec render.Map, o *manifestOptions) render.Map {
	object := render.Manifest(render.PolicyAPI, "ConfigurationPolicy", "", name)
	object["spec"] = spec
	template := o.templateOptions(a.namespace)
	template["objectDefinition"] = object
	return template
}
