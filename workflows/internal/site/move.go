package site

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// changeHubIfEmpty ends the run of a site that has nothing here to move.
func (s *site) changeHubIfEmpty(ctx workflow.Context) error {
	defined := s.Desired.DefinedElsewhere()
	if defined == nil || s.Milestones.Installed {
		return nil
	}
	departure := wire.Departure{Owner: s.Owner(), To: defined.Hub.Name}
	home, err := unit.Work(ctx, s.Unit, "See whether anything is on the hub", flow.Units.Depart, departure)
	if home == nil {
		return err
	}
	s.Observed.Home, s.Policies = home, nil
	s.Enter(contract.Pending, contract.ReasonReadingLedger)
	return unit.ErrSuperseded
}

// showPendingMove is all that the site does about a commit that gives it to another hub.
func (s *site) showPendingMove(ctx workflow.Context) error {
	params := []string{"name", s.ID.Name, "to", s.Desired.MoveTo()}
	if last := s.Move; last != nil && last.Failure != "" {
		params = append(params, "detail", outcomeOf(*last))
	}
	s.Hold(contract.PendingMove, contract.ReasonDefinedElsewhere, params...)
	return nil
}

func (s *site) awaitMove(ctx workflow.Context) error { return s.Sleep(ctx, time.Time{}) }

func (s *site) checkMove(c contract.Command) error {
	_, err := contract.MoveOrder{StepTimeout: c.StepTimeout}.Timeout()
	return cmp.Or(s.CheckConfirmation(c), err, wire.CheckMovable(s.Status(), c.To))
}

func (s *site) takeMove(c contract.Command, from flow.Sender) {
	s.Operation = &wire.Operation{}
	order := contract.MoveOrder{To: c.To, StepTimeout: c.StepTimeout}
	s.acceptMove(contract.Move{ID: s.Now().UTC().Format("20060102T150405.000Z"), MoveOrder: order, By: from.Marked(), Reason: c.Reason})
}

// acceptMove gives the operation in the slot a move to check.
func (s *site) acceptMove(move contract.Move) {
	move.From, move.At, move.Since, move.Step = s.Desired.Revision.Hub.Name, s.Now(), s.Now(), contract.MoveChecking
	s.Operation.Step, s.Move = wire.StepMove, &move
	s.showMove()
	s.StartOver()
}

// takeMoveOperation takes a rollout's operation that has a move, and reports false if that is over already.
func (s *site) takeMoveOperation(op contract.Operation) bool {
	status, order := s.Status(), *op.Move
	if order.To != "" && order.To == status.Hub && status.MoveTo == "" {
		return false
	}
	order.To = cmp.Or(order.To, status.MoveTo)
	_, err := order.Timeout()
	if err = cmp.Or(err, wire.CheckMovable(status, order.To)); order.To == "" {
		s.report(op, contract.OperationReport{Result: contract.SiteSkipped, Cause: "were not waiting for a move"})
	} else if err != nil {
		s.report(op, *failed("could not be moved", err.Error()))
	} else {
		s.Operation = &wire.Operation{Rollout: &op, Began: s.Now()}
		s.acceptMove(contract.Move{ID: op.ID, MoveOrder: order, By: "rollout " + op.Rollout})
		s.noteForRollout(contract.Event{Type: contract.EventCommand, Command: contract.CommandMove, Text: "move to hub " + order.To})
	}
	return true
}

func (s *site) checkAbortMove(contract.Command) error {
	switch {
	case !s.Operation.Moving():
		return fmt.Errorf("%s is not moving", s.ID.Name)
	case s.Move.Switched():
		return fmt.Errorf("hub %s has seen the cluster, so the move goes on; the site can move back afterwards", s.Move.To)
	default:
		return nil
	}
}

func (s *site) abortMove(_ contract.Command, from flow.Sender) {
	s.Operation.Stop = "it was called off by " + cmp.Or(from.Marked(), "unknown")
	s.StartOver()
}

// whyStop says why the move in the slot must be rolled back, or "".
func (s *site) whyStop() string {
	switch op := s.Operation; {
	case s.Move.Switched() || s.Move.Step == contract.MoveRollBack:
		return ""
	case op.Stop != "":
		return op.Stop
	case s.Desired.MoveTo() != s.Move.To:
		return "Git no longer defines the site under hub " + s.Move.To + " alone"
	case op.Rollout != nil && op.Rollout.Cancel:
		return "rollout " + op.Rollout.Rollout + " has stopped"
	case op.Rollout != nil && !s.Now().Before(op.Rollout.Deadline):
		return "the site's time in rollout " + op.Rollout.Rollout + " is up"
	default:
		return ""
	}
}

