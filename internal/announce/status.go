package announce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

type state string

const (
	statePending state = "pending"
	stateSuccess state = "success"
	stateFailure state = "failure"
)

// status is what a Git host shows beside a commit.
type status struct {
	Repo        string `json:"repo"`
	Commit      string `json:"commit"`
	State       state  `json:"state"`
	Description string `json:"description"`
	// Superseded is true if the branch has moved on from the commit.
	Superseded bool `json:"superseded,omitempty"`
}

// statusOf judges a commit as `ztpflow sync --wait` does: a unit that only waits is not its fault.
func statusOf(result contract.SyncResult) status {
	s := status{Repo: result.Repo, Commit: result.Commit, State: stateFailure}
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
		s.State = stateSuccess
		s.Description = fmt.Sprintf("Applied but for %d of %d units. %s: %s",
			result.NotTakenCount, result.Units, first.UnitID, first.Reason)
	default:
		s.State, s.Description = stateSuccess, fmt.Sprintf("Applied. Units: %d", result.Units)
	}
	return s
}

// head returns the commit that a repository's workflow last fetched, if it has fetched any.
func (a *announcer) head(ctx context.Context, repo string) (commit string, err error) {
	run, err := visibility.Latest(ctx, a.Temporal, contract.RepoWorkflowID(repo))
	visibility.Memo(run.GetMemo(), wire.MemoHead, &commit)
	return commit, err
}

func (a *announcer) post(ctx context.Context, s status) error {
	host := a.Hosts[s.Repo]
	if host == nil {
		return fmt.Errorf("this worker has no --commit-status for repository %s; give every worker the same settings", s.Repo)
	}
	err := host.send(ctx, a.Source+"/"+s.Repo, s)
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
