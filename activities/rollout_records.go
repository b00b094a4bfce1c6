package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Every hub keeps each rollout's roster and checkpoint. They are written to the hubs that answer, and the latest copy counts.
var (
	askCheckpoint  = newQuestion("checkpoint", answerTime, (*Environment).readCheckpoint)
	askRoster      = newQuestion("roster", answerTime, (*Environment).readRosterPage)
	tellRoster     = newQuestion("keep-roster", answerTime, (*Environment).keepRosterPage)
	tellCheckpoint = newQuestion("keep-checkpoint", answerTime, (*Environment).keepCheckpoint)
)

func (e *Environment) keepCheckpoint(ctx context.Context, next wire.RolloutCheckpoint) (wire.RolloutCheckpoint, error) {
	known, err := store.WriteRolloutCheckpoint(ctx, e.Hub, next)
	if err == nil && next.Ending != "" && next.Idle {
		ctx, cancel := context.WithTimeout(ctx, answerTime/2)
		defer cancel()
		e.deleteSharedBindings(ctx)
	}
	return known, err
}

// deleteSharedBindings tidies up after the rollouts that have ended. What it leaves enforces nothing, and the next audit tries again.
func (e *Environment) deleteSharedBindings(ctx context.Context) {
	ended := map[[2]string]bool{}
	err := policy.DeleteShared(ctx, e.Hub, func(name, run string) (bool, error) {
		if over, known := ended[[2]string{name, run}]; known {
			return over, nil
		}
		checkpoint, err := store.RolloutCheckpoint(ctx, e.Hub, name, run)
		ended[[2]string{name, run}] = checkpoint.Ending != ""
		return checkpoint.Ending != "", err
	})
	if err != nil {
		e.Log.Warn("cannot delete the empty bindings of ended rollouts", zap.Error(err))
	}
}

// checkpointQuery is for the latest rollout of the name if it has no ID. The board comes only with news for that Serial.
type checkpointQuery struct {
	Rollout string `json:"rollout"`
	ID      string `json:"id,omitempty"`
	Serial  int    `json:"serial,omitempty"`
}

func (e *Environment) readCheckpoint(ctx context.Context, q checkpointQuery) (wire.RolloutCheckpoint, error) {
	checkpoint, err := store.LatestRolloutCheckpoint(ctx, e.Hub, q.Rollout)
	if q.ID != "" {
		checkpoint = checkpoint.For(q.ID)
	}
	if checkpoint.Ending == "" && checkpoint.Serial <= q.Serial {
		checkpoint.Board = wire.Board{}
	}
	return checkpoint, err
}

func furthest(replies []Reply[wire.RolloutCheckpoint]) (known wire.RolloutCheckpoint) {
	for i, reply := range replies {
		if i == 0 || reply.Answer.After(known) {
			known = reply.Answer
		}
	}
	return known
}

// latestCheckpoint returns that of the latest rollout of a name. It has no ID if there has been none.
func (e *Environment) latestCheckpoint(ctx context.Context, name string, silent silence) (wire.RolloutCheckpoint, error) {
	replies, err := askCheckpoint.askAll(ctx, e.Hubs, silent, checkpointQuery{Rollout: name})
	return furthest(replies), err
}

// CheckpointRollout writes a rollout's checkpoint, and returns it unless some hub knows more.
func (r *Rollouts) CheckpointRollout(ctx context.Context, checkpoint wire.RolloutCheckpoint) (wire.RolloutCheckpoint, error) {
	defer keepAlive(ctx)()
	replies, err := tellCheckpoint.askAll(ctx, r.Hubs, nil, checkpoint)
	others := slices.DeleteFunc(replies, func(reply Reply[wire.RolloutCheckpoint]) bool { return reply.Answer.Is(checkpoint) })
	if len(others) > 0 {
		return furthest(others), err
	}
	return checkpoint, err
}

// checkRollout reads a rollout's checkpoint, and tells the workflow if that is ahead of its serial.
// The signal arrives before the result of the activity that sends it.
func (e *Environment) checkRollout(ctx context.Context, q checkpointQuery, silent silence) (wire.RolloutCheckpoint, error) {
	replies, err := askCheckpoint.askAll(ctx, e.Hubs, silent, q)
	checkpoint := furthest(replies)
	if err == nil && (checkpoint.Ending != "" || checkpoint.Serial > q.Serial) {
		err = e.signalIfRunning(ctx, contract.RolloutWorkflowID(q.Rollout), wire.SignalCheckpoint, checkpoint)
	}
	return checkpoint, err
}

// rosterPage is a roster with only some of its sites. It has no ID if the hub has no such roster.
type rosterPage struct {
	Ref    wire.RosterRef `json:"ref"`
	Roster rollout.Roster `json:"roster,omitzero"`
	Offset int            `json:"offset,omitempty"`
	// Whole is true if the page need not fit into a payload.
	Whole bool `json:"-"`
}

func (p rosterPage) of(roster rollout.Roster) rosterPage {
	p.Roster = roster
	if p.Roster.Sites = roster.Sites[min(max(p.Offset, 0), len(roster.Sites)):]; !p.Whole {
		p.Roster.Sites = p.Roster.Sites[:fitting(p.Roster.Sites)]
	}
	return p
}

func (p rosterPage) end() int { return p.Offset + len(p.Roster.Sites) }

