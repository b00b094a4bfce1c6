package catalog

import (
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// fault is a part of the tree that failed to load.
type fault struct {
	problems []contract.Problem
	// path is the file or folder, if it is one.
	path string
	// clues are nil if nothing can be told of what the part holds.
	clues *clues
	// beside is the folder that lists the part. What else that lists hints at what the part held.
	beside *scope
}

// location is something through which a unit or an object can be defined. One field is set,
// except that layer narrows path to the times that it is reached through that kustomization.
type location struct {
	pattern, path, layer string
	object               identity
}

// everywhere is the location of a fault that hits every unit.
var everywhere = location{}

func (l *load) fail(f *fault, at ...location) {
	l.faults = append(l.faults, f)
	for _, where := range slices.Compact(at) {
		l.faultsAt[where] = append(l.faultsAt[where], f)
	}
	if f.clues != nil {
		for _, site := range f.clues.sites {
			l.brokenSites[site] = f
		}
	}
}

// failAt records a problem of something of which nothing else is known.
func (l *load) failAt(where location, problem contract.Problem) {
	l.fail(&fault{problems: []contract.Problem{problem}}, where)
}

func (l *load) failObject(id identity, problems []contract.Problem) {
	l.fail(&fault{problems: problems, clues: &clues{policies: isPolicyKind(id)}}, location{object: id})
}

func (l *load) failFile(from origin, c *clues, problems ...contract.Problem) {
	l.fail(&fault{problems: problems, path: from.listed, clues: c}, location{path: from.listed}, location{path: from.file})
}

// failEntry records an entry of a kustomization that cannot be followed.
func (l *load) failEntry(from origin, entry listing, problem contract.Problem) {
	f := &fault{problems: []contract.Problem{problem}, path: from.listed, beside: from.scope}
	l.fail(f, location{path: from.listed})
	if entry.section == components {
		l.failComponent(from.scope, f)
	}
}

func (l *load) failFolder(s *scope, problems ...contract.Problem) {
	f := &fault{problems: problems, path: s.listed, clues: l.cluesBelow(s.dir), beside: s.parent}
	l.fail(f, location{path: s.listed}, location{path: s.dir})
	if s.component {
		l.failComponent(s.parent, f)
	}
}

func problemsOf(faults []*fault) []contract.Problem {
	var problems []contract.Problem
	for _, f := range faults {
		problems = append(problems, f.problems...)
	}
	return render.Distinct(problems)
}

// Hiding returns the problems of this catalog that may hide u, a unit of another commit's
// catalog, or any of its plain objects. Those are the ones that hit a file, a kustomization or
// a path through which it was defined there. If one of its files is no longer listed, they are
// also the ones of whatever is new and unreadable, since it may have moved there.
func (c *Catalog) Hiding(u *Unit) []contract.Problem {
	if len(c.faults) == 0 {
		return nil
	}
	h := hiding{Catalog: c, before: u.catalog, seen: map[*scope]bool{}}
	h.at(everywhere)
	for _, def := range u.definitions {
		h.through(def.origin)
		inItsFile := func(now *placedDefinition) bool { return now.file == def.file }
		if now, present := c.byID[u.ID]; !present || def.mayShareName() && !slices.ContainsFunc(now.definitions, inItsFile) {
			h.movedTo(def.origin, u.ID.Name)
		}
	}
	for _, object := range u.objects {
		h.through(object.origin)
		h.at(location{object: object.identity})
		if _, present := c.objects[object.identity]; !present {
			h.movedTo(object.origin, object.name)
		}
	}
	return problemsOf(render.Distinct(h.found))
}

// Lacks reports whether u, a unit of another commit's catalog, is gone from where it was defined, all of which can be read.
func (c *Catalog) Lacks(u *Unit) bool {
	h := hiding{Catalog: c, before: u.catalog, seen: map[*scope]bool{}}
	h.at(everywhere)
	for _, def := range u.definitions {
		h.through(def.origin)
	}
	for _, object := range u.objects {
		h.through(object.origin)
	}
	_, present := c.byID[u.ID]
	return !present && len(h.found) == 0
}

type hiding struct {
	*Catalog
	before *Catalog
	seen   map[*scope]bool
	found  []*fault
}

func (h *hiding) at(where location) { h.found = append(h.found, h.faultsAt[where]...) }

func (h *hiding) through(from origin) {
	h.at(location{path: from.listed})
	h.at(location{path: from.file})
	for s := from.scope; s != nil; s = s.parent {
		h.at(location{path: from.file, layer: s.dir})
		if !h.seen[s] {
			h.seen[s] = true
			h.at(location{path: s.listed})
			h.at(location{path: s.dir})
			h.at(location{pattern: s.top.pattern})
		}
	}
}

// movedTo adds the faults to which something of the given name may have moved.
func (h *hiding) movedTo(from origin, name string) {
	if len(h.found) > 0 {
		return
	}
	for _, f := range h.faults {
		switch {
		case f.path == "":
		case f.clues != nil && f.clues.ofFile:
			if f.clues.mention(name) {
				h.found = append(h.found, f)
			}
		case !h.before.reached[f.path] && !h.reached[from.listed]:
			h.found = append(h.found, f)
		}
	}
}

// The limits on what one commit makes a process keep, in bytes. Each file and each build has a limit
// of its own, but a commit can hold any number of them.
const (
	// freeGrowth is what kustomize may add to each object beside maxGrowth.
	freeGrowth = 16 << 10
	// maxResourcesSize bounds the objects of one resources unit, and maxSiteSize the plain ones of a site.
	maxResourcesSize, maxSiteSize = 512 << 20, 2 * render.MaxUnitSize
	// maxRevisedWeight bounds what a commit may add without a whole load.
	maxRevisedWeight = 16 << 20
	// patchWeight is the weight of one use of a patch, whose text is shared.
	patchWeight = 128
)

// maxWeight bounds the definitions, plain objects and patches of a commit, and maxGrowth what kustomize adds to them. Tests lower both.
var maxWeight, maxGrowth = 512 << 20, 128 << 20

// addWeight counts a file or a kustomization towards maxWeight.
func (l *load) addWeight(file string, weight int) {
	if l.weight += weight; weight > l.heaviestWeight {
		l.heaviest, l.heaviestWeight = file, weight
	}
}

func (e *extent) tooHeavy() contract.Problem {
	return contract.Problem{
		File: e.heaviest, Fix: "use fewer YAML aliases, or split the repository",
		Cause: fmt.Sprintf("this is the largest file of a folder with which the commit passes the limit of %d MiB", maxWeight>>20),
	}
}

// growth is what a batch's result adds to its inputs.
func (b *batch) growth(result *built) int {
	growth := result.weight
	for _, in := range b.inputs {
		if growth -= freeGrowth; in.object != nil {
			growth -= len(in.object.content)
		}
	}
	return max(growth, 0)
}

func tooMuchGrowth(file string) contract.Problem {
	return contract.Problem{
		File: file, Cause: fmt.Sprintf("kustomize makes the objects of this commit grow by more than the limit of %d MiB", maxGrowth>>20),
		Fix: "look for a patch or a replacement that copies much into each object",
	}
}

// sizeLimit is the most bytes that the unit's plain objects may take once they are decoded.
func (u *Unit) sizeLimit() int {
	if u.ID.Kind == contract.KindResources {
		return maxResourcesSize
	}
	return maxSiteSize
}

func (u *Unit) tooLarge(last *placedObject) contract.Problem {
	cause := fmt.Sprintf("with this object the plain objects of %s pass the limit of %d MiB", u.ID, u.sizeLimit()>>20)
	return last.place().Problem(cause, "make them smaller, or split the folder into several paths")
}
