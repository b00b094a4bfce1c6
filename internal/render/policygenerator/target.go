package policygenerator

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// target is how a placement chooses clusters: by one of name, path and selector.
type target struct {
	at yamldoc.Place
	// rule tells whether the field is one that asks for a PlacementRule.
	rule       bool
	name, path string
	selector   metav1.LabelSelector
	// written is equal for selectors that were written alike.
	written string
}

// everyCluster is the target of a placement that has none.
var everyCluster = &target{selector: metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{}}}

// subject is a policy or a set that gets a placement.
type subject struct {
	kind, name string
	at         yamldoc.Place
	target     *target
	// ownName and defaultName are for a generated placement, and may be empty.
	ownName, defaultName string
}

func (p *placement) parse(f yamldoc.Field, report *yamldoc.Report) {
	checkName(f.Get("name"), report)
	for key, field := range f.Entries() {
		t := &target{at: field.Place, rule: key != "labelSelector" && key != "placementPath" && key != "placementName"}
		switch key {
		case "placementName", "placementRuleName":
			checkName(field, report)
			t.name = field.Text()
		case "placementPath", "placementRulePath":
			t.path = field.Text()
		case "labelSelector", "clusterSelector", "clusterSelectors":
			t.parseSelector(field, report)
		}
		switch {
		case t.name == "" && t.path == "" && t.written == "":
		case p.target != nil:
			report.Error(t.at, "the placement already chooses its clusters by "+p.target.at.Field, "remove one of the two")
		default:
			p.target = t
		}
	}
}

// parseSelector reads a Kubernetes label selector, or else a map of labels.
func (t *target) parseSelector(f yamldoc.Field, report *yamldoc.Report) {
	if !f.IsMap() || f.Len() == 0 {
		return
	}
	var trial yamldoc.Report
	yamldoc.Decoder{Report: &trial, Unknown: yamldoc.RefuseUnknown}.Decode(f, &t.selector)
	t.written = string(render.JSON(render.Selector(t.selector, false)))
	if !trial.Failed() {
		warnOfSelector(f, report)
		return
	}
	if f.Get("matchLabels").IsMap() || f.Get("matchExpressions").IsList() {
		report.Add(trial.Problems()...)
		return
	}
	var labels map[string]string
	yamldoc.Decoder{Report: report}.Decode(f, &labels)
	report.CheckLabels(f)
	t.selector, t.written = metav1.LabelSelector{}, string(render.JSON(labels))
	for _, key := range render.SortedKeys(labels) {
		e := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpExists}
		if labels[key] != "" {
			e.Operator, e.Values = metav1.LabelSelectorOpIn, []string{labels[key]}
		}
		t.selector.MatchExpressions = append(t.selector.MatchExpressions, e)
	}
}

func warnOfSelector(f yamldoc.Field, report *yamldoc.Report) {
	report.CheckLabels(f.Get("matchLabels"))
	for _, e := range f.Get("matchExpressions").Items() {
		report.Expect(e.Get("operator"), "In", "NotIn", "Exists", "DoesNotExist")
		for _, value := range e.Get("values").Items() {
			report.CheckLabelValue(value.Place, value.Text())
		}
	}
}

// choosePlaced works out what gets a placement, and of which kind.
func (d *definition) choosePlaced(report *yamldoc.Report) {
	inSet := map[string]bool{}
	for _, set := range d.Sets {
		for _, name := range set.Policies {
			inSet[name] = true
		}
	}
	byKind := map[bool]*target{}
	consider := func(placed bool, s subject, p placement) {
		if p.target != nil {
			byKind[p.target.rule] = p.target
		}
		if s.target, s.ownName = cmp.Or(p.target, everyCluster), p.Name; placed {
			d.placed = append(d.placed, s)
		}
	}
	policyDefault := d.Defaults.Placement.Name
	for i := range d.Policies {
		p := &d.Policies[i]
		placed := *p.PlaceInSet || *p.Place && !inSet[p.Name]
		consider(placed, subject{kind: kindPolicy, name: p.Name, at: p.at, defaultName: policyDefault}, p.Placement)
	}
	setDefault := cmp.Or(d.SetDefaults.Placement.Name, policyDefault)
	for _, set := range d.Sets {
		consider(*set.Place, subject{kind: kindSet, name: set.Name, at: set.at, defaultName: setDefault}, set.Placement)
	}
	if d.rules = byKind[true] != nil; d.rules && byKind[false] != nil {
		cause := "this asks for a PlacementRule, and " + byKind[false].at.Field + " for a Placement"
		report.Error(byKind[true].at, cause, "use one kind in a generator")
	}
}

func (d *definition) binding() render.Binding {
	var binding render.Binding
	seen := map[string]bool{}
	for _, s := range d.placed {
		if t := s.target; t.name != "" || t.path != "" {
			binding.Unknown = true
		} else if !seen[t.written] {
			seen[t.written] = true
			binding.Selectors = append(binding.Selectors, t.selector)
		}
	}
	return binding
}
