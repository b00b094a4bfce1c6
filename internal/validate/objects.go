package validate

import (
	"fmt"
	"path"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// sharedObjects refuses an object that two units give, since only one can own it.
func sharedObjects(f *fleet) []contract.Problem {
	type owner struct {
		id contract.UnitID
		at yamldoc.Place
	}
	var problems []contract.Problem
	owners := map[contract.ObjectRef]owner{}
	for _, u := range f.units {
		for _, object := range u.made {
			// Versions of one group are one object.
			key := object.ref
			key.APIVersion = path.Dir(key.APIVersion)
			first, taken := owners[key]
			if !taken {
				owners[key] = owner{u.ID, object.at}
				continue
			}
			name := yamldoc.Quote(object.ref.String())
			cause := fmt.Sprintf("%s comes from both %s and %s (%s:%d)", name, u.ID, first.id, first.at.File, first.at.Line)
			problems = append(problems, object.at.Problem(cause, "give each object a name of its own"))
		}
	}
	return problems
}

// reservedObjects refuses what lies in ztpflow's own namespace.
func reservedObjects(f *fleet) []contract.Problem {
	var problems []contract.Problem
	for _, u := range f.units {
		for _, object := range u.made {
			if apply.Reserved(object.ref) {
				problems = append(problems, apply.ReservedProblem(object.ref, object.at))
			}
		}
	}
	return problems
}
