package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// answerTime suits a question of a few requests.
	answerTime = 10 * time.Second
	// silenceMemory is how long a hub that has let a question time out is not asked again, so that it slows no other.
	silenceMemory = 20 * time.Second
)

// Hubs are the hubs of a fleet, as one worker sees them.
type Hubs struct {
	Temporal client.Client
	// All returns them, sorted by name.
	All func() []contract.FleetHub
	// Serves reports whether this worker has credentials for the hub.
	Serves func(contract.Hub) bool
	// Local returns nil unless this worker is serving the hub.
	Local   func(contract.Hub) *Environment
	Outages func(context.Context) []contract.Outage

	// timedOut has, by name, when a hub last failed to answer in time.
	timedOut sync.Map
}

// Several is false for a fleet of one hub, and for nil.
func (h *Hubs) Several() bool { return h != nil && len(h.All()) > 1 }

// Where returns the hubs for which keep holds.
func (h *Hubs) Where(keep func(contract.FleetHub) bool) (hubs []contract.Hub) {
	for _, hub := range h.All() {
		if keep(hub) {
			hubs = append(hubs, hub.Hub)
		}
	}
	return hubs
}

// SilentHubError says that one of several hubs gave no answer. It may have acted on the question.
type SilentHubError struct{ Hub, Cause string }

func (e *SilentHubError) Error() string { return "hub " + e.Hub + " does not answer: " + e.Cause }

// Question is what any worker can ask of any hub. A question and its answer may enter a history. Whoever can reach
// Temporal can ask it, so it must do nothing that needs an approval.
type Question[In, Out any] struct {
	name    string
	timeout time.Duration
	answer  func(*Environment, context.Context, In) (Out, error)
}

// answers has every question by name.
var answers = map[string]func(*Environment, context.Context, json.RawMessage) (json.RawMessage, error){}

// newQuestion is for a package's variable. The name is stored in histories.
func newQuestion[In, Out any](
	name string, timeout time.Duration, answer func(*Environment, context.Context, In) (Out, error),
) Question[In, Out] {
	answers[name] = func(e *Environment, ctx context.Context, body json.RawMessage) (json.RawMessage, error) {
		var in In
		if err := json.Unmarshal(body, &in); err != nil {
			return nil, err
		}
		out, err := answer(e, ctx, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
	return Question[In, Out]{name, timeout, answer}
}

// Answer answers a question that has come through Temporal.
func (u *Units) Answer(ctx context.Context, question wire.HubQuestion) (json.RawMessage, error) {
	defer keepAlive(ctx)()
	answer, known := answers[question.Name]
	if !known {
		return nil, fmt.Errorf("this worker does not know the question %.60q; give every worker the same release", question.Name)
	}
	return answer(u.Environment, ctx, question.Body)
}

// Ask asks one hub. Among several, every failure but a refusal is a *SilentHubError, which a hub that is out gives at once.
func (q Question[In, Out]) Ask(ctx context.Context, hubs *Hubs, hub contract.Hub, in In) (out Out, err error) {
	local := hubs.Local(hub)
	if !hubs.Several() && local != nil {
		return q.answer(local, ctx, in)
	}
	if err := hubs.checkHeard(ctx, hub); err != nil {
		return out, err
	}
	asking, cancel := context.WithTimeout(ctx, q.timeout)
	defer cancel()
	began := time.Now()
	if local != nil {
		out, err = q.answer(local, asking, in)
	} else {
		out, err = q.send(asking, hubs.Temporal, hub, in)
	}
	failure, fromAnswer := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return out, err
	case fromAnswer && failure.NonRetryable():
		return out, failure
	case time.Since(began) > q.timeout*9/10:
		hubs.timedOut.Store(hub.Name, time.Now())
		return out, &SilentHubError{hub.Name, "it took longer than " + q.timeout.String()}
	case fromAnswer:
		return out, &SilentHubError{hub.Name, failure.Message()}
	default:
		return out, &SilentHubError{hub.Name, err.Error()}
	}
}

func (h *Hubs) checkHeard(ctx context.Context, hub contract.Hub) error {
	outages := h.Outages(ctx)
	if i := slices.IndexFunc(outages, func(o contract.Outage) bool { return o.Silences(hub.Name) }); i >= 0 {
		return &SilentHubError{hub.Name, outages[i].String()}
	}
	last, _ := h.timedOut.Load(hub.Name)
	if at, ok := last.(time.Time); ok && time.Since(at) < silenceMemory {
		return &SilentHubError{hub.Name, "it is too slow"}
	}
	return nil
}

func (q Question[In, Out]) send(ctx context.Context, temporal client.Client, hub contract.Hub, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	options := client.StartWorkflowOptions{
		ID: hub.WorkflowID("ask/" + uuid.NewString()), TaskQueue: hub.TaskQueue(), WorkflowExecutionTimeout: q.timeout,
	}
	run, err := temporal.ExecuteWorkflow(ctx, options, wire.WorkflowAskHub, wire.HubQuestion{Name: q.name, Body: body, Timeout: q.timeout})
	if err == nil {
		err = run.Get(ctx, &out)
	}
	return out, err
}

// Reply is one hub's answer, or why it gave none.
type Reply[Out any] struct {
	Hub    contract.Hub
	Answer Out
	Err    error
}

// AskEach asks the hubs side by side, and returns their replies in the same order.
func (q Question[In, Out]) AskEach(ctx context.Context, hubs *Hubs, of []contract.Hub, in In) []Reply[Out] {
	replies := make([]Reply[Out], len(of))
	var asking sync.WaitGroup
	for i, hub := range of {
		asking.Go(func() {
			answer, err := q.Ask(ctx, hubs, hub, in)
			replies[i] = Reply[Out]{hub, answer, err}
		})
	}
	asking.Wait()
	return replies
}
