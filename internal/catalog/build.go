package catalog

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// inputKey is a field that follows an object through a build, whatever becomes of its name.
// Unlike an annotation, it is not lost when a patch replaces the annotations.
const inputKey = "x-ztpflow-input"

// builder lays out the kustomizations of one build.
type builder struct {
	view *view
	// objects holds the text of each layer's own objects, and below the layers to build under it.
	objects map[*layer]*strings.Builder
	below   map[*layer][]*layer
	// whole is the layer at and below which all is built, generators included. It may be nil.
	whole *layer
	// key gathers all that the build reads.
	key []string
}

// result is a document that a build gave. Its input is -1 if a generator made it.
type result struct {
	yamldoc.Document
	input int
}

// build runs the library on inputs, which lie in y or, if whole is set, at or below it.
func (c *Catalog) build(y *layer, whole bool, inputs []input) ([]result, []contract.Problem) {
	if len(inputs) > MaxBuiltTogether && (whole || inputs[0].generated == nil) {
		return nil, []contract.Problem{{
			File:  y.file,
			Cause: fmt.Sprintf("%d objects would have to be built together, and the limit is %d", len(inputs), MaxBuiltTogether),
			Fix:   "move name prefixes, hashed generators, replacements and transformers to smaller folders, or set disableNameSuffixHash",
		}}
	}
	b := builder{view: newView(c.tree), objects: map[*layer]*strings.Builder{}, below: map[*layer][]*layer{}}
	if whole {
		b.whole = y
	}
	for i, in := range inputs {
		text, problems := c.inputText(in, i)
		if len(problems) > 0 {
			return nil, problems
		}
		if b.objects[in.layer] == nil {
			b.objects[in.layer] = &strings.Builder{}
		}
		b.objects[in.layer].WriteString(text)
	}
	top := y
	for ; top.parent != nil; top = top.parent {
		b.below[top.parent] = []*layer{top}
	}
	dir := b.write(top, false)
	docs, err := c.budget.Documents(render.Build{Tree: b.view, Dir: dir, Key: render.Digest(b.key...), File: y.file})
	if err != nil {
		return nil, []contract.Problem{buildProblem(err, yamldoc.Place{File: y.file})}
	}
	results := make([]result, len(docs))
	for i, doc := range docs {
		results[i] = result{doc.Top().Without(inputKey).Document(), inputOf(doc, inputs)}
	}
	return results, nil
}

func (c *Catalog) inputText(in input, position int) (string, []contract.Problem) {
	tag := strconv.Itoa(position)
	if in.definition != nil {
		doc, problems := c.document(in.definition)
		if len(problems) > 0 {
			return "", problems
		}
		if in.fromChart() {
			// Metadata that cannot take it is an error of the definition.
			_ = kyaml.NewRNode(doc.Root).PipeE(kyaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true"))
		}
		root := *doc.Root
		root.Content = append(slices.Clip(root.Content),
			&yaml.Node{Kind: yaml.ScalarNode, Value: inputKey}, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: tag})
		return flowText(&root), nil
	}
	var object render.Object
	var problems []contract.Problem
	if in.generated != nil {
		object = *in.generated
	} else if object, problems = c.object(in.object.plain); len(problems) > 0 {
		return "", problems
	}
	if in.fromChart() {
		// The library leaves the namespace of such an object alone, and takes the mark off again.
		render.Ensure(object.Object, "metadata", "annotations")[konfig.HelmGeneratedAnnotation] = "true"
	}
	object.Object[inputKey] = tag
	return "---\n" + jsonOf(object.Object) + "\n", nil
}

// inputOf returns the position of the input that a built document came from, or -1.
func inputOf(doc yamldoc.Document, inputs []input) int {
	if position, err := strconv.Atoi(doc.Top().Get(inputKey).Text()); err == nil && position >= 0 && position < len(inputs) {
		return position
	}
	// A ConfigMap or a Secret that a generator merged into was replaced, and has lost its tag.
	return slices.IndexFunc(inputs, func(in input) bool {
		return in.kind == doc.Kind && in.name == doc.Name && in.namespace == doc.Namespace
	})
}

// write lays out a layer and what it needs below it, and returns its folder in the view.
func (b *builder) write(y *layer, whole bool) string {
	whole = whole || y == b.whole
	dir := b.view.mount(y.scope.dir)
	fields := render.Map{}
	maps.Copy(fields, y.fields)
	if !whole {
		delete(fields, "configMapGenerator")
		delete(fields, "secretGenerator")
	}
	if y.scope.component {
		fields["apiVersion"], fields["kind"] = "kustomize.config.k8s.io/v1alpha1", "Component"
	}
	// The library refuses a kustomization with nothing in it, but not a file with nothing in it.
	listed := map[bool][]string{false: {objectsFile}}
	objects := "---\n"
	if own := b.objects[y]; own != nil {
		objects = own.String()
	}
	b.view.write(dir, objectsFile, objects)
	b.key = append(b.key, dir, y.digest, strconv.FormatBool(whole), render.Digest(objects))
	for _, below := range y.children {
		if below.failure == nil && (whole || below.scope.component || slices.Contains(b.below[y], below)) {
			up := strings.Repeat("../", strings.Count(dir, "/")+1)
			listed[below.scope.component] = append(listed[below.scope.component], path.Join(up, b.write(below, whole)))
		}
	}
	fields[resources], fields[components], fields["patches"] = listed[false], listed[true], y.patches
	b.view.write(dir, kustomize.FileNames[0], jsonOf(fields))
	return dir
}

// changeGenerated runs the objects that a definition rendered to through its layers.
func (c *Catalog) changeGenerated(def *placedDefinition, objects []render.Object) ([]render.Object, []contract.Problem) {
	y, whole := def.after, def.after.needsContext()
	if f := y.firstFailure(); f != nil {
		return nil, f.problems
	}
	var inputs []input
	for i, o := range objects {
		inputs = append(inputs, input{identity: identityOf(o.Ref()), layer: y, generated: &objects[i]})
	}
	if whole {
		y = y.whole()
		own := slices.Clone(inputs)
		for _, in := range y.context.inputs {
			// A site's Namespace may be both generated and written.
			if !slices.ContainsFunc(own, func(generated input) bool { return generated.identity == in.identity }) {
				inputs = append(inputs, in)
			}
		}
	}
	results, problems := c.build(y, whole, inputs)
	results = slices.DeleteFunc(results, func(r result) bool { return r.input < 0 || r.input >= len(objects) })
	slices.SortFunc(results, func(a, b result) int { return a.input - b.input })
	var changed []render.Object
	for _, r := range results {
		was := objects[r.input]
		object := render.NewObject(r.Manifest(), was.Place())
		site := def.ID.Name
		if def.ID.Kind == contract.KindSite && inputs[r.input].home() == site && identityOf(object.Ref()).home() != site {
			cause := "this kustomization, or one above it, moves the site " + yamldoc.Quote(site) + " out of the namespace of that name"
			return nil, []contract.Problem{{File: def.after.file, Cause: cause, Fix: "remove its namespace field"}}
		}
		changed = append(changed, object)
	}
	return changed, problems
}
