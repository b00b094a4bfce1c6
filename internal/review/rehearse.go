package review

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/render"
)

// rehearseAll finds out what the server would hold of each unit, and what would act at once.
func (c *comparison) rehearseAll(ctx context.Context) error {
	if !slices.ContainsFunc(c.units, (*unit).isApplied) {
		return nil
	}
	contents := c.newHub(func(u *unit) *version { return u.was })
	contents.expect(c.units)
	target, err := kube.Imagine(ctx, contents)
	if err != nil {
		return err
	}
	// Each site's ledger says whether the operator renders it.
	target.SiteConfigOperator = kube.OperatorOn
	return c.eachUnit(ctx, func(u *unit) error {
		if !u.isApplied() {
			return nil
		}
		return c.rehearse(ctx, target, u)
	})
}

func (u *unit) isApplied() bool { return u.change == Added || u.change == Changed && u.is != u.was }

func (c *comparison) rehearse(ctx context.Context, target *kube.Client, u *unit) error {
	keeps := ingit.Keeps(c.head)
	request := apply.Request{
		Owner: ownerOf(u.id), Repo: c.Repo, MaxEnforced: c.MaxEnforced, DryRun: true, Partial: u.partial,
		InGit: ingit.Defines(c.head), EnforcingInGit: ingit.Enforcing(c.head), LabelsInGit: c.labelsInGit,
		Keeps:   func(_ string, owner contract.UnitID, object contract.ObjectRef) bool { return keeps(owner, object) },
		OnWrite: func(before, after *unstructured.Unstructured) { c.written(u, before, after) },
	}
	if err := u.choose(ctx, target, &request); err != nil {
		return err
	}
	// Git need not hold a site's Secrets or its image set.
	request.Pretended = map[contract.ObjectRef]bool{}
	for _, object := range request.Objects {
		for _, needed := range install.PrerequisitesOf(object) {
			request.Pretended[needed.Object] = u.change == Added || needed.Object.ObjectKind == kube.ImageSet
		}
	}
	changes, err := apply.Run(policy.WithTracer(ctx, u.enforced), target, request)
	if err != nil {
		return err
	}
	if u.held = render.Distinct(slices.Concat(changes.Held, changes.Waiting)); u.reshaped && !u.is.byOperator && len(request.Objects) > 0 {
		u.objects = withoutKept(u.objects, changes.Entries)
	}
	return nil
}

// withoutKept leaves out an object that Git replaces and the server keeps, such as an InfraEnv when a site changes its format.
func withoutKept(objects []Object, entries []apply.Entry) []Object {
	applied := map[key]bool{}
	for _, entry := range entries {
		applied[keyOf(entry.Object)] = entry.Action != apply.Deleted
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o Object) bool {
		return o.Change != Changed && applied[keyOf(o.ObjectRef)] == (o.Change == Removed)
	})
}

// choose gives a request no more objects than the guards need, since a commit may change every site.
func (u *unit) choose(ctx context.Context, target *kube.Client, request *apply.Request) error {
	if u.reshaped {
		rendered, err := ingit.Render(ctx, u.is.Unit, target)
		request.Objects, request.Renderer = rendered.Objects, rendered.Renderer
		request.Partial = request.Partial || len(rendered.Problems) > 0
		return err
	}
	for _, o := range u.is.kept {
		if u.change == Added || u.differs[keyOf(o.Ref())] {
			request.Objects = append(request.Objects, o)
		}
	}
	request.Partial = request.Partial || u.id.Kind == contract.KindSite
	return nil
}

func (c *comparison) labelsInGit(site string) map[string]string {
	if u := c.byID[contract.Site(site)]; u != nil && u.is != nil {
		return u.is.labels
	}
	return nil
}

func (c *comparison) isLive(site string) bool {
	u := c.byID[contract.Site(site)]
	return u != nil && u.was != nil
}

func (u *unit) enforced(e policy.Effect) {
	effect := Enforces
	if e.Prunes {
		effect = Prunes
	}
	u.actions = append(u.actions, Action{Effect: effect, Object: e.Policy, Held: e.Held, Sites: []string{e.Site}})
}

// The hub's controllers carry these kinds out on a cluster: on that of their namespace, or on those that they choose.
var (
	actingOnOne = []string{
		"ManifestWork", "SyncSet", "ManagedClusterAction", "ManagedClusterAddOn", "KlusterletAddonConfig", "ClusterCurator",
	}
	actingOnMany = []string{"ClusterGroupUpgrade", "ImageBasedGroupUpgrade", "ManifestWorkReplicaSet", "SelectorSyncSet"}
)

// written notes a write that the guards let through, if it reaches beyond the hub.
func (c *comparison) written(u *unit, before, after *unstructured.Unstructured) {
	at := render.Object{Unstructured: after}.Ref()
	acts := func() bool {
		return before == nil || len(apply.DiffWhole(render.MapAt(before.Object, "spec"), render.MapAt(after.Object, "spec"))) > 0
	}
	switch {
	case at.ObjectKind == kube.Host && before == nil && c.isLive(at.Namespace):
		u.actions = append(u.actions, Action{Effect: Wipes, Object: at, Sites: []string{at.Namespace}})
	case at.ObjectKind == kube.ClusterInstance && c.isLive(at.Namespace):
		for _, o := range u.objects {
			if o.ObjectKind == kube.Host && o.Change == Added {
				u.actions = append(u.actions, Action{Effect: Wipes, Object: o.ObjectRef, Sites: []string{at.Namespace}})
			}
		}
	case slices.Contains(actingOnOne, at.Kind) && c.isLive(at.Namespace) && acts():
		u.actions = append(u.actions, Action{Effect: Acts, Object: at, Sites: []string{at.Namespace}})
	case slices.Contains(actingOnMany, at.Kind) && kube.ValueAt(after.Object, "spec", "enable") != false && acts():
		u.actions = append(u.actions, Action{Effect: Acts, Object: at})
	}
}

// merged makes one action of those that differ only in their sites, and puts the gravest first.
func merged(actions []Action) []Action {
	type cause struct {
		effect Effect
		object contract.ObjectRef
		commit string
		held   bool
	}
	all := []Action{}
	for _, group := range alike(actions, func(a Action) cause { return cause{a.Effect, a.Object, a.Commit, a.Held} }) {
		one := group[0]
		one.Sites = []string{}
		for _, a := range group {
			one.Sites = append(one.Sites, a.Sites...)
		}
		slices.Sort(one.Sites)
		one.Sites = slices.Compact(one.Sites)
		all = append(all, one)
	}
	rank := func(a Action) int {
		if a.Held {
			return len(effectOrder) + slices.Index(effectOrder, a.Effect)
		}
		return slices.Index(effectOrder, a.Effect)
	}
	slices.SortFunc(all, func(a, b Action) int {
		return cmp.Or(rank(a)-rank(b), len(b.Sites)-len(a.Sites), cmp.Compare(a.Object.String()+a.Commit, b.Object.String()+b.Commit))
	})
	return all
}

// alike groups items by what they have in common, in the order in which each group first appears.
func alike[T any, K comparable](items []T, common func(T) K) (groups [][]T) {
	positions := map[K]int{}
	for _, item := range items {
		k := common(item)
		i, known := positions[k]
		if !known {
			i, positions[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
