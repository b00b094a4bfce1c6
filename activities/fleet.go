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
	"github.com/ztpflow/ztpflow/internal/hub"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// The memo fields that workflows leave for workers.
const (
	// MemoBookmark is a unit's Bookmark.
	MemoBookmark = "bookmark"
	// MemoHead is the commit that a repository's workflow last fetched.
	MemoHead = "head"
)

// Bookmark is what the audit and the watcher need to know of a unit without asking it.
type Bookmark struct {
	// Stamp is that of the last revision received.
	Stamp string `json:"stamp"`
	// Incarnation is the one that the workflow holds, and Confirmed is true if it knows of a deprovision.
	Incarnation string `json:"incarnation,omitempty"`
	Confirmed   bool   `json:"confirmed,omitempty"`
	// Upgrade is the id of the upgrade that holds a site.
	Upgrade string `json:"upgrade,omitempty"`
	// Watch is set while the unit is parked, and Fingerprint is what it showed.
	Watch       *hub.Watch `json:"watch,omitempty"`
	Fingerprint string     `json:"fingerprint,omitempty"`
}

// Running is a unit as Temporal's visibility store shows it, which may be a moment behind.
type Running struct {
	contract.Summary
	Bookmark
}

// Fleet lists the units whose workflows are running.
func Fleet(ctx context.Context, e *Environment) (map[contract.UnitID]Running, error) {
	fleet := map[contract.UnitID]Running{}
	request := &workflowservice.ListWorkflowExecutionsRequest{Namespace: e.Namespace, PageSize: 1000, Query: fmt.Sprintf(
		"ExecutionStatus = 'Running' AND WorkflowType IN ('%s', '%s', '%s')", contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources)}
	for {
		page, err := e.Temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("list the workflows: %w", err)
		}
		for _, execution := range page.GetExecutions() {
			id, err := contract.ParseUnitID(execution.GetExecution().GetWorkflowId())
			var unit Running
			if err == nil && readMemo(execution.GetMemo(), contract.MemoStatus, &unit.Summary) && readMemo(execution.GetMemo(), MemoBookmark, &unit.Bookmark) {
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
	if !readMemo(described.GetWorkflowExecutionInfo().GetMemo(), MemoHead, &commit) || commit == "" {
		return "", errors.New("repository " + repo + " has not been fetched yet")
	}
	if e.heads.seen == nil {
		e.heads.seen = map[string]seenHead{}
	}
	e.heads.seen[repo] = seenHead{commit, time.Now()}
	return commit, nil
}
