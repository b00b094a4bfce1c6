package health

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/internal/freeze"
)

const (
	freezesID = "freezes"
	// lockTime is how long a writer that has died keeps the others waiting.
	lockTime = 8 * time.Second
)

// ReadFreezes returns the freezes that the hubs share. A worker can read them whichever hubs are down.
func ReadFreezes(ctx context.Context, temporal client.Client) (freeze.Record, error) {
	record, _, err := readNote[freeze.Record](ctx, temporal, freezesID)
	return record.Current(time.Now()), err
}

// AmendFreezes changes them atomically, and writes nothing if the change fails or makes no difference. It may call change twice.
func AmendFreezes(ctx context.Context, temporal client.Client, change func(*freeze.Record) error) (record freeze.Record, err error) {
	try := func(ctx context.Context) (differs bool, err error) {
		if record, err = ReadFreezes(ctx, temporal); err != nil {
			return false, err
		}
		before, _ := json.Marshal(record) // A record always encodes.
		err = change(&record)
		record = record.Current(time.Now())
		after, _ := json.Marshal(record)
		return err == nil && !bytes.Equal(before, after), err
	}
	if differs, err := try(ctx); !differs {
		return record, err
	}
	err = locked(ctx, temporal, freezesID+"/lock", func(ctx context.Context) error {
		differs, err := try(ctx)
		if differs {
			options := noteOptions(freezesID, "Its memo has the freezes that the hubs share.", record)
			options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
			_, err = addNote(ctx, temporal, options)
		}
		return err
	})
	return record, err
}

// locked calls do while no other process does for that id.
func locked(ctx context.Context, temporal client.Client, id string, do func(context.Context) error) error {
	options := noteOptions(id, "Runs while one worker changes a note.", "")
	options.WorkflowExecutionTimeout = lockTime
	var lock client.WorkflowRun
	var asked time.Time
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (_ bool, err error) {
		asked = time.Now()
		lock, err = temporal.ExecuteWorkflow(ctx, options, workflowNote)
		switch err.(type) { //nolint:errorlint // The client does not wrap them.
		// Temporal also turns away an id that is used again too soon.
		case *serviceerror.WorkflowExecutionAlreadyStarted, *serviceerror.ResourceExhausted:
			return false, nil
		default:
			return true, err
		}
	})
	if err != nil {
		return err
	}
	holding, cancel := context.WithDeadline(context.WithoutCancel(ctx), asked.Add(lockTime))
	defer cancel()
	err = do(holding)
	_ = temporal.TerminateWorkflow(holding, id, lock.GetRunID(), "done") // Its timeout ends it too.
	return err
}
