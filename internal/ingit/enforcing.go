package ingit

import (
	"slices"
	"sync"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/memo"
	"github.com/ztpflow/ztpflow/internal/render"
)

// plans remembers, by digest, the plan of each set that has an always-enforcing policy, and nil for any other.
// Its lock keeps the sets of one commit from each rendering all the others.
var plans = struct {
	sync.Mutex
	*memo.Cache[string, *policy.Plan]
}{Cache: memo.New[string, *policy.Plan](1)}

// Enforcing returns the lookup of a catalog's sets that have an always-enforcing policy.
func Enforcing(newest *catalog.Catalog) func() []policy.Plan {
	return func() (enforcing []policy.Plan) {
		plans.Lock()
		defer plans.Unlock()
		units := slices.DeleteFunc(newest.Units(), func(u *catalog.Unit) bool { return u.ID.Kind == contract.KindSite })
		plans.Grow(2 * len(units))
		for _, unit := range units {
			plan := derive(plans.Cache, unit, func(objects []render.Object) *policy.Plan {
				if plan, enforces := policy.PlanOf(unit.ID, objects); enforces {
					return &plan
				}
				return nil
			})
			if plan != nil {
				enforcing = append(enforcing, *plan)
			}
		}
		return enforcing
	}
}

// clusterLabels remembers, by digest, the labels that each site renders.
var clusterLabels = memo.New[string, map[string]string](1)

// Labels returns the lookup of the labels that a catalog gives a site's cluster, patches included. It gives nil for any other cluster.
func Labels(newest *catalog.Catalog) func(site string) map[string]string {
	makeRoom := sync.OnceFunc(func() { clusterLabels.Grow(2 * len(newest.Units())) })
	return func(site string) map[string]string {
		unit, defined := newest.Unit(contract.Site(site))
		if !defined {
			return nil
		}
		makeRoom()
		return derive(clusterLabels, unit, unit.ClusterLabels)
	}
}

// derive returns what follows from a unit's objects. It keeps that by digest, unless a later render may differ.
func derive[V any](kept *memo.Cache[string, V], unit *catalog.Unit, from func([]render.Object) V) V {
	key := unit.ID.String() + " " + unit.Digest
	value, known := kept.Get(key)
	if !known {
		objects, problems := unit.Render(catalog.RenderOptions{})
		if value = from(objects); !contract.AnyProvisional(problems) {
			kept.Put(key, value, 1)
		}
	}
	return value
}
