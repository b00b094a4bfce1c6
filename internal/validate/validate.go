// Package validate finds every problem in a catalog without a hub: those of each unit, and those that only show across the fleet.
package validate

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// fleet is a catalog with every unit rendered.
type fleet struct {
	catalog *catalog.Catalog
	units   []unit
	// everywhere are those and the units of every other hub.
	everywhere []unit
}

type unit struct {
	*catalog.Unit
	problems []contract.Problem
	// objects is kept only on demand, since a fleet's take gigabytes.
	objects []render.Object
	made    []made
	// refused are the objects' faults for which the hub would turn them down.
	refused []contract.Problem
	// labels are those of its ManagedCluster.
	labels map[string]string
}

// made is an object's identity, and where it was defined or generated.
type made struct {
	by  contract.UnitID
	ref contract.ObjectRef
	at  yamldoc.Place
}

// Problems returns all errors and warnings of a catalog, by file and line.
func Problems(c *catalog.Catalog) []contract.Problem { return ProblemsOfHubs([]Hub{{Catalog: c}}) }

// ProblemsOfHubs is Problems for a checkout that several hubs read. What they all read is listed once.
func ProblemsOfHubs(hubs []Hub) []contract.Problem {
	var fleets []*fleet
	var everywhere []unit
	for _, hub := range hubs {
		f := renderFleet(hub.Catalog, false)
		fleets, everywhere = append(fleets, f), append(everywhere, f.units...)
	}
	var own, more []contract.Problem
	for _, f := range fleets {
		f.everywhere = everywhere
		own = slices.Concat(own, f.renderProblems(), f.rollouts(), f.catalog.FreezeProblems())
		for _, u := range f.units {
			own = append(own, u.refused...)
		}
		more = slices.Concat(more, f.eachObject(reserved), f.unboundPolicies(), f.eachObject(badNames), f.eachObject(notASite))
	}
	return sorted(own, Clashes(hubs), more)
}

// Render returns the objects of all units, and the problems met on the way. With any error
// there are no objects.
func Render(c *catalog.Catalog) ([]render.Object, []contract.Problem) {
	f := renderFleet(c, true)
	problems := sorted(f.renderProblems())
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
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, u := range all {
		workers.Go(func() error {
			f.units[i] = renderUnit(u, keep)
			return nil
		})
	}
	_ = workers.Wait() // No worker fails.
	return f
}

func renderUnit(of *catalog.Unit, keep bool) unit {
	// Objects that are shown must be all there are.
	objects, problems := of.Render(catalog.RenderOptions{Unchecked: !keep})
	u := unit{Unit: of, problems: problems, labels: of.ClusterLabels(objects)}
	for _, o := range objects {
		u.made = append(u.made, made{of.ID, o.Ref(), o.Place()})
		u.refused = append(u.refused, slices.Concat(noNetworks(o), noNamespace(o))...)
	}
	if keep {
		u.objects = objects
	}
	return u
}

// renderProblems decide whether the objects can be trusted.
func (f *fleet) renderProblems() []contract.Problem {
	problems := append(f.catalog.Unreadable(), f.catalog.Warnings()...)
	for _, u := range f.units {
		problems = append(problems, u.problems...)
	}
	return slices.Concat(problems, f.sharedObjects(), f.catalog.UnmatchedPatches())
}

func sorted(lists ...[]contract.Problem) []contract.Problem {
	problems := render.Distinct(slices.Concat(lists...))
	slices.SortStableFunc(problems, func(a, b contract.Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return problems
}
