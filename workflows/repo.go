package workflows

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
)

const (
	auditInterval = 30 * time.Minute
	defaultPoll   = time.Minute
)

// RepoState is what one run of a repository's workflow hands to the next.
type RepoState struct {
	Status contract.RepoStatus `json:"status"`
	// Requested is the ticket of the last request for a sync.
	Requested int64        `json:"requested"`
	Fetched   wire.Fetched `json:"fetched"`
	// Witnesses and Refused are from the dispatch of Status.Commit.
	Witnesses []string           `json:"witnesses,omitempty"`
	Refused   []contract.Problem `json:"refused,omitempty"`
	// NextAudit is zero when an audit is due now.
	NextAudit time.Time `json:"nextAudit,omitzero"`
}

type repo struct {
	RepoState
	inbox    inbox
	failure  failure
	catching *catchingUp
}

// Repo follows one Git repository, and tells each unit when a commit changes it. It works from
// the state of Git, so a lost or repeated webhook changes only when that happens.
func Repo(ctx workflow.Context, carried *RepoState) error {
	r := &repo{}
	if carried != nil {
		r.RepoState = *carried
	}
	if err := r.setup(ctx); err != nil {
		return err
	}
	for !historyIsLong(ctx) {
		if err := inOrder(ctx, r.sync, r.awaitReason); err != nil {
			return err
		}
	}
	if err := r.stopCatchingUp(ctx); err != nil {
		return err
	}
	if err := workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) }); err != nil {
		return err
	}
	r.inbox.drain()
	return workflow.NewContinueAsNewError(ctx, contract.WorkflowRepo, &r.RepoState)
}

func (r *repo) setup(ctx workflow.Context) error {
	r.Status.Name = strings.TrimPrefix(workflow.GetInfo(ctx).WorkflowExecution.ID, contract.RepoWorkflowID(""))
	const description = "Look at Git now. No payload."
	request := func() { r.Requested++ }
	// Whatever a signal's payload is, it can only mean "look now".
	r.inbox.refuse = func(string, error) { request() }
	listen(ctx, &r.inbox, contract.SignalSync, description, func(struct{}) { request() })
	listen(ctx, &r.inbox, contract.SignalAudit, "Compare Git with every workflow and with the hub. No payload.", func(struct{}) {
		r.NextAudit = time.Time{}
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
func (r *repo) sync(ctx workflow.Context) error {
	r.inbox.drain()
	serving := r.Requested
	err := inOrder(ctx, r.takeCatchUp, r.fetch, r.dispatch)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.Status.Served = serving; err != nil {
		if cause := causeOf(err); cause != r.Status.Error {
			r.Status.Error = cause
			workflow.GetLogger(ctx).Warn("sync failed", "repo", r.Status.Name, "error", cause)
		}
	} else {
		r.Status.Error, r.Status.SyncedAt, r.failure = "", workflow.Now(ctx), failure{}
	}
	if err == nil {
		r.catchUp(ctx)
	}
	workflow.SetCurrentDetails(ctx, describeRepo(r.Status))
	return nil
}

func (r *repo) fetch(ctx workflow.Context) error {
	var fetched wire.Fetched
	if err := workflow.ExecuteActivity(asWork(ctx, "Fetch the branch"), repos.Fetch, r.Status.Name).Get(ctx, &fetched); err != nil {
		return err
	}
	if fetched.Reference != r.Fetched.Reference {
		r.NextAudit = time.Time{}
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
	if err := workflow.ExecuteActivity(asWork(ctx, summary), repos.Dispatch, request).Get(ctx, &result); err != nil {
		// Some units may have been told of a head that the next comparison will not cover.
		r.NextAudit = time.Time{}
		return err
	}
	if request.Head != request.Base {
		r.Refused = result.Refused
	}
	if result.AuditAgain {
		r.NextAudit = time.Time{}
	} else if request.Audit {
		r.NextAudit = now.Add(auditInterval)
	}
	r.Status.Backlog = max(r.Status.Backlog, result.Backlog)
	r.Witnesses, r.Status.Commit, r.Status.Units = result.Witnesses, request.Head, result.Units
	r.Status.Problems = contract.Listed(slices.Concat(result.Unreadable, r.Refused, result.Warnings))
	return nil
}

// awaitReason waits for a request, or for the time to poll.
func (r *repo) awaitReason(ctx workflow.Context) error {
	pause := cmp.Or(r.Fetched.Poll, defaultPoll)
	if r.Status.Error != "" {
		pause = r.failure.next("sync", pause)
	}
	requested := func() bool { return r.inbox.pending() || r.Requested > r.Status.Served || r.catching.ended() }
	if requested() {
		return nil
	}
	timed, cancel := workflow.WithCancel(ctx)
	defer cancel()
	timer := workflow.NewTimerWithOptions(timed, pause, workflow.TimerOptions{Summary: "Until the next poll"})
	return workflow.Await(ctx, func() bool { return requested() || timer.IsReady() })
}

func describeRepo(s contract.RepoStatus) string {
	var paragraphs []string
	if s.Commit != "" {
		paragraphs = append(paragraphs, fmt.Sprintf("At commit %.10s, which defines %d units. Last synced %s.", s.Commit, s.Units, s.SyncedAt.UTC().Format(timeLayout)))
	}
	if s.Backlog > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("It is telling about %d units, a few at a time.", s.Backlog))
	}
	if s.Error != "" {
		paragraphs = append(paragraphs, "**The last sync failed:** "+markdown(s.Error))
	}
	for _, problem := range s.Problems {
		paragraphs = append(paragraphs, "**Problem.** "+markdown(problem.String()))
	}
	return strings.Join(paragraphs, "\n\n")
}
