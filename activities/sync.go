package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

const (
	askInterval    = 100 * time.Millisecond
	slowSync       = 3 * time.Second
	unblockingTime = 30 * time.Second
)

var summaries = map[contract.Kind]string{
	contract.KindRepo:      "Follows a Git repository, and tells each unit when a commit changes it.",
	contract.KindSite:      "The life of one cluster: install, configure, and deprovision only when confirmed.",
	contract.KindPolicySet: "The life of one set of policies: apply, propagate and report compliance.",
	contract.KindResources: "The life of the plain objects under one folder.",
}

func startOptions(kind contract.Kind) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		TaskQueue: contract.TaskQueue, StaticSummary: summaries[kind],
		StaticDetails: "The current details say what it is waiting for. The query `status` has the same as JSON.",
	}
}

// StartRepo starts a repository's workflow unless it is running, and asks it for an audit.
func StartRepo(ctx context.Context, e *Environment, name string) error {
	_, err := e.Temporal.SignalWithStartWorkflow(ctx, contract.RepoWorkflowID(name), contract.SignalAudit, nil, startOptions(contract.KindRepo), contract.WorkflowRepo)
	if err != nil {
		return fmt.Errorf("start the workflow of repository %s: %w", name, err)
	}
	return nil
}

// Sync has a repository look at Git now, and reports what came of it.
func (r *Repos) Sync(ctx context.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	defer keepAlive(ctx)()
	result := contract.SyncResult{Repo: request.Repo}
	repo, err := r.repo(request.Repo)
	if err != nil {
		result.Error = err.Error()
		return result, nil
	}
	status, err := r.lookUnlessSilent(ctx, request.Repo, repo)
	if errors.Is(err, git.ErrSilent) {
		result.Error = err.Error()
		return result, nil
	} else if err != nil {
		return result, err
	}
	result.Commit, result.Units, result.Problems, result.Error = status.Commit, status.Units, status.Problems, status.Error
	if result.Error == "" && request.Revision != "" {
		if held, err := repo.Contains(ctx, status.Commit, request.Revision); err != nil {
			result.Error = err.Error()
		} else if !held {
			result.Error = fmt.Sprintf("the branch is at %.10s and does not hold revision %s; push it first", status.Commit, contract.Clip(request.Revision))
		}
	}
	if r.checkHub(ctx, &result); result.Error != "" || !request.Wait {
		return result, nil
	}
	if err := r.awaitUnits(ctx, repo, &result); err != nil {
		return result, err
	}
	// A unit that the hub has failed meanwhile counts as one that waits.
	if result.NotTakenCount > 0 {
		r.checkHub(ctx, &result)
	}
	return result, nil
}

// checkHub keeps a sync from succeeding while nothing of it can reach the hub.
func (r *Repos) checkHub(ctx context.Context, result *contract.SyncResult) {
	if outage := r.CheckHub(ctx); outage != nil {
		result.Outages, result.Error = []contract.Outage{*outage}, cmp.Or(result.Error, outage.String())
	}
}

// lookUnlessSilent spares the caller the fetches that are ahead of its own, each of which waits for a server that hangs.
func (r *Repos) lookUnlessSilent(ctx context.Context, name string, repo Repo) (contract.RepoStatus, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(slowSync, func() {
		if err := repo.Probe(ctx); errors.Is(err, git.ErrSilent) {
			cancel(err)
		}
	}).Stop()
	status, err := r.look(ctx, name)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, git.ErrSilent) {
		return status, cause
	}
	return status, err
}

// look returns the repository's status after a sync that began no earlier than this call.
func (r *Repos) look(ctx context.Context, name string) (status contract.RepoStatus, err error) {
	if err := StartRepo(ctx, r.Environment, name); err != nil {
		return status, err
	}
	update, err := r.Temporal.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID: contract.RepoWorkflowID(name), UpdateName: contract.SignalSync, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return status, err
	}
	var ticket int64
	if err := update.Get(ctx, &ticket); err != nil {
		return status, err
	}
	return askUntil(ctx, r.Environment, contract.RepoWorkflowID(name), func(s contract.RepoStatus) bool { return s.Served >= ticket && (s.Backlog == 0 || s.Error != "") })
}

