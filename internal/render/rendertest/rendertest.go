// Package rendertest renders files in memory for the tests of every format, and checks what must hold of every render.
package rendertest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Files maps paths to contents.
type Files map[string]string

// With returns the files and some more.
func (f Files) With(more Files) Files {
	all := Files{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

// Tree is a render.Tree in memory that notes what is opened.
type Tree struct {
	files  fstest.MapFS
	hashes map[string]string
	opened map[string]bool
}

// NewTree returns a tree of the files. It is not safe for concurrent use.
func NewTree(files Files) *Tree {
	t := &Tree{files: fstest.MapFS{}, hashes: map[string]string{}, opened: map[string]bool{}}
	for name, content := range files {
		t.files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return t
}

// Open implements fs.FS.
func (t *Tree) Open(name string) (fs.File, error) {
	t.opened[name] = true
	return t.files.Open(name)
}

// Hash implements render.Tree.
func (t *Tree) Hash(name string) (string, error) {
	if hash, ok := t.hashes[name]; ok {
		return hash, nil
	}
	var content []byte
	for _, file := range render.SortedKeys(t.files) {
		if within(file, name) {
			content = fmt.Appendf(content, "%q %q\n", file, t.files[file].Data)
		}
	}
	if content == nil {
		return "", fs.ErrNotExist
	}
	t.hashes[name] = fmt.Sprintf("%x", sha256.Sum256(content))
	return t.hashes[name], nil
}

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// Case is a definition with all that it may read.
type Case struct {
	Parse func(yamldoc.Document) ([]render.Definition, []contract.Problem)
	// Text is the file that holds the definition, named FileName.
	Text string
	Base string
	Repo Files
	// Reference is nil for none.
	Reference Files
	// Plain is YAML with the objects that a lookup finds.
	Plain string
}

// FileName is the name of a case's definition in problems.
const FileName = "definition.yaml"

// Result is what a case gave.
type Result struct {
	t           testing.TB
	Definitions []render.Definition
	Objects     []render.Object
	Problems    []contract.Problem
}

// Inputs returns the case's trees and lookup, with an empty cache.
func (c Case) Inputs() render.Inputs {
	in := render.Inputs{Repo: NewTree(c.Repo), Base: c.Base, Cache: render.NewCache()}
	if c.Reference != nil {
		in.Reference = NewTree(c.Reference)
	}
	plain := map[contract.ObjectRef]render.Object{}
	docs, _ := yamldoc.Parse("plain.yaml", []byte(c.Plain))
	for _, doc := range docs {
		if object, problems := render.ObjectOf(doc); problems == nil {
			plain[object.Ref()] = object
		}
	}
	in.Lookup = func(ref contract.ObjectRef) (render.Object, bool) {
		object, found := plain[ref]
		return object, found
	}
	return in
}

// Run renders each unit of the case.
func (c Case) Run(t testing.TB) Result {
	t.Helper()
	docs, problems := yamldoc.Parse(FileName, []byte(c.Text))
	r := Result{t: t, Problems: problems}
	for _, doc := range docs {
		defs, problems := c.Parse(doc)
		r.Definitions, r.Problems = append(r.Definitions, defs...), append(r.Problems, problems...)
	}
	for _, def := range r.Definitions {
		objects, problems := checkedRender(t, def, c.Inputs())
		r.Objects, r.Problems = append(r.Objects, objects...), append(r.Problems, problems...)
	}
	for _, p := range r.Problems {
		require.NotContains(t, p.Cause, render.InternalFault)
		require.NotEmpty(t, p.File, "a problem has no file: %s", p)
	}
	return r
}

// checkedRender requires that a render reads only what Reads lists, and that it gives the same
// again from a warm cache after its first objects were wrecked.
func checkedRender(t testing.TB, def render.Definition, in render.Inputs) ([]render.Object, []contract.Problem) {
	t.Helper()
	var asked []contract.ObjectRef
	watched := in
	watched.Lookup = func(ref contract.ObjectRef) (render.Object, bool) {
		asked = append(asked, ref)
		return in.Lookup(ref)
	}
	first, problems := def.Render(watched)
	if contract.Errors(problems) != nil {
		require.Empty(t, first)
		return nil, problems
	}
	reads := def.Reads(in)
	requireListed(t, in.Repo, reads.Repo)
	requireListed(t, in.Reference, reads.Reference)
	require.Subset(t, append([]contract.ObjectRef{}, reads.Objects...), asked)

	var objects []render.Object
	for _, o := range first {
		objects = append(objects, render.Object{Unstructured: o.DeepCopy(), File: o.File, Line: o.Line})
		empty(o.Object)
	}
	again, problemsAgain := def.Render(in)
	require.Equal(t, objects, again)
	require.Equal(t, problems, problemsAgain)
	return objects, problems
}

func requireListed(t testing.TB, tree render.Tree, listed []string) {
	t.Helper()
	watched, ok := tree.(*Tree)
	if !ok {
		return
	}
	for name := range watched.opened {
		isListed := slices.ContainsFunc(listed, func(dir string) bool { return within(name, dir) })
		require.True(t, isListed, "%s is read, and not among %v", name, listed)
	}
}

func empty(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			empty(item)
		}
		clear(value)
	case render.Map:
		for _, entry := range value {
			empty(entry)
		}
		clear(value)
	}
}

// Names requires that there is no error, and returns "Kind/name" for each object.
func (r Result) Names() []string {
	r.t.Helper()
	require.Empty(r.t, contract.Errors(r.Problems))
	var names []string
	for _, o := range r.Objects {
		names = append(names, o.GetKind()+"/"+o.GetName())
	}
	return names
}

// Get returns the value under some keys and indexes of the object with a "Kind/name", or nil.
func (r Result) Get(name string, path ...any) any {
	r.t.Helper()
	names := r.Names()
	require.Contains(r.t, names, name)
	return At(r.Objects[slices.Index(names, name)].Object, path...)
}

// At returns the value under some keys and indexes, or nil.
func At(value any, path ...any) any {
	for _, step := range path {
		m, _ := value.(render.Map)
		list, _ := value.([]any)
		value = nil
		if key, ok := step.(string); ok {
			value = m[key]
		} else if i, ok := step.(int); ok && i < len(list) {
			value = list[i]
		}
	}
	return value
}

// Errors returns the errors, one a line.
func (r Result) Errors() string { return r.lines(false) }

// Warnings returns the warnings, one a line.
func (r Result) Warnings() string { return r.lines(true) }

func (r Result) lines(warnings bool) string {
	var lines []string
	for _, p := range r.Problems {
		if p.Warning == warnings {
			lines = append(lines, p.String())
		}
	}
	return strings.Join(lines, "\n")
}

// Equal requires a value to be the data that some YAML spells.
func Equal(t testing.TB, want string, got any) {
	t.Helper()
	text, err := yaml.Marshal(got)
	require.NoError(t, err)
	require.YAMLEq(t, want, string(text))
}

// Offline keeps a test from any network and any other program, should a guard have a hole,
// and fails it if a request was tried.
func Offline(t testing.TB) {
	t.Setenv("PATH", "")
	usual, stub := http.DefaultTransport, &refusingTransport{}
	http.DefaultTransport = stub
	t.Cleanup(func() {
		http.DefaultTransport = usual
		require.False(t, stub.tried, "an HTTP request was tried")
	})
}

type refusingTransport struct{ tried bool }

func (r *refusingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	r.tried = true
	return nil, errors.New("the test is offline")
}
