package clusterinstance

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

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
