package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/helm"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// release is one use of a Helm chart: a path that leads to one, or an entry of helmCharts.
type release struct {
	helm.Options
	// chart and values are paths from the folder of the path or of the kustomization.
	chart  namedFile
	values []namedFile
}

// readCharts reads helmCharts. A chart is looked for where kustomize would have put it after a download.
func (k *kustomization) readCharts(charts, globals yamldoc.Field, report *yamldoc.Report) {
	decoder := yamldoc.Decoder{Report: report, Unknown: yamldoc.RefuseUnknown}
	var global struct {
		ChartHome  string          `json:"chartHome"`
		ConfigHome yamldoc.Ignored `json:"configHome"`
	}
	decoder.Decode(globals, &global)
	requireList(charts, report)
	for _, item := range charts.Items() {
		var entry struct {
			helm.Options
			Name                  string          `json:"name"`
			Version               string          `json:"version"`
			Repo                  string          `json:"repo"`
			ValuesFile            string          `json:"valuesFile"`
			AdditionalValuesFiles []string        `json:"additionalValuesFiles"`
			ValuesInline          render.Map      `json:"valuesInline"`
			Debug                 yamldoc.Ignored `json:"debug"`
			Devel                 yamldoc.Ignored `json:"devel"`
		}
		decoder.Decode(item, &entry)
		report.Require(item.Get("name"))
		report.OneOf(item.Get("valuesMerge"), helm.Override, helm.Merge, helm.Replace)
		home := cmp.Or(global.ChartHome, "charts")
		if entry.Repo != "" && entry.Version != "" {
			home = path.Join(home, entry.Name+"-"+entry.Version)
		}
		r := release{Options: entry.Options, chart: namedFile{at: item.Place, path: path.Join(home, entry.Name)}}
		if len(entry.ValuesInline) > 0 {
			r.Inline, r.OnOwnValues = jsonOf(entry.ValuesInline), entry.ValuesFile == ""
		}
		for _, f := range slices.Insert(item.Get("additionalValuesFiles").Items(), 0, item.Get("valuesFile")) {
			if f.Text() != "" {
				r.values = append(r.values, namedFile{at: f.Place, path: f.Text()})
			}
		}
		k.releases = append(k.releases, r)
	}
}

