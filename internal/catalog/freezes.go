package catalog

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// gatherFreezes takes the freezes out of the plain objects, once kustomize has had its say.
func (l *load) gatherFreezes() {
	var sources []*placedObject
	l.plain = slices.DeleteFunc(l.plain, func(o *placedObject) bool {
		if o.freeze == nil || o.local {
			return false
		}
		switch i := slices.IndexFunc(sources, func(first *placedObject) bool { return first.name == o.name }); {
		case i < 0:
			sources, l.freezes = append(sources, o), append(l.freezes, *o.freeze)
		case sources[i].digest != o.digest:
			twice := definedTwice("the freeze "+yamldoc.Quote(o.name), sources[i].place(), o.place())
			l.freezes[i].Problems = render.Distinct(slices.Concat(l.freezes[i].Problems, twice))
			l.freezes[i].Freeze = contract.Freeze{Name: o.name, File: sources[i].file}
		}
		return true
	})
}

// Freezes returns every Freeze under the paths. None goes to the hub as an object.
func (c *Catalog) Freezes() []freeze.File { return slices.Clone(c.freezes) }

// FreezeProblems returns the problems of them all.
func (c *Catalog) FreezeProblems() (problems []contract.Problem) {
	for _, f := range c.freezes {
		problems = append(problems, f.Problems...)
	}
	return problems
}

// MayHide reports whether what a file once held may be missing by mistake: something cannot be read, or the file is passed over.
func (c *Catalog) MayHide(file string) bool {
	return len(c.faults) > 0 || slices.ContainsFunc(c.warnings, func(p contract.Problem) bool { return p.File == file })
}
