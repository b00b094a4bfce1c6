package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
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

func (e *Environment) signalWithStart(ctx context.Context, kind contract.Kind, id, signal string, payload any) error {
	options := client.StartWorkflowOptions{
		TaskQueue: e.Self.TaskQueue(), StaticSummary: summaries[kind],
		StaticDetails: "The current details say what it is waiting for. The query `status` has the same as JSON.",
	}
	workflow := cmp.Or(kind.Workflow(), contract.WorkflowRepo)
	_, err := e.Temporal.SignalWithStartWorkflow(ctx, id, signal, payload, options, workflow)
	return err
}

// StartRepo starts a repository's workflow unless it is running, and asks it for an audit.
func StartRepo(ctx context.Context, e *Environment, name string) error {
	if err := e.signalWithStart(ctx, contract.KindRepo, e.Self.RepoWorkflowID(name), contract.SignalAudit, nil); err != nil {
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
			result.Error = fmt.Sprintf("the branch is at %.10s and does not hold revision %s; push it first",
				status.Commit, contract.Clip(request.Revision))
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
		WorkflowID: r.Self.RepoWorkflowID(name), UpdateName: contract.SignalSync, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return status, err
	}
	var ticket int64
	if err := update.Get(ctx, &ticket); err != nil {
		return status, err
	}
	served := func(s contract.RepoStatus) bool { return s.Served >= ticket && (s.Backlog == 0 || s.Error != "") }
	return askUntil(ctx, r.Environment, r.Self.RepoWorkflowID(name), served)
}
