// Package helm renders a chart with Helm's own library, as "helm template" does, but without the network, the clock or randomness.
package helm

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// ChartFile is the file that makes a folder a chart.
const ChartFile = "Chart.yaml"

// defaultKubeVersion is the one that this release of the helm program is built with. The library's own is 1.20.
const defaultKubeVersion = "v1.34.0"

// Options are the flags of "helm template", under their names in kustomize's helmCharts.
type Options struct {
	ReleaseName string   `json:"releaseName"`
	Namespace   string   `json:"namespace"`
	KubeVersion string   `json:"kubeVersion"`
	APIVersions []string `json:"apiVersions"`
	IncludeCRDs bool     `json:"includeCRDs"`
	SkipHooks   bool     `json:"skipHooks"`
	SkipTests   bool     `json:"skipTests"`
	// Inline is the YAML of valuesInline. ValuesMerge says how it meets the first values file or, with OnOwnValues, the chart's own.
	Inline      string `json:"-"`
	OnOwnValues bool   `json:"-"`
	ValuesMerge string `json:"valuesMerge"`
}

// File is a file of a chart, named from the chart's folder, or a values file, named from the top of the repository.
type File struct {
	Name string
	Data []byte
}

// Release is all that one render reads.
type Release struct {
	Options
	// Dir is the chart's folder in the repository.
	Dir   string
	Files []File
	// Values go over the chart's own, in order.
	Values []File
}

// Output is what one template gave.
type Output struct {
	// File is the template's path in the repository. That of a packed or renamed subchart is as Helm names it.
	File         string
	Source, Text string
}

// Run renders the release. Nothing can stop or bound it, so it belongs in a process of its own. No problem quotes a value.
func (r *Release) Run() (outputs []Output, problems []contract.Problem) {
	defer func() {
		if fault := recover(); fault != nil {
			outputs, problems = nil, []contract.Problem{render.InternalProblem(r.at(ChartFile), fmt.Errorf("%v", fault))}
		}
	}()
	loaded, values, err := r.load()
	if err != nil {
		return nil, []contract.Problem{r.at(ChartFile).Problem("Helm: "+yamldoc.Explain(err), "correct the chart")}
	}
	var report yamldoc.Report
	merged, _ := values["Values"].(chartutil.Values)
	if r.checkSchemas(loaded, merged, nil, &report); report.Failed() {
		return nil, report.Problems()
	}
	texts, err := pureEngine().Render(loaded, values)
	if err != nil {
		return nil, []contract.Problem{r.explain(err)}
	}
	outputs = r.outputs(loaded, texts)
	slices.SortFunc(outputs, func(a, b Output) int { return strings.Compare(a.File, b.File) })
	return outputs, nil
}

func (r *Release) at(name string) yamldoc.Place { return yamldoc.Place{File: path.Join(r.Dir, name)} }

// fileOf turns Helm's name of a file, which starts with the chart's name, into a path in the repository.
func (r *Release) fileOf(name string) string {
	_, inside, _ := strings.Cut(name, "/")
	return path.Join(r.Dir, inside)
}

// load takes the steps of "helm template" that come before the templates run.
func (r *Release) load() (*chart.Chart, chartutil.Values, error) {
	files := make([]*loader.BufferedFile, len(r.Files))
	for i, f := range r.Files {
		files[i] = &loader.BufferedFile{Name: f.Name, Data: f.Data}
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, nil, err
	}
	capabilities, err := r.capabilities()
	if err != nil {
		return nil, nil, err
	}
	given, err := r.mergeValues()
	release := chartutil.ReleaseOptions{
		Name: cmp.Or(r.ReleaseName, "release-name"), Namespace: cmp.Or(r.Namespace, "default"), Revision: 1, IsInstall: true,
	}
	if err = cmp.Or(err, checkChart(loaded, capabilities), chartutil.ValidateReleaseName(release.Name)); err != nil {
		return nil, nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, given); err != nil {
		return nil, nil, err
	}
	// Helm's own check of schemas would fetch what they refer to, and quote the values that fail.
	const skipSchemas = true
	values, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, given, release, capabilities, skipSchemas)
	return loaded, values, err
}

func (r *Release) capabilities() (*chartutil.Capabilities, error) {
	version, err := chartutil.ParseKubeVersion(cmp.Or(r.KubeVersion, defaultKubeVersion))
	if err != nil {
		return nil, fmt.Errorf("kubeVersion: %w", err)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, slices.Concat(capabilities.APIVersions, r.APIVersions)
	return capabilities, nil
}

func checkChart(c *chart.Chart, capabilities *chartutil.Capabilities) error {
	if c.Metadata.Type == "library" {
		return errors.New("a library chart renders nothing by itself")
	}
	if want, have := c.Metadata.KubeVersion, capabilities.KubeVersion.Version; want != "" && !chartutil.IsCompatibleRange(want, have) {
		return fmt.Errorf("the chart needs Kubernetes %s, and kubeVersion is %s", want, have)
	}
	for _, needed := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == needed.Name }) {
			return fmt.Errorf("the dependency %q is not fetched, and must be committed or linked in the chart's folder charts",
				needed.Name)
		}
	}
	return nil
}

// outputs returns the manifests of a chart and of its subcharts.
func (r *Release) outputs(c *chart.Chart, texts map[string]string) (outputs []Output) {
	for _, template := range c.Templates {
		name := path.Join(c.ChartFullPath(), template.Name)
		if text := texts[name]; text != "" && !strings.HasSuffix(name, "NOTES.txt") {
			outputs = append(outputs, Output{r.fileOf(name), string(template.Data), text})
		}
	}
	if r.IncludeCRDs && c.IsRoot() {
		for _, crd := range c.CRDObjects() {
			outputs = append(outputs, Output{r.fileOf(crd.Filename), string(crd.File.Data), string(crd.File.Data)})
		}
	}
	for _, sub := range c.Dependencies() {
		outputs = append(outputs, r.outputs(sub, texts)...)
	}
	return outputs
}
