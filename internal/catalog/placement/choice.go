package placement

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/render"
)

// Chance is whether a placement selects a cluster. Of several, the greatest counts.
type Chance int

// The chances.
const (
	Never Chance = iota
	// NoLonger is no, by a label or a claim that came late. The hub may still go by what it knew before.
	NoLonger
	// HubDecides is for CEL, and for a limit on the number of clusters.
	HubDecides
	// Unreported is for a label or a claim that the cluster has yet to get.
	Unreported
	Certain
)

// Verdict is a Chance. Awaits names what is Unreported.
type Verdict struct {
	Chance Chance
	Awaits string
}

// Or returns the verdict of two ways to be selected.
func (v Verdict) Or(other Verdict) Verdict {
	if other.Chance > v.Chance {
		return other
	}
	return v
}

// choice is how a Placement or a PlacementRule selects clusters.
type choice struct {
	// terms select a cluster that meets any one of them. names, if any, decide in their place.
	terms []term
	names []string
	// setsOf is the namespace of a Placement, which chooses only from cluster sets.
	setsOf  string
	sets    []string
	limited bool
}

// judge takes the cluster sets that Git binds to each namespace.
func (p *choice) judge(c Cluster, boundInGit map[string][]string) (v Verdict) {
	if slices.Contains(p.names, c.Name) {
		v.Chance = Certain
	}
	for i := 0; i < len(p.terms) && len(p.names) == 0; i++ {
		v = v.Or(p.terms[i].judge(c))
	}
	if v.Chance == Never {
		return v
	}
	sets := p.sets
	if len(sets) == 0 && p.setsOf != "" {
		// A namespace with no binding at all is taken to lack one, so that the site waits and says so.
		sets = slices.Concat(boundInGit[p.setsOf], c.Sets.Bound[p.setsOf])
	}
	if len(sets) > 0 && !slices.ContainsFunc(sets, c.inSet) {
		return Verdict{}
	}
	if p.limited && v.Chance == Certain {
		v.Chance = HubDecides
	}
	return v
}

// term is one predicate of a placement.
type term struct {
	// labels has all that it asks of them, and early all but the keys in late.
	labels, early render.Binding
	late          []string
	claims        []metav1.LabelSelectorRequirement
	cel           bool
}

func newTerm(selector metav1.LabelSelector) term {
	t := term{labels: render.Binding{Selectors: []metav1.LabelSelector{selector}}}
	var early []metav1.LabelSelectorRequirement
	for _, r := range requirements(selector) {
		if slices.Contains(lateLabels, r.Key) {
			t.late = append(t.late, r.Key)
		} else {
			early = append(early, r)
		}
	}
	if t.early = t.labels; len(t.late) > 0 {
		slices.Sort(t.late)
		t.early = allOf(early)
	}
	return t
}

func allOf(requirements []metav1.LabelSelectorRequirement) render.Binding {
	return render.Binding{Selectors: []metav1.LabelSelector{{MatchExpressions: requirements}}}
}

func (t *term) byLabelsAlone() bool { return len(t.claims) == 0 && !t.cel }

func (t *term) judge(c Cluster) Verdict {
	if !t.early.Matches(c.Labels) {
		return Verdict{}
	}
	if i := slices.IndexFunc(t.late, c.awaitsLabel); i >= 0 {
		return Verdict{Unreported, "the label " + t.late[i]}
	}
	switch {
	case !t.byLabelsAlone() && c.Claims[versionClaim] == "":
		return Verdict{Unreported, "its claims"}
	case !t.labels.Matches(c.Labels) || !allOf(t.claims).Matches(c.Claims):
		return Verdict{Chance: NoLonger}
	case t.cel:
		return Verdict{Chance: HubDecides}
	default:
		return Verdict{Chance: Certain}
	}
}

// MayBind reports whether a set binds a cluster, or could once the cluster has all its labels.
func MayBind(b render.Binding, c Cluster) bool {
	return b.Unknown || slices.ContainsFunc(b.Selectors, func(selector metav1.LabelSelector) bool {
		t := newTerm(selector)
		return t.judge(c).Chance > NoLonger
	})
}
