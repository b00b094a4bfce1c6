package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// upgradeState is what one run of an upgrade hands to the next.
type upgradeState struct {
	Status contract.UpgradeStatus `json:"status"`
	// Step names the step in hand. Every step can be begun again.
	Step   string      `json:"step"`
	Clocks wire.Clocks `json:"clocks,omitempty"`
	// Direct is true if the cluster was already past the request's Via.
	Direct bool `json:"direct,omitempty"`
	// Requested and Holding are set before the change is tried: one that failed may still have been made.
	Requested string `json:"requested,omitempty"`
	Holding   bool   `json:"holding,omitempty"`
	// Begun is the last version that the cluster was seen to start, and Updates the length of its history then.
	Begun   string `json:"begun,omitempty"`
	Updates int    `json:"updates,omitempty"`
	// Kept are the changes that an abort does not take back.
	Kept []string `json:"kept,omitempty"`
	// Diagnosed are the operators of the last diagnosis.
	Diagnosed   []string  `json:"diagnosed,omitempty"`
	DiagnosedAt time.Time `json:"diagnosedAt,omitzero"`
	// Pauses counts the pauses, and PausesStored those that the hub knows of.
	Pauses       int `json:"pauses,omitempty"`
	PausesStored int `json:"pausesStored,omitempty"`
	// Restored is the end that the hub knows of, if this run is from an older backup.
	Restored *wire.UpgradeCheckpoint `json:"restored,omitempty"`
}

// upgrader is one run of an upgrade.
type upgrader struct {
	upgradeState
	request   contract.UpgradeRequest
	operation *contract.OperationRef
	deadlines upgrade.Deadlines
	// root is cancelled with the workflow. Steps run apart from it, so that they can clean up.
	root  workflow.Context
	inbox inbox
	// news is set by a command, to wake the step that waits.
	news bool

	// query is what the step in hand wants to know, and reading the answer, nil until there is one.
	query               wire.Query
	reading             *wire.Reading
	watching, diagnosis *upgradeTask
	// lately are the finishes that history has not yet told.
	lately []contract.UpgradeFinish
}

// upgradeEnd ends an upgrade before its last step.
type upgradeEnd struct {
	outcome contract.UpgradePhase
	message string
}

func (e upgradeEnd) Error() string { return e.message }

var errUpgradeHandOver = errors.New("the history is long")

// Upgrade takes a site's cluster to a version, and waits for each operator and each pool.
// It never fails on the cluster's account: past a deadline it is stalled, and goes on waiting.
func Upgrade(root workflow.Context, input contract.UpgradeInput) (contract.UpgradeStatus, error) {
	ctx, cancel := workflow.NewDisconnectedContext(root)
	defer cancel()
	u := &upgrader{root: root, request: input.Request, operation: input.Operation, deadlines: upgrade.Deadlines(input.Request.Deadlines)}
	if err := u.setup(ctx, input); err != nil {
		return contract.UpgradeStatus{}, err
	}
	err := u.run(ctx)
	if errors.Is(err, errUpgradeHandOver) {
		if input.State, err = json.Marshal(u.upgradeState); err == nil { //workflowcheck:ignore it holds no map
			return contract.UpgradeStatus{}, workflow.NewContinueAsNewError(root, contract.WorkflowUpgrade, input)
		}
	}
	end, known := errors.AsType[upgradeEnd](err)
	if !known {
		end = upgradeEnd{contract.UpgradeAborted, "the upgrade failed: " + causeOf(err)}
	}
	u.finish(ctx, end)
	return u.status(), root.Err()
}

func (u *upgrader) setup(ctx workflow.Context, input contract.UpgradeInput) error {
	if len(input.State) > 0 {
		if err := json.Unmarshal(input.State, &u.upgradeState); err != nil { //workflowcheck:ignore it holds no map
			return fmt.Errorf("read the state of the last run: %w", err)
		}
	} else {
		u.Status = contract.UpgradeStatus{ID: input.ID, Site: input.Site, Started: workflow.Now(ctx)}
		u.Status.UpgradeVerdict, _ = upgrade.Judge(upgrade.Snapshot{}, cmp.Or(input.Request.Via, input.Request.To))
		u.Status.State = contract.UpgradeStateUnknown
		u.enter(ctx, contract.UpgradePreflight)
		u.Status.Message = "reading the cluster"
	}
	if err := workflow.SetQueryHandlerWithOptions(ctx, contract.QueryStatus,
		func() (contract.UpgradeStatus, error) { return u.status(), nil },
		workflow.QueryHandlerOptions{Description: "What the upgrade waits for, operator by operator."}); err != nil {
		return err
	}
	return u.offerCommands(ctx)
}

// run takes the steps in order, from the one in hand. It always returns why it stopped.
func (u *upgrader) run(ctx workflow.Context) error {
	if err := u.request.Validate(); err != nil {
		return upgradeEnd{contract.UpgradeRefused, contract.Clip(err.Error())}
	}
	steps := u.steps()
	from := slices.IndexFunc(steps, func(s upgradeStep) bool { return s.name == u.Step })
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
	return upgradeEnd{contract.UpgradeCompleted, u.completion(ctx)}
}

// finish puts back what must not outlast the upgrade, and frees the site.
func (u *upgrader) finish(ctx workflow.Context, end upgradeEnd) {
	u.watching.stop()
	u.diagnosis.stop()
	u.Status.Paused, u.Clocks = false, nil
	// This comes first, since the clean-up may wait long for the cluster.
	recorded := u.checkpointEnd(ctx, end)
	if end.outcome == contract.UpgradeAborted || end.outcome == contract.UpgradeSuperseded {
		end.message = u.cleanUp(ctx, end)
	}
	if !recorded && !u.insistOnCheckpoint(ctx, end) {
		end.message += "; the hub could not record this, so a restored backup of Temporal would go on with the upgrade"
	}
	u.enter(ctx, end.outcome)
	u.show(ctx, nil)
	u.Status.Message = end.message
	u.publish(ctx)
	workflow.GetLogger(ctx).Info("upgrade ended", "site", u.Status.Site, "outcome", string(end.outcome), "message", end.message)
	ended := contract.UpgradeEnded{ID: u.Status.ID, Version: u.Status.Version, Outcome: string(end.outcome)}
	site := contract.Site(u.Status.Site).String()
	if err := workflow.SignalExternalWorkflow(ctx, site, "", contract.SignalUpgradeEnded, ended).Get(ctx, nil); err != nil {
		// Only a site whose workflow is gone cannot be told, and its next one holds no upgrade.
		workflow.GetLogger(ctx).Warn("cannot tell the site that its upgrade ended", "site", u.Status.Site, "error", err)
	}
	u.inbox.drain()
}
