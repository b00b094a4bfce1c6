package placement

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Name is a root Policy's.
type Name struct{ Namespace, Name string }

// Reach returns, for each policy, the clusters on which it is or may be placed, by name. A cluster counts both with the label
// that it gets in the course of its life, and without.
func (x Index) Reach(clusters []Cluster, gained string) map[Name]map[string]Chance {
	f, byKey := newFleet(clusters), map[string][]Cluster{}
	withKey := func(key string) []Cluster {
		if len(byKey) == 0 {
			for l, having := range f.byLabel {
				byKey[l.key] = append(byKey[l.key], having...)
			}
		}
		return byKey[key]
	}
	reach := map[Name]map[string]Chance{}
	for _, b := range x.bound {
		var placed []map[string]Chance
		for _, p := range b.policies {
			name := Name{p.Namespace, p.Name}
			if reach[name] == nil {
				reach[name] = map[string]Chance{}
			}
			placed = append(placed, reach[name])
		}
		asks := b.choice.asksFor(gained)
		for _, c := range f.candidates(b.choice, withKey) {
			chance := b.choice.judge(c, x.sets).Chance
			if chance != Certain && asks {
				c.Labels = maps.Clone(c.Labels)
				delete(c.Labels, gained)
				chance = max(chance, b.choice.judge(c, x.sets).Chance)
			}
			for i := 0; i < len(placed) && chance > NoLonger; i++ {
				placed[i][c.Name] = max(placed[i][c.Name], chance)
			}
		}
	}
	return reach
}

func (p *choice) asksFor(key string) bool {
	onKey := func(r metav1.LabelSelectorRequirement) bool { return r.Key == key }
	return slices.ContainsFunc(p.terms, func(t term) bool { return slices.ContainsFunc(requirements(t.labels.Selectors[0]), onKey) })
}

// candidates narrows the fleet down to what one requirement of each term allows.
func (f fleet) candidates(p *choice, withKey func(string) []Cluster) (found []Cluster) {
	withValues := func(key string, values []string) (having []Cluster) {
		if len(values) == 1 {
			return f.byLabel[label{key, values[0]}]
		}
		for _, value := range values {
			having = append(having, f.byLabel[label{key, value}]...)
		}
		return having
	}
	if len(p.names) > 0 {
		return withValues("name", p.names)
	}
	for _, t := range p.terms {
		fewest := f.all
		for _, r := range requirements(t.early.Selectors[0]) {
			allowed := f.all
			switch r.Operator {
			case metav1.LabelSelectorOpIn:
				allowed = withValues(r.Key, r.Values)
			case metav1.LabelSelectorOpExists:
				allowed = withKey(r.Key)
			}
			if len(allowed) < len(fewest) {
				fewest = allowed
			}
		}
		found = slices.Concat(found, fewest)
	}
	return found
}
