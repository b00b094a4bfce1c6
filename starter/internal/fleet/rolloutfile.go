package fleet

import (
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// awaitedStart returns the status of a rollout in Git that has yet to start. An earlier one of its name that has not ended comes first.
func awaitedStart(follower visibility.Run, last contract.RolloutStatus) (status contract.RolloutStatus, waits bool) {
	var file wire.FileStatus
	visibility.Memo(follower.GetMemo(), wire.MemoFile, &file)
	since := file.WaitingSince
	if !visibility.IsRunning(follower) || since.IsZero() || last.Name != "" && (!last.Phase.Ended() || last.Started.After(since)) {
		return last, false
	}
	return contract.RolloutStatus{Name: file.Name, Phase: contract.RolloutBlocked, Message: file.Note, Started: since, Since: since}, true
}

// orAwaited adds what is known of a rollout's file to the answer of its workflow.
func (c *Client) orAwaited(ctx context.Context, name string, last contract.RolloutStatus, err error) (contract.RolloutStatus, error) {
	if err == nil && !last.Phase.Ended() || err != nil && !errors.Is(err, ErrNotFound) {
		return last, err
	}
	follower, _ := visibility.Latest(ctx, c.temporal, wire.RolloutFileID(name)) // Without it, the rollout's own answer stands.
	if status, waits := awaitedStart(follower, last); waits {
		return status, nil
	}
	var file wire.FileStatus
	if visibility.Memo(follower.GetMemo(), wire.MemoFile, &file); err != nil && file.Note != "" {
		err = Errorf(ErrNotFound, "no rollout named %s is on record; Git has one, but %s", name, file.Note)
	}
	return last, err
}

// addAwaited adds the rollouts in Git that have yet to start.
func (c *Client) addAwaited(ctx context.Context, latest map[string]contract.RolloutStatus) error {
	return visibility.List(ctx, c.temporal, visibility.RunningOfType(wire.WorkflowRolloutFile), func(follower visibility.Run) error {
		var file wire.FileStatus
		visibility.Memo(follower.GetMemo(), wire.MemoFile, &file)
		if status, waits := awaitedStart(follower, latest[file.Name]); waits {
			latest[file.Name] = status
		}
		return nil
	})
}

// runsAlready reports whether the rollout of a request's name was started from the same file.
func (c *Client) runsAlready(ctx context.Context, request contract.RolloutRequest) bool {
	run, _ := visibility.Latest(ctx, c.temporal, contract.RolloutWorkflowID(request.Name)) // Without it, the start is refused.
	var origin wire.Origin
	visibility.Memo(run.GetMemo(), wire.MemoOrigin, &origin)
	origin.ApprovedBy = ""
	return origin == wire.OriginOf(request)
}
