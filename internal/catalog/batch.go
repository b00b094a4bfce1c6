package catalog

import (
	"errors"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	// batchSize is how many objects are built at a time where any grouping will do.
	batchSize = 100
	// MaxBuiltTogether is the most objects in one build. The library's time grows with their square.
	MaxBuiltTogether = 1000
	// accessControl stands in for the namespace of ServiceAccounts, roles and their bindings.
	accessControl = "/rbac"
)

// errNotKept stops a failure from being cached. Its cause may be a fault that passes.
var errNotKept = errors.New("not kept")

// batch is the plain objects and documents that one build changes. They are built while
// loading, because a change can move them to another unit.
type batch struct {
	// layer holds them all. If whole is set, every layer below it is built too.
	layer  *layer
	whole  bool
	inputs []input
	// digest covers the inputs and the layers from this one down, and places where they lie.
	digest, places string
	// needed marks a batch that generated objects must be built with.
	needed bool
}

// input is an object for a build: a plain one, the document of a definition, or a generated one.
type input struct {
	identity
	layer      *layer
	object     *placedObject
	definition *placedDefinition
	generated  *render.Object
}

func (in input) origin() origin {
	if in.object != nil {
		return in.object.origin
	}
	return in.definition.origin
}

func (in input) fromChart() bool { return in.generated == nil && in.origin().scope.release != nil }

// built is the result of a batch.
type built struct {
	outputs       []output
	bytes, weight int
}

func (b *built) size() int { return entrySize + b.bytes }

type output struct {
	// input is its position among the inputs, or -1 if a generator made it.
	input int
	*file
}

type batchKey struct {
	layer *layer
	home  string
}

// transform replaces each object and document that a layer changes by the result.
func (l *load) transform() {
	if len(l.layers) == 0 {
		return
	}
	l.foldComponents()
	l.joinReferences()
	l.gatherBatches()
	for _, b := range l.batches {
		l.digestBatch(b)
		if b.layer.firstFailure() == nil {
			l.runBatch(b)
		}
	}
}

func (l *load) gatherBatches() {
	batches := map[batchKey]*batch{}
	batchOf := func(y *layer, home string) *batch {
		key, whole := batchKey{y, home}, y.whole()
		if whole != nil {
			key = batchKey{layer: whole}
		}
		if b := batches[key]; b == nil || whole == nil && home != accessControl && len(b.inputs) >= batchSize {
			batches[key] = &batch{layer: key.layer, whole: whole != nil}
			if l.batches = append(l.batches, batches[key]); whole != nil {
				whole.context = batches[key]
			}
		}
		return batches[key]
	}
	for _, y := range l.layers {
		if y.whole() != nil {
			b := batchOf(y, "")
			b.needed = b.needed || y.reach == reachAll
		}
	}
	type repeat struct {
		layer          *layer
		digest, source string
	}
	seen := map[repeat]bool{}
	add := func(in input, home string, key repeat) bool {
		if in.layer != nil && !seen[key] && in.layer.firstFailure() == nil {
			b := batchOf(in.layer, home)
			seen[key], b.inputs = true, append(b.inputs, in)
		}
		return in.layer != nil
	}
	l.plain = slices.DeleteFunc(l.plain, func(o *placedObject) bool {
		home := o.home()
		if o.group == "rbac.authorization.k8s.io" || o.kind == "ServiceAccount" {
			// A binding follows its ServiceAccount to a new namespace.
			home = accessControl
		}
		return add(input{identity: o.identity, layer: o.layer, object: o}, home, repeat{layer: o.layer, digest: o.digest})
	})
	l.definitions = slices.DeleteFunc(l.definitions, func(d *placedDefinition) bool {
		in := input{identity: identity{group: formatGroups[d.kind], kind: d.kind, name: d.documentName}, layer: d.before, definition: d}
		return d.before != nil && add(in, d.ID.Name, repeat{d.before, l.sourceHash(d) + strconv.Itoa(d.document), d.file})
	})
}

// digestBatch covers all that a batch's result depends on, which includes where its problems point.
func (l *load) digestBatch(b *batch) {
	positions := map[*layer]string{}
	var content, places []string
	var describe func(y *layer, position string)
	describe = func(y *layer, position string) {
		positions[y], places = position, append(places, y.file)
		content = append(content, position, y.digest, strconv.FormatBool(y.failure != nil))
		for i := 0; b.whole && i < len(y.children); i++ {
			describe(y.children[i], position+"."+strconv.Itoa(i))
		}
	}
	describe(b.layer, "")
	for _, in := range b.inputs {
		if in.object != nil {
			content = append(content, positions[in.layer], in.object.digest)
			if in.fromChart() {
				content = append(content, konfig.HelmGeneratedAnnotation)
			}
			places = append(places, in.object.file, strconv.Itoa(in.object.line))
		} else {
			content = append(content, positions[in.layer], l.sourceHash(in.definition), strconv.Itoa(in.definition.document))
			places = append(places, in.definition.file)
		}
	}
	b.digest, b.places = render.Digest(content...), render.Digest(places...)
}

