package validate

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// badNames warns of a Namespace, a Secret, a ConfigMap or a Policy whose name the hub would refuse.
// Other kinds have rules of their own.
func badNames(f *fleet) []contract.Problem {
	var problems []contract.Problem
	for _, u := range f.units {
		for _, object := range u.made {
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
		}
	}
	return problems
}
