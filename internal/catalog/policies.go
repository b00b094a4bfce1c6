package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Cluster is a cluster as placements see it.
type Cluster struct {
	Name   string
	Labels map[string]string
}

// withHubLabels adds the labels that the hub gives every cluster.
func (c Cluster) withHubLabels() Cluster {
	labels := map[string]string{"name": c.Name, clusterSetLabel: "default"}
	maps.Copy(labels, c.Labels)
	return Cluster{c.Name, labels}
}

// Policy is a root Policy in Git.
type Policy struct {
	Unit contract.UnitID
	// Object is shared, and so read-only.
	Object render.Object
	// PlacementKind is "Placement" or "PlacementRule".
	PlacementKind string
}

// policyIndex joins the bindings of all units with their placements and policies.
type policyIndex struct {
	placed []placedPolicies
	failed []failedSet
}

type placedPolicies struct {
	placement *placement
	kind      string
	policies  []ownedPolicy
}

type ownedPolicy struct {
	identity
	unit *Unit
}

type failedSet struct {
	binding  render.Binding
	problems []contract.Problem
}

type outlineKey struct {
	id     contract.UnitID
	digest string
}

// PoliciesFor returns the enabled Policies that a PlacementBinding in Git places on a cluster,
// by namespace and name. It leaves out those whose placement labels cannot decide. unknown
// holds the errors of what fails to load or render, and may bind the cluster.
func (c *Catalog) PoliciesFor(cluster Cluster) (policies []Policy, unknown []contract.Problem) {
	cluster = cluster.withHubLabels()
	index := c.policies()
	seen := map[identity]bool{}
	for _, placed := range index.placed {
		if !placed.placement.selects(cluster) {
			continue
		}
		for _, policy := range placed.policies {
			if seen[policy.identity] {
				continue
			}
			seen[policy.identity] = true
			object, problems := c.policyObject(policy)
			if unknown = append(unknown, problems...); len(problems) == 0 {
				policies = append(policies, Policy{policy.unit.ID, object, placed.kind})
			}
		}
	}
	for _, set := range index.failed {
		if set.binding.Unknown || set.binding.Matches(cluster.Labels) {
			unknown = append(unknown, set.problems...)
		}
	}
	for _, f := range c.faults {
		if f.mayHoldPolicies() {
			unknown = append(unknown, f.problems...)
		}
	}
	slices.SortFunc(policies, func(a, b Policy) int {
		return cmp.Or(cmp.Compare(a.Object.GetNamespace(), b.Object.GetNamespace()), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	return policies, Distinct(unknown)
}

// Unplaced returns a warning for each Policy whose placements, all of them decided by labels,
// select none of the clusters. A placement that asks for a label in unknowable is not decided.
func (c *Catalog) Unplaced(clusters []Cluster, unknowable func(label string) bool) []contract.Problem {
	fleet := newFleet(clusters)
	used := map[ownedPolicy]bool{}
	var order []ownedPolicy
	for _, placed := range c.policies().placed {
		selects := fleet.maySelect(placed.placement, unknowable)
		for _, policy := range placed.policies {
			used[policy], order = used[policy] || selects, append(order, policy)
		}
	}
	var warnings []contract.Problem
	for _, policy := range order {
		if used[policy] {
			continue
		}
		var at yamldoc.Place
		if def, ok := policy.unit.Definition(); ok && policy.unit.ID.Kind == contract.KindPolicySet {
			at = def.Place
		} else {
			at = c.objects[policy.identity].place()
		}
		cause := "the policy " + yamldoc.Quote(policy.name) + " binds no site"
		warnings = append(warnings, at.Warning(cause, "compare its binding rules with the sites' labels"))
	}
	return Distinct(warnings)
}

func (c *Catalog) indexPolicies() *policyIndex {
	index := &policyIndex{}
	all := newOutline()
	owners := map[identity]*Unit{}
	for _, u := range c.units {
		o, problems := c.outline(u)
		if len(problems) > 0 {
			index.failed = append(index.failed, failedSet{u.binding(), problems})
		}
		if o == nil {
			continue
		}
		for id, enabled := range o.policies {
			if enabled {
				owners[id] = u
			}
		}
		maps.Copy(all.sets, o.sets)
		maps.Copy(all.placements, o.placements)
		all.bindings = append(all.bindings, o.bindings...)
	}
	for _, b := range all.bindings {
		placed := placedPolicies{placement: all.placements[b.placement], kind: b.placement.kind}
		for _, id := range all.members(b.subjects) {
			if u, ok := owners[id]; ok {
				placed.policies = append(placed.policies, ownedPolicy{id, u})
			}
		}
		if placed.placement != nil {
			index.placed = append(index.placed, placed)
		}
	}
	return index
}

// members replaces each PolicySet by its policies.
func (o *outline) members(subjects []identity) []identity {
	var policies []identity
	for _, subject := range subjects {
		if subject.kind == "Policy" {
			policies = append(policies, subject)
		}
		for _, name := range o.sets[subject] {
			policies = append(policies, identity{policyGroup, "Policy", subject.namespace, name})
		}
	}
	return policies
}

// outline returns nil for a unit with nothing on policies, and the errors of a set that fails.
func (c *Catalog) outline(u *Unit) (*outline, []contract.Problem) {
	isSet := u.ID.Kind == contract.KindPolicySet
	if !isSet && !slices.ContainsFunc(u.objects, func(o *placedObject) bool { return isPolicyKind(o.identity) }) {
		return nil, nil
	}
	key := outlineKey{u.ID, u.Digest}
	if o, ok := c.loader.outlines.Get(key); ok {
		return o, nil
	}
	o := newOutline()
	if isSet {
		objects, problems := u.Render(RenderOptions{})
		if errs := contract.Errors(problems); len(errs) > 0 {
			return nil, errs
		}
		for _, object := range objects {
			o.add(object)
		}
	}
	for _, p := range u.objects {
		if !isPolicyKind(p.identity) {
			continue
		}
		if object, problems := c.object(p.plain); len(problems) == 0 {
			o.add(object)
		}
	}
	c.loader.outlines.Grow(len(c.units) * 16 * entrySize)
	c.loader.outlines.Put(key, o, o.size())
	return o, nil
}

// binding returns the clusters that a set may bind, as far as its documents tell.
func (u *Unit) binding() render.Binding {
	var b render.Binding
	for _, def := range u.definitions {
		b.Selectors = append(b.Selectors, def.Binding.Selectors...)
		b.Unknown = b.Unknown || def.Binding.Unknown || def.after.mayMovePlacements()
	}
	return b
}

// policyObject returns a root Policy. Those of generated sets are too large to keep in the index.
func (c *Catalog) policyObject(policy ownedPolicy) (render.Object, []contract.Problem) {
	u := policy.unit
	if u.ID.Kind != contract.KindPolicySet {
		return c.object(c.objects[policy.identity].plain)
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
	return byID[policy.identity], failed
}
