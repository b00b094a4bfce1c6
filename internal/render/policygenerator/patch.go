package policygenerator

import (
	"bytes"
	"fmt"
	"slices"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// schema returns the text of a manifest's OpenAPI file, or nil after an error.
func (b *builder) schema(m *manifest) []byte {
	p, ok := b.locate(m.OpenAPI.Path, m.schemaAt)
	if !ok {
		return nil
	}
	data, err := p.Read()
	if err != nil {
		p.ReportUnreadable(b.report, m.schemaAt, err)
		return nil
	}
	text, problems := yamldoc.CheckedText(p.String(), data)
	if b.report.Add(problems...); problems == nil && len(bytes.TrimSpace(text)) == 0 {
		b.report.Error(m.schemaAt, yamldoc.Quote(m.OpenAPI.Path)+" is empty", "fill it in, or remove openapi")
		return nil
	}
	return text
}

// identity is what kustomize finds a patch's object by.
var identity = [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}}

// requiredIdentity is how many of those fields every object has.
const requiredIdentity = 3

// patch applies a manifest's patches to its objects. fromFile tells whether its path is a file.
func (b *builder) patch(m *manifest, docs []yamldoc.Document, fromFile bool, schema []byte) ([]yamldoc.Document, bool) {
	objects, patches := make([]render.Map, len(docs)), make([]render.Map, len(m.Patches))
	for i, doc := range docs {
		objects[i] = doc.Map()
	}
	for i, patch := range m.Patches {
		patches[i] = render.Copy(patch)
	}
	if len(objects) == 1 && len(patches) == 1 && fromFile {
		for _, key := range []string{"name", "namespace"} {
			if text := render.TextAt(patches[0], "metadata", key); text != "" {
				render.Ensure(objects[0], "metadata")[key] = text
			}
		}
	}
	if !b.identify(m, objects, patches) {
		return nil, false
	}
	// A schema makes the library load its built-in one again, which takes longer than many patches.
	if !slices.ContainsFunc(docs, func(doc yamldoc.Document) bool { return bytes.Contains(schema, []byte(doc.Kind)) }) {
		schema = nil
	}
	build, err := patchBuild(objects, patches, schema)
	what := "cannot patch " + yamldoc.Quote(m.Path)
	if err != nil {
		b.report.Error(m.patchesAt[0], what+": "+yamldoc.Explain(err), "")
		return nil, false
	}
	return b.kustomized(build, m.patchesAt[0], what)
}

// identify makes each patch name its object, and tells whether it could.
func (b *builder) identify(m *manifest, objects, patches []render.Map) bool {
	for _, object := range objects {
		if !identified(object) {
			cause := "an object of " + yamldoc.Quote(m.Path) + " lacks apiVersion, kind or metadata.name, so it cannot be patched"
			b.report.Error(m.at, cause, "add them to it")
			return false
		}
	}
	all := true
	for i, patch := range patches {
		for _, keys := range identity {
			last := len(keys) - 1
			if text := render.TextAt(objects[0], keys...); len(objects) == 1 && text != "" && render.TextAt(patch, keys...) == "" {
				render.Ensure(patch, keys[:last]...)[keys[last]] = text
			}
		}
		if !identified(patch) {
			all = false
			b.report.Error(m.patchesAt[i], yamldoc.Quote(m.Path)+" holds several objects, and the patch does not name one",
				"give it apiVersion, kind and metadata.name, and the namespace if the object has one")
		}
	}
	return all
}

func identified(content render.Map) bool {
	return !slices.ContainsFunc(identity[:requiredIdentity], func(keys []string) bool { return render.TextAt(content, keys...) == "" })
}

// patchBuild returns the build of a kustomization that applies the patches.
func patchBuild(objects, patches []render.Map, schema []byte) (render.Build, error) {
	contents := map[string]render.Map{}
	var resources, listed []any
	for i, object := range objects {
		name := fmt.Sprintf("object-%d", i+1)
		resources, contents[name] = append(resources, name), object
	}
	for i, patch := range patches {
		name := fmt.Sprintf("patch-%d", i+1)
		listed, contents[name] = append(listed, render.Map{"path": name}), patch
	}
	kustomization := render.Map{"resources": resources, "patches": listed}
	if contents[kustomize.FileNames[0]] = kustomization; schema != nil {
		kustomization["openapi"] = render.Map{"path": "openapi"}
	}

	files, key := fstest.MapFS{"openapi": {Data: schema}}, []string{"patched", string(schema)}
	for _, name := range render.SortedKeys(contents) {
		text, err := yaml.Marshal(contents[name])
		if err != nil {
			return render.Build{}, err
		}
		files[name], key = &fstest.MapFile{Data: text}, append(key, string(text))
	}
	return render.Build{Tree: files, Dir: ".", Key: render.Digest(key...)}, nil
}
