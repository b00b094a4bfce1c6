package catalog

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The lists of a kustomization that name files and folders, in the order that kustomize reads them.
const (
	resources  = "resources"
	bases      = "bases"
	generators = "generators"
	components = "components"
)

var (
	sections = []string{resources, bases, generators, components}
	// inertFields change no object.
	inertFields = []string{"apiVersion", "kind", "metadata", "sortOptions"}
	helmFields  = []string{"helmCharts", "helmGlobals", "helmChartInflationGenerator"}
	knownFields = slices.Concat(sections, inertFields, helmFields, changingFields, []string{"buildMetadata"})

	remotePattern = regexp.MustCompile(`(?i)^(?:git::|[a-z][a-z0-9+.-]*://|(?:github|gitlab)\.com[/:]|[a-z][a-z0-9-]*@[^/]+:)`)
)

// kustomization is a parsed kustomization file.
type kustomization struct {
	file                 string
	component, generates bool
	entries              []listing
	// generated are the ConfigMaps and Secrets that it generates under a fixed name.
	generated []generated
	releases  []release
	// changes is nil if it only lists and generates.
	changes  *changes
	problems []contract.Problem
	bytes    int
}

func (k *kustomization) size() int { return entrySize + 2*k.bytes + 96*len(k.entries) }

// listing is an entry of one of the sections. A file in a folder with no kustomization has no section.
type listing struct {
	file, section string
	line, index   int
	path          string
	// refusal says why the entry is not followed.
	refusal *contract.Problem
}

func (e listing) place() yamldoc.Place {
	if e.section == "" {
		return yamldoc.Place{File: e.file}
	}
	return yamldoc.Place{File: e.file, Line: e.line, Field: e.section + "[" + strconv.Itoa(e.index) + "]"}
}

// kustomizationIn returns the kustomization of a folder, nil if it has none, or its errors.
func (l *load) kustomizationIn(dir string) (*kustomization, []contract.Problem) {
	var found *kustomization
	for _, name := range kustomize.FileNames {
		file := path.Join(dir, name)
		k, err := parseAt(l, file, parseKustomizationFile)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, []contract.Problem{{File: file, Cause: "the file cannot be read: " + render.Reason(err)}}
		case found != nil:
			return nil, []contract.Problem{{File: file, Cause: "the folder also has " + path.Base(found.file), Fix: "keep one of the two"}}
		default:
			found = k
		}
	}
	if found == nil {
		return nil, nil
	}
	return found, l.keepWarnings(found.problems)
}

// keepWarnings keeps the warnings among some problems, and returns the errors.
func (l *load) keepWarnings(problems []contract.Problem) []contract.Problem {
	for _, p := range problems {
		if p.Warning {
			l.warnings = append(l.warnings, p)
		}
	}
	return contract.Errors(problems)
}

func parseKustomizationFile(file string, data []byte) *kustomization {
	k := &kustomization{file: file, bytes: len(data)}
	docs, problems := yamldoc.Parse(file, data)
	var report yamldoc.Report
	switch report.Add(problems...); {
	case report.Failed():
	case len(docs) == 0:
		// A file cut to nothing must not pass for a fleet with no sites.
		report.Error(yamldoc.Place{File: file}, "the kustomization is empty", `write "resources: []" if it should list nothing`)
	case len(docs) > 1:
		report.Error(docs[1].Top().Place, "a kustomization has only one document", "remove the --- line")
	default:
		k.read(docs[0].Top(), &report)
	}
	k.problems = report.Problems()
	return k
}

func (k *kustomization) read(top yamldoc.Field, report *yamldoc.Report) {
	report.OneOf(top.Get("kind"), "Kustomization", "Component")
	k.component = top.Get("kind").Text() == "Component"
	fields := map[string]yamldoc.Field{}
	for key, f := range top.Entries() {
		// Kustomize ignores the case of a field's name.
		i := slices.IndexFunc(knownFields, func(known string) bool { return strings.EqualFold(key, known) })
		switch {
		case i < 0:
			report.Error(f.Place, "a kustomization has no such field", yamldoc.Suggest(key, knownFields, "remove it"))
		case isEmpty(f):
		case fields[knownFields[i]].Given():
			report.Error(f.Place, "the field is given twice", "merge the two")
		case knownFields[i] == "helmChartInflationGenerator":
			report.Error(f.Place, "this older form is not supported", "use helmCharts")
		case knownFields[i] == "buildMetadata":
			report.Warn(f.Place, "the field is ignored: ztpflow marks objects in its own way", "remove it")
		default:
			fields[knownFields[i]] = f
		}
	}
	for _, section := range sections {
		k.list(section, fields[section], report)
	}
	k.generates = fields[generators].Given()
	k.readCharts(fields["helmCharts"], fields["helmGlobals"], report)
	k.readChanges(fields, report)
}

func isEmpty(f yamldoc.Field) bool {
	return f.Text() == "" && len(f.Items()) == 0 && (f.IsList() || f.Len() == 0)
}

func requireList(f yamldoc.Field, report *yamldoc.Report) {
	if f.Given() && !f.IsList() {
		report.Error(f.Place, "the value is not a list", `start each entry with "- "`)
	}
}

func (k *kustomization) list(section string, f yamldoc.Field, report *yamldoc.Report) {
	requireList(f, report)
	for i, item := range f.Items() {
		entry := listing{file: k.file, section: section, line: item.Line, index: i, path: item.Text()}
		refuse := func(cause, fix string) { entry.refusal = new(item.Problem(cause, fix)) }
		switch {
		case entry.path == "":
			report.Error(item.Place, "the entry is not a path", "give a file or a folder")
		case remotePattern.MatchString(entry.path):
			// The address is not quoted, since it may hold a token.
			refuse("remote bases and files are not supported", "copy it into the repository")
		case strings.Contains(entry.path, "\n"):
			refuse("inline generators are not supported", "move it to a file")
		case path.IsAbs(entry.path):
			refuse(yamldoc.Quote(entry.path)+" is outside the repository", "give a path from this kustomization")
		case strings.Contains(entry.path, `\`):
			refuse(yamldoc.Quote(entry.path)+" has a backslash", "separate folders with /")
		}
		k.entries = append(k.entries, entry)
	}
}
