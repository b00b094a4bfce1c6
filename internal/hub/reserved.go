package hub

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Reserved reports whether an object is ztpflow's own namespace, or lies in it. A commit that could
// write there could forge a tombstone, or replace the key of approvals.
func Reserved(at contract.ObjectRef) bool {
	return at.Namespace == contract.Namespace || at.ObjectKind == kindNamespace && at.Name == contract.Namespace
}

// ReservedProblem is the error for such an object, which a file defines at a place.
func ReservedProblem(at contract.ObjectRef, place yamldoc.Place) contract.Problem {
	return contract.Problem{
		File: place.File, Line: place.Line,
		Cause: yamldoc.Quote(at.String()) + " is refused, since the namespace " + contract.Namespace + " is ztpflow's own",
		Fix:   "take it out of the paths that ztpflow follows",
	}
}

// dropReserved takes such objects out of the apply.
func (a *applier) dropReserved() {
	a.Objects = slices.DeleteFunc(a.Objects, func(object render.Object) bool {
		reserved := Reserved(object.Ref())
		if reserved {
			a.Problems = append(a.Problems, ReservedProblem(object.Ref(), yamldoc.Place{File: object.File, Line: object.Line}))
		}
		return reserved
	})
}
