package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"

	"helm.sh/helm/v3/pkg/ignore"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// MaxFiles is the most files and folders in one chart.
const MaxFiles = 20_000

// The files that Helm itself reads as YAML, and as text, in a chart or in a subchart. Templates take any other byte for byte.
var (
	yamlFile = regexp.MustCompile(`^(?:charts/[^/]+/)*(?:Chart|values|requirements)\.yaml$`)
	textFile = regexp.MustCompile(`^(?:charts/[^/]+/)*(?:templates/|crds/|values\.schema\.json$)`)
)

// reader gathers the files of a release.
type reader struct {
	*Release
	tree          fs.FS
	report        yamldoc.Report
	entries, size int
}

// Read returns the release of the chart in a folder with some values files. With any error there is none.
func Read(tree fs.FS, dir string, values []string, options Options) (*Release, []contract.Problem) {
	r := &reader{Release: &Release{Options: options, Dir: dir}, tree: tree}
	r.readFolder(".", r.rules())
	if r.OnOwnValues {
		r.Values = append(r.Values, r.ownValues())
	}
	for _, name := range values {
		r.Values = append(r.Values, File{name, r.asYAML(name, r.read(name))})
	}
	if r.report.Failed() {
		return nil, r.report.Problems()
	}
	return r.Release, r.report.Problems()
}

func (r *reader) rules() *ignore.Rules {
	at := r.at(ignore.HelmIgnore)
	var text []byte
	if _, err := fs.Stat(r.tree, at.File); !errors.Is(err, fs.ErrNotExist) {
		text = r.asText(at.File, r.read(at.File))
	}
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		r.report.Error(at, "Helm: "+yamldoc.Explain(err), "correct the pattern")
	}
	rules.AddDefaults()
	return rules
}

func (r *reader) readFolder(folder string, rules *ignore.Rules) {
	entries, err := fs.ReadDir(r.tree, path.Join(r.Dir, folder))
	if err != nil {
		r.report.Error(r.at(folder), "the folder cannot be read: "+render.Reason(err), "correct it, or list it in .helmignore")
	}
	for _, e := range entries {
		if r.entries++; r.entries > MaxFiles || r.size > render.MaxUnitSize {
			cause := fmt.Sprintf("the chart passes the limit of %d files or %d MiB", MaxFiles, render.MaxUnitSize>>20)
			r.report.Error(r.at(ChartFile), cause, "list what it does not need in .helmignore")
			return
		}
		name := path.Join(folder, e.Name())
		info, err := e.Info()
		switch file := path.Join(r.Dir, name); {
		case err == nil && rules.Ignore(name, info):
		case e.IsDir():
			r.readFolder(name, rules)
		case yamlFile.MatchString(name):
			r.Files = append(r.Files, File{name, r.asYAML(file, r.read(file))})
		case textFile.MatchString(name):
			r.Files = append(r.Files, File{name, r.asText(file, r.read(file))})
		default:
			r.Files = append(r.Files, File{name, bytes.TrimPrefix(r.read(file), []byte("\uFEFF"))})
		}
	}
}

func (r *reader) read(name string) []byte {
	data, err := fs.ReadFile(r.tree, name)
	if err != nil {
		r.report.Error(yamldoc.Place{File: name}, "the file cannot be read: "+render.Reason(err), "commit its content, or leave it out")
	}
	r.size += len(data)
	return data
}

func (r *reader) asText(name string, data []byte) []byte {
	text, problems := yamldoc.Text(name, data)
	r.report.Add(problems...)
	return text
}

// asYAML checks a file first, since Helm's own errors name no line and may quote a value.
func (r *reader) asYAML(name string, data []byte) []byte {
	docs, problems := yamldoc.Parse(name, data)
	r.report.Add(problems...)
	for _, doc := range docs {
		r.warnOfLostZeros(doc.Top())
	}
	return r.asText(name, data)
}

var endsInZero = regexp.MustCompile(`^\d+\.\d+0$`)

// warnOfLostZeros warns of a version such as 4.10, which a template would print as 4.1.
func (r *reader) warnOfLostZeros(f yamldoc.Field) {
	for _, entry := range f.Entries() {
		r.warnOfLostZeros(entry)
	}
	for _, item := range f.Items() {
		r.warnOfLostZeros(item)
	}
	if f.Given() && f.Shape() == "a number" && endsInZero.MatchString(f.Text()) {
		r.report.Warn(f.Place, "Helm reads the value as a number, and drops its last 0", "put it in quotes")
	}
}
