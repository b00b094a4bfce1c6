// Package ingit answers what an apply asks of Git: a unit's objects for one hub, and what the other units define.
package ingit

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/memo"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Rendered is a unit as it would be applied to one hub.
type Rendered struct {
	// Objects is empty if there is any problem.
	Objects []render.Object
	// Problems are errors, never warnings.
	Problems []contract.Problem
	// Absent are the objects that the render looked for on the hub in vain.
	Absent []contract.ObjectRef
	// Renderer is set for a site that a ClusterInstance defines.
	Renderer wire.Renderer
}

// ByOperator reports whether Objects has the ClusterInstance itself, for the hub's SiteConfig operator to render.
func (r Rendered) ByOperator() bool { return r.Renderer == wire.RendererOperator }

// Render renders a unit for a hub, which may hold a ClusterInstance's templates or run its operator.
func Render(ctx context.Context, unit *catalog.Unit, target *kube.Client) (Rendered, error) {
	return renderFor(ctx, unit, target, false)
}

// RenderAnew renders a site as the install of a reinstall would. byOperator are the install objects
// that the SiteConfig operator would make of it, as far as our own render can tell.
func RenderAnew(ctx context.Context, unit *catalog.Unit, target *kube.Client) (rendered Rendered, byOperator []render.Object, err error) {
	if rendered, err = renderFor(ctx, unit, target, true); err != nil || !rendered.ByOperator() {
		return rendered, nil, err
	}
	own, err := RenderAs(ctx, unit, target, wire.RendererZtpflow)
	return rendered, slices.DeleteFunc(own.Objects, func(o render.Object) bool {
		return !slices.Contains(kube.InstallKinds, o.Ref().ObjectKind)
	}), err
}

func renderFor(ctx context.Context, unit *catalog.Unit, target *kube.Client, anew bool) (_ Rendered, err error) {
	var renderer wire.Renderer
	if unit.IsClusterInstance() {
		if renderer, err = install.RendererOf(ctx, target, unit.ID, anew); err != nil {
			return Rendered{}, err
		}
	}
	return RenderAs(ctx, unit, target, renderer)
}

// RenderAs renders a site for a hub with the renderer that it has had so far.
func RenderAs(ctx context.Context, unit *catalog.Unit, target *kube.Client, renderer wire.Renderer) (rendered Rendered, err error) {
	rendered.Renderer = renderer
	lookup := func(ref contract.ObjectRef) (*unstructured.Unstructured, bool) {
		object, lookupErr := target.Lookup(ctx, ref)
		if lookupErr != nil {
			err = lookupErr
		} else if object == nil {
			rendered.Absent = append(rendered.Absent, ref)
		}
		return object, object != nil
	}
	objects, problems := unit.Render(catalog.RenderOptions{KeepInstance: rendered.ByOperator(), Lookup: lookup})
	rendered.Objects, rendered.Problems = objects, contract.Errors(problems)
	return rendered, err
}

// Keeps returns the rule by which an object passes from one unit to another: only once the
// first no longer defines it. A site that is gone from Git keeps all it has, for its teardown.
func Keeps(newest *catalog.Catalog) func(contract.UnitID, contract.ObjectRef) bool {
	type definition struct {
		objects []render.Object
		broken  bool
	}
	rendered := map[contract.UnitID]definition{}
	return func(owner contract.UnitID, object contract.ObjectRef) bool {
		unit, defined := newest.Unit(owner)
		if !defined {
			return owner.Kind == contract.KindSite
		}
		d, done := rendered[owner]
		if !done {
			objects, problems := unit.Render(catalog.RenderOptions{KeepInstance: true})
			d = definition{objects, len(contract.Errors(problems)) > 0}
			rendered[owner] = d
		}
		return d.broken || slices.ContainsFunc(d.objects, func(o render.Object) bool { return kube.SameObject(object, o.Ref()) })
	}
}

// Defines returns the test of whether a catalog defines a unit.
func Defines(newest *catalog.Catalog) func(contract.UnitID) bool {
	return func(id contract.UnitID) bool {
		_, defined := newest.Unit(id)
		return defined
	}
}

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
