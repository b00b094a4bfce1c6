package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// ErrForbidden is the kind of error of a caller who lacks a role.
var ErrForbidden = errors.New("forbidden")

// Guarded is a Client that holds the caller of each call to their roles. It has what the pages read, and all whose role
// depends on the request. The API itself checks a route that is about one site or rollout, and lists narrow themselves.
type Guarded struct{ *Client }

// CheckUnit fails unless the caller has a role on a unit. It goes by the unit's memo, and so needs neither a worker nor the hub.
func (g Guarded) CheckUnit(ctx context.Context, unit contract.UnitID, role contract.Role) error {
	reach, known := auth.ReachOf(ctx, role), contract.Summary{}
	if !reach.Everywhere && reach.Anywhere() && unit.Kind == contract.KindSite {
		if err := checkUnit(unit); err != nil {
			return err
		}
		run, err := visibility.Latest(ctx, g.temporal, unit.String())
		if err != nil {
			return err
		} else if run == nil {
			return Errorf(ErrNotFound, "%s does not exist", unit)
		}
		visibility.Memo(run.GetMemo(), contract.MemoStatus, &known)
	}
	if !reach.Has(known) {
		return Errorf(ErrForbidden, "%s", reach.Lacking(fmt.Sprintf("%.200s", unit)))
	}
	return nil
}

func viewing[T any](ctx context.Context, g Guarded, unit contract.UnitID, read func() (T, error)) (none T, err error) {
	if err := g.CheckUnit(ctx, unit, contract.RoleView); err != nil {
		return none, err
	}
	return read()
}

// Get is that of the Client, as are all the methods below.
func (g Guarded) Get(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	return viewing(ctx, g, unit, func() (contract.Status, error) { return g.Client.Get(ctx, unit) })
}

func (g Guarded) History(ctx context.Context, site string) (contract.History, error) {
	return viewing(ctx, g, contract.Site(site), func() (contract.History, error) { return g.Client.History(ctx, site) })
}

func (g Guarded) Policies(ctx context.Context, site string) ([]contract.PolicyState, error) {
	return viewing(ctx, g, contract.Site(site), func() ([]contract.PolicyState, error) { return g.Client.Policies(ctx, site) })
}

func (g Guarded) Preview(ctx context.Context, unit contract.UnitID, mode contract.Mode) (contract.Preview, error) {
	return viewing(ctx, g, unit, func() (contract.Preview, error) { return g.Client.Preview(ctx, unit, mode) })
}

func (g Guarded) GetUpgrade(ctx context.Context, site string) (contract.UpgradeStatus, error) {
	return viewing(ctx, g, contract.Site(site), func() (contract.UpgradeStatus, error) { return g.Client.GetUpgrade(ctx, site) })
}

// sitesWith returns the test of whether the caller has a role on a site.
func (g Guarded) sitesWith(ctx context.Context, role contract.Role) (func(site string) bool, error) {
	reach := auth.ReachOf(ctx, role)
	if reach.Everywhere {
		return func(string) bool { return true }, nil
	}
	sites, err := g.List(ctx, Filter{Kind: contract.KindSite})
	own := map[string]bool{}
	for _, site := range sites {
		own[site.Name] = reach.Has(site)
	}
	return func(site string) bool { return own[site] }, err
}

func (g Guarded) ListUpgrades(ctx context.Context) ([]contract.UpgradeSummary, error) {
	own, err := g.sitesWith(ctx, contract.RoleView)
	if err != nil {
		return nil, err
	}
	upgrades, err := g.Client.ListUpgrades(ctx)
	return slices.DeleteFunc(upgrades, func(u contract.UpgradeSummary) bool { return !own(u.Site) }), err
}

// roleToUpgrade is the strongest for a request that has a cluster skip its own checks and the release's signature.
func roleToUpgrade(request *contract.UpgradeRequest) contract.Role {
	if request != nil && request.Force {
		return contract.RoleDeprovision
	}
	return contract.RoleOperate
}

func (g Guarded) StartUpgrade(ctx context.Context, site string, request contract.UpgradeRequest) (contract.UpgradeStatus, error) {
	if err := g.CheckUnit(ctx, contract.Site(site), roleToUpgrade(&request)); err != nil {
		return contract.UpgradeStatus{}, err
	}
	return g.Client.StartUpgrade(ctx, site, request)
}

