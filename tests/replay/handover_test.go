package replay

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/handover"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/tests/internal/histories"
)

type events = []*history.HistoryEvent

// firstGeneration returns the released program's histories of units, which are handed over and never replayed.
func firstGeneration(t *testing.T) map[string]*history.History {
	all := recorded(t)
	maps.DeleteFunc(all, func(file string, h *history.History) bool { return !isHandedOver(file, h) })
	require.NotEmpty(t, all)
	return all
}

func isHandedOver(file string, h *history.History) bool {
	_, err := contract.ParseUnitID(histories.Start(h).GetWorkflowId())
	return err == nil && strings.Contains(file, "2026-12-25")
}

// moments returns the history as it stood before each event that a worker did not write, and at its end.
func moments(all events) (prefixes []events) {
	for i, e := range all {
		switch e.GetEventType() {
		case enums.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED, enums.EVENT_TYPE_ACTIVITY_TASK_STARTED:
			prefixes = append(prefixes, all[:i])
		}
	}
	return append(prefixes, all)
}

func decode[T any](t *testing.T, payload *common.Payload) (value T) {
	require.NoError(t, json.Unmarshal(payload.GetData(), &value))
	return value
}

func scheduled(e *history.HistoryEvent) string {
	return e.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
}

func TestAnOldRunDoesNothingUntilItIsHandedOver(t *testing.T) {
	for file, h := range firstGeneration(t) {
		assert.Error(t, replay(t, h, register), file)
	}
}

// The memo is the old run's own word on its revision, which the handover works out from the signals.
func TestTheHandoverAgreesWithTheOldRunAtEveryMoment(t *testing.T) {
	compared := 0
	for file, h := range firstGeneration(t) {
		for _, past := range moments(h.GetEvents()) {
			memo := past[len(past)-1].GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo().GetFields()
			if len(past) > 1 && memo == nil && past[len(past)-1].GetEventType() == enums.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES {
				memo = past[len(past)-2].GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo().GetFields()
			}
			if memo[wire.MemoBookmark] == nil {
				continue
			}
			bookmark, summary := decode[wire.Bookmark](t, memo[wire.MemoBookmark]), decode[contract.Summary](t, memo[contract.MemoStatus])
			s := handover.Read(past, nil).State
			at := []any{"%s, after event %d", file, len(past)}
			assert.Equal(t, bookmark.Stamp, s.Desired.Revision.Stamp(), at...)
			assert.Equal(t, summary.Repo, s.Desired.Revision.Repo, at...)
			if s.Observed.Good.Digest != "" {
				assert.Equal(t, summary.Digest, s.Observed.Good.Digest, at...)
			}
			if s.Desired.Confirmation != nil || bookmark.Confirmed {
				assert.Empty(t, s.Observed.Ledger, at...)
			}
			if summary.Phase == contract.Detaching || summary.Phase == contract.Deleting {
				assert.NotNil(t, s.Desired.Confirmation, at...)
			}
			if summary.Kind == contract.KindSite && summary.Phase == contract.Ready {
				assert.True(t, s.Site.Milestones.Configured, at...)
			}
			if op := s.Site.Operation; bookmark.Upgrade != "" && assert.True(t, op.Upgrading(), at...) {
				assert.Equal(t, bookmark.Upgrade, op.UpgradeID, at...)
			}
			compared++
		}
	}
	require.Greater(t, compared, 100)
}

func TestACommandIsHandedOverUntilItsActivityHasEnded(t *testing.T) {
	commands := map[string]string{
		"Force": contract.CommandForce, "Adopt": contract.CommandAdopt, "Revive": contract.CommandReprovision, "RemoveNode": contract.CommandRemoveNode,
	}
	seen := map[string]bool{}
	for file, h := range firstGeneration(t) {
		all := h.GetEvents()
		for i, e := range all {
			if command, ok := commands[scheduled(e)]; ok {
				seen[command] = true
				state := handover.Read(all[:i+1], nil).State
				assert.True(t, state.Desired.Asked(command), "%s, %s", file, command)
			}
		}
		assert.Empty(t, handover.Read(all, nil).State.Desired.Requests, file)
	}
	require.Len(t, seen, len(commands))
}

