package clusterinstance

import (
	"fmt"
	"strings"
	"sync"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/gotemplate"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// templateContext is the dot of a user's template.
type templateContext struct {
	Spec        spec
	SpecialVars specialVars
}

type specialVars struct {
	CurrentNode                                     node
	InstallConfigOverrides                          string
	ControlPlaneAgents, WorkerAgents, ArbiterAgents int

	releaseImage func() string
}

// ReleaseImage is a method, so that only a template that asks for it needs the ClusterImageSet.
func (v specialVars) ReleaseImage() string { return v.releaseImage() }

func (b *builder) contextFor(u use) templateContext {
	if b.context == nil {
		// Functions such as set and sortAlpha change their argument, and the definition is shared.
		copied := render.FromJSON[spec](render.JSON(b.spec))
		b.context = &templateContext{Spec: copied, SpecialVars: specialVars{
			InstallConfigOverrides: b.installConfig,
			ControlPlaneAgents:     b.agents[master], WorkerAgents: b.agents[worker], ArbiterAgents: b.agents[arbiter],
			releaseImage: b.releaseImage,
		}}
	}
	context := *b.context
	if u.node >= 0 {
		context.SpecialVars.CurrentNode = context.Spec.Nodes[u.node]
	}
	return context
}

func (b *builder) releaseImage() string {
	imageSet, found := lookUp(b.in, b.imageSet())
	if !found {
		const cause = "a template reads ReleaseImage, which is empty: the ClusterImageSet is not in the repository"
		b.report.Warn(b.imageSetAt, cause, "list it under resources")
		return ""
	}
	return render.TextAt(imageSet.Object, "spec", "releaseImage")
}

// runTemplates returns the object that each value of a ConfigMap gives.
func (b *builder) runTemplates(configMap render.Object, u use) []render.Map {
	context := b.contextFor(u)
	var objects []render.Map
	var work gotemplate.Work
	data := render.MapAt(configMap.Object, "data")
	if len(data) == 0 {
		b.report.Warn(u.at, yamldoc.Quote(configMap.Ref().String())+" holds no template", "put the templates under its data")
	}
	for _, key := range render.SortedKeys(data) {
		at := yamldoc.Place{File: configMap.File, Line: configMap.Line, Field: "data[" + yamldoc.Quote(key) + "]"}
		text, isText := data[key].(string)
		if !isText && data[key] != nil {
			b.report.Error(at, "the template is not text", "write it as a block after |")
		}
		out, err := b.run(text, context, &work)
		if err != nil {
			b.report.Error(at, onLine(gotemplate.LineOf(err), "the template", err.Error()), "correct the template")
		} else if content := b.read(out, at); content != nil {
			objects = append(objects, content)
		}
	}
	// Each node has the limits anew, and together they may do some runs' worth of work.
	const workShare = 8
	b.budget.Spend(work.Spent()/workShare, u.at, b.report)
	return objects
}

func onLine(line int, of, cause string) string {
	if line == 0 {
		return "in " + of + ": " + cause
	}
	return fmt.Sprintf("on line %d of %s: %s", line, of, cause)
}

func (b *builder) run(text string, context templateContext, work *gotemplate.Work) ([]byte, error) {
	template, err := render.Memo(b.in.Cache, "template\x00"+text, func() (*gotemplate.Template, int, error) {
		const treeBytes = 16
		template, err := gotemplate.Parse(text, functions())
		return template, treeBytes * len(text), err
	})
	if err != nil {
		return nil, err
	}
	return template.Run(context, work)
}

// read returns the object in a template's output, or nil if there is none.
func (b *builder) read(out []byte, at yamldoc.Place) render.Map {
	if !b.budget.Spend(len(out), at, b.report) {
		return nil
	}
	docs, problems := yamldoc.Parse(at.File, out)
	var object render.Object
	if len(problems) == 0 && len(docs) > 0 && b.budget.Spend(docs[0].Top().Size(), at, b.report) {
		object, problems = render.ObjectOf(docs[0])
	}
	for _, p := range problems {
		cause := contract.Problem{Field: p.Field, Cause: p.Cause}.String()
		b.report.Error(at, onLine(p.Line, "the template's output", cause), p.Fix)
	}
	if len(docs) > 1 {
		b.report.Warn(at, "only the first document of the template's output is used", "give each object a key of its own")
	}
	if object.Unstructured == nil {
		return nil
	}
	return object.Object
}

var functions = sync.OnceValue(func() template.FuncMap {
	offered := gotemplate.Pure()
	offered["toYaml"] = toYAML
	return offered
})

func toYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}
