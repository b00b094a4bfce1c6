package policygenerator

import (
	"slices"
	"strconv"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const placementGroup = "cluster.open-cluster-management.io"

// numbered returns a name for its nth use: bare for the first, and then with 2, 3 and so on.
func numbered(name string, n int) string {
	if n <= 1 {
		return name
	}
	return name + strconv.Itoa(n)
}

// placer makes the placements of one render.
type placer struct {
	*builder
	objects []render.Object
	// bySelector holds the name last generated for each selector.
	bySelector map[string]string
	// fromFile holds the placements that were read and not generated.
	fromFile map[string]bool
}

func (d *definition) placementType() (group, kind string) {
	if d.rules {
		return render.PlacementRuleGroup, "PlacementRule"
	}
	return placementGroup, "Placement"
}

// placements returns the placements, and then a binding for each name.
func (b *builder) placements() []render.Object {
	p := placer{builder: b, bySelector: map[string]string{}, fromFile: map[string]bool{}}
	bound := map[string][]subject{}
	for _, s := range b.placed {
		if name := p.place(s); name != "" {
			bound[name] = append(bound[name], s)
		}
	}
	group, kind := b.placementType()
	shared := 0
	for _, placement := range render.SortedKeys(bound) {
		first := bound[placement][0]
		name := "binding-" + first.name
		if len(bound[placement]) > 1 || first.kind != kindPolicy {
			shared++
			name = numbered(b.BindingDefaults.Name, shared)
			if b.BindingDefaults.Name == "" {
				cause := "the placement " + yamldoc.Quote(placement) + " is for a set or for several policies, so its binding needs a name"
				b.report.Error(b.bindingAt, cause, "set this field")
			}
		}
		var subjects []any
		for _, s := range bound[placement] {
			subjects = append(subjects, render.Subject(render.PolicyGroup, s.kind, s.name))
		}
		binding := render.PlacementBinding(b.namespace, name, render.Subject(group, kind, placement), subjects)
		p.objects = append(p.objects, render.NewObject(binding, first.at))
	}
	return p.objects
}

// place returns the name of a subject's placement, or "" after an error.
func (p *placer) place(s subject) string {
	t := s.target
	switch {
	case t.name != "":
		return t.name
	case t.path != "":
		return p.read(t)
	}
	name := s.ownName
	switch {
	case name != "":
	case s.defaultName == "":
		name = "placement-" + s.name
	case p.bySelector[t.written] != "":
		return p.bySelector[t.written]
	default:
		name = numbered(s.defaultName, len(p.bySelector)+1)
	}
	p.bySelector[t.written] = name
	if p.budget.Spend(len(t.written), s.at, p.report) {
		p.objects = append(p.objects, render.NewObject(p.generate(name, render.Selector(t.selector, false)), s.at))
	}
	return name
}

func (p *placer) generate(name string, selector render.Map) render.Map {
	if p.rules {
		return render.PlacementRule(p.namespace, name, selector)
	}
	// Without these a cluster would lose its policies whenever it lost touch with the hub.
	var tolerations []any
	for _, taint := range []string{"/unavailable", "/unreachable"} {
		tolerations = append(tolerations, render.Map{"key": placementGroup + taint, "operator": "Exists"})
	}
	placement := render.Manifest(placementGroup+"/v1beta1", "Placement", p.namespace, name)
	placement["spec"] = render.Map{
		"predicates":  []any{render.Map{"requiredClusterSelector": render.Map{"labelSelector": selector}}},
		"tolerations": tolerations,
	}
	return placement
}

func (p *placer) read(t *target) string {
	path, ok := p.in.Locate(t.path, t.at, p.report)
	if !ok {
		return ""
	}
	file, ok := p.in.Load(path, t.at, p.report)
	if !ok {
		return ""
	}
	_, kind := p.placementType()
	i := slices.IndexFunc(file.Documents, func(doc yamldoc.Document) bool { return doc.Kind == kind })
	if i < 0 {
		p.report.Error(t.at, yamldoc.Quote(t.path)+" holds no "+kind, "add one to it")
		return ""
	}
	doc := file.Documents[i]
	if p.fromFile[doc.Name] && doc.Namespace == p.namespace {
		return doc.Name
	}
	if doc.Namespace != p.namespace {
		cause := "the " + kind + " is not in the generator's namespace"
		p.report.Error(doc.Top().Get("metadata", "namespace").Place, cause, "set it to "+yamldoc.Quote(p.namespace))
	}
	object, problems := render.ObjectOf(doc)
	if p.report.Add(problems...); problems != nil {
		return ""
	}
	p.fromFile[doc.Name], p.objects = true, append(p.objects, object)
	return doc.Name
}
