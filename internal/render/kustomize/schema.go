package kustomize

import (
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// schema checks a kustomization's OpenAPI file.
func (v *vetter) schema(f yamldoc.Field) {
	v.ownSchema = true
	path := f.Get("path")
	if path.Text() == "" {
		return
	}
	name, info := v.file(path, path.Text(), v.manifests)
	if info == nil {
		return
	}
	// The library reports a file that cannot be read.
	data, _ := v.read(name)
	docs, problems := yamldoc.Parse(name, data)
	v.report.Add(problems...)
	for _, doc := range docs {
		v.checkReferences(doc.Top(), doc.Map())
	}
}

// checkReferences refuses a $ref that leads only to more of them, which the library would
// follow for ever.
func (v *vetter) checkReferences(f yamldoc.Field, schema render.Map) {
	for _, item := range f.Items() {
		v.checkReferences(item, schema)
	}
	for key, entry := range f.Entries() {
		v.checkReferences(entry, schema)
		if key != "$ref" {
			continue
		}
		ref := entry.Text()
		for hops := 0; ref != "" && hops < yamldoc.MaxDepth; hops++ {
			ref = render.TextAt(pointee(schema, ref), "$ref")
		}
		if ref != "" {
			v.report.Error(entry.Place, "the reference leads back to itself", "point it at a definition")
		}
	}
}

// pointee returns the map that a reference such as #/definitions/Pool names, or nil.
func pointee(schema render.Map, text string) render.Map {
	ref, err := spec.NewRef(text)
	if err != nil {
		return nil
	}
	// The library reports a reference that names nothing.
	value, _, _ := ref.GetPointer().Get(schema)
	m, _ := value.(render.Map)
	return m
}