func (g Guarded) Repo(ctx context.Context, repo string) (contract.RepoStatus, error) {
	status, err := g.Client.Repo(ctx, repo)
	return ownPartOf(ctx, status), err
}

// ownPartOf leaves the problems out for a caller who may view only some sites. Their own sites show theirs.
func ownPartOf(ctx context.Context, status contract.RepoStatus) contract.RepoStatus {
	if !auth.ReachOf(ctx, contract.RoleView).Everywhere {
		status.Problems = nil
	}
	return status
}

func (g Guarded) Sync(ctx context.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	result, err := g.Client.Sync(ctx, request)
	if err != nil || auth.ReachOf(ctx, contract.RoleView).Everywhere {
		return result, err
	}
	own, err := g.sitesWith(ctx, contract.RoleView)
	unlisted := result.NotTakenCount - len(result.NotTaken)
	result.NotTaken = slices.DeleteFunc(result.NotTaken, func(u contract.NotTaken) bool {
		return u.Kind != contract.KindSite || !own(u.Name)
	})
	result.Problems, result.NotTakenCount = nil, len(result.NotTaken)+unlisted
	return result, err
}

func (g Guarded) Freezes(ctx context.Context) (contract.Freezes, error) {
	return g.ownFreezes(ctx)(g.Client.Freezes(ctx))
}

// ownFreezes leaves out what names other sites.
func (g Guarded) ownFreezes(ctx context.Context) func(contract.Freezes, error) (contract.Freezes, error) {
	return func(all contract.Freezes, err error) (contract.Freezes, error) {
		if err != nil || auth.ReachOf(ctx, contract.RoleView).Everywhere {
			return all, err
		}
		own, err := g.sitesWith(ctx, contract.RoleView)
		all.Overrides = slices.DeleteFunc(all.Overrides, func(o contract.FreezeOverride) bool { return !own(o.Site) })
		all.Events = slices.DeleteFunc(all.Events, func(e contract.Event) bool { return e.By != auth.CallerOf(ctx).Name })
		return all, err
	}
}

// Freeze holds only the sites that the caller may operate.
func (g Guarded) Freeze(ctx context.Context, request contract.FreezeRequest) (contract.Freezes, error) {
	if reach := auth.ReachOf(ctx, contract.RoleOperate); !reach.Everywhere {
		if request.Selectors = reach.Narrow(request.Selectors); len(request.Selectors) == 0 {
			request.Selectors = reach.Selectors
		}
		if err := g.checkFreeze(ctx, reach, request.Name); err != nil {
			return contract.Freezes{}, err
		}
	}
	return g.ownFreezes(ctx)(g.Client.Freeze(ctx, request))
}

func (g Guarded) EndFreeze(ctx context.Context, name string, request contract.FreezeRequest) (contract.Freezes, error) {
	if reach := auth.ReachOf(ctx, contract.RoleOperate); !reach.Everywhere {
		if err := g.checkFreeze(ctx, reach, name); err != nil {
			return contract.Freezes{}, err
		}
	}
	return g.ownFreezes(ctx)(g.Client.EndFreeze(ctx, name, request))
}

func (g Guarded) OverrideFreeze(ctx context.Context, site string, request contract.FreezeRequest) (contract.Freezes, error) {
	return g.ownFreezes(ctx)(g.Client.OverrideFreeze(ctx, site, request))
}

// checkFreeze fails for a freeze that somebody else has started, even if it holds only the caller's sites.
func (g Guarded) checkFreeze(ctx context.Context, reach auth.Reach, name string) error {
	all, err := g.Client.Freezes(ctx)
	for _, freeze := range all.Freezes {
		if freeze.Name == name && !isBy(ctx, freeze.By) {
			return Errorf(ErrForbidden, "%s", reach.Lacking("the whole fleet, since somebody else has started that freeze"))
		}
	}
	return err
}

// isBy reports whether a recorded name is the caller's. Without an approval key even the API's word is self-declared.
func isBy(ctx context.Context, by string) bool {
	name := auth.CallerOf(ctx).Name
	return name != "" && (by == name || by == name+contract.SelfDeclaredMark)
}
