package handover

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Events returns the history of a run that has been replaced.
func Events(ctx context.Context, temporal client.Client, of wire.Predecessor) (events []*historypb.HistoryEvent, err error) {
	pages := temporal.GetWorkflowHistory(ctx, of.Unit.String(), of.Run, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for pages.HasNext() {
		event, err := pages.Next()
		if err != nil {
			return nil, err
		}
		// A worker of the old release was still running.
		if of.Run = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId(); of.Run != "" {
			return Events(ctx, temporal, of)
		}
		events = append(events, event)
	}
	return events, nil
}

// NeedsRecord reports whether Read needs the unit's history on the hub. Only that says which signals were accepted.
func NeedsRecord(events []*historypb.HistoryEvent) bool {
	return slices.ContainsFunc(events, func(e *historypb.HistoryEvent) bool {
		return isCommand(e.GetWorkflowExecutionSignaledEventAttributes().GetSignalName())
	})
}

// Read returns what a run of generation 1 knew at its end. It starts from the run's input, and follows what its
// events show: the memo, what was sent to it, and what its activities were asked and answered.
func Read(events []*historypb.HistoryEvent, recorded []contract.Event) wire.Inheritance {
	r := &reader{recorded: recorded, activities: map[int64]*scheduled{}, updates: map[string]wire.Signal{}}
	for _, event := range events {
		r.read(event)
	}
	return r.inheritance()
}

type scheduled = historypb.ActivityTaskScheduledEventAttributes

type reader struct {
	wire.SiteState
	recorded   []contract.Event
	activities map[int64]*scheduled
	updates    map[string]wire.Signal

	// untaken are the signals that no completed task has seen. The task that began at now sees the first inTask of them.
	untaken []wire.Signal
	inTask  int
	now     time.Time
	// startingChild is true while the run waits for a child to start, and takes no signal.
	startingChild bool
	// reset is true if the untaken signals may be copies that a reset has made, refused ones among them.
	reset bool

	// confirmed is true while the memo says that the run knows of a deprovision.
	confirmed bool
	// trailer is the last revision that had one, and vouched the name in the last approval.
	trailer *wire.Signal
	vouched string
	// offered are the operations that the run has neither begun nor answered.
	offered []contract.Operation
}

func (r *reader) read(event *historypb.HistoryEvent) {
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
		r.readStart(event.GetWorkflowExecutionStartedEventAttributes())
	case enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED:
		r.readMemo(event.GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo())
	case enumspb.EVENT_TYPE_MARKER_RECORDED:
		r.readMarker(event.GetMarkerRecordedEventAttributes())

	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
		signal := event.GetWorkflowExecutionSignaledEventAttributes()
		r.untaken = append(r.untaken, wire.Signal{Name: signal.GetSignalName(), Payload: first(signal.GetInput()).GetData()})
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED:
		if r.now, r.inTask = event.GetEventTime().AsTime(), len(r.untaken); r.startingChild {
			r.inTask = 0
		}
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
		r.takeSignals(r.untaken[:r.inTask])
		r.untaken, r.inTask, r.reset = r.untaken[r.inTask:], 0, false
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED:
		cause := event.GetWorkflowTaskFailedEventAttributes().GetCause()
		r.reset = r.reset || cause == enumspb.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW

	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_ACCEPTED:
		request := event.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest()
		input := request.GetInput()
		r.updates[request.GetMeta().GetUpdateId()] = wire.Signal{Name: input.GetName(), Payload: first(input.GetArgs()).GetData()}
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_COMPLETED:
		if done := event.GetWorkflowExecutionUpdateCompletedEventAttributes(); done.GetOutcome().GetFailure() == nil {
			r.takeUpdate(r.updates[done.GetMeta().GetUpdateId()])
		}

	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		activity := event.GetActivityTaskScheduledEventAttributes()
		r.activities[event.GetEventId()] = activity
		r.activityBegan(activity.GetActivityType().GetName(), first(activity.GetInput()))
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		done := event.GetActivityTaskCompletedEventAttributes()
		activity := r.activities[done.GetScheduledEventId()]
		r.activityEnded(activity.GetActivityType().GetName(), first(activity.GetInput()), first(done.GetResult()))

	case enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED:
		r.startingChild = true
		r.upgradeBegan(decode[contract.UpgradeInput](first(event.GetStartChildWorkflowExecutionInitiatedEventAttributes().GetInput())))
	case enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_FAILED:
		r.startingChild = false
	case enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED:
		if r.startingChild = false; r.Site.Operation.Upgrading() {
			r.Site.Operation.Step = wire.StepAwaitUpgrade
		}
	case enumspb.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED:
		r.reported(decode[contract.OperationReport](first(event.GetSignalExternalWorkflowExecutionInitiatedEventAttributes().GetInput())))
	}
}

