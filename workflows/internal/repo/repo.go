// Package repo is the life of a Git repository: it follows the branch, and tells the units what each commit changes.
package repo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const (
	auditInterval = 30 * time.Minute
	defaultPoll   = time.Minute
)

type repo struct {
	wire.RepoState
	inbox   flow.Inbox
	backoff flow.Backoff
	backlog *backlogRun
}

// Life works from the state of Git, so a lost or repeated webhook changes only when a unit is told.
func Life(ctx workflow.Context, carried *wire.RepoState) error {
	r := &repo{}
	if carried != nil {
		r.RepoState = *carried
	}
	if err := r.setup(ctx); err != nil {
		return err
	}
	for !flow.HistoryIsLong(ctx) {
		if r.sync(ctx); ctx.Err() != nil {
			return ctx.Err()
		}
		if err := r.awaitRequest(ctx); err != nil {
			return err
		}
	}
	if err := r.stopCatchingUp(ctx); err != nil {
		return err
	}
	if err := r.inbox.Settle(ctx); err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, contract.WorkflowRepo, &r.RepoState)
}

func (r *repo) setup(ctx workflow.Context) error {
	r.Status.Name = strings.TrimPrefix(contract.WithoutHub(workflow.GetInfo(ctx).WorkflowExecution.ID), contract.RepoWorkflowID(""))
	const description = "Look at Git now. No payload."
	request := func() { r.Requested++ }
	// Whatever a signal's payload is, it can only mean "look now".
	r.inbox.Refuse = func(string, error) { request() }
	flow.Listen(ctx, &r.inbox, contract.SignalSync, description, func(struct{}) { request() })
	flow.Listen(ctx, &r.inbox, contract.SignalAudit, "Compare Git with every workflow and with the hub. No payload.", func(struct{}) {
		r.auditNext()
		request()
	})
	return cmp.Or(
		workflow.SetUpdateHandlerWithOptions(ctx, contract.SignalSync, func(workflow.Context) (int64, error) {
			request()
			return r.Requested, nil
		}, workflow.UpdateHandlerOptions{Description: description}),
		workflow.SetQueryHandler(ctx, contract.QueryStatus, func() (contract.RepoStatus, error) { return r.Status, nil }),
		workflow.UpsertTypedSearchAttributes(ctx,
			temporal.NewSearchAttributeKeyKeyword(contract.AttrKind).ValueSet(string(contract.KindRepo)),
			temporal.NewSearchAttributeKeyKeyword(contract.AttrRepo).ValueSet(r.Status.Name)),
	)
}

// sync serves every request that has arrived so far with one look at Git.
func (r *repo) sync(ctx workflow.Context) {
	r.inbox.Drain()
	serving := r.Requested
	var err error
	for _, step := range []func(workflow.Context) error{r.takeCatchUp, r.fetch, r.dispatch} {
		if err = step(ctx); err != nil {
			break
		}
	}
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
		r.Status.Error, r.Status.SyncedAt, r.backoff = "", workflow.Now(ctx), flow.Backoff{}
		r.catchUp(ctx)
	case flow.CauseOf(err) != r.Status.Error:
		r.Status.Error = flow.CauseOf(err)
		workflow.GetLogger(ctx).Warn("sync failed", "repo", r.Status.Name, "error", r.Status.Error)
	}
	r.Status.Served = serving
	showDetails(ctx, r.Status)
}

// auditNext has the next sync audit, whether or not Git has changed.
func (r *repo) auditNext() { r.NextAudit = time.Time{} }

func (r *repo) fetch(ctx workflow.Context) error {
	var fetched wire.Fetched
	ctx = flow.AsWork(ctx, "Fetch the branch")
	if err := workflow.ExecuteActivity(ctx, flow.Repos.Fetch, r.Status.Name).Get(ctx, &fetched); err != nil {
		return err
	}
	if fetched.Reference != r.Fetched.Reference {
		r.auditNext()
	}
	moved := fetched.Head != r.Fetched.Head
	r.Fetched, r.Status.Head = fetched, fetched.Head
	if !moved {
		return nil
	}
	return workflow.UpsertMemo(ctx, map[string]any{wire.MemoHead: fetched.Head})
}

