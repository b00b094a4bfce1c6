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
			key := unit.ID.String() + " " + unit.Digest
			plan, known := plans.Get(key)
			if !known {
				objects, problems := unit.Render(catalog.RenderOptions{})
				if made, enforces := policy.PlanOf(unit.ID, objects); enforces {
					plan = &made
				}
				if !contract.AnyProvisional(problems) {
					plans.Put(key, plan, 1)
				}
			}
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
		key := site + " " + unit.Digest
		labels, known := clusterLabels.Get(key)
		if !known {
			objects, problems := unit.Render(catalog.RenderOptions{})
			if labels = labelsOf(unit, objects); !contract.AnyProvisional(problems) {
				makeRoom()
				clusterLabels.Put(key, labels, 1)
			}
		}
		return labels
	}
}

// labelsOf goes by the document for a site that cannot be rendered without the hub.
func labelsOf(site *catalog.Unit, objects []render.Object) map[string]string {
	for _, object := range objects {
		if object.GetKind() == "ManagedCluster" {
			return object.GetLabels()
		}
	}
	definition, _ := site.Definition()
	return definition.Labels
}
