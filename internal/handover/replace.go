// Package handover moves the workflows of units from an earlier release to this one, without replaying them.
// Replace ends the old run and starts a new one in one step, and the new run then Reads the old one's history.
package handover

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const parallelCalls = 8

// All replaces every running workflow of a unit that is of an earlier generation, and counts them.
// It is safe to kill, to repeat, and to run on several workers at once.
func All(ctx context.Context, temporal client.Client, namespace string) (int, error) {
	var runs []*workflowpb.WorkflowExecutionInfo
	request := &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000, Query: fmt.Sprintf(
		"ExecutionStatus = 'Running' AND WorkflowType IN ('%s', '%s', '%s')",
		contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources)}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := temporal.ListWorkflow(ctx, request)
		if err != nil {
			return 0, err
		}
		runs, request.NextPageToken = append(runs, page.GetExecutions()...), page.GetNextPageToken()
	}
	var replaced atomic.Int64
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, run := range runs {
		if bookmarkOf(run.GetMemo()).Generation >= wire.Generation {
			continue
		}
		group.Go(func() error {
			id := run.GetExecution().GetWorkflowId()
			done, err := Replace(ctx, temporal, namespace, id)
			if err != nil {
				return fmt.Errorf("hand %s over: %w", id, err)
			} else if done {
				replaced.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return int(replaced.Load()), err
}

// Replace reports false for a workflow that has ended, or is of this generation. A list may be behind, so it looks itself.
func Replace(ctx context.Context, temporal client.Client, namespace, id string) (bool, error) {
	described, err := temporal.DescribeWorkflowExecution(ctx, id, "")
	old := described.GetWorkflowExecutionInfo()
	bookmark := bookmarkOf(old.GetMemo())
	if err != nil || old.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING || bookmark.Generation >= wire.Generation {
		return false, err
	}
	run, encode := old.GetExecution().GetRunId(), converter.GetDefaultDataConverter()
	input, err := encode.ToPayloads(wire.UnitState{Generation: wire.Generation, Predecessor: run})
	if err != nil {
		return false, err
	}
	// Lists go on showing the unit as it was, and used approvals stay used.
	memo := map[string]*commonpb.Payload{}
	maps.Copy(memo, old.GetMemo().GetFields())
	bookmark.Generation = wire.Generation
	if memo[wire.MemoBookmark], err = encode.ToPayload(bookmark); err != nil {
		return false, err
	}
	attributes := old.GetSearchAttributes().GetIndexedFields()
	maps.DeleteFunc(attributes, func(name string, _ *commonpb.Payload) bool { return !strings.HasPrefix(name, "Ztp") })
	_, err = temporal.WorkflowService().StartWorkflowExecution(ctx, &workflowservice.StartWorkflowExecutionRequest{
		Namespace: namespace, WorkflowId: id, WorkflowType: old.GetType(), TaskQueue: &taskqueue.TaskQueue{Name: contract.TaskQueue},
		Input: input, Memo: &commonpb.Memo{Fields: memo}, SearchAttributes: &commonpb.SearchAttributes{IndexedFields: attributes},
		WorkflowTaskTimeout: described.GetExecutionConfig().GetDefaultWorkflowTaskTimeout(),
		UserMetadata:        described.GetExecutionConfig().GetUserMetadata(),
		// Temporal takes a second request with the same id for a repeat, so no worker ends the run that another has started.
		RequestId: run, WorkflowIdConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
	})
	return err == nil, err
}

func bookmarkOf(memo *commonpb.Memo) wire.Bookmark {
	return decode[wire.Bookmark](memo.GetFields()[wire.MemoBookmark])
}
