package kustomize

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// remote matches all that the library would fetch over HTTP or clone.
var remote = regexp.MustCompile(`(?i)^(?:git::|[a-z][a-z0-9+.-]*://|https?:|github\.com[/:]|[a-z][a-z0-9-]*@)`)

// is tells whether a key is one of some names. The library ignores their case.
func is(key string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(key, name) })
}

// isInline tells content from a path, where a field takes either.
func isInline(text string) bool { return strings.ContainsAny(text, "\n{") && !remote.MatchString(text) }

// vetter checks one kustomization, and the plugin configurations that it names.
type vetter struct {
	*guard
	dir    string
	report yamldoc.Report
}

// kustomization returns the text of a kustomization that stays inside the tree and the process.
func (g *guard) kustomization(name string, data []byte) ([]byte, []contract.Problem) {
	docs, problems := yamldoc.Parse(name, data)
	v := vetter{guard: g, dir: path.Dir(name)}
	v.report.Add(problems...)
	for _, doc := range docs {
		for key, f := range doc.Top().Entries() {
			v.section(key, f)
		}
	}
	if v.report.Failed() {
		return nil, v.report.Problems()
	}
	return yamldoc.Text(name, data)
}

func (v *vetter) section(key string, f yamldoc.Field) {
	switch {
	case !f.Given():
	case is(key, "helmCharts", "helmGlobals", "helmChartInflationGenerator"):
		v.report.Error(f.Place, "Helm is not supported among a PolicyGenerator's manifests", "commit the chart's output")
	case is(key, "generators", "transformers", "validators"):
		for _, item := range f.Items() {
			v.plugins(item)
		}
	case is(key, "openapi"):
		v.schema(f)
	default:
		v.paths(key, f)
	}
}

// paths checks each file, directory and inline patch that is named at or below a key.
func (v *vetter) paths(key string, f yamldoc.Field) {
	switch text := f.Text(); {
	case is(key, "labels", "annotations", "commonLabels", "commonAnnotations", "pairs", "fields", "fieldSpecs", "options"):
	case f.IsMap():
		for key, entry := range f.Entries() {
			v.paths(key, entry)
		}
	case f.IsList():
		for _, item := range f.Items() {
			v.paths(key, item)
		}
	case text == "":
	case is(key, "patch", "patches", "jsonOp"), is(key, "patchesStrategicMerge", "paths") && isInline(text):
		v.inline(f, text)
	case is(key, "files"):
		if _, file, named := strings.Cut(text, "="); named {
			text = file
		}
		v.file(f, text, v.verbatim)
	case is(key, "envs", "env"):
		v.file(f, text, v.lines)
	case is(key, "resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge", "path", "paths", "targetFilePath"):
		v.file(f, text, v.manifests)
	}
}

func (v *vetter) inline(f yamldoc.Field, text string) {
	if _, problems := yamldoc.CheckedText(f.File, []byte(text)); len(problems) > 0 {
		v.report.Error(f.Place, "in the patch: "+problems[0].Cause, problems[0].Fix)
	} else if remote.MatchString(text) {
		v.file(f, text, v.manifests)
	}
}

// file checks a path, adds it to the set for its use, and returns it from the top of the tree.
func (v *vetter) file(f yamldoc.Field, written string, use map[string]bool) (string, fs.FileInfo) {
	// The address is not quoted, as it may hold a token.
	if remote.MatchString(written) {
		v.report.Error(f.Place, "remote bases and files are not supported", "copy it into the repository")
		return "", nil
	}
	name, info, err := v.stat(path.Join(root, v.dir, written))
	switch {
	case path.IsAbs(written):
		v.report.Error(f.Place, yamldoc.Quote(written)+" is outside the repository", "give a path from this kustomization")
	case errors.Is(err, fs.ErrNotExist):
		v.report.Error(f.Place, yamldoc.Quote(written)+" does not exist", "add it, or remove this line")
	case err != nil:
		v.report.Error(f.Place, yamldoc.Quote(written)+" cannot be read: "+yamldoc.Explain(err), "correct the path")
	default:
		use[name] = true
		return name, info
	}
	return "", nil
}

// plugins checks an entry of generators, transformers or validators: a file, or its content.
func (v *vetter) plugins(f yamldoc.Field) {
	name, data := f.File, []byte(f.Text())
	if !isInline(f.Text()) {
		var info fs.FileInfo
		if name, info = v.file(f, f.Text(), v.manifests); info == nil {
			return
		}
		var err error
		if data, err = v.read(name); err != nil || info.IsDir() {
			v.report.Error(f.Place, yamldoc.Quote(f.Text())+" is not a file of plugin configurations", "list each file")
			return
		}
	}
	docs, problems := yamldoc.Parse(name, data)
	v.report.Add(problems...)
	for _, doc := range docs {
		if doc.APIVersion != "builtin" || strings.HasPrefix(doc.Kind, "Helm") || strings.HasSuffix(doc.Kind, "List") {
			cause := "the plugin " + yamldoc.Quote(doc.Kind) + " is not supported here"
			v.report.Error(f.Place, cause, "use kustomize's built-in plugins, without Helm")
		}
		// Without a name the library would take inline content for a path.
		v.report.Require(doc.Top().Get("metadata", "name"))
		v.paths("", doc.Top().Without("metadata"))
	}
}

// Reads lists the directories whose content decides a build, without running it. A
// kustomization can read files only below itself, so only its bases and components add any.
func Reads(tree fs.FS, dir string) []string {
	dirs, seen := []string{dir}, map[string]bool{}
	for i := 0; i < len(dirs) && len(dirs) < MaxReads; i++ {
		resolved, err := render.Resolve(tree, dirs[i])
		if err != nil || seen[resolved] {
			continue
		}
		seen[resolved] = true
		for _, written := range basesOf(tree, resolved) {
			name := path.Join(resolved, written)
			if info, err := fs.Stat(tree, name); fs.ValidPath(name) && (err != nil || info.IsDir()) {
				dirs = append(dirs, name)
			}
		}
	}
	return dirs
}

func basesOf(tree fs.FS, dir string) []string {
	var bases []string
	for _, file := range FileNames {
		// A file that cannot be read fails the build, whatever its bases are.
		data, _ := fs.ReadFile(tree, path.Join(dir, file))
		docs, _ := yamldoc.Parse(file, data)
		for _, doc := range docs {
			for key, f := range doc.Top().Entries() {
				for _, item := range f.Items() {
					if is(key, "resources", "bases", "components") && !remote.MatchString(item.Text()) {
						bases = append(bases, item.Text())
					}
				}
			}
		}
	}
	return bases
}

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
