package activities

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/rollout"
)

// commitsBack bounds the search for a policy's earlier content.
const commitsBack = 200

// planUndo goes by the sites' histories, which outlast the rollout's workflow.
func (r *Rollouts) planUndo(ctx context.Context, name string) (rollout.Undo, error) {
	roster, err := store.LatestRoster(ctx, r.Hub, name)
	if err != nil {
		return rollout.Undo{}, err
	}
	if roster.ID == "" {
		return rollout.Undo{}, refusal("the hub knows of no rollout named " + name + " to undo; `ztpflow rollout list` has the names")
	}
	replaced, enforced := make([][]rollout.Replaced, len(roster.Sites)), make([]bool, len(roster.Sites))
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, site := range roster.Sites {
		group.Go(func() error {
			history, err := store.History(reading, r.Hub, contract.Site(site.Name))
			replaced[i], enforced[i] = rollout.ReplacedBy(history.Events, name, roster.ID)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return rollout.Undo{}, err
	}
	var names []string
	for _, one := range slices.Concat(replaced...) {
		if !slices.Contains(names, one.After.Policy) {
			names = append(names, one.After.Policy)
		}
	}
	now, err := r.pinNow(ctx, names, true)
	if err != nil {
		return rollout.Undo{}, err
	}
	had, earlier := map[string][]contract.PinnedPolicy{}, map[string]contract.PinnedPolicy{}
	for i, site := range roster.Sites {
		if enforced[i] {
			if had[site.Name], err = r.hadBefore(ctx, replaced[i], now, earlier); err != nil {
				return rollout.Undo{}, err
			}
		}
	}
	undo, err := rollout.PlanUndo(name, had, now)
	if undo.Pace = roster.Pace; err != nil {
		return undo, refusal(err.Error())
	}
	return undo, nil
}

// hadBefore asks Git where a site's history does not tell. earlier keeps the answers, by the content that came after.
func (r *Rollouts) hadBefore(
	ctx context.Context, replaced []rollout.Replaced, now contract.Pin, earlier map[string]contract.PinnedPolicy,
) (had []contract.PinnedPolicy, err error) {
	for _, one := range replaced {
		if one.Before.Content == "" {
			if _, asked := earlier[one.After.Content]; !asked {
				if earlier[one.After.Content], err = r.earlierInGit(ctx, now.Of(one.After.Policy).Repo, one.After); err != nil {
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
func (r *Rollouts) earlierInGit(ctx context.Context, repoName string, after contract.PinnedPolicy) (none contract.PinnedPolicy, _ error) {
	repo, known := r.Repos[repoName]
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
