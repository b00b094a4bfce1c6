package activities

import (
	"context"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (e *Environment) releases(ctx context.Context) (*ingit.Releases, error) {
	var heads []*catalog.Catalog
	for _, repo := range slices.Sorted(maps.Keys(e.Repos)) {
		commit, err := LastHead(e.Temporal, e.Self, repo)(ctx)
		if err != nil {
			return nil, err
		} else if commit == "" {
			continue
		}
		head, err := e.Repos[repo].Catalog(ctx, commit)
		if err != nil {
			return nil, err
		}
		heads = append(heads, head)
	}
	return ingit.NewReleases(e.Hub, heads...), nil
}

// pinVersions gives each site of a rollout to the version in Git the one that it has there now.
func (r *Rollouts) pinVersions(ctx context.Context, request contract.RolloutRequest, sites []rollout.Site) error {
	if !request.Upgrade.ToGit() {
		return nil
	}
	releases, err := r.releases(ctx)
	if err != nil {
		return err
	}
	for i := range sites {
		release, whyNot, err := releases.Of(ctx, sites[i].Name)
		if err != nil {
			return err
		}
		if sites[i].Version, sites[i].Image = release.Version, release.Image; release.Version == "" {
			sites[i].Skip = contract.ClipTo("have no version in Git: "+whyNot, 300)
		}
	}
	if !slices.ContainsFunc(sites, func(s rollout.Site) bool { return s.Version != "" }) {
		return refusal("it would do nothing, since every site would be skipped; " +
			sites[0].Name + " is among those that " + sites[0].Skip)
	}
	return nil
}

// skipOutdated leaves alone each site whose version in Git is no longer the pinned one. A revert so stops an upgrade that has not begun.
func (r *Rollouts) skipOutdated(ctx context.Context, roster rollout.Roster, answer *wire.Answer) error {
	var releases *ingit.Releases
	for i, start := range answer.Starts {
		// With a cause for each site, a whole answer could pass the bound on a payload.
		if i > skipsAtOnce && answer.Starts[i-1].Skip != "" {
			answer.Starts = answer.Starts[:i]
			break
		}
		site := roster.Sites[start.Site]
		if site.Version == "" || start.Skip != "" {
			continue
		}
		if releases == nil {
			var err error
			if releases, err = r.releases(ctx); err != nil {
				return err
			}
		}
		now, _, err := releases.Of(ctx, site.Name)
		if err != nil {
			return err
		}
		if now.Version != site.Version || now.Image != site.Image {
			answer.Starts[i].Skip = "no longer have " + site.Version + " in Git"
		}
	}
	return nil
}

// sitesByName returns the roster's sites if the orders need their versions, and else nil.
func (r *Rollouts) sitesByName(ctx context.Context, orders wire.Orders) (map[string]rollout.Site, error) {
	if !orders.Steps.Upgrade.ToGit() || len(orders.Sites) == 0 || orders.Sites[0].Cancel {
		return nil, nil
	}
	op := contract.OperationRef{Rollout: orders.Sites[0].Rollout, ID: orders.Sites[0].ID}
	roster, err := r.roster(ctx, wire.RosterRef{Rollout: op.Rollout, ID: op.RosterID()})
	sites := make(map[string]rollout.Site, len(roster.Sites))
	for _, site := range roster.Sites {
		sites[site.Name] = site
	}
	return sites, err
}
