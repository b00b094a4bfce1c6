package catalog

import (
	"cmp"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Policy is a root Policy in Git.
type Policy struct {
	Unit contract.UnitID
	// Object is shared, and so read-only.
	Object render.Object
	// PlacementKind is "Placement" or "PlacementRule".
	PlacementKind string
	placement.Verdict
}

// policyIndex holds where the policies of all units go, and the sets that cannot be rendered.
type policyIndex struct {
	placement.Index
	// owners go with the outlines of the index.
	owners []*Unit
	failed []failedSet
}

func policyID(p placement.Policy) identity {
	return identity{render.PolicyGroup, "Policy", p.Namespace, p.Name}
}

func isPolicyKind(id identity) bool { return placement.Concerns(id.group, id.kind) }

type failedSet struct {
	binding  render.Binding
	problems []contract.Problem
}

// PoliciesFor returns those of CandidatesFor that are certain.
func (c *Catalog) PoliciesFor(cluster placement.Cluster) (policies []Policy, unknown []contract.Problem) {
	policies, unknown = c.CandidatesFor(cluster)
	return slices.DeleteFunc(policies, func(p Policy) bool { return p.Chance != placement.Certain }), unknown
}

// UsesClusterSets reports whether the hub's cluster sets have a say in where any policy goes.
func (c *Catalog) UsesClusterSets() bool { return c.policies().UsesSets }

// CandidatesFor returns the enabled Policies that a PlacementBinding in Git may place on a cluster, by namespace
// and name. unknown holds the errors of what fails to load or render, and may bind the cluster.
func (c *Catalog) CandidatesFor(cluster placement.Cluster) (policies []Policy, unknown []contract.Problem) {
	cluster = cluster.WithHubLabels()
	index := c.policies()
	seen, candidates := map[identity]bool{}, index.On(cluster)
	slices.SortStableFunc(candidates, func(a, b placement.Policy) int { return cmp.Compare(b.Chance, a.Chance) })
	for _, placed := range candidates {
		id, owner := policyID(placed), index.owners[placed.Outline]
		if seen[id] {
			continue
		}
		seen[id] = true
		object, problems := c.policyObject(owner, id)
		unknown = append(unknown, problems...)
		if len(problems) == 0 {
			policies = append(policies, Policy{owner.ID, object, placed.PlacementKind, placed.Verdict})
		}
	}
	for _, set := range index.failed {
		if placement.MayBind(set.binding, cluster) {
			unknown = append(unknown, set.problems...)
		}
	}
	for _, f := range c.policyFaults() {
		if f.clues == nil || f.clues.binding == nil || placement.MayBind(*f.clues.binding, cluster) {
			unknown = append(unknown, f.problems...)
		}
	}
	slices.SortFunc(policies, func(a, b Policy) int {
		return cmp.Or(cmp.Compare(a.Object.GetNamespace(), b.Object.GetNamespace()), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	return policies, render.Distinct(unknown)
}

// Unplaced returns a warning for each Policy that placement.Index.Unplaced gives.
func (c *Catalog) Unplaced(clusters []placement.Cluster, unknowable func(label string) bool) (warnings []contract.Problem) {
	index := c.policies()
	for _, policy := range index.Unplaced(clusters, unknowable) {
		var at yamldoc.Place
		switch owner := index.owners[policy.Outline]; {
		case owner.ID.Kind != contract.KindPolicySet:
			at = c.objects[policyID(policy)].place()
		case len(owner.definitions) == 1:
			at = owner.definitions[0].Place
		default:
			object, _ := c.policyObject(owner, policyID(policy))
			at = object.Place()
		}
		cause := "the policy " + yamldoc.Quote(policy.Name) + " binds no site"
		warnings = append(warnings, at.Warning(cause, "compare its binding rules with the sites' labels"))
	}
	return render.Distinct(warnings)
}

func (c *Catalog) indexPolicies() *policyIndex {
	index := &policyIndex{}
	var outlines []*placement.Outline
	for _, u := range c.units {
		if o, problems := c.outline(u); len(problems) > 0 {
			index.failed = append(index.failed, failedSet{u.binding(), problems})
		} else if o != nil {
			outlines, index.owners = append(outlines, o), append(index.owners, u)
		}
	}
	index.Index = placement.NewIndex(outlines)
	return index
}

// outline returns nil for a unit with nothing on policies, and the errors of a set that fails.
func (c *Catalog) outline(u *Unit) (*placement.Outline, []contract.Problem) {
	isSet := u.ID.Kind == contract.KindPolicySet
	if !isSet && !slices.ContainsFunc(u.objects, func(o *placedObject) bool { return isPolicyKind(o.identity) }) {
		return nil, nil
	}
	key := u.ID.String() + " " + u.Digest
	if o, ok := c.loader.outlines.Get(key); ok {
		return o, nil
	}
	var objects []render.Object
	if isSet {
		var problems []contract.Problem
		objects, problems = u.Render(RenderOptions{})
		if errs := contract.Errors(problems); len(errs) > 0 {
			return nil, errs
		}
	}
	for _, p := range u.objects {
		if !isPolicyKind(p.identity) {
			continue
		}
		if object, problems := c.object(p.plain); len(problems) == 0 {
			objects = append(objects, object)
		}
	}
	o := placement.NewOutline(objects)
	c.loader.outlines.Grow(len(c.units) * 16 * entrySize)
	c.loader.outlines.Put(key, o, entrySize*(1+o.Len()))
	return o, nil
}

// binding returns the clusters that a set may bind, as far as its documents tell.
func (u *Unit) binding() render.Binding {
	var b render.Binding
	for _, def := range u.definitions {
		own := def.binding()
		b.Selectors, b.Unknown = append(b.Selectors, own.Selectors...), b.Unknown || own.Unknown
	}
	return b
}

func (d *placedDefinition) binding() render.Binding {
	b := d.Binding
	b.Unknown = b.Unknown || d.after.mayMovePlacements()
	return b
}

// policyObject returns a root Policy. Those of generated sets are too large to keep in the index.
func (c *Catalog) policyObject(u *Unit, id identity) (render.Object, []contract.Problem) {
	if u.ID.Kind != contract.KindPolicySet {
		return c.object(c.objects[id].plain)
	}
	var failed []contract.Problem
	byID, _ := render.Memo(c.loader.renders, "policies\x00"+u.Digest+u.Path, func() (map[identity]render.Object, int, error) {
		objects, problems := u.Render(RenderOptions{})
		if failed = contract.Errors(problems); len(failed) > 0 {
			return nil, 0, errNotKept
		}
		byID, size := map[identity]render.Object{}, 0
		for _, o := range objects {
			byID[identityOf(o.Ref())], size = o, size+render.MemoryOf(o.Object)
		}
		return byID, size, nil
	})
	return byID[id], failed
}
