package health

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// These names are stored in histories.
const (
	// taskQueue is apart from the units', since a worker that refuses its hub must report that too.
	taskQueue = "ztpflow-health"

	workflowBoard = "Health"
	workflowNote  = "Note"
	boardID       = "health"
	boardActivity = "HoldReports"
)

// Register registers the workflows.
func Register(r worker.WorkflowRegistry) {
	r.RegisterWorkflowWithOptions(holdBoard, workflow.RegisterOptions{Name: workflowBoard})
	r.RegisterWorkflowWithOptions(holdNote, workflow.RegisterOptions{Name: workflowNote})
}

// Start runs the workflows until stop is called.
func Start(temporal client.Client) (stop func(), err error) {
	options := worker.Options{MaxConcurrentActivityTaskPollers: 1, DeadlockDetectionTimeout: 5 * time.Second}
	poller := worker.New(temporal, taskQueue, options)
	Register(poller)
	// The activity stays open with no goroutine, and any worker may heartbeat for it.
	poller.RegisterActivityWithOptions(func(context.Context) error { return activity.ErrResultPending },
		activity.RegisterOptions{Name: boardActivity})
	if err := poller.Start(); err != nil {
		return nil, fmt.Errorf("start polling Temporal: %w", err)
	}
	return poller.Stop, nil
}

func holdBoard(ctx workflow.Context) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID: boardActivity, StartToCloseTimeout: 10 * 365 * 24 * time.Hour, Summary: "Its heartbeat has each worker's report",
	})
	return workflow.ExecuteActivity(ctx, boardActivity).Get(ctx, nil)
}

func holdNote(ctx workflow.Context) error { return workflow.Await(ctx, func() bool { return false }) }
