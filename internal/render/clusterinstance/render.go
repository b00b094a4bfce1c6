package clusterinstance

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	waveAnnotation = group + "/sync-wave"
	ownerLabel     = group + "/owned-by"
)

// use is one entry of templateRefs.
type use struct {
	ref namespacedRef
	at  yamldoc.Place
	// node is the index of the entry's node, or -1 for the cluster.
	node int
}

// levels returns the levels that apply to the objects of a node, or of the cluster, nearest first.
func (d *definition) levels(node int) []*level {
	if node < 0 {
		return []*level{&d.spec.level}
	}
	return []*level{&d.spec.Nodes[node].level, &d.spec.level}
}

func (r namespacedRef) configMap() contract.ObjectRef {
	return contract.ObjectRef{ObjectKind: contract.ObjectKind{APIVersion: "v1", Kind: "ConfigMap"}, Namespace: r.Namespace, Name: r.Name}
}

func (d *definition) imageSet() contract.ObjectRef {
	kind := contract.ObjectKind{APIVersion: hiveAPI, Kind: "ClusterImageSet"}
	return contract.ObjectRef{ObjectKind: kind, Name: d.spec.ClusterImageSetNameRef}
}

func lookUp(in render.Inputs, ref contract.ObjectRef) (render.Object, bool) {
	if in.Lookup == nil {
		return render.Object{}, false
	}
	return in.Lookup(ref)
}

// Reads implements render.Format.
func (d *definition) Reads(in render.Inputs) render.Reads {
	var reads render.Reads
	for _, u := range d.uses {
		reads.Objects = append(reads.Objects, u.ref.configMap())
	}
	reads.Objects = render.Distinct(reads.Objects)
	inGit := func(ref contract.ObjectRef) bool {
		_, found := lookUp(in, ref)
		return found
	}
	// No built-in template reads the release image.
	if slices.ContainsFunc(reads.Objects, inGit) {
		reads.Objects = append(reads.Objects, d.imageSet())
	}
	return reads
}

// builder holds the state of one render.
type builder struct {
	*definition
	in     render.Inputs
	report *yamldoc.Report
	budget render.Budget
	// context is made when a user's template first needs it.
	context *templateContext
}

// Render implements render.Format.
func (d *definition) Render(in render.Inputs, report *yamldoc.Report) []render.Object {
	b := &builder{definition: d, in: in, report: report}
	var objects []render.Object
	seen := map[contract.ObjectRef]render.Map{}
	for _, u := range d.uses {
		if !b.budget.Spend(0, u.at, report) {
			return nil
		}
		for _, content := range b.expand(u) {
			object := render.NewObject(content, u.at)
			if !b.finish(object, u) {
				continue
			}
			// A node's template may give the same object for each node.
			if ref := object.Ref(); !reflect.DeepEqual(seen[ref], content) {
				seen[ref], objects = content, append(objects, object)
			}
		}
	}
	slices.SortStableFunc(objects, func(x, y render.Object) int {
		xWave, _ := waveOf(x)
		yWave, _ := waveOf(y)
		return cmp.Or(cmp.Compare(xWave, yWave), cmp.Compare(x.GetKind(), y.GetKind()))
	})
	return objects
}

func waveOf(o render.Object) (int, error) {
	text, has := render.MapAt(o.Object, "metadata", "annotations")[waveAnnotation].(string)
	if !has {
		return 0, nil
	}
	return strconv.Atoi(text)
}

// expand returns the objects of the user's ConfigMap, or else of the built-in set.
func (b *builder) expand(u use) (objects []render.Map) {
	if configMap, found := lookUp(b.in, u.ref.configMap()); found {
		return b.runTemplates(configMap, u)
	}
	ofCluster, ofNode := clusterSets[u.ref.Name], nodeSets[u.ref.Name]
	switch {
	case ofCluster != nil:
		objects = ofCluster(b.definition)
	case ofNode != nil && u.node >= 0:
		objects = ofNode(b.definition, &b.spec.Nodes[u.node])
	case ofNode != nil:
		b.report.Error(u.at, yamldoc.Quote(u.ref.Name)+" is a set of templates for a node", "move it to the node's templateRefs")
	default:
		const add = "list its ConfigMap under resources"
		fix := yamldoc.Suggest(u.ref.Name, slices.Concat(render.SortedKeys(clusterSets), render.SortedKeys(nodeSets)), add)
		if strings.HasPrefix(u.ref.Name, "hcp-") {
			fix = "hosted control planes have no built-in templates: " + add
		}
		cause := "the templates " + yamldoc.Quote(u.ref.Namespace+"/"+u.ref.Name) + " are neither built in nor in the repository"
		if !b.in.Unchecked {
			b.report.Error(u.at, cause, fix)
			break
		}
		b.report.Warn(u.at, cause+", so they could not be checked", "the hub must have them; otherwise, "+fix)
	}
	for _, content := range objects {
		b.budget.Spend(render.SizeOf(content), u.at, b.report)
	}
	return objects
}

// finish adds the extra labels and annotations, and tells whether the object is wanted.
func (b *builder) finish(o render.Object, u use) bool {
	kind, levels := o.GetKind(), b.levels(u.node)
	for _, l := range levels {
		if slices.Contains(l.SuppressedManifests, kind) || slices.Contains(l.PruneManifests, typeRef{o.GetAPIVersion(), kind}) {
			return false
		}
	}
	var labels, annotations map[string]string
	for _, l := range slices.Backward(levels) {
		if nearer, has := l.ExtraLabels[kind]; has {
			labels = nearer
		}
		if nearer, has := l.ExtraAnnotations[kind]; has {
			annotations = nearer
		}
	}
	render.AddMissing(o.Object, annotations, "metadata", "annotations")
	render.AddMissing(o.Object, labels, "metadata", "labels")
	render.Ensure(o.Object, "metadata", "labels")[ownerLabel] = b.owner
	if _, err := waveOf(o); err != nil {
		cause := "the annotation " + waveAnnotation + " of " + yamldoc.Quote(o.Ref().String()) + " is not a whole number"
		b.report.Error(u.at, cause, "correct it")
	}
	return b.budget.Spend(render.SizeOf(o.Object["metadata"]), u.at, b.report)
}

// Object returns the ClusterInstance itself, for a hub whose operator renders it. Unquoted
// labels and annotations stay the text that was written, since the hub refuses any other type.
func Object(doc yamldoc.Document) (render.Object, []contract.Problem) {
	object, problems := render.ObjectOf(doc)
	if problems != nil {
		return object, problems
	}
	f, content := doc.Top().Get("spec"), render.MapAt(object.Object, "spec")
	keepLabelText(f, content)
	items := f.Get("nodes").Items()
	nodes, _ := content["nodes"].([]any)
	for i, n := range slices.DeleteFunc(slices.Clone(nodes), func(n any) bool { return n == nil }) {
		content, _ := n.(render.Map)
		keepLabelText(items[i], content)
	}
	return object, nil
}

func keepLabelText(f yamldoc.Field, content render.Map) {
	keep := func(keys ...string) {
		entries := render.MapAt(content, keys...)
		for key, value := range f.Get(keys...).Entries() {
			if !value.Given() {
				delete(entries, key)
			} else if !value.IsMap() && !value.IsList() {
				entries[key] = value.Text()
			}
		}
	}
	keep("nodeLabels")
	for _, section := range []string{"extraLabels", "extraAnnotations"} {
		for kind := range f.Get(section).Entries() {
			keep(section, kind)
		}
	}
}
