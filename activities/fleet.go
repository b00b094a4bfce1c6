package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Fleet lists the units whose workflows are running.
func Fleet(ctx context.Context, e *Environment) (map[contract.UnitID]wire.Running, error) {
	fleet := map[contract.UnitID]wire.Running{}
	units := visibility.RunningOfType(contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources)
	return fleet, visibility.List(ctx, e.Temporal, units, func(run visibility.Run) error {
		id, err := contract.ParseUnitID(run.GetExecution().GetWorkflowId())
		if unit, ok := unitOf(run); ok && err == nil {
			fleet[id] = unit
		}
		return nil
	})
}

// unitOf reports false for a unit that has published nothing yet.
func unitOf(run visibility.Run) (unit wire.Running, ok bool) {
	memo := run.GetMemo()
	ok = visibility.Memo(memo, contract.MemoStatus, &unit.Summary) && visibility.Memo(memo, wire.MemoBookmark, &unit.Bookmark)
	return unit, ok
}

func (e *Environment) status(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	return query[contract.Status](ctx, e, unit.String())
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
		commit, err := LastHead(e.Temporal, repo)(ctx)
		if err == nil && commit == "" {
			err = errors.New("repository " + repo + " has not been fetched yet")
		}
		return commit, err
	})
}
