package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Fleet lists the hub's units whose workflows are running.
func Fleet(ctx context.Context, e *Environment) (map[contract.UnitID]wire.Running, error) {
	fleet, _, err := fleets(ctx, e, visibility.RunningUnits+" AND TaskQueue = '"+e.Self.TaskQueue()+"'")
	return fleet, err
}

// fleets sorts the units that a query finds into the hub's own, and the sites that run on other hubs.
func fleets(ctx context.Context, e *Environment, units string) (fleet, elsewhere map[contract.UnitID]wire.Running, err error) {
	fleet, elsewhere = map[contract.UnitID]wire.Running{}, map[contract.UnitID]wire.Running{}
	return fleet, elsewhere, visibility.List(ctx, e.Temporal, units, func(run visibility.Run) error {
		id, err := contract.ParseUnitID(run.GetExecution().GetWorkflowId())
		switch own := contract.HubOfQueue(run.GetTaskQueue()).Is(e.Self); {
		case err != nil:
		case own:
			if unit, ok := unitOf(run); ok {
				fleet[id] = unit
			}
		case id.Kind == contract.KindSite:
			var heard struct{ Heard []wire.Heard }
			visibility.Memo(run.GetMemo(), wire.MemoBookmark, &heard)
			elsewhere[id] = wire.Running{Bookmark: wire.Bookmark{Heard: heard.Heard}}
		}
		return nil
	})
}

// unitOf reports false for a unit that has published nothing yet.
func unitOf(run visibility.Run) (unit wire.Running, ok bool) {
	if unit.Bookmark, ok = visibility.BookmarkOf(run); ok {
		ok = visibility.Memo(run.GetMemo(), contract.MemoStatus, &unit.Summary)
	}
	return unit, ok
}

func query[T any](ctx context.Context, e *Environment, workflowID string) (T, error) {
	status, err := visibility.Query[T](ctx, e.Temporal, workflowID, contract.QueryStatus)
	if err != nil {
		err = fmt.Errorf("ask %s: %w", workflowID, err)
	}
	return status, err
}

// pinnedHead returns the commit that the repository's workflow last fetched, on whichever worker.
// Unless live is set the answer may be a moment old, since hundreds of sites ask for it.
func (e *Environment) pinnedHead(ctx context.Context, repo string, live bool) (string, error) {
	if live {
		e.heads.Forget(repo)
	}
	return e.heads.Get(ctx, repo, policyInterval, func(ctx context.Context) (string, error) {
		commit, err := LastHead(e.Temporal, e.Self, repo)(ctx)
		if err == nil && commit == "" {
			err = errors.New("repository " + repo + " has not been fetched yet")
		}
		return commit, err
	})
}

// BookmarkOf reads a unit's bookmark as it is now. It needs no worker, and adds no event.
func BookmarkOf(ctx context.Context, e *Environment, unit contract.UnitID) (wire.Bookmark, error) {
	described, err := e.Temporal.DescribeWorkflowExecution(ctx, e.Self.UnitWorkflowID(unit), "")
	bookmark, _ := visibility.BookmarkOf(described.GetWorkflowExecutionInfo())
	return bookmark, err
}

// LastHead returns a function for gitrepo.Trust.LastHead. It reads the memo of the repository's
// workflow, which outlives a worker and its mirror, and is the same for all workers.
func LastHead(temporal client.Client, hub contract.Hub, repo string) func(context.Context) (string, error) {
	return func(ctx context.Context) (head string, err error) {
		run, err := visibility.Latest(ctx, temporal, hub.RepoWorkflowID(repo))
		if err != nil {
			return "", fmt.Errorf("ask for the last head of repository %s: %w", repo, err)
		}
		visibility.Memo(run.GetMemo(), wire.MemoHead, &head)
		return head, nil
	}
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

// signalIfRunning passes over a workflow that has ended.
func (e *Environment) signalIfRunning(ctx context.Context, workflowID, name string, payload any) error {
	if err := e.Temporal.SignalWorkflow(ctx, workflowID, "", name, payload); !visibility.IsNotFound(err) {
		return err
	}
	return nil
}
