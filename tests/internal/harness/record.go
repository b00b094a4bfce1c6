package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/tests/internal/histories"
)

// recordDir, if set, is where a run that passes leaves the histories of its workflows.
var recordDir = os.Getenv("ZTPFLOW_E2E_RECORD")

var recording struct {
	sync.Mutex
	histories []*history.History
	err       error
}

// record keeps the history of every run in the stack's Temporal, if that is still up.
func (s *Stack) record() {
	if recordDir == "" || !s.hasWorkflows || s.Servers[0].State() != nil {
		return
	}
	found, err := s.histories()
	recording.Lock()
	defer recording.Unlock()
	recording.histories, recording.err = append(recording.histories, found...), errors.Join(recording.err, err)
}

func (s *Stack) histories() (found []*history.History, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	temporal, err := client.DialContext(ctx, s.temporalOptions())
	if err != nil {
		return nil, err
	}
	defer temporal.Close()
	for request := (&workflowservice.ListWorkflowExecutionsRequest{}); ; {
		page, err := temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, run := range page.GetExecutions() {
			// A test may run a workflow of its own.
			if !strings.HasPrefix(run.GetTaskQueue(), contract.TaskQueue) {
				continue
			}
			events, err := eventsOf(ctx, temporal, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
			if err != nil {
				return nil, err
			}
			// A run has nothing to replay until its first task is complete.
			if len(events) > 3 {
				found = append(found, &history.History{Events: events})
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return found, nil
		}
	}
}

func eventsOf(ctx context.Context, temporal client.Client, workflowID, runID string) (events []*history.HistoryEvent, err error) {
	iterator := temporal.GetWorkflowHistory(ctx, workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for iterator.HasNext() {
		event, err := iterator.Next()
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

func saveRecording() error {
	if recordDir == "" {
		return nil
	}
	for range len(pool) {
		if s := <-pool; s != nil {
			s.stop()
		}
	}
	if recording.err != nil || len(recording.histories) == 0 {
		return errors.Join(errors.New("no history was saved"), recording.err)
	}
	picked := histories.Pick(recording.histories)
	fmt.Printf("keeping %d of %d histories in %s\n", len(picked), len(recording.histories), recordDir)
	return histories.Save(recordDir, picked)
}
