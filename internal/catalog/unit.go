package catalog

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Unit is a site with the plain objects in its namespace, a policy set, or the other plain
// objects under one folder. It is read-only.
type Unit struct {
	ID contract.UnitID
	// Path is its file, or for resources their folder.
	Path string
	// Digest changes when anything that its render reads does. Where its files lie plays no part.
	Digest string
	// Problems are the errors that are known without rendering.
	Problems []contract.Problem

	catalog *Catalog
	// definitions has several entries if the unit is reached, or defined, more than once, or is a set with several members.
	definitions []*placedDefinition
	objects     []*placedObject
	// formerly is set for a hand-written site, which has no definition.
	formerly contract.UnitID
}

// RenderOptions adapt a render to a hub.
type RenderOptions struct {
	// KeepInstance gives a ClusterInstance itself in place of what it renders to, for a hub
	// that runs the SiteConfig operator.
	KeepInstance bool
	// Lookup may be nil.
	Lookup HubLookup
	// Unchecked makes a ClusterInstance's templates that only a hub may have a warning. Their objects are then missing.
	Unchecked bool
}

// HubLookup finds the template ConfigMaps and ClusterImageSets that are not in Git.
type HubLookup func(contract.ObjectRef) (*unstructured.Unstructured, bool)

// IsClusterInstance tells whether the unit is a site that a ClusterInstance defines.
func (u *Unit) IsClusterInstance() bool {
	return len(u.definitions) > 0 && u.definitions[0].instance != nil
}

// Definition returns what the unit's own document says. Resources have none, and that of a hand-written site cannot be rendered.
func (u *Unit) Definition() (render.Definition, bool) {
	if u.isHandWritten() {
		return u.describe(), true
	}
	if len(u.definitions) == 0 {
		return render.Definition{}, false
	}
	return u.definitions[0].Definition, true
}

// ClusterLabels returns the labels of the ManagedCluster among a site's rendered objects, which templates and patches
// may have added to. It goes by the document for a site that cannot be rendered without the hub.
func (u *Unit) ClusterLabels(objects []render.Object) map[string]string {
	for _, object := range objects {
		if object.GetKind() == "ManagedCluster" {
			return object.GetLabels()
		}
	}
	definition, _ := u.Definition()
	return definition.Labels
}

// Render returns all of the unit's objects, which the caller may change, and its errors and
// warnings. With any error there are no objects.
func (u *Unit) Render(options RenderOptions) (objects []render.Object, problems []contract.Problem) {
	if panicked := catchPanic(u.Path, func() { objects, problems = u.render(options) }); panicked != nil {
		return nil, panicked
	}
	return objects, problems
}

func (u *Unit) render(options RenderOptions) (objects []render.Object, problems []contract.Problem) {
	switch {
	case len(u.definitions) > 1 && u.MayHaveMembers():
		objects, problems = u.renderMembers(options)
	case len(u.definitions) > 0:
		objects, problems = u.catalog.renderDefinition(u.definitions[0], options)
	}
	generated := make(map[identity]render.Object, len(objects))
	for _, o := range objects {
		generated[identityOf(o.Ref())] = o
	}
	var plain []render.Object
	size := 0
	for _, p := range u.objects {
		object, failed := u.catalog.object(p.plain)
		if len(failed) == 0 {
			size += render.MemoryOf(object.Object)
		}
		if size > u.sizeLimit() {
			problems = append(problems, u.tooLarge(p))
			break
		}
		counterpart, clash := generated[p.identity]
		switch {
		case len(failed) > 0:
			problems = append(problems, failed...)
		case !clash:
			plain = append(plain, object)
		case p.isNamespace():
			overlay(counterpart.Object, object.Object)
		default:
			problems = append(problems, definedTwice(yamldoc.Quote(p.String()), p.place(), counterpart.Place())...)
		}
	}
	if problems = render.Distinct(slices.Concat(u.Problems, problems)); len(contract.Errors(problems)) > 0 {
		return nil, problems
	}
	return namespacesFirst(append(plain, objects...)), problems
}

func (c *Catalog) renderDefinition(def *placedDefinition, options RenderOptions) ([]render.Object, []contract.Problem) {
	if options.KeepInstance && def.instance != nil {
		object := render.NewObject(render.FromJSON[render.Map](def.instance), yamldoc.Place{File: def.file, Line: def.line})
		if object.GetName() == "" {
			problem := def.Problem("the ClusterInstance has no valid metadata", "give it a name, and labels that are text")
			return nil, append([]contract.Problem{problem}, def.Problems...)
		}
		// The operator takes an instance in no other namespace than its cluster's.
		object.SetNamespace(cmp.Or(object.GetNamespace(), def.ID.Name))
		return []render.Object{object}, def.Problems
	}
	in := c.inputs(def.base)
	var unbuilt []contract.Problem
	in.Lookup, in.Unchecked = c.lookup(options.Lookup, &unbuilt), options.Unchecked
	objects, problems := def.Render(in)
	if len(unbuilt) > 0 {
		return nil, unbuilt
	}
	var failed []contract.Problem
	if def.after != nil && len(objects) > 0 {
		objects, failed = c.changeGenerated(def, objects)
	}
	settleGenerated(def, objects)
	return objects, append(problems, failed...)
}

// lookup finds an object in Git, or else elsewhere, which may be nil. One that is in Git but cannot be built adds to unbuilt.
func (c *Catalog) lookup(elsewhere HubLookup, unbuilt *[]contract.Problem) func(contract.ObjectRef) (render.Object, bool) {
	return func(ref contract.ObjectRef) (render.Object, bool) {
		if p, ok := c.objects[identityOf(ref)]; ok {
			object, problems := c.object(p.plain)
			*unbuilt = append(*unbuilt, problems...)
			return object, len(problems) == 0
		}
		if elsewhere == nil {
			return render.Object{}, false
		}
		found, ok := elsewhere(ref)
		return render.Object{Unstructured: found}, ok
	}
}

// overlay puts the values of over into base, map by map.
func overlay(base, over render.Map) {
	for key, value := range over {
		inBase, isMap := base[key].(render.Map)
		if inOver, bothMaps := value.(render.Map); isMap && bothMaps {
			overlay(inBase, inOver)
		} else if value != nil {
			base[key] = value
		}
	}
}

// namespacesFirst orders objects so that kubectl can apply them as they are printed.
func namespacesFirst(objects []render.Object) []render.Object {
	rank := func(o render.Object) int {
		if o.GetKind() == "Namespace" {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(objects, func(a, b render.Object) int { return rank(a) - rank(b) })
	return objects
}
