package placement

import (
	"maps"
	"slices"
)

// Index joins the bindings of some outlines with their placements and policies.
type Index struct {
	bound []bound
	// sets has the cluster sets that are bound to each namespace.
	sets map[string][]string
	// UsesSets is true if any policy is bound through a Placement.
	UsesSets bool
}

type bound struct {
	choice   *choice
	policies []Policy
}

// Policy is an enabled root Policy that a binding names.
type Policy struct {
	Namespace, Name string
	// Outline is the position of the outline that holds it.
	Outline int
	// PlacementKind is "Placement" or "PlacementRule".
	PlacementKind string
	Verdict
}

// NewIndex joins outlines, since a binding, its placement and its policies may each be in another.
func NewIndex(outlines []*Outline) (index Index) {
	all, holders := NewOutline(nil), map[ref]int{}
	index.sets = map[string][]string{}
	for i, o := range outlines {
		for id, enabled := range o.policies {
			if enabled {
				holders[id] = i
			}
		}
		maps.Copy(all.sets, o.sets)
		maps.Copy(all.placements, o.placements)
		all.bindings = append(all.bindings, o.bindings...)
		for _, b := range o.setBindings {
			index.sets[b.namespace] = append(index.sets[b.namespace], b.name)
		}
	}
	for _, b := range all.bindings {
		entry := bound{choice: all.placements[b.placement]}
		for _, id := range all.members(b.subjects) {
			if holder, ok := holders[id]; ok {
				policy := Policy{Namespace: id.namespace, Name: id.name, Outline: holder, PlacementKind: b.placement.kind}
				entry.policies = append(entry.policies, policy)
			}
		}
		if entry.choice != nil {
			index.bound, index.UsesSets = append(index.bound, entry), index.UsesSets || entry.choice.setsOf != ""
		}
	}
	return index
}

// members replaces each PolicySet by its policies.
func (o *Outline) members(subjects []ref) []ref {
	var policies []ref
	for _, subject := range subjects {
		if subject.kind == "Policy" {
			policies = append(policies, subject)
		}
		for _, name := range o.sets[subject] {
			policies = append(policies, ref{policyGroup, "Policy", subject.namespace, name})
		}
	}
	return policies
}

// On returns the policies that have any chance to be placed on a cluster, once for each binding.
func (x Index) On(cluster Cluster) (policies []Policy) {
	for _, b := range x.bound {
		verdict := b.choice.judge(cluster, x.sets)
		for i := 0; i < len(b.policies) && verdict.Chance != Never; i++ {
			policy := b.policies[i]
			policy.Verdict = verdict
			policies = append(policies, policy)
		}
	}
	return policies
}

// Unplaced returns the policies whose placements, all of them decided by labels, select none of the clusters.
// A placement that asks for a label in unknowable is not decided.
func (x Index) Unplaced(clusters []Cluster, unknowable func(label string) bool) (policies []Policy) {
	fleet, placed := newFleet(clusters), map[[2]string]bool{}
	for _, b := range x.bound {
		policies = append(policies, b.policies...)
		if fleet.maySelect(b.choice, unknowable) {
			for _, p := range b.policies {
				placed[[2]string{p.Namespace, p.Name}] = true
			}
		}
	}
	return slices.DeleteFunc(policies, func(p Policy) bool { return placed[[2]string{p.Namespace, p.Name}] })
}
