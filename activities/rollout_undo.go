package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// commitsBack bounds the search for a policy's earlier content.
const commitsBack = 200

// undoQuery gives an undo the pace of the rollout that it undoes.
func (e *Environment) undoQuery(ctx context.Context, request contract.RolloutRequest, silent silence) (shareQuery, error) {
	undone, err := e.findRoster(ctx, wire.RosterRef{Rollout: request.Undo}, silent)
	if err == nil && undone.ID == "" {
		err = unlessSilent(silent, "the hub knows of no rollout named "+request.Undo+" to undo; `ztpflow rollout list` has the names")
	}
	return shareQuery{Request: rollout.Undo{Pace: undone.Pace}.Complete(request), Undoes: undone.Ref(request.Undo)}, err
}

// completeUndo gives it the sites and the policies that the hubs have found.
func completeUndo(
	request contract.RolloutRequest, shares []Reply[share], silent silence,
) (contract.RolloutRequest, *contract.RolloutUndo, error) {
	undo, why := &contract.RolloutUndo{Rollout: request.Undo}, ""
	for _, reply := range shares {
		s := reply.Answer
		for _, site := range s.Sites {
			request.Sites = append(request.Sites, site.Name)
		}
		for _, name := range s.Policies {
			request.Policies = kube.AppendNew(request.Policies, name)
		}
		if undo.Commit = cmp.Or(undo.Commit, s.Commit); why == "" || len(s.Sites) > 0 {
			why = s.Idle
		}
	}
	if len(request.Policies) == 0 {
		return request, nil, unlessSilent(silent, why)
	}
	for _, canary := range request.Canaries {
		if !slices.Contains(request.Sites, canary) {
			return request, nil, unlessSilent(silent, "the rollout "+request.Undo+" enforced nothing on "+canary+"; choose another canary")
		}
	}
	return request, undo, nil
}

// planUndo goes by the histories of the hub's sites, which outlast the rollout's workflow. idle says why nothing can be undone, if so.
func (e *Environment) planUndo(
	ctx context.Context, undone wire.RosterRef, elsewhere func(site string) bool,
) (undo rollout.Undo, idle string, err error) {
	name := undone.Rollout
	roster, err := e.ownRoster(ctx, undone)
	if err == nil && roster.ID == "" {
		roster, err = (&Rollouts{Environment: e}).roster(ctx, undone)
	}
	if err != nil {
		return undo, "", err
	}
	roster.Sites = slices.DeleteFunc(slices.Clone(roster.Sites), func(site rollout.Site) bool { return elsewhere(site.Name) })
	replaced, enforced := make([][]rollout.Replaced, len(roster.Sites)), make([]bool, len(roster.Sites))
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, site := range roster.Sites {
		group.Go(func() error {
			history, err := store.History(reading, e.Hub, contract.Site(site.Name))
			replaced[i], enforced[i] = rollout.ReplacedBy(history.Events, name, roster.ID)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return undo, "", err
	}
	var names []string
	for _, one := range slices.Concat(replaced...) {
		if !slices.Contains(names, one.After.Policy) {
			names = append(names, one.After.Policy)
		}
	}
	now, err := e.pinNow(ctx, names, true)
	if err != nil {
		return undo, "", err
	}
	had, earlier := map[string][]contract.PinnedPolicy{}, map[string]contract.PinnedPolicy{}
	for i, site := range roster.Sites {
		if enforced[i] {
			if had[site.Name], err = e.hadBefore(ctx, replaced[i], now, earlier); err != nil {
				return undo, "", err
			}
		}
	}
	if undo, err = rollout.PlanUndo(name, had, now); err != nil {
		idle = err.Error()
	}
	return undo, idle, nil
}

// hadBefore asks Git where a site's history does not tell. earlier keeps the answers, by the content that came after.
func (e *Environment) hadBefore(
	ctx context.Context, replaced []rollout.Replaced, now contract.Pin, earlier map[string]contract.PinnedPolicy,
) (had []contract.PinnedPolicy, err error) {
	for _, one := range replaced {
		if one.Before.Content == "" {
			if _, asked := earlier[one.After.Content]; !asked {
				if earlier[one.After.Content], err = e.earlierInGit(ctx, now.Of(one.After.Policy).Repo, one.After); err != nil {
					return nil, err
				}
			}
			one.Before = earlier[one.After.Content]
		}
		if one.Before.Content != "" {
			had = append(had, one.Before)
		}
	}
	return had, nil
}

// earlierInGit returns the last other content that a policy had, which is zero if there is none.
func (e *Environment) earlierInGit(
	ctx context.Context, repoName string, after contract.PinnedPolicy,
) (none contract.PinnedPolicy, _ error) {
	repo, known := e.Repos[repoName]
	commit := after.Commit
	for i := 0; known && i < commitsBack; i++ {
		if commit = repo.Parent(commit); commit == "" {
			break
		}
		then, err := repo.Catalog(ctx, commit)
		if errors.Is(err, git.ErrUnknownCommit) {
			break
		} else if err != nil {
			return none, err
		}
		for _, object := range then.BoundPolicies(policy.Named([]string{after.Policy})) {
			if before := policy.PinOf(object.Unstructured); before.Content != after.Content {
				before.Commit = commit
				return before, nil
			}
		}
	}
	return none, nil
}
