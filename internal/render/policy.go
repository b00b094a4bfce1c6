package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// What follows is common to the two formats that define a policy set.

// The APIs of policies and of their placement.
const (
	PolicyGroup        = "policy.open-cluster-management.io"
	PolicyAPI          = PolicyGroup + "/v1"
	PlacementRuleGroup = "apps.open-cluster-management.io"
)

// The annotations that every Policy has unless its definition says otherwise.
const (
	DefaultCategory = "CM Configuration Management"
	DefaultControl  = "CM-2 Baseline Configuration"
	DefaultStandard = "NIST SP 800-53"
)

// maxReplicaName is the longest "<namespace>.<name>": the hub puts it in a label's value.
const maxReplicaName = 63

// CheckPolicyName records an error if an object's name is too long for the hub to propagate.
func CheckPolicyName(r *yamldoc.Report, at yamldoc.Place, namespace, name string) {
	if full := namespace + "." + name; len(full) > maxReplicaName {
		cause := fmt.Sprintf("%s has %d characters, and the limit is %d", yamldoc.Quote(full), len(full), maxReplicaName)
		r.Error(at, cause, "shorten the name or the namespace")
	}
}

// PolicySetOf returns the definition of a policy set, or only its problems if it lacks a name.
func PolicySetOf(namespace, name yamldoc.Field, def Definition, report *yamldoc.Report) ([]Definition, []contract.Problem) {
	hasNamespace, hasName := report.Require(namespace), report.Require(name)
	if !hasNamespace || !hasName {
		return nil, report.Problems()
	}
	def.ID, def.Place, def.Problems = contract.PolicySet(namespace.Text(), name.Text()), name.Place, report.Problems()
	return []Definition{def}, nil
}

// Manifest returns the top of a manifest, with an empty namespace left out.
func Manifest(apiVersion, kind, namespace, name string) Map {
	metadata := Map{"name": name}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	return Map{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
}

// Subject returns an entry of a PlacementBinding.
func Subject(group, kind, name string) Map { return Map{"apiGroup": group, "kind": kind, "name": name} }

// PlacementBinding returns the object that puts policies and sets on a placement's clusters.
func PlacementBinding(namespace, name string, placement Map, subjects []any) Map {
	binding := Manifest(PolicyAPI, "PlacementBinding", namespace, name)
	binding["placementRef"], binding["subjects"] = placement, subjects
	return binding
}

// PlacementRule returns the older kind of placement.
func PlacementRule(namespace, name string, selector Map) Map {
	rule := Manifest(PlacementRuleGroup+"/v1", "PlacementRule", namespace, name)
	rule["spec"] = Map{"clusterSelector": selector}
	return rule
}

// UserNamespaces returns a ConfigurationPolicy's selector of all namespaces but Kubernetes' own.
func UserNamespaces() Map { return Map{"exclude": []any{"kube-*"}, "include": []any{"*"}} }

// WarnOfUntypedLabels warns of labels and annotations that a policy would hand to a cluster
// as numbers or booleans. They are left so, since a change would rewrite the policy.
func WarnOfUntypedLabels(r *yamldoc.Report, doc yamldoc.Document, except string) {
	for _, section := range []string{"labels", "annotations"} {
		for key, f := range doc.Top().Get("metadata", section).Entries() {
			if _, text := f.Value().(string); f.Given() && !text && key != except {
				r.Warn(f.Place, "the value is "+f.Shape()+", and a cluster takes only text here", "put it in quotes")
			}
		}
	}
}

// CheckCompliance warns of a remediation action or a compliance type that the hub does not know.
func CheckCompliance(r *yamldoc.Report, options yamldoc.Field) {
	action, complianceType := options.Get("remediationAction"), options.Get("complianceType")
	if !slices.Contains([]string{"inform", "enforce", "informonly"}, strings.ToLower(action.Text())) {
		r.Expect(action, "inform", "enforce", "InformOnly")
	}
	if known := []string{"musthave", "mustonlyhave", "mustnothave"}; !slices.Contains(known, strings.ToLower(complianceType.Text())) {
		r.Expect(complianceType, known...)
	}
}

// CheckInterval records an error unless the field's text is a policy's evaluation interval.
func CheckInterval(r *yamldoc.Report, f yamldoc.Field) {
	if _, err := time.ParseDuration(f.Text()); err != nil && f.Text() != "never" && f.Text() != "watch" {
		r.Error(f.Place, yamldoc.Quote(f.Text())+" is not an interval", "use a duration such as 45s or 1h30m, never or watch")
	}
}
