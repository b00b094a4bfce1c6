package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// root is where the library sees the tree. It is not /, so that .. can be seen to leave it.
const root = "/.tree"

// FileNames are the names that a kustomization's file may have.
var FileNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// guard holds the files that the library sees. It vets each file before the library does.
type guard struct {
	tree fs.FS
	// verbatim holds the files that generators take byte for byte, and lines those that they
	// take as text. A file in manifests, or in neither, is YAML.
	verbatim, lines, manifests map[string]bool
	reads, size                int
	// ownSchema and secret tell whether the build has met an OpenAPI schema, or a Secret.
	ownSchema, secret bool
	// refusal is the first fault found here. The library would bury it among its own guesses.
	refusal *Error
}

func newGuard(tree fs.FS) *guard {
	return &guard{
		tree: tree, verbatim: map[string]bool{}, lines: map[string]bool{}, manifests: map[string]bool{},
	}
}

// inTree turns a path of the library's into one of the tree's, with links resolved if it can.
func (g *guard) inTree(name string) (string, error) {
	rest, ok := strings.CutPrefix(path.Clean(name)+"/", root+"/")
	if !ok {
		return "", errors.New("the path is outside the repository")
	}
	rest = path.Clean(rest)
	if !isKustomization(rest) {
		return render.Resolve(g.tree, rest)
	}
	// A kustomization that is a link keeps its name and its directory, by which it is vetted.
	dir, err := render.Resolve(g.tree, path.Dir(rest))
	return path.Join(dir, path.Base(rest)), err
}

func isKustomization(name string) bool { return slices.Contains(FileNames, path.Base(name)) }

func (g *guard) stat(name string) (string, fs.FileInfo, error) {
	name, err := g.inTree(name)
	if err != nil {
		return "", nil, err
	}
	info, err := fs.Stat(g.tree, name)
	return name, info, err
}

// answer serves a child's question about a path.
func (g *guard) answer(asked request) (a answer) {
	var err error
	if asked.Read {
		a.Data, err = g.readVetted(asked.Path)
	} else {
		a.Dir, a.File, err = g.split(asked.Path)
	}
	if a.OwnSchema = g.ownSchema; err != nil {
		a.Error = err.Error()
	}
	return a
}

func (g *guard) split(name string) (dir, file string, err error) {
	name, info, err := g.stat(name)
	switch {
	case err != nil:
		return "", "", err
	case info.IsDir():
		return path.Join(root, name), "", nil
	default:
		return path.Join(root, path.Dir(name)), path.Base(name), nil
	}
}

var secretKind = regexp.MustCompile(`(?i)kind["']?\s*:\s*["']?Secret|secretGenerator`)

func (g *guard) readVetted(name string) ([]byte, error) {
	name, err := g.inTree(name)
	if err != nil {
		return nil, err
	}
	data, err := g.read(name)
	if err != nil {
		return nil, err
	}
	var problems []contract.Problem
	switch {
	case isKustomization(name):
		data, problems = g.kustomization(name, data)
	case g.manifests[name] || !g.verbatim[name] && !g.lines[name]:
		data, problems = yamldoc.CheckedText(name, data)
	case !g.verbatim[name]:
		data, problems = yamldoc.Text(name, data)
	}
	if len(problems) > 0 {
		return nil, g.refuse(problems[0])
	}
	g.secret = g.secret || bytes.Contains(data, []byte("ecret")) && secretKind.Match(data)
	return data, nil
}

func (g *guard) read(name string) ([]byte, error) {
	if g.refusal != nil {
		return nil, g.refusal
	}
	data, err := fs.ReadFile(g.tree, name)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, errors.ErrUnsupported) {
		const fix = "commit its content to Git itself"
		return nil, g.refuse(contract.Problem{File: name, Cause: "this file " + failed.Err.Error(), Fix: fix})
	} else if err != nil {
		return nil, err
	}
	g.reads++
	if g.size += len(data); len(data) > yamldoc.MaxFileSize || g.size > render.MaxUnitSize || g.reads > MaxReads {
		return nil, g.refuse(contract.Problem{
			File: name, Fix: "split the kustomization",
			Cause: fmt.Sprintf("the build passes the limit of %d MiB a file, %d MiB in all, or %d files",
				yamldoc.MaxFileSize>>20, render.MaxUnitSize>>20, MaxReads),
		})
	}
	return data, nil
}

func (g *guard) refuse(p contract.Problem) error {
	if g.refusal == nil {
		g.refusal = &Error{p}
	}
	return g.refusal
}
