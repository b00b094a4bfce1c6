// Package handover moves the workflows of units from an earlier release to this one, without replaying them.
// All ends each old run and starts a new one in one step, and the new run then Reads the old one's history.
package handover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const parallelCalls = 8

// All replaces every running workflow of a unit that is of an earlier generation, and counts them.
// It is safe to kill, to repeat, and to run on several workers at once.
func All(ctx context.Context, temporal client.Client, namespace string) (int, error) {
	var replaced atomic.Int64
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	units := visibility.RunningOfType(contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources)
	err := visibility.List(ctx, temporal, units, func(run visibility.Run) error {
		if id := run.GetExecution().GetWorkflowId(); isOld(run) {
			group.Go(func() error {
				done, err := replace(ctx, temporal, namespace, id)
				if err != nil {
					return fmt.Errorf("hand %s over: %w", id, err)
				} else if done {
					replaced.Add(1)
				}
				return nil
			})
		}
		return nil
	})
	err = cmp.Or(group.Wait(), err)
	return int(replaced.Load()), err
}

func isOld(run visibility.Run) bool {
	return visibility.IsRunning(run) && bookmarkOf(run.GetMemo()).Generation < wire.Generation
}

// replace reports false for a workflow that has ended, or is of this generation. A list may be behind, so it looks itself.
func replace(ctx context.Context, temporal client.Client, namespace, id string) (bool, error) {
	described, err := temporal.DescribeWorkflowExecution(ctx, id, "")
	old := described.GetWorkflowExecutionInfo()
	if err != nil || !isOld(old) {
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
	bookmark := bookmarkOf(old.GetMemo())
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
