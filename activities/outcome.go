package activities

import (
	"context"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// Outcome waits until every unit has taken a repository's newest commit, or has said why not. It
// only asks, so unlike Sync it costs no fetch and no audit.
func (r *Repos) Outcome(ctx context.Context, name string) (contract.SyncResult, error) {
	defer keepAlive(ctx)()
	repo, err := r.repo(name)
	if err != nil {
		return contract.SyncResult{}, err
	}
	id := contract.RepoWorkflowID(name)
	before, err := query[contract.RepoStatus](ctx, r.Environment, id)
	for err == nil {
		var result contract.SyncResult
		if result, err = r.outcomeAfter(ctx, repo, before); err != nil {
			break
		}
		// What the units said may be about a commit that came meanwhile.
		if before, err = query[contract.RepoStatus](ctx, r.Environment, id); err == nil && before.Head == result.Commit {
			return result, nil
		}
	}
	return contract.SyncResult{}, err
}

func (r *Repos) outcomeAfter(ctx context.Context, repo Repo, before contract.RepoStatus) (contract.SyncResult, error) {
	status, err := askUntil(ctx, r.Environment, contract.RepoWorkflowID(before.Name), func(s contract.RepoStatus) bool { return headIsDealtWith(before, s) })
	result := contract.SyncResult{Repo: status.Name, Commit: status.Head}
	if err != nil || status.Commit != status.Head {
		result.Error = status.Error
		return result, err
	}
	// While the hub is out every unit only waits, which would pass for success.
	for r.CheckHub(ctx) != nil {
		if err := pause(ctx, nil, 2*time.Second); err != nil {
			return result, err
		}
	}
	result.Units, result.Problems = status.Units, status.Problems
	err = r.awaitUnits(ctx, repo, &result)
	return result, err
}

// headIsDealtWith reports whether every unit has been told of the head, or a sync of it has failed.
func headIsDealtWith(before, now contract.RepoStatus) bool {
	if now.Commit == now.Head {
		return now.Backlog == 0
	}
	// The error of an earlier sync stays in the status until this one ends.
	return now.Error != "" && (now.Error != before.Error || now.Served > before.Served)
}
