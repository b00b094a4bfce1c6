// Package upgrade is the life of one cluster's upgrade: a list of named steps, and a clean-up if it ends early.
package upgrade

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// upgrader is one run of an upgrade.
type upgrader struct {
	wire.UpgradeState
	request   contract.UpgradeRequest
	operation *contract.OperationRef
	// until is the deadline of that operation.
	until     time.Time
	deadlines verdicts.Deadlines
	// root is cancelled with the workflow. Steps run apart from it, so that they can clean up.
	root  workflow.Context
	inbox flow.Inbox
	// woken is set by a command, to wake the step that waits.
	woken bool
	// ending is true once the outcome is decided.
	ending bool

	// query is what the step in hand wants to know, and reading the answer, nil until there is one.
	query               wire.Query
	reading             *wire.Reading
	watching, diagnosis *task
	// lately are the finishes that history has not yet told.
	lately []contract.UpgradeFinish
	// outlined is what this run last wrote to its memo.
	outlined string
}

// outcome is how an upgrade ends. A step returns one as its error to end the upgrade early.
type outcome struct {
	phase   contract.UpgradePhase
	message string
}

func (e outcome) Error() string { return e.message }

var errLongHistory = errors.New("the history is long")

// Life takes a site's cluster to a version, and waits for each operator and each pool.
// It never fails on the cluster's account: past a deadline it is stalled, and goes on waiting.
func Life(root workflow.Context, input contract.UpgradeInput) (contract.UpgradeStatus, error) {
	ctx, cancel := workflow.NewDisconnectedContext(root)
	defer cancel()
	u := &upgrader{root: root, request: input.Request, operation: input.Operation, until: input.Deadline}
	u.deadlines = verdicts.Deadlines(input.Request.Deadlines)
	if err := u.setup(ctx, input); err != nil {
		return contract.UpgradeStatus{}, err
	}
	err := u.run(ctx)
	for errors.Is(err, errRollBack) || err == nil && u.rollbackOrdered() {
		u.Image.RollingBack, u.Step, u.Clocks = true, "", nil
		u.forget()
		err = u.run(ctx)
	}
	if errors.Is(err, errLongHistory) {
		if input.State, err = json.Marshal(u.UpgradeState); err == nil {
			return contract.UpgradeStatus{}, workflow.NewContinueAsNewError(root, contract.WorkflowUpgrade, input)
		}
	}
	end, known := errors.AsType[outcome](err)
	if err == nil && u.request.ImageBased() {
		end = u.imageOutcome(ctx)
	} else if err == nil {
		end = outcome{u.request.Goal(), u.completion(ctx)}
		u.Status.Unchanged = u.Requested == "" && len(u.Kept) == 0
	} else if !known {
		end = outcome{contract.UpgradeAborted, "the upgrade failed: " + flow.CauseOf(err)}
	}
	u.finish(ctx, end)
	return u.status(), root.Err()
}

func (u *upgrader) setup(ctx workflow.Context, input contract.UpgradeInput) error {
	if len(input.State) > 0 {
		if err := json.Unmarshal(input.State, &u.UpgradeState); err != nil {
			return fmt.Errorf("read the state of the last run: %w", err)
		}
	} else {
		u.Status = contract.UpgradeStatus{ID: input.ID, Site: input.Site, Started: workflow.Now(ctx)}
		u.Status.UpgradeVerdict, _ = verdicts.Judge(verdicts.Snapshot{}, cmp.Or(input.Request.Via, input.Request.To))
		u.Status.State = contract.UpgradeStateUnknown
		u.enter(ctx, contract.UpgradePreflight)
		u.say(contract.ReasonReadingCluster)
	}
	if err := workflow.SetQueryHandlerWithOptions(ctx, contract.QueryStatus,
		func() (contract.UpgradeStatus, error) { return u.status(), nil },
		workflow.QueryHandlerOptions{Description: "What the upgrade waits for, operator by operator."}); err != nil {
		return err
	}
	return u.offerCommands(ctx)
}