// sourceHash identifies the text that holds a definition's document.
func (l *load) sourceHash(def *placedDefinition) string {
	if def.manifest != nil {
		return def.manifest.Digest
	}
	return l.hashOf(def.file, false)
}

func (l *load) runBatch(b *batch) {
	var problems []contract.Problem
	digest := render.Digest(b.digest, b.layer.parent.digestAbove(), strconv.FormatBool(b.layer.scope.component))
	result, err := cached(l, b.places, digest, func() (result *built, err error) {
		if l.tooLarge[b.layer.file] {
			problems = []contract.Problem{tooMuchGrowth(b.layer.file)}
		} else {
			result, problems = l.buildBatch(b)
		}
		if len(problems) > 0 {
			return nil, errNotKept
		}
		return result, nil
	})
	if err == nil && l.grown+b.growth(result) > maxGrowth {
		l.tooLarge[b.layer.file], l.workingSet = true, l.workingSet-result.size()
		problems = []contract.Problem{tooMuchGrowth(b.layer.file)}
	}
	if len(problems) > 0 {
		l.failBatch(b, b.inputs, problems)
		return
	}
	l.grown += b.growth(result)
	for _, out := range result.outputs {
		in := input{layer: b.layer, object: &placedObject{origin: origin{b.layer.scope, b.layer.file, b.layer.file}}}
		if l.reached[b.layer.file] = true; out.input >= 0 {
			in = b.inputs[out.input]
		}
		if errs := l.keepWarnings(out.problems); len(errs) > 0 {
			l.failBatch(b, []input{in}, errs)
		}
		for _, object := range out.objects {
			l.plain = append(l.plain, &placedObject{object, in.origin(), in.layer})
		}
		for _, def := range out.definitions {
			placed := placedDefinition{origin: in.origin(), base: in.origin().scope.dir}
			if in.definition != nil {
				placed = *in.definition
			}
			placed.definition = def
			l.definitions = append(l.definitions, &placed)
		}
	}
}

func (l *load) failBatch(b *batch, inputs []input, problems []contract.Problem) {
	f := &fault{problems: problems, clues: &clues{}}
	where := []location{{path: b.layer.file, layer: b.layer.scope.dir}}
	for _, in := range inputs {
		where = append(where, location{path: in.origin().file, layer: in.layer.scope.dir})
		if in.definition != nil && in.definition.ID.Kind == contract.KindSite {
			f.clues.sites = append(f.clues.sites, in.definition.ID.Name)
		} else if in.definition != nil || isPolicyKind(in.identity) {
			f.clues.policies = true
		}
	}
	l.fail(f, where...)
}

func (l *load) buildBatch(b *batch) (*built, []contract.Problem) {
	docs, problems := l.build(b.layer, b.whole, b.inputs)
	result := &built{}
	for _, doc := range docs {
		from, position := &yaml.Node{Line: 1}, 0
		doc.File = b.layer.file
		switch in := doc.input; {
		case in >= 0 && b.inputs[in].object != nil:
			doc.File, from.Line = b.inputs[in].object.file, b.inputs[in].object.line
		case in >= 0:
			// The build has read it already.
			original, _ := l.document(b.inputs[in].definition)
			doc.File, doc.Label, from, position = original.File, original.Label, original.Root, b.inputs[in].definition.document
		}
		copyLines(doc.Root, from)
		doc.Line = doc.Root.Line
		f := &file{}
		f.add(doc.Document, position)
		result.weight += f.weight
		result.outputs, result.bytes = append(result.outputs, output{doc.input, f}), result.bytes+entrySize+doc.Top().Size()
	}
	return result, problems
}

// copyLines gives a changed document the lines of the original, so that problems point there.
func copyLines(n, from *yaml.Node) {
	n.Line = from.Line
	for i, item := range n.Content {
		counterpart := &yaml.Node{Line: from.Line}
		if n.Kind == yaml.SequenceNode && from.Kind == n.Kind && i < len(from.Content) {
			counterpart = from.Content[i]
		}
		for j := 0; n.Kind == yaml.MappingNode && from.Kind == n.Kind && j < len(from.Content); j += 2 {
			if from.Content[j].Value == n.Content[i-i%2].Value {
				counterpart = from.Content[j+i%2]
			}
		}
		copyLines(item, counterpart)
	}
}

// document reads a definition's document again, since documents are too large to keep.
func (c *Catalog) document(def *placedDefinition) (yamldoc.Document, []contract.Problem) {
	if def.manifest != nil {
		// It has been read without a problem before.
		docs, _ := def.manifest.Parse()
		return unlist(docs)[def.document], nil
	}
	var report yamldoc.Report
	in := c.inputs(".")
	name, _ := in.InRepo(def.file)
	file, ok := in.Load(name, def.Place, &report)
	if !ok {
		return yamldoc.Document{}, report.Problems()
	}
	return unlist(file.Documents)[def.document], nil
}
