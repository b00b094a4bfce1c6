package catalog

import (
	"path"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// Unreadable returns the errors of what failed to load and may be a part of a site: what names it, and what lies beside or below
// its file and does not look like another site or a policy.
func (u *Unit) Unreadable() []contract.Problem {
	dir := strings.TrimPrefix(path.Dir(u.Path)+"/", "./")
	near := slices.DeleteFunc(slices.Clone(u.catalog.faults), func(f *fault) bool {
		if f.clues != nil && (f.clues.mention(u.ID.Name) || slices.Contains(f.clues.sites, u.ID.Name)) {
			return false
		}
		return f.path == "" || !strings.HasPrefix(f.path, dir) || f.clues != nil && (f.clues.policies || len(f.clues.sites) > 0)
	})
	return render.Distinct(append(problemsOf(near), u.catalog.Hiding(u)...))
}

// Generated returns what a unit's definition renders to, as the kustomizations above it change that, without its plain objects.
func (u *Unit) Generated() (objects []render.Object, problems []contract.Problem) {
	if len(u.definitions) == 0 || len(u.Problems) > 0 {
		return nil, u.Problems
	}
	generate := func() { objects, problems = u.catalog.renderDefinition(u.definitions[0], RenderOptions{}) }
	if panicked := catchPanic(u.Path, generate); panicked != nil {
		return nil, panicked
	}
	return objects, problems
}

// Lookup returns a plain object.
func (c *Catalog) Lookup(ref contract.ObjectRef) (render.Object, bool) {
	return c.lookup(nil, new([]contract.Problem))(ref)
}
