package placement

import (
	"maps"
	"slices"
)

// Index joins the bindings of some outlines with their placements and policies.
type Index []bound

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
}

// NewIndex joins outlines, since a binding, its placement and its policies may each be in another.
func NewIndex(outlines []*Outline) (index Index) {
	all, holders := NewOutline(nil), map[ref]int{}
	for i, o := range outlines {
		for id, enabled := range o.policies {
			if enabled {
				holders[id] = i
			}
		}
		maps.Copy(all.sets, o.sets)
		maps.Copy(all.placements, o.placements)
		all.bindings = append(all.bindings, o.bindings...)
	}
	for _, b := range all.bindings {
		entry := bound{choice: all.placements[b.placement]}
		for _, id := range all.members(b.subjects) {
			if holder, ok := holders[id]; ok {
				entry.policies = append(entry.policies, Policy{id.namespace, id.name, holder, b.placement.kind})
			}
		}
		if entry.choice != nil {
			index = append(index, entry)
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

// On returns the policies that are placed on a cluster, once for each binding. It leaves out those whose placement labels cannot decide.
func (x Index) On(cluster Cluster) (policies []Policy) {
	for _, b := range x {
		if b.choice.selects(cluster) {
			policies = append(policies, b.policies...)
		}
	}
	return policies
}

// Unplaced returns the policies whose placements, all of them decided by labels, select none of the clusters.
// A placement that asks for a label in unknowable is not decided.
func (x Index) Unplaced(clusters []Cluster, unknowable func(label string) bool) (policies []Policy) {
	fleet, placed := newFleet(clusters), map[[2]string]bool{}
	for _, b := range x {
		policies = append(policies, b.policies...)
		if fleet.maySelect(b.choice, unknowable) {
			for _, p := range b.policies {
				placed[[2]string{p.Namespace, p.Name}] = true
			}
		}
	}
	return slices.DeleteFunc(policies, func(p Policy) bool { return placed[[2]string{p.Namespace, p.Name}] })
}
