package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// rolloutState is what one run of a rollout hands to the next. The names of its sites are on
// the hub, and only those under way are here.
type rolloutState struct {
	Status  contract.RolloutStatus `json:"status"`
	Roster  wire.RosterRef         `json:"roster,omitzero"`
	Board   wire.Board             `json:"board,omitzero"`
	Flights []flight               `json:"flights,omitempty"`
	// Launched counts the operations so far, and Took sums up the Finished ones that succeeded.
	Launched int           `json:"launched,omitempty"`
	Finished int           `json:"finished,omitempty"`
	Took     time.Duration `json:"took,omitempty"`

	// Blocker names a rollout that must complete first, and Unblocked is true once all have.
	Blocker      string `json:"blocker,omitempty"`
	Unblocked    bool   `json:"unblocked,omitempty"`
	PastCanaries bool   `json:"pastCanaries,omitempty"`
	Approved     bool   `json:"approved,omitempty"`
	// Paused is by command. Halted is why the rollout stopped itself, and Accepted the failures that it went on from.
	Paused   bool   `json:"paused,omitempty"`
	Halted   string `json:"halted,omitempty"`
	Accepted int    `json:"accepted,omitempty"`
	// Ending is the outcome, once it is decided, and Why its reason.
	Ending contract.RolloutPhase `json:"ending,omitempty"`
	Why    string                `json:"why,omitempty"`
	// Expires is the end of the request's Timeout.
	Expires time.Time `json:"expires,omitzero"`

	Checkpoints checkpoints `json:"checkpoints,omitzero"`

	// Picked is the last answer, without its starts. NextPick is when to ask again, and zero for not at all.
	Picked   wire.Answer `json:"picked,omitzero"`
	PickedAt time.Time   `json:"pickedAt,omitzero"`
	NextPick time.Time   `json:"nextPick,omitzero"`
	// AskDeferred is when the sites that were busy get another turn.
	AskDeferred time.Time `json:"askDeferred,omitzero"`
}

// roller is one run of a rollout.
type roller struct {
	rolloutState
	request contract.RolloutRequest
	// root is cancelled with the workflow, which aborts the rollout. Its steps run apart from it.
	root    workflow.Context
	inbox   inbox
	clock   func() time.Time
	news    bool
	trouble string
	failure failure
	alarm   alarm
	shown   string
}

// maxRolloutEvents is lower than maxEvents, since hundreds of sites may report between two steps.
const maxRolloutEvents = 600

// Rollout runs a change on many sites: canaries first, then a sliding window over the rest.
func Rollout(root workflow.Context, input contract.RolloutInput) (contract.RolloutStatus, error) {
	ctx, cancel := workflow.NewDisconnectedContext(root)
	defer cancel()
	r := &roller{request: input.Request, root: root, clock: func() time.Time { return workflow.Now(ctx) }}
	if err := r.setup(ctx, input); err != nil {
		return contract.RolloutStatus{}, err
	}
	for !r.Status.Phase.Ended() {
		if r.isLong(ctx) {
			return contract.RolloutStatus{}, r.handOver(ctx)
		}
		r.news = false
		err := inOrder(ctx, r.tellSites, r.checkpoint, r.drawUpRoster, r.awaitBlockers, r.pickSites, r.awaitReason)
		if err != nil && !errors.Is(err, errAgain) {
			return r.status(), err
		}
		r.review()
	}
	workflow.GetLogger(ctx).Info("rollout ended", "rollout", r.Status.Name, "outcome", string(r.Status.Phase), "message", r.Status.Message)
	return r.status(), cmp.Or(r.settle(ctx), root.Err())
}

func (r *roller) setup(ctx workflow.Context, input contract.RolloutInput) error {
	if len(input.State) > 0 {
		if err := json.Unmarshal(input.State, &r.rolloutState); err != nil {
			return fmt.Errorf("read the state of the last run: %w", err)
		}
	} else {
		r.Status = contract.RolloutStatus{Name: r.request.Name, Started: r.clock(), Concurrency: r.request.MaxConcurrency}
		r.Paused, r.Unblocked, r.NextPick = r.request.Paused, len(r.request.After) == 0, r.clock()
		// Sites report to the id that the name gives.
		if id := contract.RolloutWorkflowID(r.request.Name); id != workflow.GetInfo(ctx).WorkflowExecution.ID {
			r.end(contract.RolloutRefused, "the workflow's id must be "+id)
		} else if err := r.noteStarter(ctx, input.Approval); err != nil {
			r.end(contract.RolloutRefused, err.Error())
		}
	}
	err := r.openInbox(ctx)
	r.review()
	return err
}

