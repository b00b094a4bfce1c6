// Package review says what a checkout changes against one of its commits, with no hub. It imagines a hub on which that commit is
// in service, and has the server's own apply make a dry run there.
package review

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/validate"
)

// Settings are those of the server that have a say in what is held.
type Settings struct {
	Repo, Hub   string
	MaxEnforced int
	// Operator is true if the SiteConfig operator renders the ClusterInstances.
	Operator bool
}

type comparison struct {
	Settings
	base *catalog.Commit
	head *catalog.Catalog
	// units are those of the checkout, and then those that only the base has.
	units []*unit
	byID  map[contract.UnitID]*unit
}

// Compare compares the catalog of a checkout with a revision of that checkout.
func Compare(ctx context.Context, checkout catalog.Checkout, head *catalog.Catalog, revision string, settings Settings) (Report, error) {
	base, err := checkout.LoadCommit(head, revision)
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = base.Close() }() // It only read.
	c := &comparison{Settings: settings, base: base, head: head, byID: map[contract.UnitID]*unit{}}
	for _, defined := range slices.Concat(head.Units(), base.Catalog.Units()) {
		if c.byID[defined.ID] == nil {
			c.byID[defined.ID] = &unit{id: defined.ID}
			c.units = append(c.units, c.byID[defined.ID])
		}
	}
	if err := c.eachUnit(ctx, func(u *unit) error { c.read(u); return nil }); err != nil {
		return Report{}, err
	}
	if err := c.rehearseAll(ctx); err != nil {
		return Report{}, err
	}
	report, err := c.report(ctx)
	if err != nil {
		return Report{}, err
	}
	return report, base.Whole()
}

func (c *comparison) eachUnit(ctx context.Context, work func(*unit) error) error {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	// A goroutine for each unit would spend much of its time on growing its stack.
	for some := range slices.Chunk(c.units, 16) {
		workers.Go(func() error {
			for _, u := range some {
				if err := work(u); err != nil {
					return fmt.Errorf("%s: %w", u.id, err)
				}
			}
			return ctx.Err()
		})
	}
	return workers.Wait()
}

func (c *comparison) report(ctx context.Context) (r Report, err error) {
	r = Report{Base: c.base.Hash, Held: []Hold{}, Sites: []Unit{}, Others: []Unit{}, Notes: c.notes()}
	if r.Policies, err = c.policies(ctx); err != nil {
		return r, err
	}
	gained, lost := bySite(r.Policies)
	problems := slices.Concat(c.head.Unreadable(), validate.SharedMachines(c.head), c.rollouts(&r))
	actions := c.trailers()
	for _, u := range c.units {
		problems, actions = append(problems, u.problems...), append(actions, u.actions...)
		if len(u.held) > 0 {
			r.Held = append(r.Held, Hold{u.id, u.held})
		}
		switch shown := u.shown(); {
		case u.was == nil && u.is == nil:
			// It is new and has an error, so the server does nothing with it.
		case u.change == Unchanged && u.id.Kind == contract.KindSite:
			r.UnchangedSites++
		case u.id.Kind == contract.KindSite:
			if u.change == Changed {
				shown.PoliciesGained, shown.PoliciesLost = gained[u.id.Name], lost[u.id.Name]
			}
			r.Sites = append(r.Sites, shown)
		case u.change != Unchanged && (u.change != Changed || len(shown.Objects) > 0):
			r.Others = append(r.Others, shown)
		}
	}
	r.AtOnce = merged(append(actions, c.undecided(r.Policies, actions)...))
	r.Problems = validate.Mistakes(contract.Errors(problems))
	return r, nil
}

// trailers errs on the high side: the server also asks which commit removed the site, and who signed it.
func (c *comparison) trailers() (actions []Action) {
	for _, commit := range c.base.Later {
		for _, site := range gitrepo.Deprovisions(commit) {
			if u := c.byID[contract.Site(site)]; u != nil && u.change == Removed {
				actions = append(actions, Action{Effect: Deprovisions, Commit: commit.Hash, Sites: []string{site}})
			}
		}
	}
	return actions
}

func (c *comparison) notes() []string {
	notes := []string{}
	if !c.base.Ancestor {
		notes = append(notes, "The base is not known to be an ancestor of HEAD, so what only the base has shows as undone. "+
			"To see a branch's own changes, compare with its merge base.")
	}
	if len(c.base.Catalog.Unreadable()) > 0 || slices.ContainsFunc(c.units, func(u *unit) bool { return u.repaired }) {
		notes = append(notes, "The base has errors. What it cannot read or render may be on the hub all the same, "+
			"so changes to that may show as additions, or be held without showing here.")
	}
	if !c.Operator && slices.ContainsFunc(c.units, func(u *unit) bool { return u.isApplied() && u.is.byOperator }) {
		notes = append(notes, "A ClusterInstance names templates that are not in the repository. "+
			"The SiteConfig operator is taken to render it, and what those templates make is not compared.")
	}
	return notes
}
