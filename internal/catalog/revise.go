package catalog

import (
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
)

// dependencies are what a load learnt of how far an edit can reach. They hold for every catalog
// that is revised from it.
type dependencies struct {
	// listed has each file that was read as definitions and objects. Its value is nil unless the
	// file was read once, without a warning, and no kustomization changes what it holds.
	listed map[string]*file
	// sharedPaths are the files and folders that were read for any other purpose.
	sharedPaths sets.Set[string]
	// shared are the objects that a render looks up, or that are defined twice.
	shared sets.Set[identity]
}

func (d dependencies) isShared(name string) bool {
	for ; !d.sharedPaths.Has(name); name = path.Dir(name) {
		if name == "." {
			return false
		}
	}
	return true
}

// sharedHash returns the hash of a file or folder on which more than one unit may depend.
func (l *load) sharedHash(name string) (string, error) {
	l.sharedPaths.Insert(name)
	return l.tree.Hash(name)
}

// Next returns what loading another tree with the same paths would. If that tree differs only by
// edits that stay within their units, it looks at no other file. BenchmarkFleet shows what that saves.
func (c *Catalog) Next(tree git.Tree) *Catalog { return c.loader.load(c.repo, tree, c.paths, c) }

// revise returns nil if only a whole load can tell what the tree means.
func (c *Catalog) revise(tree git.Tree) *Catalog {
	if len(c.faults) > 0 {
		return nil
	}
	edited, only := git.Edits(c.tree, tree)
	if !only || slices.ContainsFunc(edited, c.isShared) {
		return nil
	}
	r := revision{load: newLoad(c.copyFor(tree)), before: c, touched: map[*Unit]bool{}}
	for _, name := range edited {
		if was, listed := c.listed[name]; listed && (was == nil || !r.replaceFile(name, was)) {
			return nil
		}
	}
	for u := range r.touched {
		r.digestUnit(u)
	}
	if !c.sharedPaths.IsSuperset(r.sharedPaths) || !c.shared.IsSuperset(r.shared) {
		return nil
	}
	r.dependencies = c.dependencies
	return r.Catalog
}

// copyFor gives each unit a copy, since a unit renders from its catalog's tree.
func (c *Catalog) copyFor(tree git.Tree) *Catalog {
	next := newCatalog(c.loader, c.repo, tree, c.paths)
	next.objects, next.warnings, next.reached, next.layers, next.batches = c.objects, c.warnings, c.reached, c.layers, c.batches
	next.rollouts, next.freezes = c.rollouts, c.freezes
	next.units, next.byID = make([]*Unit, len(c.units)), make(map[contract.UnitID]*Unit, len(c.units))
	copies := make([]Unit, len(c.units))
	for i, u := range c.units {
		copies[i] = *u
		copies[i].catalog = next
		next.units[i], next.byID[u.ID] = &copies[i], &copies[i]
	}
	return next
}

// revision is a copy of a catalog that takes edited files. Each replace reports whether it could.
type revision struct {
	*load
	before      *Catalog
	touched     map[*Unit]bool
	ownsObjects bool
}

func (r *revision) replaceFile(name string, was *file) bool {
	hash, err := r.tree.Hash(name)
	if err != nil {
		return false
	}
	f, err := parseHashed(r.load, name, hash, parseManifests)
	// Only a whole load knows the weight of all files, so a file that grows much is left to it.
	if err == nil {
		r.weight += max(0, f.weight-was.weight)
	}
	return err == nil && len(f.problems) == 0 && r.weight <= maxRevisedWeight &&
		slices.EqualFunc(was.definitions, f.definitions, r.replaceDefinition) && slices.EqualFunc(was.objects, f.objects, r.replaceObject)
}

func (r *revision) replaceDefinition(was, is *definition) bool {
	u := r.byID[is.ID]
	if is.ID != was.ID || is.kind != was.kind || !r.touch(u) {
		return false
	}
	placed := *u.definitions[0]
	placed.definition = is
	u.definitions[0] = &placed
	return true
}

func (r *revision) replaceObject(was, is *plain) bool {
	old := r.objects[is.identity]
	isSame := is.identity == was.identity && is.apiVersion == was.apiVersion && is.hub == was.hub &&
		is.rollout == nil && was.rollout == nil
	isSame = isSame && is.freeze == nil && was.freeze == nil && is.preCaching == nil
	if !isSame || len(is.refusals) > 0 || is.local || was.local || old == nil || r.before.shared.Has(is.identity) {
		return false
	}
	u, isSites := r.siteOf(is.identity)
	if !isSites {
		u = r.byID[contract.Resources(r.repo, old.origin.scope.top.folder)]
	}
	if !r.touch(u) {
		return false
	}
	if !r.ownsObjects {
		r.objects, r.ownsObjects = maps.Clone(r.objects), true
	}
	placed := &placedObject{plain: is, origin: old.origin}
	r.objects[is.identity], u.objects[slices.Index(u.objects, old)] = placed, placed
	return true
}

// touch makes a unit safe to change. One with a problem or a second definition is left to a whole load.
func (r *revision) touch(u *Unit) bool {
	if u == nil || len(u.Problems) > 0 || len(u.definitions) > 1 {
		return false
	}
	if !r.touched[u] {
		r.touched[u], u.definitions, u.objects = true, slices.Clone(u.definitions), slices.Clone(u.objects)
	}
	return true
}
