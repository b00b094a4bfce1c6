// Package handover moves the workflows of units from an earlier release to this one, without replaying them.
// One ends an old run and starts a new one in one step, and the new run then Reads the old one's history.
package handover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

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

const (
	parallelCalls = 16
	// patience is how long a new run may hold up the rest.
	patience = 20 * time.Second
)

// Unparked replaces the runs of an earlier generation that may have a step under way, which no new worker should take up.
// It counts those, and the parked ones that it leaves to All. Both are safe to kill, to repeat, and to run on several workers at once.
func Unparked(ctx context.Context, temporal client.Client, namespace string) (replaced, parked int, err error) {
	replaced, err = each(ctx, temporal, func(bookmark wire.Bookmark) bool {
		if bookmark.Watch != nil {
			parked++
		}
		return bookmark.Watch == nil
	}, func(id string) (bool, error) { return One(ctx, temporal, namespace, id) })
	return replaced, parked, err
}

// All replaces every unit's run of an earlier generation, and counts them. It goes only as fast as the new runs take
// over, so Temporal's queues stay short, and whatever else comes up is served at once.
func All(ctx context.Context, temporal client.Client, namespace string) (int, error) {
	return each(ctx, temporal, func(wire.Bookmark) bool { return true }, func(id string) (bool, error) {
		replaced, err := One(ctx, temporal, namespace, id)
		if replaced {
			visibility.AwaitHandover(ctx, temporal, id, patience)
		}
		return replaced, err
	})
}

// each passes over a run with no bookmark, which may be of this generation and have only just begun.
func each(ctx context.Context, temporal client.Client, picks func(wire.Bookmark) bool, replace func(string) (bool, error)) (int, error) {
	var ids []string
	err := visibility.List(ctx, temporal, visibility.RunningUnits, func(run visibility.Run) error {
		if bookmark, has := visibility.BookmarkOf(run); has && isOld(run) && picks(bookmark) {
			ids = append(ids, run.GetExecution().GetWorkflowId())
		}
		return nil
	})
	var replaced atomic.Int64
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, id := range ids {
		group.Go(func() error {
			done, err := replace(id)
			if err != nil {
				return fmt.Errorf("hand %s over: %w", id, err)
			} else if done {
				replaced.Add(1)
			}
			return nil
		})
	}
	err = cmp.Or(group.Wait(), err)
	return int(replaced.Load()), err
}

func isOld(run visibility.Run) bool {
	bookmark, _ := visibility.BookmarkOf(run)
	return visibility.IsRunning(run) && bookmark.Generation < wire.Generation
}

// One reports false for a workflow that has ended, or is of this generation. A list may be behind, so it looks itself.
func One(ctx context.Context, temporal client.Client, namespace, id string) (bool, error) {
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
	bookmark, _ := visibility.BookmarkOf(old)
	bookmark.Generation, bookmark.Inherited = wire.Generation, true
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