// dispatch advances the base only once every changed unit has been told, or is part of the backlog.
func (r *repo) dispatch(ctx workflow.Context) error {
	if r.Fetched.Head != r.Status.Commit {
		if err := r.stopCatchingUp(ctx); err != nil {
			return err
		}
	}
	now := workflow.Now(ctx)
	request := wire.Dispatch{
		Repo: r.Status.Name, Base: r.Status.Commit, Witnesses: r.Witnesses, Head: r.Fetched.Head, At: now,
		Audit: !now.Before(r.NextAudit) && r.Status.Backlog == 0,
	}
	if request.Head == request.Base && !request.Audit {
		return nil
	}
	summary := fmt.Sprintf("Tell the units that commit %.10s changes", request.Head)
	var result wire.Dispatched
	if err := workflow.ExecuteActivity(flow.AsWork(ctx, summary), flow.Repos.Dispatch, request).Get(ctx, &result); err != nil {
		// Some units may have been told of a head that the next comparison will not cover.
		r.auditNext()
		return err
	}
	if request.Head != request.Base {
		r.Refused = result.Refused
	}
	if result.AuditAgain {
		r.auditNext()
	} else if request.Audit {
		r.NextAudit = now.Add(auditInterval)
	}
	r.Status.Backlog = max(r.Status.Backlog, result.Backlog)
	r.Witnesses, r.Status.Commit, r.Status.Units = result.Witnesses, request.Head, result.Units
	r.Status.Problems = contract.Listed(slices.Concat(result.Unreadable, r.Refused, result.Warnings))
	return nil
}

// awaitRequest waits for a request, or for the time to poll.
func (r *repo) awaitRequest(ctx workflow.Context) error {
	pause := cmp.Or(r.Fetched.Poll, defaultPoll)
	if r.Status.Error != "" {
		pause = r.backoff.Next("sync", pause)
	}
	requested := func() bool { return r.inbox.Pending() || r.Requested > r.Status.Served || r.backlog.ended() }
	if requested() {
		return nil
	}
	return r.inbox.Wait(ctx, workflow.Now(ctx).Add(pause), requested)
}

func showDetails(ctx workflow.Context, s contract.RepoStatus) {
	var page flow.Details
	page.Add(s.Commit != "", "At commit %.10s, which defines %s units. Last synced %s.", s.Commit, s.Units, s.SyncedAt)
	page.Add(s.Backlog > 0, "About %s units have not received it, and get it a few at a time.", s.Backlog)
	page.Add(s.Error != "", "**The last sync failed:** %s", s.Error)
	for _, problem := range s.Problems {
		page.Add(true, "**Problem.** %s", problem)
	}
	workflow.SetCurrentDetails(ctx, page.String())
}

// backlogRun is the telling of a backlog, which goes on beside the repository's other work.
type backlogRun struct {
	done   workflow.Future
	cancel workflow.CancelFunc
}

func (c *backlogRun) ended() bool { return c != nil && c.done.IsReady() }

// catchUp starts to tell the units that a large commit left untold. It goes by what each unit
// has, and not by a list, so it can be stopped for any new commit and started again.
func (r *repo) catchUp(ctx workflow.Context) {
	if r.Status.Backlog == 0 || r.backlog != nil {
		return
	}
	summary := fmt.Sprintf("Send commit %.10s to about %d units, a few at a time", r.Status.Commit, r.Status.Backlog)
	options := workflow.GetActivityOptions(flow.AsWait(ctx, summary))
	options.WaitForCancellation = true
	ctx, cancel := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	r.backlog = &backlogRun{workflow.ExecuteActivity(ctx, flow.Repos.CatchUp, wire.Dispatch{
		Repo: r.Status.Name, Witnesses: r.Witnesses, Head: r.Status.Commit, At: workflow.Now(ctx),
	}), cancel}
}

// stopCatchingUp waits for the cancellation: a late signal-with-start would restart a workflow that has ended.
func (r *repo) stopCatchingUp(ctx workflow.Context) error {
	if r.backlog == nil {
		return nil
	}
	r.backlog.cancel()
	if err := workflow.Await(ctx, r.backlog.ended); err != nil {
		return err
	}
	// One that was cut short, or failed, is started again.
	_ = r.takeCatchUp(ctx)
	return nil
}

func (r *repo) takeCatchUp(ctx workflow.Context) error {
	if !r.backlog.ended() {
		return nil
	}
	err := r.backlog.done.Get(ctx, nil)
	if r.backlog = nil; err == nil {
		// It went by the visibility store, which lags, so an audit follows soon.
		r.Status.Backlog, r.NextAudit = 0, workflow.Now(ctx).Add(defaultPoll)
	}
	return err
}
