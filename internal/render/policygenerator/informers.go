package policygenerator

import (
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
)

const constraintGroup = "constraints.gatekeeper.sh"

func isConstraint(object render.Map) bool {
	return strings.HasPrefix(render.TextAt(object, "apiVersion"), constraintGroup)
}

func isConstraintTemplate(object render.Map) bool {
	apiVersion := render.TextAt(object, "apiVersion")
	return strings.HasPrefix(apiVersion, "templates.gatekeeper.sh") && render.TextAt(object, "kind") == "ConstraintTemplate"
}

func isKyvernoPolicy(object render.Map) bool {
	switch kind := render.TextAt(object, "kind"); render.TextAt(object, "apiVersion") {
	case "kyverno.io/v1":
		return kind == "Policy" || kind == "ClusterPolicy"
	case "policies.kyverno.io/v1":
		kinds := []string{"ValidatingPolicy", "MutatingPolicy", "GeneratingPolicy", "ImageValidatingPolicy"}
		return slices.Contains(kinds, strings.TrimPrefix(kind, "Namespaced"))
	default:
		return false
	}
}

// addInformers adds the templates that show Gatekeeper's and Kyverno's violations on the hub.
func (a *assembly) addInformers(m *manifest, objects []render.Map) {
	for _, object := range objects {
		name := render.TextAt(object, "metadata", "name")
		if *a.policy.InformGatekeeper && name != "" && render.TextAt(object, "apiVersion") == constraintGroup+"/v1beta1" {
			a.informOfConstraint(m, render.TextAt(object, "kind"), name)
		}
	}
	for _, object := range objects {
		if name := render.TextAt(object, "metadata", "name"); *a.policy.InformKyverno && name != "" && isKyvernoPolicy(object) {
			failure := func(kind string) render.Map {
				results := []any{render.Map{"policy": name, "result": "fail"}}
				return render.Map{"apiVersion": "wgpolicyk8s.io/v1alpha2", "kind": kind, "results": results}
			}
			a.inform(m, "inform-kyverno-"+name, "mustnothave", failure("ClusterPolicyReport"), failure("PolicyReport"))
		}
	}
}

func (a *assembly) informOfConstraint(m *manifest, kind, name string) {
	audit := render.Manifest(constraintGroup+"/v1beta1", kind, "", name)
	audit["status"] = render.Map{"totalViolations": int64(0)}
	a.inform(m, "inform-gatekeeper-audit-"+name, "musthave", audit)
	// The annotations are outside metadata in the policies that live hubs hold.
	denial := render.Map{"constraint_action": "deny", "constraint_kind": kind, "constraint_name": name, "event_type": "violation"}
	a.inform(m, "inform-gatekeeper-admission-"+name, "mustnothave", render.Map{"apiVersion": "v1", "kind": "Event", "annotations": denial})
}

func (a *assembly) inform(m *manifest, name, complianceType string, objects ...render.Map) {
	var templates []any
	for _, object := range objects {
		templates = append(templates, render.Map{"complianceType": complianceType, "objectDefinition": object})
	}
	spec := render.Map{
		"remediationAction": "inform", "severity": a.policy.Severity,
		"namespaceSelector": render.UserNamespaces(), "object-templates": templates,
	}
	a.added = append(a.added, a.configurationTemplate(name, spec, &m.manifestOptions))
}
