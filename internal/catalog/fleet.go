package catalog

import (
	"reflect"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Fleet is what one commit defines for each hub that reads it. A Freeze or a rollout in any of them is the whole fleet's.
type Fleet []*Catalog

// Freezes returns each Freeze once. One that differs between hubs has an error.
func (f Fleet) Freezes() (all []freeze.File) {
	for _, c := range f {
		for _, file := range c.freezes {
			i := slices.IndexFunc(all, func(first freeze.File) bool { return first.Name == file.Name })
			if i < 0 {
				all = append(all, file)
				continue
			}
			first, terms := &all[i], file.Freeze
			if terms.File = first.File; first.Valid() && !reflect.DeepEqual(first.Freeze, terms) {
				first.Freeze = contract.Freeze{Name: file.Name, File: first.File}
				first.Problems = append(slices.Clone(file.Problems), contract.Problem{
					File: first.File, Cause: "another hub reads a different freeze " + yamldoc.Quote(file.Name) + " in " + file.File,
					Fix: "a freeze holds the sites of every hub; remove or rename one of them",
				})
			}
		}
	}
	return all
}

// MayHide is that of any of the catalogs.
func (f Fleet) MayHide(file string) bool {
	return slices.ContainsFunc(f, func(c *Catalog) bool { return c.MayHide(file) })
}

// Readable reports whether every file can be read.
func (f Fleet) Readable() bool {
	return !slices.ContainsFunc(f, func(c *Catalog) bool { return len(c.Unreadable()) > 0 })
}

// Rollout returns nil if no hub has one of that name. One that differs between hubs has an error.
func (f Fleet) Rollout(name string) (first *Rollout) {
	for _, c := range f {
		switch r := c.Rollout(name); {
		case first == nil:
			first = r
		case r != nil && (r.object.digest != first.object.digest || !reflect.DeepEqual(r.Request, first.Request)):
			broken, twice := *first, definedTwice("the rollout "+yamldoc.Quote(name), first.Place, r.Place)
			broken.Problems, broken.Request = render.Distinct(slices.Concat(first.Problems, twice)), contract.RolloutRequest{Name: name}
			return &broken
		}
	}
	return first
}

// Rollouts returns each rollout once, by name.
func (f Fleet) Rollouts() (all []*Rollout) {
	for i, c := range f {
		for _, r := range c.rollouts {
			if f[:i].Rollout(r.Request.Name) == nil {
				all = append(all, f.Rollout(r.Request.Name))
			}
		}
	}
	slices.SortFunc(all, func(a, b *Rollout) int { return strings.Compare(a.Request.Name, b.Request.Name) })
	return all
}
