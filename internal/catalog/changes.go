package catalog

import (
	"path"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// reach is how far the effect of a kustomization's field goes.
type reach int

const (
	// reachOne changes each object by itself, so objects can be built in any grouping.
	reachOne reach = iota
	// reachNames also updates the references between Kubernetes' own kinds.
	reachNames
	// reachAll can carry a value from any object to any other.
	reachAll
)

var (
	reaches = map[string]reach{
		"namespace": reachOne, "labels": reachOne, "commonLabels": reachOne, "commonAnnotations": reachOne,
		"patches": reachOne, "patchesStrategicMerge": reachOne, "patchesJson6902": reachOne,
		"images": reachOne, "imageTags": reachOne, "openapi": reachOne, "generatorOptions": reachOne,
		"namePrefix": reachNames, "nameSuffix": reachNames, "configMapGenerator": reachNames, "secretGenerator": reachNames,
		"replicas": reachAll, "replacements": reachAll, "vars": reachAll, "configurations": reachAll, "crds": reachAll,
		"transformers": reachAll, "validators": reachAll,
	}
	changingFields = render.SortedKeys(reaches)

	// beforeJSONPatches take effect between patches and patchesJson6902. Without them the two are one list.
	beforeJSONPatches = []string{"namespace", "namePrefix", "nameSuffix", "labels", "commonLabels", "commonAnnotations"}

	// typedKeys are the fields of a kustomization that are not text.
	typedKeys = []string{
		"disableNameSuffixHash", "immutable", "includeSelectors", "includeTemplates", "create", "count", "index",
		"allowNameChange", "allowKindChange",
	}
)

// changes is what a kustomization does to the objects below it.
type changes struct {
	// fields are as the library takes them, without the patches.
	fields  render.Map
	patches []patch
	// files are those that fields name.
	files  []namedFile
	reach  reach
	digest string
}

type namedFile struct {
	at   yamldoc.Place
	path string
	// plugins marks a file of transformers, which may name more files.
	plugins bool
}

// patch is an entry of patches or patchesStrategicMerge.
type patch struct {
	Path    string          `json:"path,omitempty"`
	Patch   string          `json:"patch,omitempty"`
	Target  *target         `json:"target,omitempty"`
	Options map[string]bool `json:"options,omitempty"`
	at      yamldoc.Place
}

// target selects objects. Each field but the selectors is a regular expression.
type target struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Name               string `json:"name,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

func (k *kustomization) readChanges(fields map[string]yamldoc.Field, report *yamldoc.Report) {
	c := &changes{fields: render.Map{}}
	var jsonPatches yamldoc.Field
	for _, name := range changingFields {
		f := fields[name]
		switch {
		case !f.Given(), name == "patches", name == "patchesStrategicMerge", name == "generatorOptions":
			continue
		case name == "configMapGenerator", name == "secretGenerator":
			if rest := k.readGenerators(name, f, fields["generatorOptions"], c, report); len(rest) > 0 {
				c.fields[name] = rest
			}
		case name == "commonLabels", name == "commonAnnotations":
			yamldoc.Decoder{Report: report}.Decode(f, new(map[string]string))
			c.fields[name] = asText(f, nil)
		case name == "patchesJson6902" && !slices.ContainsFunc(beforeJSONPatches, func(name string) bool { return fields[name].Given() }):
			jsonPatches = f
		default:
			c.fields[name] = asText(f, typedKeys)
			c.files = append(c.files, filesIn(name, f)...)
		}
		if c.fields[name] != nil {
			c.reach = max(c.reach, reaches[name])
		}
	}
	c.readStrategicPatches(fields["patchesStrategicMerge"], report)
	c.readPatches(fields["patches"], report)
	c.readPatches(jsonPatches, report)
	c.rewriteCommonLabels(fields["labels"], report)
	if len(c.fields) == 0 && len(c.patches) == 0 && !fields[components].Given() {
		return
	}
	if options := fields["generatorOptions"]; options.Given() && c.reach >= reachNames {
		c.fields["generatorOptions"] = asText(options, typedKeys)
	}
	k.changes, c.digest = c, render.Digest(jsonOf(c.fields))
}

// rewriteCommonLabels rewrites commonLabels, of which the library would complain on stderr at every build.
func (c *changes) rewriteCommonLabels(written yamldoc.Field, report *yamldoc.Report) {
	requireList(written, report)
	if common, ok := c.fields["commonLabels"]; ok {
		labels, _ := c.fields["labels"].([]any)
		c.fields["labels"] = append(labels, render.Map{"pairs": common, "includeSelectors": true})
		delete(c.fields, "commonLabels")
	}
}

func (c *changes) readStrategicPatches(strategic yamldoc.Field, report *yamldoc.Report) {
	var texts []string
	yamldoc.Decoder{Report: report}.Decode(strategic, &texts)
	for i, text := range texts {
		p := patch{Path: text, at: strategic.Items()[i].Place}
		if strings.ContainsAny(text, "\n{") {
			p.Path, p.Patch = "", text
		}
		c.patches = append(c.patches, p)
	}
}

func (c *changes) readPatches(general yamldoc.Field, report *yamldoc.Report) {
	decoder := yamldoc.Decoder{Report: report, Unknown: yamldoc.RefuseUnknown}
	requireList(general, report)
	for _, item := range general.Items() {
		p := patch{Path: item.Text(), at: item.Place}
		if p.Path == "" {
			decoder.Decode(item, &p)
		}
		if (p.Path == "") == (p.Patch == "") {
			report.Error(item.Place, "a patch needs either path or patch", "give one of the two")
		}
		c.patches = append(c.patches, p)
	}
}

// filesIn returns the files that are named at or below a key.
func filesIn(key string, f yamldoc.Field) []namedFile {
	var files []namedFile
	for key, entry := range f.Entries() {
		if !slices.Contains(labelMaps, key) && !slices.Contains([]string{"fields", "fieldSpecs", "options", "metadata"}, key) {
			files = append(files, filesIn(key, entry)...)
		}
	}
	for _, item := range f.Items() {
		files = append(files, filesIn(key, item)...)
	}
	switch text := f.Text(); {
	case text == "" || strings.ContainsAny(text, "\n{"):
	case key == "files":
		if _, name, keyed := strings.Cut(text, "="); keyed {
			text = name
		}
		files = append(files, namedFile{at: f.Place, path: text})
	case slices.Contains([]string{"path", "paths", "envs", "env", "crds", "configurations", "targetFilePath"}, key):
		files = append(files, namedFile{at: f.Place, path: text})
	case key == "transformers", key == "validators":
		files = append(files, namedFile{f.Place, text, true})
	}
	return files
}

// locate returns the path and hash of a file that a kustomization in dir names.
func (l *load) locate(dir string, file namedFile) (name, hash string, problems []contract.Problem) {
	name = path.Join(dir, file.path)
	hash, err := l.sharedHash(name)
	switch {
	case remotePattern.MatchString(file.path):
		problems = append(problems, file.at.Problem("remote bases and files are not supported", "copy it into the repository"))
	case path.IsAbs(file.path):
		cause := yamldoc.Quote(file.path) + " is outside the repository"
		problems = append(problems, file.at.Problem(cause, "give a path from this kustomization"))
	case err != nil:
		p := l.unreadable(listing{path: file.path}, name, err)
		problems = append(problems, file.at.Problem(p.Cause, p.Fix))
	}
	return name, hash, problems
}
