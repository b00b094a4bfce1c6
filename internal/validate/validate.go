// Package validate finds every problem in a catalog without a hub: those of each unit, and those that only show across the fleet.
package validate

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// check looks at a whole fleet.
type check func(*fleet) []contract.Problem

var (
	// renderChecks decide whether the objects can be trusted.
	renderChecks = []check{loading, rendering, sharedObjects, unmatchedPatches}
	fleetChecks  = []check{sharedAddresses, reservedObjects, unboundPolicies, badNames}
)

// fleet is a catalog with every unit rendered.
type fleet struct {
	catalog *catalog.Catalog
	units   []unit
}

type unit struct {
	*catalog.Unit
	problems []contract.Problem
	// objects is kept only on demand, since a fleet's take gigabytes.
	objects []render.Object
	made    []made
	// labels are those of its ManagedCluster.
	labels map[string]string
}

// made is an object's identity, and where it was defined or generated.
type made struct {
	ref contract.ObjectRef
	at  yamldoc.Place
}

// Problems returns all errors and warnings of a catalog, by file and line.
func Problems(c *catalog.Catalog) []contract.Problem {
	return renderFleet(c, false).run(slices.Concat(renderChecks, fleetChecks))
}

// Render returns the objects of all units, and the problems met on the way. With any error
// there are no objects.
func Render(c *catalog.Catalog) ([]render.Object, []contract.Problem) {
	f := renderFleet(c, true)
	problems := f.run(renderChecks)
	if len(contract.Errors(problems)) > 0 {
		return nil, problems
	}
	// Resources go first, since they hold the namespaces of policies.
	var first, rest []render.Object
	for _, u := range f.units {
		if u.ID.Kind == contract.KindResources {
			first = append(first, u.objects...)
		} else {
			rest = append(rest, u.objects...)
		}
	}
	return append(first, rest...), problems
}

func renderFleet(c *catalog.Catalog, keep bool) *fleet {
	all := c.Units()
	f := &fleet{catalog: c, units: make([]unit, len(all))}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(all)); i = next.Add(1) - 1 {
				f.units[i] = renderUnit(all[i], keep)
			}
		})
	}
	workers.Wait()
	return f
}

func renderUnit(of *catalog.Unit, keep bool) unit {
	objects, problems := of.Render(catalog.RenderOptions{})
	u := unit{Unit: of, problems: problems, made: make([]made, len(objects))}
	for i, o := range objects {
		u.made[i] = made{o.Ref(), o.Place()}
		if u.made[i].ref.Kind == "ManagedCluster" {
			u.labels = o.GetLabels()
		}
	}
	if keep {
		u.objects = objects
	}
	return u
}

func (f *fleet) run(checks []check) []contract.Problem {
	var problems []contract.Problem
	for _, c := range checks {
		problems = append(problems, c(f)...)
	}
	problems = catalog.Distinct(problems)
	slices.SortStableFunc(problems, func(a, b contract.Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return problems
}