// run takes the steps in order, from the one in hand.
func (u *upgrader) run(ctx workflow.Context) error {
	if err := u.request.Validate(); err != nil {
		return outcome{contract.UpgradeRefused, contract.Clip(err.Error())}
	}
	steps := u.steps()
	from := slices.IndexFunc(steps, func(s step) bool { return s.name == u.Step })
	if from < 0 && u.Step != "" {
		return fmt.Errorf("this release has no step %q", u.Step)
	}
	for _, step := range steps[max(from, 0):] {
		if step.unless != nil && step.unless() {
			continue
		}
		u.Step = step.name
		u.enter(ctx, step.phase)
		u.ask(step.query)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finish puts back what must not outlast the upgrade, and frees the site.
func (u *upgrader) finish(ctx workflow.Context, end outcome) {
	u.watching.stop()
	u.diagnosis.stop()
	u.Status.Paused, u.Clocks, u.ending = false, nil, true
	// This comes first, since the clean-up may wait long for the cluster.
	recorded := u.checkpointEnd(ctx, end)
	if end.phase == contract.UpgradeAborted || end.phase == contract.UpgradeSuperseded {
		end.message = u.cleanUp(ctx, end)
	}
	end.message += u.releaseImport(ctx) + u.cleanUpPreCache(ctx)
	if !recorded && !u.insistOnCheckpoint(ctx, end) {
		end.message += "; the hub could not record this, so a restored backup of Temporal would go on with the upgrade"
	}
	u.enter(ctx, end.phase)
	u.show(ctx, nil)
	u.say(contract.ReasonEnded, "detail", end.message)
	u.announce(ctx)
	u.publish(ctx)
	workflow.GetLogger(ctx).Info("upgrade ended", "site", u.Status.Site, "outcome", string(end.phase), "message", end.message)
	ended := contract.UpgradeEnded{ID: u.Status.ID, Version: u.Status.Version, Outcome: string(end.phase)}
	if end.phase == contract.UpgradeAborted {
		ended.Unfinished = u.unfinished()
	}
	if u.request.ImageBased() {
		ended.Message, ended.FinalizeAt = contract.Clip(end.message), u.Status.FinalizeAt
	}
	site := contract.Site(u.Status.Site).String()
	if err := workflow.SignalExternalWorkflow(ctx, site, "", contract.SignalUpgradeEnded, ended).Get(ctx, nil); err != nil {
		// Only a site whose workflow is gone cannot be told, and its next one holds no upgrade.
		workflow.GetLogger(ctx).Warn("cannot tell the site that its upgrade ended", "site", u.Status.Site, "error", err)
	}
	u.inbox.Drain()
}

// checkpointPause tells the hub of a pause, which a restored backup would forget.
func (u *upgrader) checkpointPause(ctx workflow.Context) {
	if !u.pauseUnrecorded() {
		return
	}
	pauses := u.Pauses
	if workflow.GetVersion(ctx, "checkpoint-pause", workflow.DefaultVersion, 1) != 1 ||
		u.checkpoint(ctx, wire.UpgradeCheckpoint{Pauses: pauses}) == nil {
		u.PausesStored = max(u.PausesStored, pauses)
	}
	u.inbox.Drain()
}

func (u *upgrader) pauseUnrecorded() bool { return u.Status.Paused && u.Pauses > u.PausesStored }

// checkpointEnd tells the hub the outcome, and reports whether there is no need to try again.
func (u *upgrader) checkpointEnd(ctx workflow.Context, end outcome) bool {
	if u.Restored != nil || workflow.GetVersion(ctx, "checkpoint-end", workflow.DefaultVersion, 1) != 1 {
		return true
	}
	return u.checkpoint(ctx, wire.UpgradeCheckpoint{Outcome: end.phase, Message: end.message}) == nil
}

// insistOnCheckpoint tries for a bounded time, since the site stays held meanwhile.
func (u *upgrader) insistOnCheckpoint(ctx workflow.Context, end outcome) bool {
	u.say(contract.ReasonRecordingOutcome, "detail", end.message)
	u.publish(ctx)
	giveUp := workflow.Now(ctx).Add(cleanUpTimeout)
	var backoff flow.Backoff
	for workflow.Now(ctx).Before(giveUp) {
		if workflow.Sleep(ctx, backoff.Next("checkpoint", flow.LongestRetry)) == nil && u.checkpointEnd(ctx, end) {
			return true
		}
	}
	return false
}

func (u *upgrader) checkpoint(ctx workflow.Context, checkpoint wire.UpgradeCheckpoint) error {
	checkpoint.ID = u.Status.ID
	input := wire.UpgradeCheckpointing{Site: u.Status.Site, UpgradeCheckpoint: checkpoint}
	ctx = flow.AsAttempt(ctx, "Record on the hub how the upgrade stands")
	return workflow.ExecuteActivity(ctx, flow.Units.CheckpointUpgrade, input).Get(ctx, nil)
}

// catchUp takes what the hub knows and the upgrade does not. It only ever stops the upgrade.
func (u *upgrader) catchUp(known wire.UpgradeCheckpoint) {
	switch {
	case known.ID != u.Status.ID || u.Status.Phase.Ended():
	case known.Outcome.Ended():
		u.Restored, u.woken = &known, true
	case known.Pauses > u.Pauses:
		u.Status.Paused, u.Pauses, u.PausesStored, u.woken = true, known.Pauses, known.Pauses, true
	}
}
