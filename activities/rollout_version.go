package activities

import (
	"context"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/rollout"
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

// pinVersions gives each site of a rollout to the version in Git the one that it has there now. idle says so if none has any.
func (e *Environment) pinVersions(ctx context.Context, request contract.RolloutRequest, sites []rollout.Site) (idle string, _ error) {
	if !request.Upgrade.ToGit() || len(sites) == 0 {
		return "", nil
	}
	releases, err := e.releases(ctx)
	if err != nil {
		return "", err
	}
	for i := range sites {
		release, whyNot, err := releases.Of(ctx, sites[i].Name)
		if err != nil {
			return "", err
		}
		if sites[i].Version, sites[i].Image = release.Version, release.Image; release.Version == "" {
			sites[i].Skip = contract.ClipTo("have no version in Git: "+whyNot, 300)
		}
	}
	if !slices.ContainsFunc(sites, func(s rollout.Site) bool { return s.Version != "" }) {
		idle = "it would do nothing, since every site would be skipped; " + sites[0].Name + " is among those that " + sites[0].Skip
	}
	return idle, nil
}

// skipOutdated leaves alone each site whose version in Git is no longer the pinned one. A revert so stops an upgrade that has not begun.
func (e *Environment) skipOutdated(ctx context.Context, sites []rollout.Site) (err error) {
	var releases *ingit.Releases
	for i, site := range sites {
		if site.Version == "" || site.Skip != "" {
			continue
		}
		if releases == nil {
			if releases, err = e.releases(ctx); err != nil {
				return err
			}
		}
		now, _, err := releases.Of(ctx, site.Name)
		if err != nil {
			return err
		}
		if now.Version != site.Version || now.Image != site.Image {
			sites[i].Skip = "no longer have " + site.Version + " in Git"
		}
	}
	return nil
}
