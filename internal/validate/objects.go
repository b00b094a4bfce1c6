package validate

import (
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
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
		return []contract.Problem{object.at.Problem(cause, "give each object a name of its own")}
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
			problems = append(problems, object.at.Warning(cause, "use a short name of lower-case letters, digits and hyphens"))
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
