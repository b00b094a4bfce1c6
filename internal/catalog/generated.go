package catalog

import (
	"path"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// generated is a ConfigMap or a Secret from a generator that adds no hash to its name. It is
// built only when it is rendered, since a fleet may hold one with all extra manifests for each site.
type generated struct {
	identity
	at yamldoc.Place
	// kustomization generates this object alone.
	kustomization string
	files         []namedFile
}

// readGenerators notes the entries of a generator's list whose names are fixed, and returns the others.
func (k *kustomization) readGenerators(field string, list, options yamldoc.Field, c *changes, report *yamldoc.Report) (rest []any) {
	requireList(list, report)
	for _, item := range list.Items() {
		if !report.Require(item.Get("name")) {
			continue
		}
		entry, files := asText(item, typedKeys), filesIn(field, item)
		fixed := item.Get("options", "disableNameSuffixHash").Value() == true || options.Get("disableNameSuffixHash").Value() == true
		if behavior := item.Get("behavior").Text(); !fixed || (behavior != "" && behavior != "create") {
			rest, c.files = append(rest, entry), append(c.files, files...)
			continue
		}
		alone := render.Map{field: []any{entry}}
		if options.Given() {
			alone["generatorOptions"] = asText(options, typedKeys)
		}
		kind := "ConfigMap"
		if field == "secretGenerator" {
			kind = "Secret"
		}
		id := identity{kind: kind, namespace: item.Get("namespace").Text(), name: item.Get("name").Text()}
		k.generated = append(k.generated, generated{id, item.Place, jsonOf(alone), files})
	}
	return rest
}

func (l *load) addGenerated(s *scope, k *kustomization) {
	for i := range k.generated {
		g := &k.generated[i]
		l.steps += 1 + len(g.files)
		parts := []string{g.kustomization}
		var problems []contract.Problem
		for _, file := range g.files {
			_, hash, failed := l.locate(s.dir, file)
			parts, problems = append(parts, hash), append(problems, failed...)
		}
		// Each entry is a place of its own, so that one that fails hides no other.
		entry := k.file + "#" + g.String()
		if l.reached[entry] = true; len(problems) > 0 {
			l.fail(&fault{problems: problems, clues: &clues{}}, location{path: entry})
			continue
		}
		digest := render.Digest(parts...)
		object := &plain{identity: g.identity, apiVersion: "v1", file: k.file, line: g.at.Line, digest: digest, generator: g}
		l.plain = append(l.plain, &placedObject{object, origin{s, entry, entry}, s.layer})
	}
}

// builds tries a generator of resources now, so that its error leaves out this object alone.
func (l *load) builds(object *placedObject) bool {
	if object.generator == nil {
		return true
	}
	var problems []contract.Problem
	_, err := cached(l, object.file, object.digest, func() (*built, error) {
		if _, problems = l.generate(object.plain); len(problems) > 0 {
			return nil, errNotKept
		}
		return &built{}, nil
	})
	if err != nil {
		delete(l.objects, object.identity)
		l.failObject(object.identity, problems)
	}
	return err == nil
}

// generate builds an object that has a generator.
func (c *Catalog) generate(p *plain) (render.Object, []contract.Problem) {
	g, view := p.generator, newView(c.tree)
	dir := view.mount(path.Dir(g.at.File))
	view.write(dir, kustomize.FileNames[0], g.kustomization)
	docs, err := c.budget.Documents(render.Build{Tree: view, Dir: dir, Key: p.digest, File: g.at.File + "#" + g.String()})
	if err != nil {
		return render.Object{}, []contract.Problem{buildProblem(err, g.at)}
	}
	if len(docs) != 1 {
		return render.Object{}, []contract.Problem{g.at.Problem("the generator gives no object", "remove its local-config annotation")}
	}
	return render.NewObject(docs[0].Manifest(), g.at), nil
}

// buildProblem words an error of a build in terms of the user's files. The kustomizations that
// the library saw are ours, so their lines mean nothing.
func buildProblem(err error, at yamldoc.Place) contract.Problem {
	p := kustomize.ProblemOf(err)
	p.File, p.Cause = mountPattern.ReplaceAllString(p.File, ""), mountPattern.ReplaceAllString(p.Cause, "")
	if p.File == "" || path.Base(p.File) == kustomize.FileNames[0] || strings.HasSuffix(p.File, objectsFile) {
		p.File, p.Line, p.Field = at.File, at.Line, at.Field
	}
	return p
}
