package upgrade

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// A stalled operator is diagnosed again after as long as it has been stalled, within these bounds.
const (
	soonestDiagnosis = 5 * time.Second
	latestDiagnosis  = time.Hour
)

// task is an activity that runs beside the main loop. A nil one is never ready.
type task struct {
	future workflow.Future
	cancel workflow.CancelFunc
}

func startTask[Input any](ctx workflow.Context, activity any, input Input) *task {
	ctx, cancel := workflow.WithCancel(ctx)
	return &task{workflow.ExecuteActivity(ctx, activity, input), cancel}
}

func (t *task) ready() bool { return t != nil && t.future.IsReady() }

func (t *task) stop() {
	if t != nil {
		t.cancel()
	}
}

// ask sets what the step in hand wants to know. A reading that answers another question is dropped.
func (u *upgrader) ask(q wire.Query) {
	q.Site, q.Request = u.Status.Site, u.request
	sameTarget := q.Target == u.query.Target || u.reading != nil && q.Target == u.reading.Report.Target
	sameParts := q.Gates == u.query.Gates && q.Checks == u.query.Checks && q.Policies == u.query.Policies
	if !sameTarget || !sameParts || q.Subscription != u.query.Subscription {
		u.forget()
	}
	u.query = q
}

// forget drops the last reading, and any that is on its way.
func (u *upgrader) forget() {
	u.watching.stop()
	u.watching, u.reading = nil, nil
}

// await follows the cluster until a reading leaves nothing to wait for.
func (u *upgrader) await(ctx workflow.Context, outstanding func(wire.Reading) []verdicts.Wait) error {
	for {
		if err := u.interruption(ctx); err != nil {
			return err
		}
		if u.reading == nil || u.reading.Unreachable != "" {
			u.showSilence(ctx)
		} else {
			if err := u.superseded(ctx); err != nil {
				return err
			}
			waits := outstanding(*u.reading)
			u.noteFinishes(ctx)
			if u.show(ctx, waits); len(waits) == 0 {
				return nil
			}
		}
		u.publish(ctx)
		u.watch(ctx)
		if err := u.rest(ctx, u.diagnose(ctx)); err != nil {
			return err
		}
	}
}

// interruption takes the signals, and returns whatever must stop the step in hand.
func (u *upgrader) interruption(ctx workflow.Context) error {
	u.inbox.Drain()
	u.checkpointPause(ctx)
	if u.root.Err() != nil && u.Status.Abort == nil {
		u.Status.Abort = new(orderOf(ctx, contract.UpgradeCommand{}, flow.Sender{Name: "a cancellation in Temporal"}))
	}
	switch {
	case u.Restored != nil:
		return outcome{u.Restored.Outcome, u.Restored.Message + message.Restored}
	case u.Status.Abort != nil:
		return outcome{contract.UpgradeAborted, "aborted by " + u.Status.Abort.By}
	case u.rollbackOrdered():
		return errRollBack
	case flow.HistoryIsLong(ctx):
		return errLongHistory
	default:
		return nil
	}
}

// superseded tells a later update from a stale answer by the length of the cluster's history.
func (u *upgrader) superseded(ctx workflow.Context) error {
	if u.request.ImageBased() {
		// A pivot or a rollback replaces the history.
		return u.turnsBack(ctx)
	}
	r := u.reading
	if u.Begun != "" && r.Latest != u.Begun && !r.Started() && r.Updates > u.Updates {
		return outcome{contract.UpgradeSuperseded, fmt.Sprintf("someone else has sent the cluster from %s to %s", u.Begun, r.Latest)}
	}
	return nil
}

// watch has the next reading taken, unless it is on its way.
func (u *upgrader) watch(ctx workflow.Context) {
	if u.watching != nil {
		return
	}
	query := u.query
	if u.reading != nil {
		query.Known = u.reading.Fingerprint
	}
	// No retry limit: it fails only when its worker stops, and the next takes it up.
	ctx = flow.Endlessly(flow.AsWait(ctx, u.waitSummary()), 10*time.Second)
	u.watching = startTask(ctx, flow.Upgrades.UpgradeWatch, query)
}

// rest blocks until something happens, a wait passes its deadline, or the given time, if there is one.
func (u *upgrader) rest(ctx workflow.Context, until time.Time) error {
	now := workflow.Now(ctx)
	if u.pauseUnrecorded() {
		until = flow.Earliest(until, now.Add(flow.LongestRetry))
	}
	if due := u.healthyBy(); due.After(now) {
		until = flow.Earliest(until, due)
	}
	for _, w := range u.Status.Waits {
		if w.Deadline.After(now) && (until.IsZero() || w.Deadline.Before(until)) {
			until = w.Deadline
		}
	}
	u.woken = false
	if err := u.inbox.Wait(ctx, until, func() bool {
		cancelled := u.root.Err() != nil && u.Status.Abort == nil
		return u.woken || cancelled || u.watching.ready() || u.diagnosis.ready()
	}); err != nil {
		return err
	}
	if u.diagnosis.ready() {
		u.takeDiagnosis(ctx)
	}
	if u.watching.ready() {
		return u.takeReading(ctx)
	}
	return nil
}

func (u *upgrader) takeReading(ctx workflow.Context) error {
	var reading wire.Reading
	if err := u.watching.future.Get(ctx, &reading); err != nil {
		return err
	}
	u.watching, u.reading, u.query.Confirm = nil, &reading, false
	if u.Status.Unreachable = reading.Unreachable; reading.Unreachable != "" {
		return nil
	}
	reading.Report.Diagnoses = u.Status.Diagnoses
	u.Status.UpgradeReport, u.Status.PausedPools = reading.Report, reading.HeldPools
	if u.takeLifecycle(ctx, reading.Lifecycle); reading.Started() && !u.Image.RollingBack {
		u.Begun, u.Updates = reading.Latest, reading.Updates
	}
	return nil
}

// diagnose starts a diagnosis of the stalled operators if one is due, or else returns when it will be.
func (u *upgrader) diagnose(ctx workflow.Context) (due time.Time) {
	var stalled []string
	for _, w := range u.Status.Waits {
		if w.Stalled && w.Kind == contract.UpgradeOfOperator {
			stalled = append(stalled, w.Name)
			due = u.DiagnosedAt.Add(min(max(u.DiagnosedAt.Sub(w.Deadline), soonestDiagnosis), latestDiagnosis))
		}
	}
	if len(stalled) == 0 || u.diagnosis != nil || u.Status.Unreachable != "" {
		return time.Time{}
	}
	if slices.Equal(stalled, u.Diagnosed) && workflow.Now(ctx).Before(due) {
		return due
	}
	u.Diagnosed = stalled
	ctx = flow.AsWait(ctx, "Look in the pod logs of "+stalled[0])
	u.diagnosis = startTask(ctx, flow.Upgrades.UpgradeDiagnose, wire.UpgradeSuspects{Site: u.Status.Site, Operators: stalled})
	return time.Time{}
}

func (u *upgrader) takeDiagnosis(ctx workflow.Context) {
	var diagnoses []contract.UpgradeDiagnosis
	if err := u.diagnosis.future.Get(ctx, &diagnoses); err != nil {
		diagnoses = []contract.UpgradeDiagnosis{{Operator: u.Diagnosed[0], Message: "it could not be diagnosed: " + flow.CauseOf(err)}}
	}
	u.diagnosis, u.Status.Diagnoses, u.DiagnosedAt = nil, diagnoses, workflow.Now(ctx)
}
