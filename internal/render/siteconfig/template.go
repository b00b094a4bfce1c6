package siteconfig

import (
	_ "embed"
	"fmt"
	"slices"
	"sync"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	kindInstall   = "AgentClusterInstall"
	kindConfigMap = "ConfigMap"
	kindManaged   = "ManagedCluster"
	kindHost      = "BareMetalHost"
	kindNetwork   = "NMStateConfig"
	kindFirmware  = "HostFirmwareSettings"

	waveAnnotation = "argocd.argoproj.io/sync-wave"
)

var (
	clusterKinds = []string{"Namespace", kindInstall, "ClusterDeployment", "InfraEnv", kindConfigMap, kindManaged, "KlusterletAddonConfig"}
	nodeKinds    = []string{kindHost, kindNetwork, kindFirmware}
	allKinds     = slices.Concat(clusterKinds, nodeKinds)
)

// template is an object with placeholders, built in or from a user's file.
type template struct {
	kind    string
	content render.Map
	// source is empty for a built-in template.
	source yamldoc.Field
	// siteData marks the ConfigMap that holds siteConfigMap and not the extra manifests.
	siteData bool
}

//go:embed builtin.yaml
var builtinText []byte

// builtins are in the order of their sync waves, but for the last.
var builtins = sync.OnceValue(func() []template {
	docs, problems := yamldoc.Parse("builtin.yaml", builtinText)
	if len(problems) > 0 {
		panic(problems[0].String())
	}
	templates := make([]template, len(docs))
	for i, doc := range docs {
		templates[i] = template{kind: doc.Kind, content: doc.Map(), siteData: i == len(docs)-1}
	}
	return templates
})

// levels returns the levels that apply to an object of a node, or of the cluster, nearest first.
func (d *definition) levels(n *node) []*level {
	if n == nil {
		return []*level{&d.cluster.level, &d.site.level}
	}
	return []*level{&n.level, &d.cluster.level, &d.site.level}
}

// file returns the nearest crTemplate for a kind, or the nearest biosFile.
func (d *definition) file(key string, n *node) (named, bool) {
	for _, l := range d.levels(n) {
		if file, ok := l.files[key]; ok {
			return file, true
		}
	}
	return named{}, false
}

// instantiate fills the user's template for an object, or else the built-in one, and returns
// the one that it filled.
func (b *builder) instantiate(builtin template, n *node) (render.Map, template) {
	standard := b.fill(builtin, n)
	file, ok := b.file(builtin.kind, n)
	if !ok {
		return standard, builtin
	}
	docs, ok := b.documents(file)
	if len(docs) == 0 {
		if ok {
			b.report.Error(file.at, yamldoc.Quote(file.name)+" is empty", "fill it in, or remove this line")
		}
		return standard, builtin
	}
	doc := docs[0]
	custom := template{kind: doc.Kind, content: doc.LabelledMap(), source: doc.Top(), siteData: builtin.siteData}
	content := b.fill(custom, n)
	metadata := custom.source.Get("metadata")
	switch {
	case doc.Kind != builtin.kind:
		cause := fmt.Sprintf("the kind is %s, but crTemplates names the file for %s", yamldoc.Quote(doc.Kind), builtin.kind)
		b.report.Error(custom.source.Get("kind").Place, cause, "make the two agree")
	case render.MapAt(content, "metadata") == nil:
		b.report.Error(metadata.Place, "the template has no metadata", "give it a name, a namespace and a sync-wave annotation")
	case identity(content) != identity(standard):
		b.ignored[file] = fmt.Sprintf("the template %s is ignored: it is for %s, not %s",
			yamldoc.Quote(file.name), yamldoc.Quote(identity(content)), yamldoc.Quote(identity(standard)))
	default:
		b.used[file] = true
		b.checkTemplate(custom, content, standard)
		return content, custom
	}
	return standard, builtin
}

func identity(content render.Map) string {
	name := render.TextAt(content, "metadata", "name")
	if namespace := render.TextAt(content, "metadata", "namespace"); namespace != "" {
		return namespace + "/" + name
	}
	return name
}

func (b *builder) checkTemplate(t template, content, standard render.Map) {
	b.report.Require(t.source.Get("apiVersion"))
	wave := render.TextAt(standard, "metadata", "annotations", waveAnnotation)
	written := t.source.Get("metadata", "annotations", waveAnnotation)
	if _, quoted := written.Value().(string); !quoted || render.TextAt(content, "metadata", "annotations", waveAnnotation) != wave {
		cause := fmt.Sprintf("the sync-wave annotation of a %s must be the string %q", t.kind, wave)
		b.report.Error(written.Place, cause, "set it to that, with the quotes")
	}
}

func (b *builder) fill(t template, n *node) render.Map {
	fl := filler{def: b.definition, node: n, report: b.report}
	content, _ := fl.fill(t.content, t.source).(render.Map)
	b.budget.Spend(fl.size, b.at, b.report)
	return content
}

func (b *builder) documents(file named) ([]yamldoc.Document, bool) {
	path, ok := b.in.Locate(file.name, file.at, b.report)
	if !ok {
		return nil, false
	}
	loaded, ok := b.in.Load(path, file.at, b.report)
	if !ok || !b.budget.Spend(loaded.Size, file.at, b.report) {
		return nil, false
	}
	if len(loaded.Documents) > 1 {
		b.report.Warn(loaded.Documents[1].Top().Place, "only the first document of this file is used", "remove the others")
	}
	return loaded.Documents, true
}
