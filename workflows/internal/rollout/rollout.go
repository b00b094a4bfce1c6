// Package rollout is the life of a rollout: a change to many sites, canaries first and then a sliding window over the rest.
package rollout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// roller is one run of a rollout.
type roller struct {
	wire.RolloutState
	request contract.RolloutRequest
	// root is cancelled with the workflow, which aborts the rollout. Its steps run apart from it.
	root      workflow.Context
	inbox     flow.Inbox
	clock     func() time.Time
	woken     bool
	lastError string
	backoff   flow.Backoff
	alarm     flow.Alarm
	shown     string
}

// maxEvents is lower than that of other workflows, since hundreds of sites may report between two steps.
const maxEvents = 600

// Life takes one step after another until the rollout has an outcome.
func Life(root workflow.Context, input contract.RolloutInput) (contract.RolloutStatus, error) {
	ctx, cancel := workflow.NewDisconnectedContext(root)
	defer cancel()
	r := &roller{request: input.Request, root: root, clock: func() time.Time { return workflow.Now(ctx) }}
	if err := r.setup(ctx, input); err != nil {
		return contract.RolloutStatus{}, err
	}
	for !r.Status.Phase.Ended() {
		if r.isLong(ctx) {
			return contract.RolloutStatus{}, r.continueAsNew(ctx)
		}
		r.woken = false
		if err := r.next()(ctx); err != nil {
			return r.status(), err
		}
		r.review()
	}
	workflow.GetLogger(ctx).Info("rollout ended", "rollout", r.Status.Name, "outcome", string(r.Status.Phase),
		"message", r.status().Message)
	return r.status(), cmp.Or(r.settle(ctx), root.Err())
}

// next chooses the step.
func (r *roller) next() func(workflow.Context) error {
	now := r.clock()
	switch {
	case slices.ContainsFunc(r.Active, func(f wire.ActiveSite) bool { return f.Tell <= r.offset(now) }):
		return r.tellSites
	case r.checkpointDue():
		return r.checkpoint
	case r.Roster.Sites == 0:
		return r.drawUpRoster
	case r.watchesHubs() && !now.Before(r.NextWatch):
		return r.watchHubs
	case r.CheckDue && r.Ending == "":
		return r.checkPolicies
	case !r.Unblocked && r.Ending == "":
		return r.awaitBlockers
	}
	if !r.AskDeferred.IsZero() && !now.Before(r.AskDeferred) {
		r.Board.AskDeferredAgain()
		r.AskDeferred, r.NextPick = time.Time{}, now
	}
	if r.mayStart() && !r.NextPick.IsZero() && !now.Before(r.NextPick) {
		return r.pickSites
	}
	return r.awaitSites
}

func (r *roller) setup(ctx workflow.Context, input contract.RolloutInput) error {
	if len(input.State) > 0 {
		if err := json.Unmarshal(input.State, &r.RolloutState); err != nil {
			return fmt.Errorf("read the state of the last run: %w", err)
		}
		// Whoever starts a workflow can write its state.
		if (r.Status.Move != nil || r.request.Move != nil) && workflow.GetInfo(ctx).ContinuedExecutionRunID == "" {
			return flow.Refused(errors.New("leave the state empty"))
		}
	} else {
		r.Status = contract.RolloutStatus{Name: r.request.Name, Started: r.clock(), Concurrency: r.request.MaxConcurrency}
		r.Paused, r.Unblocked, r.NextPick = r.request.Paused, len(r.request.After) == 0, r.clock()
		r.Roster.Absent = input.Late
		// Sites report to the id that the name gives.
		if id := contract.RolloutWorkflowID(r.request.Name); id != workflow.GetInfo(ctx).WorkflowExecution.ID {
			r.end(contract.RolloutRefused, "the workflow's id must be "+id)
		} else {
			starter, err := flow.Starter(ctx, r.request, r.request.By, input.Approval)
			if err == nil {
				err = r.admit(ctx, starter)
			}
			if r.Status.By = starter.Marked(); err != nil {
				r.end(contract.RolloutRefused, err.Error())
			}
		}
	}
	err := r.openInbox(ctx)
	r.review()
	return err
}

func (r *roller) isLong(ctx workflow.Context) bool {
	return workflow.GetInfo(ctx).GetCurrentHistoryLength() >= maxEvents || flow.HistoryIsLong(ctx)
}

