package activities

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	parallelCalls = 16
	// bulkSize is the most units that are told at once. More become a backlog.
	bulkSize = 50
	// backlogBatch is how many units of a backlog are told together. At most two batches are at
	// work, so Temporal's queues stay short, and whatever else comes up is served at once.
	backlogBatch = 20
	// batchTimeout is how long a unit may hold up the rest of a backlog.
	batchTimeout = 20 * time.Second
	headStart    = 5 * time.Second
)

// Repos are the activities of repositories.
type Repos struct{ *Environment }

// Fetch updates the mirror and pins its head.
func (r *Repos) Fetch(ctx context.Context, name string) (fetched wire.Fetched, err error) {
	defer keepAlive(ctx)()
	repo, err := r.repo(name)
	if err != nil {
		return fetched, err
	}
	var reloading errgroup.Group
	reloading.Go(func() (err error) {
		fetched.Reference, err = r.Reference.Reload()
		return err
	})
	head, err := repo.Fetch(ctx)
	err = cmp.Or(reloading.Wait(), err)
	if running, ok := r.catchingUp.Load(name); ok && err == nil {
		running.(func(string))(head)
	}
	fetched.Head, fetched.Poll = head, repo.Poll
	return fetched, err
}

// Dispatch signals each changed unit, and starts those that are not running. Of a large change it
// tells only the sites that a trailer names.
func (r *Repos) Dispatch(ctx context.Context, d wire.Dispatch) (result wire.Dispatched, err error) {
	defer keepAlive(ctx)()
	repo, err := r.repo(d.Repo)
	if err != nil {
		return result, err
	}
	surveyed := sync.OnceValue(func() survey { return r.survey(ctx) })
	if d.Audit && d.Head == d.Base {
		// No backlog can make the lists useless, so they are read while the catalog loads.
		go surveyed()
	}
	plan, due, err := changes(ctx, repo, d)
	if err != nil {
		return result, err
	}
	result = wire.Dispatched{Witnesses: plan.Witnesses, Units: plan.Units}
	result.Unreadable, result.Warnings = contract.ListedProblems(plan.Unreadable), contract.ListedProblems(plan.Warnings)
	if err := r.followFreezes(ctx, repo, d, &result); err != nil {
		return result, err
	}
	if err := r.tellRolloutFiles(ctx, repo, d, &result); err != nil {
		return result, err
	}
	if len(due) > bulkSize {
		result.Backlog, due = len(due), dispatch.Due{}
	} else if d.Audit || plan.Lost {
		audited := maps.Clone(due)
		again, err := r.audit(ctx, d.Repo, plan, surveyed(), audited)
		if err != nil {
			return result, err
		}
		result.AuditAgain = result.AuditAgain || again
		if len(audited) > bulkSize {
			result.Backlog = len(audited) - len(due)
		} else {
			due = audited
		}
	}
	trailers, err := repo.Trailers(ctx, d.Base, plan)
	if err != nil {
		return result, err
	}
	for site, trailer := range trailers.Confirmed {
		revision := dispatch.RevisionOf(plan, site)
		revision.Trailer = &trailer
		due[site] = revision
	}
	if err := r.tell(ctx, due, d.At); err != nil {
		return result, err
	}
	result.Refused, err = r.refuse(ctx, trailers.Refused)
	if changed := len(due) + result.Backlog; d.Head != d.Base || changed > 0 {
		log := r.Log.With(zap.String("repo", d.Repo), zap.String("commit", d.Head))
		log.Info("synced", zap.Int("units", result.Units), zap.Int("changed", changed), zap.Int("unreadable", len(plan.Unreadable)))
		for _, problem := range slices.Concat(result.Unreadable, result.Refused, result.Warnings) {
			log.Warn("problem in Git", zap.Stringer("problem", problem))
		}
	}
	return result, err
}

// CatchUp tells every unit that does not have what the head says of it, as fast as they act on it.
func (r *Repos) CatchUp(ctx context.Context, d wire.Dispatch) error {
	progress := startHeartbeat(ctx)
	defer progress.stop()
	// If another worker fetches a newer commit, only the answer to a heartbeat says so.
	go progress.beatEvery(time.Second / 2)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.catchingUp.Store(d.Repo, func(fetched string) {
		if fetched != d.Head {
			stop(errOvertaken)
		}
	})
	err := r.catchUp(ctx, d)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errOvertaken) {
		return cause
	}
	return err
}

