package catalog

import (
	"cmp"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// patchText is a patch's text, one entry for each of its documents.
type patchText struct {
	parts    []patch
	problems []contract.Problem
	bytes    int
}

func (p *patchText) size() int { return entrySize + 2*p.bytes }

// parsePatchText gives each document of a patch the target that it implies. Without a target the
// library insists on a match, and it sees only a part of the objects at a time.
func parsePatchText(file string, data []byte) *patchText {
	result := &patchText{bytes: len(data)}
	text, problems := yamldoc.CheckedText(file, data)
	if result.problems = problems; len(problems) > 0 {
		return result
	}
	var operations []yaml.Node
	if yaml.Unmarshal(text, &operations) == nil && len(operations) > 0 {
		result.parts = []patch{{Patch: string(text)}}
		return result
	}
	docs, problems := yamldoc.Parse(file, text)
	result.problems = problems
	for _, doc := range docs {
		part := patch{Patch: flowText(doc.Root)}
		if doc.Kind != "" && doc.Name != "" {
			namespace := regexp.QuoteMeta(cmp.Or(doc.Namespace, "default"))
			part.Target = &target{
				Group: regexp.QuoteMeta(groupOf(doc.APIVersion)), Kind: regexp.QuoteMeta(doc.Kind), Name: regexp.QuoteMeta(doc.Name),
				// The second is the library's word for the namespace of a cluster-wide object.
				Namespace: "(" + namespace + "|_non_namespaceable_)",
			}
		}
		result.parts = append(result.parts, part)
	}
	return result
}

// resolvePatch returns a patch with its text inline and a target, once for each of its documents.
func (l *load) resolvePatch(dir string, p patch) ([]patch, []contract.Problem) {
	var text *patchText
	var err error
	if p.Path == "" {
		text, err = cached(l, "", render.Digest(p.Patch), func() (*patchText, error) { return parsePatchText("", []byte(p.Patch)), nil })
	} else if name, _, problems := l.locate(dir, namedFile{at: p.at, path: p.Path}); len(problems) > 0 {
		return nil, problems
	} else {
		text, err = parseAt(l, name, parsePatchText)
	}
	switch {
	case err != nil:
		return nil, []contract.Problem{p.at.Problem(yamldoc.Quote(p.Path)+" cannot be read: "+render.Reason(err), "correct the path")}
	case len(text.problems) > 0 && p.Path == "":
		return nil, []contract.Problem{p.at.Problem("in the patch: "+text.problems[0].Cause, text.problems[0].Fix)}
	case len(text.problems) > 0:
		return nil, text.problems
	case len(text.parts) == 0:
		l.warnings = append(l.warnings, p.at.Warning("the patch is empty", "remove it"))
	}
	parts := slices.Clone(text.parts)
	for i := range parts {
		if parts[i].at, parts[i].Options = p.at, p.Options; p.Target != nil {
			parts[i].Target = p.Target
		}
		if parts[i].Target == nil {
			const fix = "give it a target, or a kind and a metadata.name"
			return nil, []contract.Problem{p.at.Problem("the patch does not say which object it is for", fix)}
		}
	}
	return parts, nil
}

// UnmatchedPatches returns a warning for each patch whose kind and name match no object below its
// kustomization. It may render every unit.
func (c *Catalog) UnmatchedPatches() (warnings []contract.Problem) {
	seen := map[*layer][]identity{}
	note := func(y *layer, id identity) {
		for ; y != nil; y = y.parent {
			seen[y] = append(seen[y], id)
		}
	}
	for _, b := range c.batches {
		for _, in := range b.inputs {
			note(in.layer, in.identity)
		}
	}
	// What a broken part holds is not known, and a patch may be for that.
	complete := len(c.faults) == 0
	for _, u := range c.units {
		for _, object := range u.objects {
			note(object.layer, object.identity)
		}
		for _, def := range u.definitions {
			if !def.after.mayMovePlacements() {
				continue
			}
			var objects []render.Object
			warnings = append(warnings, catchPanic(def.file, func() { objects, _ = def.Render(c.inputs(def.base)) })...)
			for _, o := range objects {
				note(def.after, identityOf(o.Ref()))
			}
			complete = complete && len(objects) > 0
		}
	}
	// A base or a component has one layer for each overlay, and a match in any will do.
	matched := map[yamldoc.Place]bool{}
	for _, y := range c.layers {
		owner := y
		for owner.scope.component {
			owner = owner.parent
		}
		for _, p := range y.patches {
			matched[p.at] = matched[p.at] || owner.reach > reachOne && len(owner.children) > 0 || p.Target.mayMatch(seen[owner])
		}
	}
	for _, y := range c.layers {
		for _, p := range y.patches {
			if complete && !matched[p.at] {
				warnings = append(warnings, p.at.Warning("the patch matches no object", "check its kind and name, or remove it"))
			}
		}
	}
	return render.Distinct(warnings)
}

func (t *target) mayMatch(ids []identity) bool {
	var patterns []*regexp.Regexp
	for _, text := range []string{t.Group, t.Kind, t.Name} {
		pattern, err := regexp.Compile("^(?:" + cmp.Or(text, ".*") + ")$")
		if err != nil {
			// The build reports it.
			return true
		}
		patterns = append(patterns, pattern)
	}
	return slices.ContainsFunc(ids, func(id identity) bool {
		return patterns[2].MatchString(id.name) && patterns[1].MatchString(id.kind) && patterns[0].MatchString(id.group)
	})
}