func askUntil[T any](ctx context.Context, e *Environment, workflowID string, settled func(T) bool) (T, error) {
	for started := time.Now(); ; {
		status, err := query[T](ctx, e, workflowID)
		// A query waits its turn behind a busy worker's tasks, and may time out there.
		_, slow := errors.AsType[*serviceerror.DeadlineExceeded](err)
		if err == nil && settled(status) || err != nil && !slow && !errors.Is(err, context.DeadlineExceeded) {
			return status, err
		}
		if err := pause(ctx, nil, min(askInterval+time.Since(started)/10, time.Second)); err != nil {
			return status, err
		}
	}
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
	ask := map[contract.UnitID]bool{}
	for id, revision := range plan.Revisions {
		if unit := fleet[id]; unit.Digest != revision.Digest || unit.Stamp != revision.Stamp() || !plainlyFine(unit.Summary) {
			ask[id] = true
		}
	}
	for id, unit := range fleet {
		if _, defined := plan.Revisions[id]; !defined && unit.Repo == result.Repo && !unit.Removed {
			ask[id] = true
		}
	}
	reasons, err := r.askAll(ctx, sortedIDs(ask), result.Repo, false)
	if err == nil {
		// What one unit lacked, another may since have applied from the same commit.
		reasons, err = r.askAll(ctx, sortedIDs(reasons), result.Repo, true)
	}
	result.NotTaken, result.NotTakenCount = invalidFirst(reasons), len(reasons)
	return err
}

// invalidFirst keeps the cut of the list from hiding that the commit is at fault.
func invalidFirst(reasons map[contract.UnitID]contract.NotTaken) []contract.NotTaken {
	var invalid, waiting []contract.NotTaken
	for _, id := range sortedIDs(reasons) {
		if reason := reasons[id]; reason.Invalid {
			invalid = append(invalid, reason)
		} else {
			waiting = append(waiting, reason)
		}
	}
	return contract.Listed(append(invalid, waiting...))
}

func hasAnswered(s contract.Status) bool { return !s.Busy || s.Error != "" }

func plainlyFine(s contract.Summary) bool {
	return !s.Stale && !s.Paused && s.HeldBack == 0 && s.Phase == contract.Ready
}

func (r *Repos) askAll(ctx context.Context, ids []contract.UnitID, repo string, recheck bool) (map[contract.UnitID]contract.NotTaken, error) {
	var mu sync.Mutex
	reasons := map[contract.UnitID]contract.NotTaken{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls / 2)
	for _, id := range ids {
		group.Go(func() error {
			if recheck {
				r.awaitUnblocking(ctx, id)
			}
			status, err := askUntil(ctx, r.Environment, id.String(), hasAnswered)
			if reason := reasonNotTaken(status, repo); err == nil && reason.Reason != "" {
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
	// A failure here costs only the accuracy of one reason.
	_ = wait.PollUntilContextTimeout(ctx, 2*askInterval, unblockingTime, true, func(ctx context.Context) (bool, error) {
		run, err := visibility.Latest(ctx, r.Temporal, id.String())
		unit, ok := unitOf(run)
		if !ok || unit.Paused || unit.Watch == nil {
			return true, err
		}
		seen, err := watch.Observe(ctx, r.Hub, r.Hub, *unit.Watch)
		return !seen.NeedsChanged, err
	})
}

func reasonNotTaken(s contract.Status, repo string) contract.NotTaken {
	switch {
	case s.Repo != repo:
		return contract.NotTaken{Reason: "it belongs to repository " + s.Repo, Invalid: true}
	case s.Removed:
		return contract.NotTaken{}
	case s.Deprovision != nil:
		return contract.NotTaken{Reason: "it has been deprovisioned, and only `reprovision` applies it again"}
	case len(s.Problems) > 0:
		return contract.NotTaken{Reason: s.Problems[0].String(), Invalid: true}
	case s.Paused:
		return contract.NotTaken{Reason: "it is paused"}
	case s.Busy || s.Phase == contract.Blocked:
		return contract.NotTaken{Reason: s.Message}
	case len(s.Held) > 0:
		return contract.NotTaken{Reason: s.Held[0]}
	default:
		return contract.NotTaken{}
	}
}
