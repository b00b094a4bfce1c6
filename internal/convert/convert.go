// Package convert writes a ClusterInstance for each cluster of a SiteConfig, and compares what the two render to.
package convert

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/siteconfig"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Options say where the files go, and what they refer to.
type Options struct {
	// Out is a folder that is empty, or not there yet.
	Out string
	// TemplateNamespace holds the SiteConfig operator's templates.
	TemplateNamespace string
}

// Report is what became of each site.
type Report struct {
	Out   string `json:"out"`
	Sites []Site `json:"sites"`
}

// Outcome is how a site's conversion ended.
type Outcome string

// The outcomes. Out's kustomization lists every site that has not failed.
const (
	Same    Outcome = "same"
	Differs Outcome = "differs"
	Failed  Outcome = "failed"
)

// Site is one cluster of a SiteConfig.
type Site struct {
	Name string `json:"name"`
	// File has the SiteConfig.
	File        string             `json:"file"`
	Outcome     Outcome            `json:"outcome"`
	Differences []Difference       `json:"differences,omitempty"`
	Problems    []contract.Problem `json:"problems,omitempty"`
}

// Convertible reports whether a SiteConfig defines the unit.
func Convertible(u *catalog.Unit) bool {
	def, defined := u.Definition()
	return defined && siteconfig.Defines(def)
}

// Run writes a folder for each of some convertible sites. It only ever creates files.
func Run(c *catalog.Catalog, sites []*catalog.Unit, options Options) (Report, error) {
	report := Report{Out: options.Out}
	if entries, _ := os.ReadDir(options.Out); len(entries) > 0 {
		return report, fmt.Errorf("the folder %s is not empty, and nothing is overwritten; give --out a new one", options.Out)
	}
	if err := os.MkdirAll(options.Out, 0o755); err != nil {
		return report, fmt.Errorf("%w; give --out a folder that you may create", err)
	}
	out, err := os.OpenRoot(options.Out)
	if err != nil {
		return report, err
	}
	defer func() { _ = out.Close() }() // Each file is closed by itself.
	listed := []string{}
	for _, u := range sites {
		site, files, err := convert(c, u, options)
		if err == nil {
			err = create(out, files...)
		}
		if err != nil {
			return report, err
		}
		if report.Sites = append(report.Sites, site); site.Outcome != Failed {
			listed = append(listed, site.Name)
		}
	}
	top, err := encode("kustomization.yaml", kustomization(listed))
	if err != nil {
		return report, err
	}
	return report, create(out, top)
}

// file is named from the top of Out.
type file struct {
	name string
	text []byte
}

func encode(name string, manifests ...render.Map) (file, error) {
	var text bytes.Buffer
	err := render.WriteYAML(&text, manifests...)
	return file{name, bytes.TrimPrefix(text.Bytes(), []byte("---\n"))}, err
}

func kustomization(resources []string) render.Map {
	return render.Map{"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources}
}

func create(out *os.Root, files ...file) error {
	for _, f := range files {
		if err := out.MkdirAll(path.Dir(f.name), 0o755); err != nil {
			return err
		}
		created, err := out.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, err = created.Write(f.text)
		if err := errors.Join(err, created.Close()); err != nil {
			return err
		}
	}
	return nil
}

// convert goes by the objects that a site renders to, so that crTemplates and patches count too.
func convert(c *catalog.Catalog, u *catalog.Unit, options Options) (Site, []file, error) {
	site := Site{Name: u.ID.Name, File: u.Path, Outcome: Failed}
	def, _ := u.Definition()
	generated, problems := u.Generated()
	site.Problems = contract.Errors(append(problems, u.Unreadable()...))
	if len(validation.IsDNS1123Label(site.Name)) > 0 {
		cause := yamldoc.Quote(site.Name) + " cannot be the name of a ClusterInstance's namespace"
		site.Problems = append(site.Problems, def.Problem(cause, "use up to 63 lower-case letters, digits and '-'"))
	}
	if len(site.Problems) > 0 {
		return site, nil, nil
	}
	instance, plain := newSource(site.Name, generated, siteconfig.Standard(def), options.TemplateNamespace).instance()
	namespace, hasOwn := c.Lookup(kube.NamespaceRef(site.Name))
	if hasOwn {
		plain = slices.DeleteFunc(plain, func(o render.Object) bool { return o.Ref().ObjectKind == kube.Namespace })
	}
	files, err := filesOf(site.Name, instance, plain)
	if err != nil {
		return site, nil, err
	}
	var rendered []render.Object
	for _, f := range files[1:] {
		objects, problems := renderFile(c, filepath.Join(options.Out, f.name), f.text)
		rendered, site.Problems = append(rendered, objects...), append(site.Problems, contract.Errors(problems)...)
	}
	if len(site.Problems) > 0 {
		return site, files, nil
	}
	if site.Differences = differences(site.Name, generated, rendered, namespace); len(site.Differences) > 0 {
		site.Outcome = Differs
	} else {
		site.Outcome = Same
	}
	return site, files, nil
}

// filesOf returns a site's kustomization, and then the files that this lists.
func filesOf(site string, instance render.Map, plain []render.Object) ([]file, error) {
	contents := map[string][]render.Map{"clusterinstance.yaml": {instance}}
	for _, o := range plain {
		name := "objects.yaml"
		switch o.Ref() {
		case kube.NamespaceRef(site):
			name = "namespace.yaml"
		case kube.Ref(kube.ConfigMap, site, site):
			name = "extra-manifests.yaml"
		}
		contents[name] = append(contents[name], o.Object)
	}
	names := render.SortedKeys(contents)
	contents["kustomization.yaml"] = []render.Map{kustomization(names)}
	var files []file
	for _, name := range append([]string{"kustomization.yaml"}, names...) {
		f, err := encode(path.Join(site, name), contents[name]...)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}
