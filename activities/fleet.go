package activities

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Fleet lists the units whose workflows are running.
func Fleet(ctx context.Context, e *Environment) (map[contract.UnitID]wire.Running, error) {
	fleet := map[contract.UnitID]wire.Running{}
	request := &workflowservice.ListWorkflowExecutionsRequest{Namespace: e.Namespace, PageSize: 1000, Query: fmt.Sprintf(
		"ExecutionStatus = 'Running' AND WorkflowType IN ('%s', '%s', '%s')", contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources)}
	for {
		page, err := e.Temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("list the workflows: %w", err)
		}
		for _, execution := range page.GetExecutions() {
			id, err := contract.ParseUnitID(execution.GetExecution().GetWorkflowId())
			var unit wire.Running
			if err == nil && readMemo(execution.GetMemo(), contract.MemoStatus, &unit.Summary) && readMemo(execution.GetMemo(), wire.MemoBookmark, &unit.Bookmark) {
				fleet[id] = unit
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return fleet, nil
		}
	}
}

func readMemo[T any](memo *commonpb.Memo, field string, into *T) bool {
	payload := memo.GetFields()[field]
	return payload != nil && converter.GetDefaultDataConverter().FromPayload(payload, into) == nil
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

// heads remembers each repository's head for a moment, since hundreds of sites ask for it.
type heads struct {
	mu   sync.Mutex
	seen map[string]seenHead
}

type seenHead struct {
	commit string
	at     time.Time
}

// pinnedHead returns the commit that the repository's workflow last fetched, on whichever worker.
func (e *Environment) pinnedHead(ctx context.Context, repo string, live bool) (string, error) {
	e.heads.mu.Lock()
	defer e.heads.mu.Unlock()
	if seen := e.heads.seen[repo]; !live && time.Since(seen.at) < policyInterval {
		return seen.commit, nil
	}
	described, err := e.Temporal.DescribeWorkflowExecution(ctx, contract.RepoWorkflowID(repo), "")
	if err != nil {
		return "", fmt.Errorf("ask for the head of repository %s: %w", repo, err)
	}
	var commit string
	if !readMemo(described.GetWorkflowExecutionInfo().GetMemo(), wire.MemoHead, &commit) || commit == "" {
		return "", errors.New("repository " + repo + " has not been fetched yet")
	}
	if e.heads.seen == nil {
		e.heads.seen = map[string]seenHead{}
	}
	e.heads.seen[repo] = seenHead{commit, time.Now()}
	return commit, nil
}
