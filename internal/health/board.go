// Package health lets every process know which parts of a fleet are out, and which hub it is bound to.
//
// Each worker probes its hub, its repositories and its disk, and puts a report on a board: the
// heartbeat detail of one activity that never ends. A heartbeat adds no event to any history, and
// reading it needs no worker.
package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	temporalsdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// ReportInterval is the longest time between two reports of a worker.
	ReportInterval = 5 * time.Second
	// Silence is how long after its last report a worker counts as gone.
	Silence = 25 * time.Second
	// keepReports is how long the report of a worker that is gone stays, for its successor to read.
	keepReports = 10 * time.Minute
)

// Board has the last reports of each worker, one for each hub that it serves.
type Board []wire.WorkerReport

// ReadBoard returns an empty board if no worker has reported.
func ReadBoard(ctx context.Context, temporal client.Client) (board Board, err error) {
	described, err := temporal.DescribeWorkflowExecution(ctx, boardID, "")
	if visibility.IsNotFound(err) {
		return nil, nil
	}
	for _, activity := range described.GetPendingActivities() {
		// The next report replaces a board that cannot be read.
		_ = converter.GetDefaultDataConverter().FromPayloads(activity.GetHeartbeatDetails(), &board)
	}
	return board, err
}

// Post puts one worker's reports on the board. If two workers do so at once, one's previous reports stay until its next.
func Post(ctx context.Context, temporal client.Client, namespace string, reports Board) error {
	board, err := ReadBoard(ctx, temporal)
	if err != nil {
		return err
	}
	board = slices.DeleteFunc(board.with(reports), func(r wire.WorkerReport) bool { return reports[0].At.Sub(r.At) > keepReports })
	for {
		err := temporal.RecordActivityHeartbeatByID(ctx, namespace, boardID, "", boardActivity, board)
		if !visibility.IsNotFound(err) && !temporalsdk.IsCanceledError(err) {
			return err
		}
		// The board is new, or somebody has ended its workflow.
		options := client.StartWorkflowOptions{ID: boardID, TaskQueue: taskQueue}
		if _, err := temporal.ExecuteWorkflow(ctx, options, workflowBoard); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (b Board) with(reports Board) Board {
	return append(slices.DeleteFunc(slices.Clone(b), func(r wire.WorkerReport) bool { return r.Worker == reports[0].Worker }), reports...)
}

// Of returns the reports about one hub.
func (b Board) Of(hub string) Board {
	return slices.DeleteFunc(slices.Clone(b), func(r wire.WorkerReport) bool { return r.Hub != hub })
}

// Running returns the reports of the workers that are not gone.
func (b Board) Running(now time.Time) Board {
	return slices.DeleteFunc(slices.Clone(b), func(r wire.WorkerReport) bool { return now.Sub(r.At) > Silence })
}

// last returns the newest report, or a zero one.
func (b Board) last() wire.WorkerReport {
	if len(b) == 0 {
		return wire.WorkerReport{}
	}
	return slices.MaxFunc(b, func(a, b wire.WorkerReport) int { return a.At.Compare(b.At) })
}

// LastOutages returns those of the workers that ran last, the earliest first, unless that is long ago.
func (b Board) LastOutages() (outages []contract.Outage) {
	if last := b.last().At; time.Since(last) <= keepReports {
		for _, report := range b.Running(last) {
			outages = append(outages, report.Outages...)
		}
	}
	slices.SortFunc(outages, func(a, b contract.Outage) int { return a.Since.Compare(b.Since) })
	return outages
}

// outages says what the reports come to, sorted by key. An empty board counts from the given start.
// hubs are those that must have a worker, beside those that have one.
func (b Board) outages(start, now time.Time, hubs ...contract.FleetHub) []contract.Outage {
	running := b.Running(now)
	if len(running) == 0 {
		return b.outagesOf("", start, now)
	}
	var names []string
	for _, report := range running {
		names = append(names, report.Hub)
	}
	for _, hub := range hubs {
		names = append(names, hub.Name)
	}
	var found []contract.Outage
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		found = append(found, b.Of(name).outagesOf(name, start, now)...)
	}
	return earliestOfEach(found)
}

// outagesOf is for the reports about one hub.
func (b Board) outagesOf(hub string, start, now time.Time) []contract.Outage {
	running := b.Running(now)
	if len(running) == 0 {
		since := cmp.Or(b.last().At, start)
		if now.Sub(since) <= Silence {
			return nil
		}
		message := "no worker has reported, so nothing advances; start 'ztpflow worker', or see its log and whether Temporal can write"
		if hub != "" {
			message = "no worker serves hub " + hub + ", so nothing advances there; start one, or see its log"
		}
		return []contract.Outage{{Part: contract.PartWorker, Hub: hub, Since: since, Halts: true, Message: message}}
	}
	working := slices.ContainsFunc(running, func(r wire.WorkerReport) bool { return !r.Idle })
	var found []contract.Outage
	for _, report := range running {
		for _, o := range report.Outages {
			switch {
			case !report.Idle:
			case !working:
				o.Halts = o.Halts || o.Part == contract.PartHub
			case o.Part == contract.PartHub:
				o.Part, o.Message = contract.PartWorker, "the worker "+report.Worker+" takes no work: "+o.Message
			default:
				continue
			}
			found = append(found, o)
		}
	}
	return found
}

// earliestOfEach returns one outage for each key, sorted. Of two with one key, the earlier is the cause.
func earliestOfEach(outages []contract.Outage) []contract.Outage {
	slices.SortFunc(outages, func(a, b contract.Outage) int { return cmp.Or(cmp.Compare(a.Key(), b.Key()), a.Since.Compare(b.Since)) })
	return slices.CompactFunc(outages, func(a, b contract.Outage) bool { return a.Key() == b.Key() })
}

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
