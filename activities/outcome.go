package activities

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/join"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// Outcome waits until every unit has taken a repository's newest commit, or has said why not. It
// only asks, so unlike Sync it costs no fetch and no audit.
func (r *Repos) Outcome(ctx context.Context, name string) (contract.SyncResult, error) {
	defer keepAlive(ctx)()
	readers := r.Hubs.Where(func(hub contract.FleetHub) bool { return slices.Contains(hub.Repos, name) })
	var results []contract.SyncResult
	for _, reply := range askOutcome.AskEach(ctx, r.Hubs, readers, name) {
		if errors.As(reply.Err, new(*SilentHubError)) {
			reply.Answer = contract.SyncResult{Repo: name, Error: reply.Err.Error()}
		} else if reply.Err != nil {
			return contract.SyncResult{}, reply.Err
		}
		results = append(results, reply.Answer)
	}
	return join.Syncs(results), nil
}

var askOutcome = newQuestion("Outcome", time.Hour, func(e *Environment, ctx context.Context, name string) (contract.SyncResult, error) {
	return (&Repos{e}).outcome(ctx, name)
})

func (r *Repos) outcome(ctx context.Context, name string) (contract.SyncResult, error) {
	repo, err := r.repo(name)
	if err != nil {
		return contract.SyncResult{}, err
	}
	id := r.Self.RepoWorkflowID(name)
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
	dealtWith := func(s contract.RepoStatus) bool { return dispatch.HeadIsDealtWith(before, s) }
	status, err := askUntil(ctx, r.Environment, r.Self.RepoWorkflowID(before.Name), dealtWith)
	result := contract.SyncResult{Repo: status.Name, Commit: status.Head}
	if err != nil || status.Commit != status.Head {
		result.Error = status.Error
		return result, err
	}
	// While the hub is out every unit only waits, which would pass for success.
	for outage := r.CheckHub(ctx); outage != nil; outage = r.CheckHub(ctx) {
		if r.Hubs.Several() {
			return result, errors.New(outage.String())
		}
		if err := pause(ctx, nil, 2*time.Second); err != nil {
			return result, err
		}
	}
	result.Units, result.Problems = status.Units, status.Problems
	err = r.awaitUnits(ctx, repo, &result)
	return result, err
}

// awaitUnits asks every unit that its memo does not plainly show to be at the commit. It asks
// the workflows themselves, because the visibility store lags.
func (r *Repos) awaitUnits(ctx context.Context, repo Repo, result *contract.SyncResult) error {
	plan, err := repo.Plan(ctx, result.Commit, nil)
	if err != nil {
		return err
	}
	fleet, err := Fleet(ctx, r.Environment)
	if err != nil {
		return err
	}
	reasons, err := r.askAll(ctx, dispatch.Unconfirmed(result.Repo, plan, fleet), result.Repo, false)
	if err == nil {
		// What one unit lacked, another may since have applied from the same commit.
		reasons, err = r.askAll(ctx, dispatch.InOrder(reasons), result.Repo, true)
	}
	if err == nil {
		err = r.awaitRolloutFiles(ctx, repo, result.Commit, reasons)
	}
	result.NotTaken, result.NotTakenCount = dispatch.InvalidFirst(reasons), len(reasons)
	return err
}

func (r *Repos) askAll(ctx context.Context, ids []contract.UnitID, repo string, recheck bool) (dispatch.Reasons, error) {
	var mu sync.Mutex
	reasons := dispatch.Reasons{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls / 2)
	for _, id := range ids {
		group.Go(func() error {
			if recheck {
				r.awaitUnblocking(ctx, id)
			}
			status, err := askUntil(ctx, r.Environment, r.Self.UnitWorkflowID(id), dispatch.HasAnswered)
			reason := dispatch.ReasonNotTaken(status, repo)
			if dispatch.IsElsewhere(status, r.Self) {
				reason = dispatch.ReasonElsewhere(status)
			}
			if err == nil && reason.Reason != "" {
				mu.Lock()
				defer mu.Unlock()
				reason.UnitID, reason.Reason = id, contract.Clip(reason.Reason)
				reasons[id] = reason
			}
			return err
		})
	}
	return reasons, group.Wait()
}

// awaitUnblocking gives a unit time to notice that something it lacked has changed.
func (r *Repos) awaitUnblocking(ctx context.Context, id contract.UnitID) {
	began := time.Now()
	// A failure here costs only the accuracy of one reason.
	_ = wait.PollUntilContextTimeout(ctx, 2*askInterval, unblockingTime, true, func(ctx context.Context) (bool, error) {
		run, err := visibility.Latest(ctx, r.Temporal, r.Self.UnitWorkflowID(id))
		unit, ok := unitOf(run)
		if ok && !contract.HubOfQueue(run.GetTaskQueue()).Is(r.Self) {
			// The site's own hub syncs the same commit beside this one.
			return unit.Removed || unit.Stale || time.Since(began) > headStart, nil
		}
		if !ok || unit.Paused || unit.Watch == nil {
			return true, err
		}
		changed, err := watch.NeedsChanged(ctx, r.Hub, r.Hub, *unit.Watch)
		return !changed, err
	})
}
