package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

// CheckRollout fails unless the caller has a role on every site of a rollout: the one with that id, or with none the latest.
func (g Guarded) CheckRollout(ctx context.Context, name, run string, role contract.Role) error {
	reach := auth.ReachOf(ctx, role)
	if reach.Everywhere {
		return nil
	}
	own, err := g.sitesWith(ctx, role)
	if err != nil {
		return err
	}
	status, err := g.Client.GetRollout(ctx, name)
	if run != "" {
		var found rolloutRun
		found, err = g.findRollout(ctx, name, run)
		status = found.RolloutStatus
	}
	if err != nil {
		return err
	}
	if whole, err := g.isWhollyOf(ctx, status, own); whole || err != nil {
		return err
	}
	return Errorf(ErrForbidden, "%s", reach.Lacking(fmt.Sprintf("every site of the rollout %.100s", name)))
}

// isWhollyOf goes by who has started a rollout that has no sites, or none yet.
func (g Guarded) isWhollyOf(ctx context.Context, status contract.RolloutStatus, own func(string) bool) (bool, error) {
	if status.Total == 0 {
		return isBy(ctx, status.By), nil
	}
	// This spares reading the sites of most rollouts that are somebody else's.
	if slices.ContainsFunc(status.Active, func(site string) bool { return !own(site) }) {
		return false, nil
	}
	sites, err := g.Client.ReportRolloutRun(ctx, status.Name, status.Run)
	return len(sites) > 0 && !slices.ContainsFunc(sites, func(site contract.RolloutSite) bool { return !own(site.Name) }), err
}

func (g Guarded) ownRollouts(ctx context.Context, all []contract.RolloutStatus) ([]contract.RolloutStatus, error) {
	if auth.ReachOf(ctx, contract.RoleView).Everywhere {
		return all, nil
	}
	own, err := g.sitesWith(ctx, contract.RoleView)
	kept := []contract.RolloutStatus{}
	for i := 0; err == nil && i < len(all); i++ {
		var whole bool
		if whole, err = g.isWhollyOf(ctx, all[i], own); whole {
			kept = append(kept, all[i])
		}
	}
	return kept, err
}

func (g Guarded) ListRollouts(ctx context.Context) ([]contract.RolloutStatus, error) {
	all, err := g.Client.ListRollouts(ctx)
	if err != nil {
		return nil, err
	}
	return g.ownRollouts(ctx, all)
}

func (g Guarded) RolloutRuns(ctx context.Context, name string) ([]contract.RolloutStatus, error) {
	all, err := g.Client.RolloutRuns(ctx, name)
	if err != nil {
		return nil, err
	}
	return g.ownRollouts(ctx, all)
}

func (g Guarded) GetRollout(ctx context.Context, name string) (contract.RolloutStatus, error) {
	if err := g.CheckRollout(ctx, name, "", contract.RoleView); err != nil {
		return contract.RolloutStatus{}, err
	}
	return g.Client.GetRollout(ctx, name)
}

func (g Guarded) ReportRollout(ctx context.Context, name string) ([]contract.RolloutSite, error) {
	return g.ReportRolloutRun(ctx, name, "")
}

func (g Guarded) ReportRolloutRun(ctx context.Context, name, run string) ([]contract.RolloutSite, error) {
	if err := g.CheckRollout(ctx, name, run, contract.RoleView); err != nil {
		return nil, err
	}
	return g.Client.ReportRolloutRun(ctx, name, run)
}

func (g Guarded) CommandRollout(ctx context.Context, rollout, name string, c contract.RolloutCommand) (contract.RolloutStatus, error) {
	if err := g.CheckRollout(ctx, rollout, "", contract.RoleOperate); err != nil {
		return contract.RolloutStatus{}, err
	}
	return g.Client.CommandRollout(ctx, rollout, name, c)
}

// PlanRollout shows the sites that the caller could start it on or, if there are none such, those that they may view.
func (g Guarded) PlanRollout(ctx context.Context, request contract.RolloutRequest) (_ contract.RolloutPlan, err error) {
	role := roleToStart(request)
	if !auth.ReachOf(ctx, role).Anywhere() {
		role = contract.RoleView
	}
	if request, err = g.narrow(ctx, request, role); err != nil {
		return contract.RolloutPlan{}, err
	}
	return g.Client.PlanRollout(ctx, request)
}

func (g Guarded) StartRollout(ctx context.Context, request contract.RolloutRequest) (_ contract.RolloutStatus, err error) {
	role := roleToStart(request)
	if request, err = g.narrow(ctx, request, role); err != nil {
		return contract.RolloutStatus{}, err
	}
	// Other rollouts may wait for one of that name.
	if err := g.CheckRollout(ctx, request.Name, "", contract.RoleOperate); err != nil && !errors.Is(err, ErrNotFound) {
		return contract.RolloutStatus{}, err
	}
	for _, marks := range []contract.ClusterMarks{request.OnStart, request.OnSuccess} {
		for _, key := range auth.DecidingLabels(auth.CallerOf(ctx)) {
			if slices.Contains(slices.AppendSeq(slices.Clone(marks.RemoveLabels), maps.Keys(marks.AddLabels)), key) {
				return contract.RolloutStatus{}, Errorf(ErrForbidden,
					"your roles depend on the label %s, so your rollouts cannot change it", key)
			}
		}
	}
	return g.Client.StartRollout(ctx, request)
}

func roleToStart(request contract.RolloutRequest) contract.Role {
	if request.Move != nil {
		return contract.RoleDeprovision
	}
	return roleToUpgrade(request.Upgrade)
}

// narrow makes a request's selectors match only the sites on which the caller has a role. A site that it names must be one.
func (g Guarded) narrow(ctx context.Context, request contract.RolloutRequest, role contract.Role) (contract.RolloutRequest, error) {
	reach := auth.ReachOf(ctx, role)
	if reach.Everywhere {
		return request, nil
	}
	if !reach.Anywhere() {
		return request, Errorf(ErrForbidden, "%s", reach.Lacking("the rollout's sites"))
	}
	// A selector that is wrong by itself, such as an empty one, must not become a valid one.
	if err := checkRollout(request); err != nil {
		return request, err
	}
	own, err := g.sitesWith(ctx, role)
	for _, site := range slices.Concat(request.Sites, request.Canaries) {
		if err == nil && !own(site) {
			err = Errorf(ErrForbidden, "%s", reach.Lacking(contract.Site(site).String()))
		}
	}
	if err == nil && request.Undo != "" {
		err = g.CheckRollout(ctx, request.Undo, "", role)
	}
	request.Selectors = reach.Narrow(request.Selectors)
	return request, err
}
