package gitrepo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
)

// ForHubs returns the repository as each hub reads it, given the paths of each. All share its mirror.
func (r *Repo) ForHubs(paths map[string][]string) map[string]*Repo {
	views := map[string]*Repo{}
	for _, hub := range slices.Sorted(maps.Keys(paths)) {
		view := &Repo{name: r.name, paths: paths[hub], mirror: r.mirror, reference: r.reference, hub: hub}
		for _, other := range slices.Sorted(maps.Keys(views)) {
			view.siblings, views[other].siblings = append(view.siblings, views[other]), append(views[other].siblings, view)
		}
		views[hub] = view
	}
	return views
}

// Fleet returns what a commit defines for each hub that reads the repository, in the order of their names.
func (r *Repo) Fleet(ctx context.Context, commit string) (all catalog.Fleet, _ error) {
	views := append([]*Repo{r}, r.siblings...)
	slices.SortFunc(views, func(a, b *Repo) int { return strings.Compare(a.hub, b.hub) })
	for _, view := range views {
		c, err := view.Catalog(ctx, commit)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

// hubCatalog is what a commit defines for another hub.
type hubCatalog struct {
	hub string
	*catalog.Catalog
}

// compareHubs tells a site that has gone to another hub from one that is gone, and makes one that two hubs define unreadable.
func (r *Repo) compareHubs(ctx context.Context, plan *Plan) error {
	for _, sibling := range r.siblings {
		theirs, err := sibling.Catalog(ctx, plan.template.Commit)
		if err != nil {
			return err
		}
		plan.others = append(plan.others, hubCatalog{sibling.hub, theirs})
	}
	if len(plan.others) == 0 {
		return nil
	}
	var twice []contract.Problem
	for id, revision := range plan.Revisions {
		switch hub, theirs := plan.elsewhere(id); {
		case theirs == nil:
			continue
		case revision.Removed:
			revision.MovedTo = hub
		case revision.Digest != "":
			problem := SiteTwice(id.Name, revision.Path, r.hub, theirs.Path, hub)
			revision.Path, revision.Digest, revision.Partial, revision.Problems = "", "", true, []contract.Problem{problem}
			twice = append(twice, problem)
		}
		plan.Revisions[id] = revision
	}
	slices.SortFunc(twice, func(a, b contract.Problem) int { return strings.Compare(a.File+a.Cause, b.File+b.Cause) })
	plan.Unreadable = slices.Concat(plan.Unreadable, twice)
	return nil
}

// elsewhere returns the first other hub that defines a site, and its definition.
func (p *Plan) elsewhere(id contract.UnitID) (hub string, theirs *catalog.Unit) {
	for _, other := range p.others {
		if unit, defined := other.Unit(id); defined && id.Kind == contract.KindSite {
			return other.hub, unit
		}
	}
	return "", nil
}

// SiteTwice is the problem of a site that two hubs define.
func SiteTwice(site, file, hub, otherFile, otherHub string) contract.Problem {
	return contract.Problem{
		File: file, Cause: fmt.Sprintf("site %s is under hub %s, and in %s also under hub %s", site, hub, otherFile, otherHub),
		Fix: "a site has one hub; leave it under the paths of only one",
	}
}
