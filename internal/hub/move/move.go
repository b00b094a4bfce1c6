// Package move takes a site's live objects and its klusterlet from one hub to another, and leaves its machines alone.
//
// The old hub's ledger says which step a move is at. Each step can be repeated, and keeps nothing that the hubs do not show.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// patience bounds the waits that follow a move's outcome, and so cannot change it.
const patience = 10 * time.Minute

// Mover moves one site.
type Mover struct {
	wire.Owner
	From, To *kube.Client
	// Repo is the repository that defines the site for the new hub.
	Repo string
}

// Begin writes a move into the old hub's ledger, after which nothing else of the site is written there.
// It returns store.ErrFenced if the ledger knows of this move, or of a later one.
func (m Mover) Begin(ctx context.Context, move contract.Move) error {
	_, err := store.Amend(ctx, m.From, m.Owner, func(l *store.Ledger, owner wire.Owner) bool {
		return l.Stored() && l.Admits(owner) && l.Precedes(move)
	}, func(l *store.Ledger) { l.Move = &move })
	return err
}

// Advance does what the move's step allows now. It returns the move as the ledger then has it, and what the step waits for.
// stop, if set, is why the move must be rolled back, and hold why it must not switch yet.
func (m Mover) Advance(ctx context.Context, move contract.Move, stop, hold string) (_ contract.Move, waiting string, err error) {
	undoable := !move.Switched() && move.Step != contract.MoveRollBack
	// A cluster that has been told to leave may have arrived.
	if stop == "" || !undoable || move.Step == contract.MoveSwitch {
		waiting, err = m.work(ctx, move)
	}
	if move.Step == contract.MoveDeliver {
		waiting = cmp.Or(waiting, hold)
	}
	next := move
	switch failure := failureOf(move, stop, waiting, err, time.Now()); {
	case ctx.Err() != nil:
		return move, "", ctx.Err()
	case undoable && failure != "":
		next.Step, next.FailedAt, next.Failure = contract.MoveRollBack, move.Step, contract.Clip(failure)
	case err != nil:
		return move, "", err
	case waiting != "" && (undoable || time.Since(move.Since) < patience):
		return move, waiting, nil
	case waiting != "":
		next.Step, next.Note = following[move.Step], contract.Clip("it gave up "+waiting)
	default:
		next.Step = following[move.Step]
	}
	next.Since = time.Now().UTC()
	return next, "", m.record(ctx, move, next)
}

var following = map[contract.MoveStep]contract.MoveStep{
	contract.MoveCopy: contract.MoveDeliver, contract.MoveDeliver: contract.MoveSwitch, contract.MoveSwitch: contract.MoveRelease,
	contract.MoveRelease: contract.MoveActivate, contract.MoveActivate: contract.MoveDone, contract.MoveRollBack: contract.MoveRolledBack,
}

func (m Mover) work(ctx context.Context, move contract.Move) (waiting string, err error) {
	switch move.Step {
	case contract.MoveCopy:
		return "", m.copy(ctx, move)
	case contract.MoveDeliver:
		return m.deliver(ctx, move)
	case contract.MoveSwitch:
		return m.switchOver(ctx, move)
	case contract.MoveRelease:
		return m.release(ctx)
	case contract.MoveActivate:
		return "", m.activate(ctx)
	case contract.MoveRollBack:
		return m.rollBack(ctx, move)
	default:
		return "", fmt.Errorf("the ledger has the move at the step %.60q, which this release does not know", move.Step)
	}
}

// failureOf says why a step before the switch is given up, or "".
func failureOf(move contract.Move, stop, waiting string, err error, now time.Time) string {
	timeout, invalid := move.Timeout()
	switch {
	case waiting == "" && err == nil && move.Step == contract.MoveSwitch:
		return ""
	case stop != "":
		return stop
	case apply.IsRefusal(err) || kube.IsMissingAPI(err):
		return err.Error()
	case waiting == "" && err == nil || invalid == nil && now.Sub(move.Since) < timeout:
		return ""
	case err != nil:
		return fmt.Sprintf("it failed for %s: %s", timeout, err)
	default:
		return fmt.Sprintf("after %s it was still %s", timeout, waiting)
	}
}

// ErrOvertaken says that another attempt has taken the move further.
var ErrOvertaken = errors.New("the move has gone on meanwhile")

func standsAt(move contract.Move) store.Condition {
	return func(l *store.Ledger, _ wire.Owner) bool {
		return l.Move != nil && l.Move.ID == move.ID && l.Move.Step == move.Step
	}
}

// record takes the old hub's ledger to the next step. The last one leaves the tombstone, and so hands the site over.
func (m Mover) record(ctx context.Context, move, next contract.Move) error {
	_, err := store.Amend(ctx, m.From, m.Owner, standsAt(move), func(l *store.Ledger) {
		if l.Move = &next; next.Step == contract.MoveDone {
			l.Leave(next)
			l.Claims = wire.Claims{}
		}
	})
	if errors.Is(err, store.ErrFenced) {
		return ErrOvertaken
	}
	return err
}

// fence comes before a write that an attempt which Temporal has given up must not make after a rollback.
func (m Mover) fence(ctx context.Context, move contract.Move) (*store.Ledger, error) {
	ledger, err := store.ReadLedger(ctx, m.From, m.Unit)
	if err == nil && !standsAt(move)(ledger, m.Owner) {
		err = ErrOvertaken
	}
	return ledger, err
}