// ownRoster reads this hub's copy. It has no ID if there is none.
func (e *Environment) ownRoster(ctx context.Context, ref wire.RosterRef) (rollout.Roster, error) {
	kept, _ := e.spanning.rosters.Load(ref.Rollout)
	if roster, ok := kept.(rollout.Roster); ok {
		if roster, fits := roster.For(ref); fits {
			return roster, nil
		}
	}
	roster, err := store.Roster(ctx, e.Hub, ref)
	if roster.ID != "" {
		e.spanning.rosters.Store(ref.Rollout, roster)
	}
	return roster, err
}

// readRosterPage reads from the latest roster of the name if the reference has no ID.
func (e *Environment) readRosterPage(ctx context.Context, page rosterPage) (_ rosterPage, err error) {
	var roster rollout.Roster
	if page.Ref.ID == "" {
		roster, err = store.LatestRoster(ctx, e.Hub, page.Ref.Rollout)
	} else {
		roster, err = e.ownRoster(ctx, page.Ref)
	}
	page.Ref = roster.Ref(page.Ref.Rollout)
	return page.of(roster), err
}

func (e *Environment) keepRosterPage(ctx context.Context, page rosterPage) (_ struct{}, err error) {
	name, roster := page.Ref.Rollout, page.Roster
	if page.Offset > 0 {
		draft, err := store.DraftRoster(ctx, e.Hub, name)
		if err != nil {
			return struct{}{}, err
		}
		roster.Sites = slices.Concat(draft.Sites[:min(page.Offset, len(draft.Sites))], roster.Sites)
	}
	if page.end() < page.Ref.Sites {
		return struct{}{}, store.WriteDraftRoster(ctx, e.Hub, name, roster)
	}
	if _, fits := roster.For(page.Ref); !fits {
		return struct{}{}, fmt.Errorf("the sites of rollout %s have not arrived whole", name)
	}
	e.spanning.rosters.Delete(name)
	if _, err = store.WriteRolloutCheckpoint(ctx, e.Hub, wire.RolloutCheckpoint{Rollout: name, ID: roster.ID}); err == nil {
		err = store.WriteRoster(ctx, e.Hub, name, roster)
	}
	if err == nil && page.Offset > 0 {
		err = store.WriteDraftRoster(ctx, e.Hub, name, rollout.Roster{})
	}
	return struct{}{}, err
}

func (e *Environment) giveRoster(ctx context.Context, hub contract.Hub, name string, roster rollout.Roster) error {
	page := rosterPage{Ref: roster.Ref(name), Whole: e.Hubs.Local(hub) != nil}
	for ; page.Offset < len(roster.Sites); page.Offset = page.end() {
		page = page.of(roster)
		if _, err := tellRoster.Ask(ctx, e.Hubs, hub, page); err != nil {
			return err
		}
	}
	return nil
}

// storeRoster fails unless some hub takes the roster. The others get it when they are next asked about it.
func (e *Environment) storeRoster(ctx context.Context, name string, roster rollout.Roster, silent silence) error {
	hubs := silent.without(e.Hubs.each())
	replies := make([]Reply[struct{}], len(hubs))
	var giving errgroup.Group
	for i, hub := range hubs {
		giving.Go(func() error {
			replies[i] = Reply[struct{}]{Hub: hub, Err: e.giveRoster(ctx, hub, name, roster)}
			return nil
		})
	}
	_ = giving.Wait() // Each error is in its reply.
	taken, err := answered(replies, silent)
	if err == nil && len(taken) == 0 {
		err = silent.first()
	}
	return err
}

// findRoster reads a roster from whichever hub has it: the latest of its name if ref has no ID. It has no ID if none has.
func (e *Environment) findRoster(ctx context.Context, ref wire.RosterRef, silent silence) (rollout.Roster, error) {
	replies, err := askRoster.askAll(ctx, e.Hubs, silent, rosterPage{Ref: ref, Whole: !e.Hubs.Several() && e.Hub != nil})
	if err != nil {
		return rollout.Roster{}, err
	}
	best := slices.MaxFunc(replies, func(a, b Reply[rosterPage]) int {
		x, y := a.Answer.Ref, b.Answer.Ref
		return cmp.Or(wire.CompareRuns(x.ID, y.ID), cmp.Compare(len(y.Absent), len(x.Absent)))
	})
	roster, whole := best.Answer.Roster, best.Answer.Ref
	for len(roster.Sites) < whole.Sites {
		next := rosterPage{Ref: whole, Offset: len(roster.Sites), Whole: e.Hubs.Local(best.Hub) != nil}
		if next, err = askRoster.Ask(ctx, e.Hubs, best.Hub, next); err != nil {
			return rollout.Roster{}, err
		} else if len(next.Roster.Sites) == 0 {
			return rollout.Roster{}, fmt.Errorf("the sites of rollout %s changed while they were read", ref.Rollout)
		}
		roster.Sites = slices.Concat(roster.Sites, next.Roster.Sites)
	}
	return roster, nil
}

func (r *Rollouts) roster(ctx context.Context, ref wire.RosterRef) (rollout.Roster, error) {
	kept, _ := r.rosters.Load(ref.Rollout)
	if roster, ok := kept.(rollout.Roster); ok {
		if roster, fits := roster.For(ref); fits {
			return roster, nil
		}
	}
	silent := silence{}
	roster, err := r.findRoster(ctx, ref, silent)
	switch {
	case err != nil:
	case roster.ID != "":
		r.rosters.Store(ref.Rollout, roster)
	case len(silent) > 0:
		err = silent.first()
	default:
		err = store.NoRoster(ref.Rollout)
	}
	return roster, err
}
