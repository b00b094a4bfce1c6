package validate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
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

// hubLabels begin the labels that a cluster gets on the hub, and not from Git. The first is
// also the hub's own name.
var hubLabels = []string{
	"local-cluster", "ztp-done", "ztp-running", "vendor", "cloud", "clusterID", "openshiftVersion",
	"feature.open-cluster-management.io/",
}

// unboundPolicies warns of a policy that is placed on no site. It says nothing unless the
// sites are here and all readable.
func (f *fleet) unboundPolicies() []contract.Problem {
	var clusters []placement.Cluster
	for _, u := range f.units {
		if u.ID.Kind == contract.KindSite {
			clusters = append(clusters, placement.Cluster{Name: u.ID.Name, Labels: u.labels})
		}
	}
	if len(clusters) == 0 || len(f.catalog.Unreadable()) > 0 {
		return nil
	}
	return f.catalog.Unplaced(clusters, func(label string) bool {
		return slices.ContainsFunc(hubLabels, func(prefix string) bool { return strings.HasPrefix(label, prefix) })
	})
}

// claim is a host's use of one address.
type claim struct {
	site string
	host int
	name string
	wire.Machine
	at yamldoc.Place
}

// SharedMachines refuses a BMC or a MAC address that two sites give: installing one would wipe
// the other's machine. Between the hosts of one site it warns.
func SharedMachines(c *catalog.Catalog) []contract.Problem {
	var problems []contract.Problem
	claims := map[string]claim{}
	use := func(c claim) {
		for _, key := range c.Lookups() {
			if first, taken := claims[key]; taken && (first.site != c.site || first.host != c.host) {
				problems = append(problems, c.clash(first), first.clash(c))
			}
		}
		for _, key := range c.Keys() {
			if _, taken := claims[key]; !taken {
				claims[key] = c
			}
		}
	}
	for _, u := range c.Units() {
		def, _ := u.Definition()
		for i, host := range def.Hosts {
			use(claim{u.ID.Name, i, host.Name, wire.NewMachine(host.BMC.Value, ""), host.BMC.Place})
			for _, mac := range host.MACs {
				use(claim{u.ID.Name, i, host.Name, wire.NewMachine("", mac.Value), mac.Place})
			}
		}
	}
	return problems
}

func (c claim) clash(other claim) contract.Problem {
	return contract.Problem{
		File: c.at.File, Line: c.at.Line, Field: c.at.Field, Warning: c.site == other.site,
		Cause: fmt.Sprintf("the host %s of the site %s has the same %s (%s:%d)",
			yamldoc.Quote(other.name), yamldoc.Quote(other.site), c.Shares(other.Machine), other.at.File, other.at.Line),
		Fix: "give each host its own",
	}
}
