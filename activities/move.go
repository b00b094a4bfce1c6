package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/move"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// maxCopiesListed keeps a dry run's answer within a payload.
const maxCopiesListed = 500

// moving is a move's two hubs.
type moving struct {
	*Units
	move.Mover
	target *Units
}

// towards fails with wire.ErrorOneHub on a worker that has no credentials for the hub, so that Temporal tries another.
func (u *Units) towards(owner wire.Owner, to string) (*moving, error) {
	hub, err := u.Hubs.named(to)
	switch {
	case err != nil:
		return nil, err
	case !u.Hubs.Serves(hub):
		return nil, temporal.NewApplicationError(wire.NeedsBothHubs(u.Self.Name, to), wire.ErrorOneHub)
	}
	target := u.Hubs.Local(hub)
	if target == nil {
		return nil, fmt.Errorf("the worker has yet to reach hub %s", to)
	}
	return &moving{u, move.Mover{Owner: owner, From: u.Hub, To: target.Hub}, &Units{target}}, nil
}

// once keeps Temporal from repeating a step for any cause but the worker: the workflow shows the others.
func once(err error) error {
	if _, typed := errors.AsType[*temporal.ApplicationError](sorted(err)); typed || err == nil || errors.Is(err, context.Canceled) {
		return sorted(err)
	}
	return temporal.NewNonRetryableApplicationError(contract.Clip(err.Error()), "", nil)
}

// CheckMove says what a move would do. It changes nothing.
func (u *Units) CheckMove(ctx context.Context, request contract.MoveCheckRequest) (check contract.MoveCheck, err error) {
	defer keepAlive(ctx)()
	check = contract.MoveCheck{From: u.Self.Name, To: request.To}
	site := contract.Site(request.Site)
	status, err := query[contract.Status](ctx, u.Environment, site.String())
	if err != nil {
		return check, once(err)
	}
	if err := wire.CheckMovable(status, request.To); err != nil {
		check.Obstacles = []string{err.Error()}
		return check, nil
	}
	m, err := u.towards(wire.Owner{Unit: site}, request.To)
	if err != nil {
		return check, once(err)
	}
	frozen, err := m.freeze(ctx)
	if err == nil {
		check.Obstacles, check.Copy, err = m.check(ctx)
	}
	if check.Copy = check.Copy[:min(len(check.Copy), maxCopiesListed)]; frozen != "" {
		check.Obstacles = append(check.Obstacles, frozen)
	}
	check.Obstacles = clipped(check.Obstacles)
	return check, once(err)
}

func (m *moving) freeze(ctx context.Context) (string, error) {
	why, err := m.frozen(ctx, m.Unit.Name, true)
	if why != "" || err != nil {
		return why, err
	}
	return m.target.frozen(ctx, m.Unit.Name, true)
}

// definition returns the site as a hub's last synced commits define it, or nil. Anyone can signal the workflow another.
func (u *Units) definition(ctx context.Context, site contract.UnitID) (repo string, unit *catalog.Unit, err error) {
	for _, name := range slices.Sorted(maps.Keys(u.Repos)) {
		head, err := u.headCatalog(ctx, name)
		if err != nil {
			return "", nil, err
		}
		if unit, defined := head.Unit(site); defined {
			return name, unit, nil
		}
	}
	return "", nil, nil
}

func (m *moving) check(ctx context.Context) (obstacles []string, copied []contract.ObjectRef, err error) {
	to := move.Destination{Name: m.target.Self.Name}
	_, here, hereErr := m.definition(ctx, m.Unit)
	_, there, thereErr := m.target.definition(ctx, m.Unit)
	ledger, err := store.ReadLedger(ctx, m.From, m.Unit)
	switch err := cmp.Or(hereErr, thereErr, err); {
	case err != nil:
		return nil, nil, err
	case here != nil || there == nil:
		return []string{"the commits last synced do not define it under hub " + to.Name + " alone; see `ztpflow sync --wait`"}, nil, nil
	}
	rendered, err := ingit.RenderAs(ctx, there, m.To, ledger.Renderer)
	if to.Rendered = rendered.Objects; err == nil {
		to.RunsTALM, err = m.target.RunsTALM(ctx)
	}
	if err == nil {
		obstacles, copied, err = m.Check(ctx, ledger, to)
	}
	for _, problem := range rendered.Problems {
		obstacles = append(obstacles, fmt.Sprintf("it cannot be rendered for hub %s: %s", to.Name, problem))
	}
	if apply.IsRefusal(err) {
		return []string{err.Error()}, nil, nil
	}
	return obstacles, copied, err
}