// move takes one step after another. The ledger has the step, so any of them can be asked for again.
func (s *site) move(ctx workflow.Context) error {
	for op := s.Operation; s.Move.UnderWay(); {
		if err := s.Check(ctx); err != nil {
			return err
		}
		s.showMove()
		wait := wire.MoveWait{Owner: s.Owner(), Stop: s.whyStop(), Operation: s.operationRef()}
		wait.Move, wait.Waiting = *s.Move, op.Waiting
		if op.Rollout != nil && wait.Move.Step == contract.MoveChecking {
			var err error
			if wait.Vouched, err = flow.Once(ctx, "Read the rules", func() bool { return flow.ApprovalsRequired(ctx) }); err != nil {
				return err
			}
		}
		now, err := unit.Attend(ctx, s.Unit, flow.Units.Move, wait, func() bool { return s.whyStop() != wait.Stop })
		switch {
		case flow.IsOfType(err, wire.ErrorOneHub) && wait.Move.Step == contract.MoveChecking:
			now.Move = wait.Move
			now.Move.Step, now.Move.Failure = contract.MoveRefused, flow.CauseOf(err)
		case err != nil:
			return err
		case now.Frozen && op.Rollout != nil:
			s.Move, op.Failure = nil, &contract.OperationReport{Result: contract.SitePending, Message: now.Waiting}
			return s.reportOutcome(ctx)
		}
		s.Move, op.Waiting, op.Frozen, s.Observed.Home = &now.Move, now.Waiting, now.Frozen, now.Home
	}
	return s.endMove(ctx)
}

func (s *site) showMove() {
	move, op := s.Move, s.Operation
	wait := unit.Waiting{Phase: contract.Moving, For: string(move.Step)}
	if !op.Frozen {
		wait.Timeout, _ = move.Timeout() // It was checked when the move was accepted.
	}
	s.EnterWait(wait, contract.ReasonMoving, "to", move.To, "step", string(move.Step), "failure", move.Failure, "detail", op.Waiting)
}

// endMove frees the slot, unless a rollout has more to do on the new hub.
func (s *site) endMove(ctx workflow.Context) error {
	op, outcome := s.Operation, outcomeOf(*s.Move)
	s.NoteOutcome(contract.CommandMove, outcome)
	// The ledger says whether a step that gave no answer had begun the move.
	s.Observed.Ledger = ""
	s.Desired.Applies++
	if s.Move.Step == contract.MoveDone {
		s.Enter(contract.Moving, contract.ReasonArriving, "to", s.Move.To)
	} else {
		s.Inbox.Refuse(contract.CommandMove, errors.New(outcome))
		op.Failure = failed("could not be moved", outcome)
	}
	switch {
	case op.Rollout == nil:
		s.Operation = nil
	case op.Failure != nil:
		return s.reportOutcome(ctx)
	default:
		op.Step = wire.StepMarkCluster
	}
	return nil
}

func outcomeOf(move contract.Move) string {
	text := fmt.Sprintf("moved from hub %s to hub %s", move.From, move.To)
	switch move.Step {
	case contract.MoveRefused:
		text = fmt.Sprintf("the move to hub %s was refused: %s", move.To, move.Failure)
	case contract.MoveRolledBack:
		text = fmt.Sprintf("the move to hub %s was rolled back at the step %s: %s", move.To, move.FailedAt, move.Failure)
	}
	if move.Note != "" {
		text += "; " + move.Note
	}
	return text
}

const overtaken = "the ledger on the hub has gone on since this move was confirmed, so it is not repeated"

// resumeMove goes by the ledger, for a workflow that was terminated, lost or reset.
func (s *site) resumeMove(ledger *wire.Ledger, newIncarnation bool) {
	switch op, recorded := s.Operation, ledger.Move; {
	case recorded.UnderWay() && (!op.Moving() || s.Move.ID != recorded.ID):
		s.Operation, s.Move = &wire.Operation{Step: wire.StepMove}, recorded
	case op.Moving() && (recorded == nil || s.Move.ID != recorded.ID):
		if s.Move.Step == contract.MoveChecking && !newIncarnation && ledger.Tombstone == nil && ledger.Precedes(*s.Move) {
			return
		}
		s.Desired.Applies++
		s.Inbox.Refuse(contract.CommandMove, errors.New(overtaken))
		if s.Operation, s.Move = nil, recorded; op.Rollout != nil {
			s.report(*op.Rollout, *failed("could not be moved", overtaken))
		}
	case s.Move == nil:
		s.Move = recorded
	}
}
