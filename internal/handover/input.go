package handover

import (
	"time"

	historypb "go.temporal.io/api/history/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// input is what a run of generation 1 got from the run before it.
type input struct {
	Status         contract.Status
	Revision, Good contract.Revision
	Trailer        string
	Former         []string
	Upgrades       int
	Chronicle      struct{ Unrecorded []contract.Event }
	Life           struct {
		Waiting, Force             []string
		Refused, Settled           bool
		Insist, Adopting, Reviving bool
		Nodes                      []wire.Node
		DroppedID, Prune           string
		Drift                      struct{ Mended []wire.Reverted }
		Watch                      wire.Watch
		Look                       wire.Look
		Teardown                   wire.TeardownStep
		Site                       struct {
			wire.Milestones
			Waves   *wire.PolicyStep
			Upgrade *contract.UpgradeRequest
			Removal *struct{ Node wire.Node }
		}
	}
	Operations struct {
		Recent  []contract.OperationReport
		Outbox  []wire.PendingReport
		Current *struct {
			contract.Operation
			Began                         time.Time
			UpgradeID                     string
			Upgraded, Enforcing, Complied bool
			Failure                       *contract.OperationReport
		}
	}
}

func (r *reader) readStart(start *historypb.WorkflowExecutionStartedEventAttributes) {
	// Any other input was typed by somebody, and could hold a confirmation.
	if start.GetContinuedExecutionRunId() == "" || start.GetAttempt() > 1 || start.GetCronSchedule() != "" {
		return
	}
	in := decode[input](first(start.GetInput()))
	s, life := in.Status, in.Life
	r.Desired = wire.Desired{Revision: in.Revision, Path: s.Path, Trailer: in.Trailer, Confirmation: s.Deprovision, Applies: 1}
	r.Observed = wire.Observed{
		Incarnation: s.Incarnation, Former: in.Former, Good: in.Good, Problems: s.Problems,
		Watch: life.Watch, Look: life.Look, Teardown: life.Teardown, Drift: wire.DriftCount{Reverted: life.Drift.Mended},
		Applied: wire.Applied{
			Changes: s.Changes, Held: s.Held, HeldBack: s.HeldBack, Dropped: s.Dropped, Drift: s.Drift, Drifted: s.Drifted,
			Queued: s.Queued, TrackedBy: s.TrackedBy, Labels: s.Labels,
			Waiting: life.Waiting, Refused: life.Refused, Unsettled: !life.Settled, Nodes: life.Nodes, DroppedID: life.DroppedID,
		},
	}
	r.now, r.confirmed, r.History.Unrecorded = s.WaitingSince, s.Deprovision != nil, in.Chronicle.Unrecorded
	r.show(s.Summary)
	r.askIf(life.Insist, contract.CommandRetry, wire.Request{})
	r.askIf(life.Adopting, contract.CommandAdopt, wire.Request{})
	r.askIf(life.Reviving, contract.CommandReprovision, wire.Request{})
	r.askIf(life.Prune != "", wire.RequestPrune, wire.Request{Target: life.Prune})
	r.askIf(life.Force != nil, contract.CommandForce, wire.Request{Names: life.Force})
	if removal := life.Site.Removal; removal != nil {
		r.Desired.Ask(contract.CommandRemoveNode, wire.RequestToRemove(removal.Node))
	}
	r.Site = wire.Site{
		Milestones: life.Site.Milestones, Policies: life.Site.Waves, Operation: in.operation(),
		Upgrades: in.Upgrades, Reports: in.Operations.Recent, Outbox: in.Operations.Outbox,
	}
}

func (r *reader) askIf(asked bool, command string, request wire.Request) {
	if asked {
		r.Desired.Ask(command, request)
	}
}

func (in input) operation() *wire.Operation {
	op, current := &wire.Operation{UpgradeID: in.Status.Upgrade, Upgrade: in.Life.Site.Upgrade}, in.Operations.Current
	if current != nil {
		op.Rollout, op.UpgradeID, op.Began, op.Failure = &current.Operation, current.UpgradeID, current.Began, current.Failure
	}
	switch {
	case op.Upgrade != nil:
		op.Step = wire.StepStartUpgrade
	case in.Status.Upgrade != "":
		op.Step = wire.StepAwaitUpgrade
	case current == nil:
		return nil
	case current.Complied:
		op.Step = wire.StepFinish
	case current.Upgraded || current.Enforcing:
		op.Step = wire.StepJudgeUpgrade
		op.Advance()
	case current.UpgradeID != "":
		op.Step = wire.StepJudgeUpgrade
	default:
		op.Step = wire.StepMarkCluster
	}
	return op
}