func (r *reader) readMemo(memo *commonpb.Memo) {
	if memo.GetFields()[contract.MemoStatus] == nil {
		return
	}
	bookmark := decode[wire.Bookmark](memo.GetFields()[wire.MemoBookmark])
	r.enterIncarnation(bookmark.Incarnation)
	if r.confirmed = bookmark.Confirmed; !r.confirmed {
		r.Desired.Confirmation = nil
	}
	r.show(decode[contract.Summary](memo.GetFields()[contract.MemoStatus]))
}

func (r *reader) enterIncarnation(incarnation string) {
	if incarnation != r.Observed.Incarnation {
		r.Begin(incarnation)
		r.Site.Milestones, r.Site.Policies = wire.Milestones{}, nil
	}
}

// show takes the wait to have begun with its message, which is never too early, unless it was stalled.
func (r *reader) show(s contract.Summary) {
	waitingSince, deadline := r.Shown.WaitingSince, time.Time{}
	if s.Stalled {
		waitingSince, deadline = s.Since, s.Since
	} else if s.Message != r.Shown.Params["detail"] {
		waitingSince = r.now
	}
	r.Desired.Paused, r.Desired.Removed = s.Paused, s.Removed
	r.Shown = wire.Shown{
		Phase: s.Phase, Since: s.Since, Reason: contract.ReasonHandedOver, Params: contract.Params{"detail": s.Message},
		WaitingSince: waitingSince, Deadline: deadline,
		Commit: s.Commit, Digest: s.Digest, Version: s.Version, Compliance: s.Compliance,
	}
	if s.Phase != contract.Pending {
		r.History.Phase = s.Phase
	}
}

// readMarker reads the verdict on an approval, and the end of a local activity.
func (r *reader) readMarker(marker *historypb.MarkerRecordedEventAttributes) {
	data := first(marker.GetDetails()["data"])
	r.vouched = decode[wire.Verdict](data).Grant.By
	if decode[struct{ ActivityType string }](data).ActivityType == "Record" && marker.GetFailure() == nil {
		r.History.Unrecorded = nil
	}
}

func (r *reader) inheritance() wire.Inheritance {
	var signals []wire.Signal
	switch {
	case r.Desired.Confirmation != nil:
	case r.confirmed && r.trailer != nil:
		// The trailer counted, and the run had yet to act on it.
		r.Desired.Trailer, signals = "", append(signals, *r.trailer)
	case !r.confirmed && !r.reset && r.Observed.Incarnation != "":
		// Reading the ledger again would withdraw the policy that is being enforced.
		r.Observed.Ledger = wire.LedgerLive
	}
	for _, op := range r.offered {
		payload, _ := json.Marshal(op) // It has just been decoded.
		signals = append(signals, wire.Signal{Name: contract.SignalOperation, Payload: payload})
	}
	// A hundred wake-ups say no more than the look that the new run begins with. After a reset, the audit sends the revision again.
	r.untaken = slices.DeleteFunc(r.untaken, func(s wire.Signal) bool {
		return s.Name == contract.SignalWake || r.reset && s.Name != contract.CommandPause && s.Name != contract.CommandResume
	})
	// That release gave every ClusterInstance to a SiteConfig operator that may never have run. An apply looks for it.
	if r.Observed.Watch.Operator {
		r.Desired.Applies++
	}
	r.Desired.Looks++
	r.Generation = wire.Generation
	return wire.Inheritance{State: r.SiteState, Signals: append(signals, r.untaken...)}
}

func first(payloads *commonpb.Payloads) *commonpb.Payload {
	if all := payloads.GetPayloads(); len(all) > 0 {
		return all[0]
	}
	return nil
}

func decode[T any](payload *commonpb.Payload) T { return decodeJSON[T](payload.GetData()) }

// decodeJSON gives the zero value for what is missing, or is something else.
func decodeJSON[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}