func (r *roller) isLong(ctx workflow.Context) bool {
	return workflow.GetInfo(ctx).GetCurrentHistoryLength() >= maxRolloutEvents || historyIsLong(ctx)
}

func (r *roller) handOver(ctx workflow.Context) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	state, err := json.Marshal(r.rolloutState)
	if err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, contract.WorkflowRollout, contract.RolloutInput{Request: r.request, State: state})
}

// settle leaves no update unanswered and no signal untaken, before a run ends.
func (r *roller) settle(ctx workflow.Context) error {
	if err := workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) }); err != nil {
		return err
	}
	r.inbox.drain()
	r.review()
	return r.publish(ctx)
}

func (r *roller) drawUpRoster(ctx workflow.Context) error {
	if r.Roster.Sites > 0 {
		return nil
	}
	order := wire.RosterOrder{ID: r.id(), Request: r.request}
	if err := call(ctx, r, "Choose the sites", workflow.ExecuteActivity(asWork(ctx, "Choose the sites"), rollouts.DrawUpRoster, order), &r.Roster); err != nil {
		return err
	}
	r.request.Sites, r.request.Canaries = nil, nil
	r.Board.Marks, r.PastCanaries = make(wire.Marks, r.Roster.Sites), r.Roster.Canaries == 0
	return errAgain
}

func (r *roller) awaitBlockers(ctx workflow.Context) error {
	if r.Unblocked || r.Ending != "" {
		return nil
	}
	const summary = "Look at the rollouts that come first"
	if err := call(ctx, r, summary, workflow.ExecuteActivity(asWork(ctx, summary), rollouts.FindBlocker, r.request.After), &r.Blocker); err != nil {
		return err
	}
	if r.Unblocked = r.Blocker == ""; r.Unblocked {
		return errAgain
	}
	return r.sleepUntil(ctx, r.clock().Add(r.patience()))
}

// patience is how long to leave something before asking again. It grows with the rollout's age.
func (r *roller) patience() time.Duration {
	return min(2*time.Second+r.clock().Sub(r.Status.Started)/20, 5*time.Minute)
}

// call waits for an activity. Every one is safe to repeat, so a run that grows long leaves it.
func call[T any](ctx workflow.Context, r *roller, step string, future workflow.Future, result *T) error {
	if err := r.await(ctx, time.Time{}, func() bool { return future.IsReady() || r.isLong(ctx) }); err != nil || !future.IsReady() {
		return cmp.Or(err, errAgain)
	}
	err := future.Get(ctx, result)
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); ok && refusal.Type() == contract.ErrorRefused {
		r.end(contract.RolloutRefused, refusal.Message())
		return errAgain
	}
	if r.trouble = ""; err != nil {
		r.trouble = causeOf(err)
		return r.sleepUntil(ctx, r.clock().Add(r.failure.next(step, lastRetry)))
	}
	r.failure = failure{}
	return nil
}

// sleepUntil waits for news, or for the given time if that is not zero, and returns errAgain.
func (r *roller) sleepUntil(ctx workflow.Context, at time.Time) error {
	if r.Ending == "" {
		at = earliest(at, r.Expires)
	}
	return cmp.Or(r.await(ctx, at, func() bool {
		return r.news || r.isLong(ctx) || r.Status.Phase.Ended() || !at.IsZero() && !r.clock().Before(at)
	}), errAgain)
}

// await is the one place where a rollout blocks.
func (r *roller) await(ctx workflow.Context, wake time.Time, done func() bool) error {
	for {
		r.inbox.drain()
		if r.review(); done() {
			return nil
		}
		// A timer that is left running only wakes the rollout early.
		if !wake.IsZero() || r.alarm.rang() {
			r.alarm.set(ctx, wake)
		}
		if err := r.publish(ctx); err != nil {
			return err
		}
		news := r.news
		if err := workflow.Await(ctx, func() bool {
			return done() || r.inbox.pending() || r.alarm.rang() || r.news != news || r.root.Err() != nil && r.Ending == ""
		}); err != nil {
			return err
		}
	}
}

// earliest passes over zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
