package siteconfig

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/gotemplate"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	templateSuffix    = ".tmpl"
	workloadDirectory = "workload"
)

// directory is a directory of extra manifests, ready for any cluster.
type directory struct {
	path render.Path
	listing
}

// listing is the part of a directory that is cached. It holds on to no tree.
type listing struct {
	files       []*manifest
	hasWorkload bool
	size        int
}

// manifest is one extra manifest, or a template of one. It is shared, and read-only.
type manifest struct {
	name, path string
	template   *gotemplate.Template
	// text is what goes into the ConfigMap, and is empty if nothing does.
	text   string
	digest string
	// problems count only for a cluster whose filter keeps the manifest.
	problems []contract.Problem
	// machineConfig is set if the manifest is one that mergeDefaultMachineConfigs merges.
	machineConfig *yamldoc.Document
}

// readDirectory returns nil after an error. Only a searched directory has templates, and
// MachineConfigs to merge.
func (b *builder) readDirectory(path render.Path, at yamldoc.Place, searched bool) *directory {
	l, err := render.Derive(b.in.Cache, "extra manifests "+strconv.FormatBool(searched), path, func() (listing, int, error) {
		l, err := list(path, searched)
		return l, 4 * l.size, err
	})
	if err != nil {
		path.ReportUnreadable(b.report, at, err)
		return nil
	}
	if !b.budget.Spend(l.size, at, b.report) {
		return nil
	}
	return &directory{path, l}
}

func list(dir render.Path, searched bool) (listing, error) {
	var l listing
	names, err := dir.List()
	if err != nil {
		return l, err
	}
	for _, name := range names {
		path := dir.Join(name)
		if strings.HasPrefix(name, ".") || l.size > render.MaxUnitSize {
			continue
		}
		if path.IsDir() {
			l.hasWorkload = l.hasWorkload || name == workloadDirectory
			continue
		}
		data, err := path.Read()
		if err != nil {
			return l, fmt.Errorf("%s: %s", yamldoc.Quote(name), yamldoc.Explain(err))
		}
		if len(data) > 0 {
			m := readManifest(path.String(), data, searched)
			m.name = name
			l.files = append(l.files, m)
			l.size += max(len(data), len(m.text))
		}
	}
	return l, nil
}

func readManifest(path string, data []byte, searched bool) *manifest {
	if !searched || !strings.HasSuffix(path, templateSuffix) {
		return stamp(path, data, searched)
	}
	m := &manifest{path: path}
	text, problems := yamldoc.Text(path, data)
	if m.problems = problems; problems != nil {
		return m
	}
	var err error
	if m.template, err = gotemplate.Parse(string(text), nil); err != nil {
		m.problems = []contract.Problem{templateProblem(path, err)}
	}
	return m
}

func templateProblem(path string, err error) contract.Problem {
	return contract.Problem{File: path, Line: gotemplate.LineOf(err), Cause: err.Error(), Fix: "correct the template"}
}

// stampOutput stamps what a template gave. Most clusters get the same text from it.
func (b *builder) stampOutput(path, text string) *manifest {
	m, _ := render.Memo(b.in.Cache, "stamped\x00"+path+"\x00"+text, func() (*manifest, int, error) {
		m := stamp(path, []byte(text), false)
		for i := range m.problems {
			p := &m.problems[i]
			p.Line, p.Cause = 0, fmt.Sprintf("on line %d of the output for this cluster: %s", p.Line, p.Cause)
		}
		return m, len(m.text), nil
	})
	return m
}

// stamp marks each document of a file as generated, and writes the file again.
func stamp(path string, data []byte, mergeable bool) *manifest {
	var report yamldoc.Report
	docs, problems := yamldoc.Parse(path, data)
	report.Add(problems...)
	switch {
	case report.Failed():
		docs = nil
	case len(docs) == 0:
		report.Warn(yamldoc.Place{File: path, Line: 1}, "the file holds no manifest, and is left out", "remove it")
	case len(docs) > 1:
		report.Warn(docs[1].Top().Place, "all documents of this file are installed, where the SiteConfig plugin kept only the first",
			"give each a file of its own")
	}
	texts := make([]string, len(docs))
	for i, doc := range docs {
		for _, f := range []yamldoc.Field{doc.Top().Get("metadata"), doc.Top().Get("metadata", "annotations")} {
			if f.Given() && !f.IsMap() {
				report.Error(f.Place, "the value is not a map", "write a map here")
			}
		}
		texts[i] = stampedText(doc.Map(), doc.Top().Place, &report)
	}
	m := &manifest{path: path, text: strings.Join(texts, "---\n"), problems: report.Problems()}
	m.digest = render.Digest(m.text)
	if mergeable && len(docs) == 1 && docs[0].Kind == kindMachineConfig {
		m.machineConfig = &docs[0]
	}
	return m
}

func stampedText(content render.Map, at yamldoc.Place, report *yamldoc.Report) string {
	render.Ensure(content, "metadata", "annotations")[generatedAnnotation] = "{}"
	text, err := yaml.Marshal(content)
	if err != nil {
		report.Error(at, "the manifest cannot be written as YAML: "+yamldoc.Explain(err), "simplify it")
	}
	return string(text)
}
