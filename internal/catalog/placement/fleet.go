package placement

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type label struct{ key, value string }

// fleet finds clusters by label, so that a policy for each of many sites does not cost a pass
// over all of them.
type fleet struct {
	all     []Cluster
	byLabel map[label][]Cluster
}

func newFleet(clusters []Cluster) fleet {
	f := fleet{byLabel: map[label][]Cluster{}}
	for _, c := range clusters {
		c = c.WithHubLabels()
		f.all = append(f.all, c)
		for key, value := range c.Labels {
			f.byLabel[label{key, value}] = append(f.byLabel[label{key, value}], c)
		}
	}
	return f
}

// maySelect tells whether a placement selects some cluster, or labels cannot rule that out.
func (f fleet) maySelect(p *choice, unknowable func(label string) bool) bool {
	if p.limited {
		return true
	}
	if len(p.names) > 0 {
		return slices.ContainsFunc(p.names, func(name string) bool { return unknowable(name) || len(f.byLabel[label{"name", name}]) > 0 })
	}
	for _, t := range p.terms {
		if len(p.sets) > 0 || !t.byLabelsAlone() {
			return true
		}
		candidates := f.all
		for _, r := range requirements(t.labels.Selectors[0]) {
			if r.Operator != metav1.LabelSelectorOpNotIn && r.Operator != metav1.LabelSelectorOpDoesNotExist &&
				(unknowable(r.Key) || r.Key == "name" && slices.ContainsFunc(r.Values, unknowable)) {
				return true
			}
			isEquality := r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1
			if isEquality && len(f.byLabel[label{r.Key, r.Values[0]}]) < len(candidates) {
				candidates = f.byLabel[label{r.Key, r.Values[0]}]
			}
		}
		if slices.ContainsFunc(candidates, func(c Cluster) bool { return t.labels.Matches(c.Labels) }) {
			return true
		}
	}
	return false
}

func requirements(selector metav1.LabelSelector) []metav1.LabelSelectorRequirement {
	all := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchLabels {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return all
}