func (r *roller) continueAsNew(ctx workflow.Context) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	state, err := json.Marshal(r.RolloutState)
	if err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, contract.WorkflowRollout, contract.RolloutInput{Request: r.request, State: state})
}

func (r *roller) settle(ctx workflow.Context) error {
	if err := r.inbox.Settle(ctx); err != nil {
		return err
	}
	r.review()
	return r.publish(ctx)
}

func (r *roller) drawUpRoster(ctx workflow.Context) error {
	order := wire.RosterOrder{ID: r.id(), Request: r.request, Late: r.Roster.Absent}
	return call(ctx, r, "Choose the sites", flow.Rollouts.DrawUpRoster, order, func(drawn wire.Drawn) {
		r.request = *cmp.Or(drawn.Request, &r.request)
		r.Roster, r.request.Sites, r.request.Canaries = drawn.RosterRef, nil, nil
		r.Board.Marks, r.PastCanaries = make(wire.Marks, drawn.Sites), drawn.Canaries == 0
		r.Status.Policies, r.Status.Undoes = drawn.Pin, drawn.Undoes
		if r.Away = drawn.Away; r.spansHubs() {
			r.NextWatch = r.clock().Add(r.askAgainIn())
		}
	})
}

func (r *roller) awaitBlockers(ctx workflow.Context) error {
	var again time.Time
	err := call(ctx, r, "Look at the rollouts that come first", flow.Rollouts.FindBlocker, r.request.After, func(blocker string) {
		if r.Blocker, r.Unblocked = blocker, blocker == ""; !r.Unblocked {
			again = r.clock().Add(r.askAgainIn())
		}
	})
	if err != nil || again.IsZero() {
		return err
	}
	return r.sleepUntil(ctx, again)
}

// askAgainIn is how long to leave something before asking again. It grows with the rollout's age.
func (r *roller) askAgainIn() time.Duration {
	return min(2*time.Second+r.clock().Sub(r.Status.Started)/20, 5*time.Minute)
}

// call runs an activity, and gives its result to take. After a failure it pauses instead, and the step is
// chosen again. Every activity is safe to repeat, so a run that grows long leaves it.
func call[In, Out any](ctx workflow.Context, r *roller, summary string, activity flow.Activity[In, Out], in In, take func(Out)) error {
	future := workflow.ExecuteActivity(flow.AsWork(ctx, summary), activity, in)
	if err := r.await(ctx, time.Time{}, func() bool { return future.IsReady() || r.isLong(ctx) }); err != nil || !future.IsReady() {
		return err
	}
	var result Out
	switch err := future.Get(ctx, &result); {
	case flow.IsOfType(err, contract.ErrorRefused):
		r.end(contract.RolloutRefused, flow.CauseOf(err))
	case err != nil:
		r.lastError = flow.CauseOf(err)
		return r.sleepUntil(ctx, r.clock().Add(r.backoff.Next(fmt.Sprintf("%T", in), flow.LongestRetry)))
	default:
		r.lastError, r.backoff = "", flow.Backoff{}
		take(result)
	}
	return nil
}

// sleepUntil waits until something wakes the rollout, or for the given time if that is not zero.
func (r *roller) sleepUntil(ctx workflow.Context, at time.Time) error {
	if r.Ending == "" {
		at = flow.Earliest(at, r.Expires)
	}
	return r.await(ctx, at, func() bool {
		return r.woken || r.isLong(ctx) || r.Status.Phase.Ended() || !at.IsZero() && !r.clock().Before(at)
	})
}

// await is where a rollout blocks.
func (r *roller) await(ctx workflow.Context, wake time.Time, done func() bool) error {
	for {
		r.inbox.Drain()
		if r.review(); done() {
			return nil
		}
		// A timer that is left running only wakes the rollout early.
		if !wake.IsZero() || r.alarm.Rang() {
			r.alarm.Set(ctx, wake)
		}
		if err := r.publish(ctx); err != nil {
			return err
		}
		woken := r.woken
		if err := r.inbox.Wait(ctx, time.Time{}, func() bool {
			return done() || r.alarm.Rang() || r.woken != woken || r.root.Err() != nil && r.Ending == ""
		}); err != nil {
			return err
		}
	}
}