var errOvertaken = temporal.NewNonRetryableApplicationError("a newer commit goes first", "Overtaken", nil)

func (r *Repos) catchUp(ctx context.Context, d wire.Dispatch) error {
	repo, err := r.repo(d.Repo)
	if err != nil {
		return err
	}
	plan, err := repo.Plan(ctx, d.Head, d.Witnesses)
	if err != nil {
		return err
	}
	due := dispatch.Due{}
	if _, err := r.audit(ctx, d.Repo, plan, r.survey(ctx), due); err != nil {
		return err
	}
	return r.tell(ctx, due, d.At)
}

// changes returns the head's plan, and the revisions in it that differ from the base's.
func changes(ctx context.Context, repo Repo, d wire.Dispatch) (*gitrepo.Plan, dispatch.Due, error) {
	earlier, before := d.Witnesses, &gitrepo.Plan{}
	if d.Base != "" {
		earlier = append(slices.Clone(earlier), d.Base)
		if plan, err := repo.Plan(ctx, d.Base, d.Witnesses); err == nil {
			before = plan
		} else if !errors.Is(err, git.ErrUnknownCommit) {
			return nil, nil, err
		}
	}
	plan, err := repo.Plan(ctx, d.Head, earlier)
	if err != nil {
		return nil, nil, err
	}
	return plan, dispatch.Changed(before, plan), nil
}

func (r *Repos) tell(ctx context.Context, due dispatch.Due, at time.Time) error {
	ids := dispatch.InOrder(due)
	if others := slices.IndexFunc(ids, func(id contract.UnitID) bool { return id.Kind != contract.KindResources }); others > 0 {
		if err := r.tellInBatches(ctx, ids[:others], due, at); err != nil {
			return err
		}
		// This only spares the other units an apply that would find something missing.
		r.awaitAnswers(ctx, ids[:others], headStart)
		ids = ids[others:]
	}
	return r.tellInBatches(ctx, ids, due, at)
}

// awaitAnswers waits, for a while, until the units have acted on what they were told.
func (r *Repos) awaitAnswers(ctx context.Context, ids []contract.UnitID, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, id := range ids {
		if _, err := askUntil(ctx, r.Environment, r.Self.UnitWorkflowID(id), dispatch.HasAnswered); err != nil {
			return
		}
	}
}

func (r *Repos) tellInBatches(ctx context.Context, ids []contract.UnitID, due dispatch.Due, at time.Time) error {
	for next := 0; next < len(ids); next += backlogBatch {
		if last := next - backlogBatch - 1; last >= 0 && len(due) > bulkSize {
			r.awaitAnswers(ctx, ids[last:last+1], batchTimeout)
		}
		// A signal that is cut off may still arrive, and after one of a newer commit.
		whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), batchTimeout)
		var group errgroup.Group
		for _, id := range ids[next:min(next+backlogBatch, len(ids))] {
			revision := due[id]
			revision.At, revision.Hub = at, r.Self
			group.Go(func() error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				return r.signalWithStart(whole, id.Kind, r.Self.UnitWorkflowID(id), contract.SignalRevision, revision)
			})
		}
		err := group.Wait()
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// refuse shows each site why the trailer that names it did not count.
func (r *Repos) refuse(ctx context.Context, refused map[contract.UnitID]string) (problems []contract.Problem, err error) {
	for _, site := range dispatch.InOrder(refused) {
		problems = append(problems, contract.Problem{Cause: refused[site], Fix: "confirm with `ztpflow site deprovision` instead"})
		refusal := contract.Refusal{Command: contract.CommandDeprovision, Reason: refused[site]}
		err := r.Temporal.SignalWorkflow(ctx, site.String(), "", contract.SignalRefused, refusal)
		// A trailer can hold any text, and most texts name no workflow.
		if _, invalid := errors.AsType[*serviceerror.InvalidArgument](err); err != nil && !invalid && !visibility.IsNotFound(err) {
			return nil, err
		}
	}
	return contract.ListedProblems(problems), nil
}
