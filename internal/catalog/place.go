package catalog

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

type placedDefinition struct {
	*definition
	origin
	// base is the folder from which its paths start.
	base string
	// before changes its document, and after the objects that it renders to.
	before, after *layer
}

// read adds what a file holds to the load.
func (l *load) read(from origin, hash string, entry listing) {
	f, err := parseHashed(l, from.file, hash, parseManifests)
	if err != nil {
		l.failEntry(from, entry, contract.Problem{File: from.file, Cause: "the file cannot be read: " + render.Reason(err)})
		return
	}
	warnings := len(l.warnings)
	if errs := l.keepWarnings(f.problems); len(errs) > 0 {
		l.failFile(from, f.clues, errs...)
	}
	// A file that is reached again takes no more memory.
	if _, again := l.listed[from.file]; !again {
		l.addWeight(from.file, max(f.bytes, f.weight))
	}
	l.place(f, from, entry)
	if _, again := l.listed[from.file]; again || len(l.warnings) > warnings || f.mayBeChangedIn(from.scope) {
		f = nil
	}
	l.listed[from.file] = f
}

// place adds the definitions and objects of a file, or of a chart's manifest, to the load.
func (l *load) place(f *file, from origin, entry listing) {
	s := from.scope
	l.steps += len(f.definitions) + len(f.objects)
	for _, def := range f.definitions {
		l.placeDefinition(def, from, entry)
	}
	for _, object := range f.objects {
		at := yamldoc.Place{File: object.file, Line: object.line}
		generating := entry.section == generators || s.generating != nil
		switch {
		case generating && (object.apiVersion == "builtin" || !hubGroup.MatchString(object.group)):
			l.failFile(from, &clues{}, pluginProblem(at, object.kind))
			continue
		case s.generating != nil && s.generating.layer != nil:
			cause := yamldoc.Quote(object.kind) + " is in a folder of generators"
			l.failFile(from, &clues{}, at.Problem(cause, "list it under the resources of "+s.generating.dir))
			continue
		case generating && object.kind != "Namespace":
			l.warnings = append(l.warnings, misplaced(at, object.kind, resources))
		}
		s.found(object.isDeployment(), isPolicyKind(object.identity))
		l.plain = append(l.plain, &placedObject{object, from, s.layer})
	}
}

// mayBeChangedIn reports whether a kustomization may change the file's documents while they load.
func (f *file) mayBeChangedIn(s *scope) bool {
	if s.layer == nil {
		return slices.ContainsFunc(f.objects, (*plain).mayRefer)
	}
	isInstance := func(d *definition) bool { return d.instance != nil }
	return len(f.objects) > 0 || s.generating != nil || slices.ContainsFunc(f.definitions, isInstance)
}

func (l *load) placeDefinition(def *definition, from origin, entry listing) {
	s := from.scope
	placed := &placedDefinition{definition: def, origin: from, base: s.dir}
	at := yamldoc.Place{File: from.file, Line: def.line}
	switch {
	case def.instance != nil:
		if placed.before = s.layer; entry.section == generators {
			l.warnings = append(l.warnings, misplaced(at, def.kind, resources))
		}
	case s.generating != nil && entry.section != generators:
		placed.base, placed.before, placed.after = s.generating.dir, s.layer, s.generating.layer
	default:
		if placed.after = s.layer; entry.section != generators && entry.section != "" {
			l.warnings = append(l.warnings, misplaced(at, def.kind, generators))
		}
	}
	s.found(def.ID.Kind == contract.KindSite, def.ID.Kind == contract.KindPolicySet)
	l.definitions = append(l.definitions, placed)
}

func misplaced(at yamldoc.Place, kind, section string) contract.Problem {
	cause := "a " + yamldoc.Quote(kind) + " belongs under " + section + ", and is read as if it were there"
	return at.Warning(cause, "move the file's entry in its kustomization")
}
