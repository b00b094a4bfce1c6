package announce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// reporter is the workflow "commitstatus/<repo>".
type reporter struct{ wire.ReporterState }

// commitStatus keeps the status of a branch's head true. After an outage it goes straight to the
// newest commit.
func commitStatus(ctx workflow.Context, carried wire.ReporterState) error {
	r := &reporter{carried}
	repo := strings.TrimPrefix(workflow.GetInfo(ctx).WorkflowExecution.ID, commitStatusPrefix)
	for {
		r.Due = takeLooks(ctx) || r.Due
		if historyIsLong(ctx) {
			return workflow.NewContinueAsNewError(ctx, workflowCommitStatus, r.ReporterState)
		}
		var again time.Time
		if r.Due {
			if r.Due = r.report(ctx, repo) != nil || r.Shown.Commit != "" && !r.Settled; r.Due {
				r.Retry = nextRetry(r.Retry)
				again = workflow.Now(ctx).Add(r.Retry)
			} else {
				r.Retry = 0
			}
		}
		if err := awaitLook(ctx, again); err != nil {
			return err
		}
	}
}

func (r *reporter) report(ctx workflow.Context, repo string) error {
	var head string
	err := workflow.ExecuteActivity(once(ctx, 2*requestTimeout), activityHead, repo).Get(ctx, &head)
	if err != nil || head == "" || head == r.Shown.Commit && r.Settled {
		return err
	}
	if head != r.Shown.Commit && r.Shown.State != wire.CommitPending {
		applying := wire.CommitStatus{Repo: repo, Commit: head, State: wire.CommitPending, Description: "Applying"}
		if err := r.show(ctx, applying); err != nil {
			return err
		}
	}
	waiting := workflow.WithHeartbeatTimeout(once(ctx, 24*time.Hour), 30*time.Second)
	var result contract.SyncResult
	if err := workflow.ExecuteActivity(waiting, activityOutcome, repo).Get(ctx, &result); err != nil || result.Commit == "" {
		return err
	}
	verdict := statusOf(result)
	// No commit is left pending: one that was overtaken shares the fate of the one that overtook it.
	if overtaken := r.Shown; overtaken.State == wire.CommitPending && overtaken.Commit != verdict.Commit {
		overtaken.State, overtaken.Superseded = verdict.State, true
		overtaken.Description = fmt.Sprintf("Superseded by %.10s", verdict.Commit)
		if err := r.show(ctx, overtaken); err != nil {
			return err
		}
	}
	if err := r.show(ctx, verdict); err != nil {
		return err
	}
	// A sync that failed is tried again, and may yet succeed.
	r.Settled = result.Error == ""
	return nil
}

func (r *reporter) show(ctx workflow.Context, s wire.CommitStatus) error {
	if s == r.Shown {
		return nil
	}
	if err := workflow.ExecuteActivity(once(ctx, 3*requestTimeout), activityPost, s).Get(ctx, nil); err != nil {
		return err
	}
	r.Shown, r.Settled = s, false
	return nil
}

// statusOf judges a commit as `ztpflow sync --wait` does: a unit that only waits is not its fault.
func statusOf(result contract.SyncResult) wire.CommitStatus {
	s := wire.CommitStatus{Repo: result.Repo, Commit: result.Commit, State: wire.CommitFailure}
	invalid := slices.IndexFunc(result.NotTaken, func(unit contract.NotTaken) bool { return unit.Invalid })
	switch problems := contract.Errors(result.Problems); {
	case result.Error != "":
		s.Description = "Not synced: " + result.Error
	case len(problems) > 0:
		s.Description = problems[0].String()
	case invalid >= 0:
		s.Description = result.NotTaken[invalid].String() + ": " + result.NotTaken[invalid].Reason
	case len(result.NotTaken) > 0:
		first := result.NotTaken[0]
		s.State = wire.CommitSuccess
		s.Description = fmt.Sprintf("Applied but for %d of %d units. %s: %s",
			result.NotTakenCount, result.Units, first.UnitID, first.Reason)
	default:
		s.State, s.Description = wire.CommitSuccess, fmt.Sprintf("Applied. Units: %d", result.Units)
	}
	return s
}

// head returns the commit that a repository's workflow last fetched, if it has fetched any.
func (a *announcer) head(ctx context.Context, repo string) (commit string, err error) {
	run, err := visibility.Latest(ctx, a.Temporal, a.Readers[repo].RepoWorkflowID(repo))
	visibility.Memo(run.GetMemo(), wire.MemoHead, &commit)
	return commit, err
}

// Poster returns the function that sets a commit's status. It does nothing for a repository with no host.
func Poster(config Config) func(context.Context, wire.CommitStatus) error {
	if len(config.Hosts) == 0 {
		return func(context.Context, wire.CommitStatus) error { return nil }
	}
	a := newAnnouncer(config)
	return func(ctx context.Context, s wire.CommitStatus) error {
		if a.Hosts[s.Repo] == nil {
			return nil
		}
		return a.post(ctx, s)
	}
}

func (a *announcer) post(ctx context.Context, s wire.CommitStatus) error {
	host := a.Hosts[s.Repo]
	if host == nil {
		return fmt.Errorf("this worker has no --commit-status for repository %s; give every worker the same settings", s.Repo)
	}
	name := a.Source + "/" + s.Repo
	if s.Rollout != "" {
		name += "/" + contract.RolloutWorkflowID(s.Rollout)
	}
	err := host.send(ctx, name, s)
	// After a force-push the host may no longer know the commit, and the next must not wait for it.
	if refusal, ok := errors.AsType[*statusError](err); ok && s.Superseded && refusal.status != http.StatusTooManyRequests {
		return nil
	}
	if a.posted(err); err == nil {
		a.Log.Info("set the commit's status", zap.String("repo", s.Repo), zap.String("commit", s.Commit),
			zap.String("state", string(s.State)))
	}
	return err
}