// Move takes a move to its next step, or until it waits for something else. It goes by the ledger, whatever the workflow knows.
func (u *Units) Move(ctx context.Context, wait wire.MoveWait) (wire.MoveProgress, error) {
	progress := startHeartbeat(ctx)
	defer progress.stop()
	u.Watcher.Drop(wait.Unit)
	for began := time.Now(); ; {
		now, err := u.advanceMove(ctx, wait)
		if err != nil && !errors.Is(err, move.ErrOvertaken) {
			return now, once(err)
		}
		if err == nil && (now.Move.Step != wait.Move.Step || now.Waiting != wait.Waiting && time.Since(began) >= settleTime) {
			return now, nil
		}
		progress.report(contract.Progress{})
		if err := pause(ctx, nil, min(firstTeardownPoll+time.Since(began)/4, lastTeardownPoll)); err != nil {
			return now, err
		}
	}
}

func (u *Units) advanceMove(ctx context.Context, wait wire.MoveWait) (now wire.MoveProgress, err error) {
	ledger, err := store.ReadLedger(ctx, u.Hub, wait.Unit)
	switch {
	case err != nil:
		return now, err
	case ledger.Move != nil && ledger.Move.ID == wait.Move.ID:
		now.Move = *ledger.Move
	case wait.Move.Step == contract.MoveChecking && ledger.Admits(wait.Owner) && ledger.Precedes(wait.Move):
		return u.beginMove(ctx, wait)
	default:
		return now, store.ErrFenced
	}
	if now.Move.UnderWay() && now.Move.Step == wait.Move.Step {
		if now.Move, now.Waiting, err = u.takeStep(ctx, now.Move, wait); err != nil {
			return now, err
		}
	}
	if now.Move.Step == contract.MoveDone && now.Move.To != u.Self.Name {
		home, err := u.Hubs.named(now.Move.To)
		now.Home = &home
		return now, err
	}
	return now, nil
}

func (u *Units) takeStep(ctx context.Context, at contract.Move, wait wire.MoveWait) (_ contract.Move, waiting string, err error) {
	m, err := u.towards(wait.Owner, at.To)
	if err != nil {
		return at, "", err
	}
	var hold string
	switch at.Step {
	case contract.MoveCopy:
		m.Repo, _, err = m.target.definition(ctx, m.Unit)
	case contract.MoveDeliver:
		var unread error
		// A hub that does not answer must not keep the step from timing out.
		if hold, unread = m.freeze(ctx); unread != nil {
			hold = "waiting to read the freezes: " + unread.Error()
		} else if hold != "" {
			hold = "waiting, since " + hold
		}
	}
	if err != nil && wait.Stop == "" {
		return at, "", err
	}
	return m.Advance(ctx, at, wait.Stop, hold)
}

// beginMove records a refusal too, so that no reset of the workflow has the move judged again.
func (u *Units) beginMove(ctx context.Context, wait wire.MoveWait) (now wire.MoveProgress, err error) {
	now.Move = wait.Move
	refusal := wait.Stop
	if refusal == "" {
		refusal, err = u.checkOrder(ctx, wait)
	}
	if refusal == "" && err == nil {
		var m *moving
		if m, err = u.towards(wait.Owner, wait.Move.To); err != nil {
			return now, err
		}
		if now.Waiting, err = m.freeze(ctx); now.Waiting != "" || err != nil {
			now.Frozen = true
			return now, err
		}
		var obstacles []string
		obstacles, _, err = m.check(ctx)
		refusal = strings.Join(obstacles, "; ")
	}
	if err != nil {
		return now, err
	}
	if now.Move.Step, now.Move.Since = contract.MoveCopy, time.Now().UTC(); refusal != "" {
		now.Move.Step, now.Move.FailedAt, now.Move.Failure = contract.MoveRefused, contract.MoveChecking, contract.Clip(refusal)
	}
	return now, move.Mover{Owner: wait.Owner, From: u.Hub}.Begin(ctx, now.Move)
}

// checkOrder says why a rollout's order does not count, or "". Anyone who reaches Temporal can send one.
func (u *Units) checkOrder(ctx context.Context, wait wire.MoveWait) (refusal string, err error) {
	if ended, err := u.cancelIfEnded(ctx, wait.Unit.Name, wait.Operation); ended != nil {
		return ended.Error(), err
	} else if err != nil || !wait.Vouched {
		return "", err
	}
	const forged = "approvals are required, and no rollout that has one has ordered this move"
	id := contract.RolloutWorkflowID(wait.Operation.Rollout)
	run, err := visibility.Latest(ctx, u.Temporal, id)
	if !visibility.IsRunning(run) || run.GetType().GetName() != contract.WorkflowRollout {
		return forged, err
	}
	status, err := query[contract.RolloutStatus](ctx, u.Environment, id)
	if status.Move == nil || status.Move.To != wait.Move.To || status.Run != wait.Operation.RosterID() {
		return forged, err
	}
	// Its approval covers no other site, and none before its turn.
	results, err := visibility.Query[wire.Results](ctx, u.Temporal, id, wire.QueryResults)
	if err != nil {
		return "", err
	}
	roster, err := (&Rollouts{Environment: u.Environment}).roster(ctx, results.Roster)
	for i, site := range roster.Sites {
		if site.Name == wait.Unit.Name && results.Board.Marks.Result(i) == contract.SiteRunning {
			return "", nil
		}
	}
	return forged, err
}
