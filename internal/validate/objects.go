package validate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// eachObject runs a check on every object of the fleet.
func (f *fleet) eachObject(check func(made) []contract.Problem) (problems []contract.Problem) {
	for _, u := range f.units {
		for _, object := range u.made {
			problems = append(problems, check(object)...)
		}
	}
	return problems
}

// sharedObjects refuses an object that two units give, since only one can own it.
func (f *fleet) sharedObjects() []contract.Problem {
	owners := map[contract.ObjectRef]*made{}
	return f.eachObject(func(object made) []contract.Problem {
		// Versions of one group are one object.
		key := object.ref
		key.APIVersion = path.Dir(key.APIVersion)
		first, taken := owners[key]
		if !taken {
			owners[key] = &object
			return nil
		}
		name := yamldoc.Quote(object.ref.String())
		cause := fmt.Sprintf("%s comes from both %s and %s (%s:%d)", name, object.by, first.by, first.at.File, first.at.Line)
		problem := object.at.Problem(cause, "give each object a name of its own")
		problem.Mistake = fmt.Sprint("shared ", first.at)
		return []contract.Problem{problem}
	})
}

// reserved refuses what lies in ztpflow's own namespace.
func reserved(object made) []contract.Problem {
	if apply.Reserved(object.ref) {
		return []contract.Problem{apply.ReservedProblem(object.ref, object.at)}
	}
	return nil
}

// badNames warns of a Namespace, a Secret, a ConfigMap or a Policy whose name the hub would refuse.
// Other kinds have rules of their own.
func badNames(object made) (problems []contract.Problem) {
	check := func(kind, name string, faults func(string) []string) {
		if name != "" && len(faults(name)) > 0 {
			cause := "the hub would refuse the name " + yamldoc.Quote(name) + " for a " + kind
			problem := object.at.Warning(cause, "use a short name of lower-case letters, digits and hyphens")
			// A set's policies are named after it.
			if set := path.Base(object.by.Name); strings.HasPrefix(name, set) && len(faults(set)) > 0 {
				name = set
			}
			problem.Mistake = render.BadName(name)
			problems = append(problems, problem)
		}
	}
	switch ref := object.ref; {
	case ref.APIVersion != "v1" && ref.APIVersion != render.PolicyAPI:
	case ref.Kind == "Namespace":
		check(ref.Kind, ref.Name, validation.IsDNS1123Label)
	case ref.Kind == "Secret", ref.Kind == "ConfigMap", ref.Kind == "Policy":
		check(ref.Kind, ref.Name, validation.IsDNS1123Subdomain)
		check("Namespace", ref.Namespace, validation.IsDNS1123Label)
	}
	return problems
}

// hubLabels begin the labels that a cluster gets on the hub, and not from Git. The first is
// also the hub's own name.
var hubLabels = []string{
	"local-cluster", "ztp-done", "ztp-running", "vendor", "cloud", "clusterID", "openshiftVersion",
	"feature.open-cluster-management.io/",
}

// unboundPolicies warns of a policy that is placed on no site. It says nothing unless the
// sites are here, and none has an error.
func (f *fleet) unboundPolicies() []contract.Problem {
	var clusters []placement.Cluster
	for _, u := range f.everywhere {
		if u.ID.Kind == contract.KindSite && len(contract.Errors(u.problems)) > 0 {
			return nil
		} else if u.ID.Kind == contract.KindSite {
			clusters = append(clusters, placement.Cluster{Name: u.ID.Name, Labels: u.labels})
		}
	}
	if len(clusters) == 0 || len(f.catalog.Unreadable()) > 0 {
		return nil
	}
	warnings := f.catalog.Unplaced(clusters, func(label string) bool {
		return slices.ContainsFunc(hubLabels, func(prefix string) bool { return strings.HasPrefix(label, prefix) })
	})
	for i, w := range warnings {
		warnings[i].Mistake = fmt.Sprint("unbound ", w.File, ":", w.Line)
	}
	return warnings
}