// settled returns a Ready site's history, and what it would be had the site then taken one more task.
func settled(t *testing.T) (past, task events) {
	past = recorded(t)["testdata/2026-12-25/site-fine.json.gz"].GetEvents()
	require.Equal(t, contract.Ready, handover.Read(past, nil).State.Shown.Phase)
	return slices.Clip(past), events{
		{EventType: enums.EVENT_TYPE_WORKFLOW_TASK_STARTED, EventTime: past[len(past)-1].GetEventTime()},
		{EventType: enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED},
	}
}

func signal(name, payload string) *history.HistoryEvent {
	return &history.HistoryEvent{
		EventType: enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
		Attributes: &history.HistoryEvent_WorkflowExecutionSignaledEventAttributes{
			WorkflowExecutionSignaledEventAttributes: &history.WorkflowExecutionSignaledEventAttributes{
				SignalName: name, Input: &common.Payloads{Payloads: []*common.Payload{{Data: []byte(payload)}}},
			},
		},
	}
}

func TestASignalCountsOnlyIfTheHubRecordsIt(t *testing.T) {
	past, task := settled(t)
	deprovision := events{signal(contract.CommandDeprovision, `{"confirm":"fine"}`)}
	record := []contract.Event{{At: task[0].GetEventTime().AsTime(), Command: contract.CommandDeprovision, Via: wire.ViaSignal, By: "kari"}}

	untaken := handover.Read(slices.Concat(past, deprovision), record)
	require.Nil(t, untaken.State.Desired.Confirmation)
	require.Equal(t, []wire.Signal{{Name: contract.CommandDeprovision, Payload: []byte(`{"confirm":"fine"}`)}}, untaken.Signals)

	refused := handover.Read(slices.Concat(past, deprovision, task), nil)
	require.Nil(t, refused.State.Desired.Confirmation)
	require.Empty(t, refused.Signals)

	accepted := handover.Read(slices.Concat(past, deprovision, task), record)
	require.Equal(t, "kari", accepted.State.Desired.Confirmation.By)
	require.Empty(t, accepted.Signals)

	release := events{signal(contract.CommandDeprovision, `{"confirm":"another","mode":"release"}`)}
	require.Nil(t, handover.Read(slices.Concat(past, release, deprovision, task), record).State.Desired.Confirmation, "it could be either")
}

func TestAResetOfAnOldRunHandsOverNoHarmfulCommand(t *testing.T) {
	past, _ := settled(t)
	reset := &history.HistoryEvent{
		EventType: enums.EVENT_TYPE_WORKFLOW_TASK_FAILED,
		Attributes: &history.HistoryEvent_WorkflowTaskFailedEventAttributes{
			WorkflowTaskFailedEventAttributes: &history.WorkflowTaskFailedEventAttributes{Cause: enums.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW},
		},
	}
	left := handover.Read(append(past, reset, signal(contract.CommandReinstall, `{"confirm":"fine"}`), signal(contract.CommandPause, `{}`)), nil)

	require.Equal(t, []wire.Signal{{Name: contract.CommandPause, Payload: []byte(`{}`)}}, left.Signals)
	require.Empty(t, left.State.Observed.Ledger, "the hub knows better")
}

func TestAStateThatWasTypedIsNotHandedOver(t *testing.T) {
	for previous, trusted := range map[string]bool{"": false, "the last run": true} {
		start := &history.WorkflowExecutionStartedEventAttributes{
			ContinuedExecutionRunId: previous,
			Input:                   &common.Payloads{Payloads: []*common.Payload{{Data: []byte(`{"status":{"deprovision":{"mode":"delete"}}}`)}}},
		}
		left := handover.Read(events{{
			EventType:  enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
			Attributes: &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{WorkflowExecutionStartedEventAttributes: start},
		}}, nil)
		require.Equal(t, trusted, left.State.Desired.Confirmation != nil, previous)
	}
}