func (l *load) isChart(dir string) bool {
	_, err := l.tree.Stat(path.Join(dir, helm.ChartFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// readChartPath renders the chart that a path leads to.
func (l *load) readChartPath(s *scope) {
	at := yamldoc.Place{File: path.Join(s.dir, helm.ChartFile)}
	r := release{Options: helm.Options{ReleaseName: s.top.release}, chart: namedFile{at: at, path: "."}}
	for _, name := range s.top.values {
		r.values = append(r.values, namedFile{at: at, path: name})
	}
	l.addRelease(s, r, s.listed+"#"+s.top.written)
}

func (l *load) addReleases(s *scope, k *kustomization) {
	for _, r := range k.releases {
		if l.steps++; !l.exhausted() {
			l.addRelease(s, r, k.file+"#"+r.chart.path+"#"+r.ReleaseName+"#"+r.Namespace)
		}
	}
}

// addRelease adds what a chart gives to the load. listed names the release, so that one that fails hides no other of its chart.
func (l *load) addRelease(s *scope, r release, listed string) {
	// As in kustomize, the nearest kustomization's namespace goes to Helm, and then moves none of the chart's objects.
	for y := s.layer; y != nil && r.Namespace == ""; y = y.parent {
		r.Namespace = render.TextAt(y.fields, "namespace")
	}
	r.Namespace, l.reached[listed] = cmp.Or(r.Namespace, s.top.namespace), true
	rendered, problems := l.renderChart(s.dir, r, listed)
	if len(problems) > 0 {
		l.fail(&fault{problems: problems, path: listed, clues: l.cluesOfChart(s.dir, r), beside: s}, location{path: listed})
		return
	}
	l.warnings = append(l.warnings, rendered.warnings...)
	own := &scope{parent: s, top: s.top, listed: s.listed, dir: s.dir, layer: s.layer, generating: s.generating, release: &r}
	hooks, before := fmt.Sprint(r.SkipHooks, r.SkipTests), l.steps
	for _, m := range rendered.manifests {
		if l.exhausted() {
			return
		}
		f, _ := cached(l, m.File(), m.Digest+hooks, func() (f *file, _ error) {
			if panicked := catchPanic(m.File(), func() { f = parseChartManifest(m, r.Options) }); panicked != nil {
				f = &file{problems: panicked}
			}
			return f, nil
		})
		if errs := l.keepWarnings(f.problems); len(errs) > 0 {
			l.fail(&fault{problems: errs, path: listed, clues: f.clues}, location{path: listed})
		}
		l.addWeight(m.File(), max(f.bytes, f.weight))
		l.place(f, origin{own, listed, m.File()}, listing{})
	}
	if l.steps == before {
		l.warnings = append(l.warnings, r.chart.at.Warning("the chart gives no object", "check its values"))
	}
}

// renderedChart is the output of a release.
type renderedChart struct {
	manifests []helm.Manifest
	warnings  []contract.Problem
	bytes     int
}

func (r *renderedChart) size() int { return entrySize + r.bytes }

func (l *load) renderChart(dir string, r release, listed string) (*renderedChart, []contract.Problem) {
	chart, hash, problems := l.locate(dir, r.chart)
	if !path.IsAbs(r.chart.path) && !l.isChart(chart) {
		cause := "there is no chart in " + yamldoc.Quote(chart) + ", and none is fetched from the network"
		return nil, []contract.Problem{r.chart.at.Problem(cause, "commit it there, or set helmGlobals.chartHome")}
	}
	var values []string
	parts := []string{chart, hash, fmt.Sprintf("%#v", r.Options)}
	for _, file := range r.values {
		name, hash, failed := l.locate(dir, file)
		values, parts, problems = append(values, name), append(parts, hash), append(problems, failed...)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	build := render.Build{Key: render.Digest(append(parts, values...)...), File: listed}
	rendered, _ := cached(l, chart, build.Key, func() (*renderedChart, error) {
		read, found := helm.Read(l.tree, chart, values, r.Options)
		var outputs []helm.Output
		if problems = contract.Errors(found); len(problems) == 0 {
			outputs, problems = l.budget.Chart(build, read)
		}
		if len(problems) > 0 {
			return nil, errNotKept
		}
		return newRenderedChart(outputs, found), nil
	})
	for i, p := range problems {
		if p.File == "" {
			problems[i].File, problems[i].Line, problems[i].Field = r.chart.at.File, r.chart.at.Line, r.chart.at.Field
		} else if at := r.chart.at; at.Line > 0 {
			// Many releases may share the chart.
			problems[i].Cause += fmt.Sprintf(" (for %s:%d)", at.File, at.Line)
		}
	}
	return rendered, problems
}

func newRenderedChart(outputs []helm.Output, warnings []contract.Problem) *renderedChart {
	r := &renderedChart{warnings: warnings}
	for _, o := range outputs {
		r.manifests, r.bytes = append(r.manifests, o.Manifests()...), r.bytes+2*len(o.Text)+render.NodeFactor*len(o.Source)
	}
	return r
}

func parseChartManifest(m helm.Manifest, options helm.Options) *file {
	docs, problems := m.Parse()
	docs = slices.DeleteFunc(docs, func(doc yamldoc.Document) bool {
		applies, warnings := options.Applies(doc)
		problems = append(problems, warnings...)
		return !applies
	})
	f := newFile([]byte(m.Text), docs, problems)
	for _, def := range f.definitions {
		def.manifest = &m
	}
	return f
}

// cluesOfChart looks through a release that failed. Any name in its values may be a site's.
func (l *load) cluesOfChart(dir string, r release) *clues {
	chart := path.Join(dir, r.chart.path)
	c := l.cluesBelow(chart)
	if c == nil {
		return nil
	}
	c.sites = append(c.sites, cluesIn([]byte(r.Inline)).names...)
	for _, file := range append([]namedFile{{path: path.Join(r.chart.path, "values.yaml")}}, r.values...) {
		// What cannot be read adds nothing.
		data, _ := l.tree.ReadFile(path.Join(dir, file.path))
		found := cluesIn(data)
		c.sites, c.policies = append(c.sites, found.names...), c.policies || found.policies
	}
	return c
}
