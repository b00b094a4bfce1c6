package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// stage runs one workflow in Temporal's test environment, through any number of runs. A test is
// a script: it acts, lets skipped time pass with after, and looks at the result.
type stage struct {
	t   testing.TB
	id  string
	env *testsuite.TestWorkflowEnvironment
	// play stands in for every activity. It runs inside the workflow's clock.
	play func(ctx workflow.Context, name string, input []byte) (any, error)
	// scheduled, if set, is told of an activity at the moment that the workflow asks for it.
	scheduled func(name string, input []byte)
	// prepare, if set, is called before every run, and returns the input of the first.
	prepare func() (input any)
	// carrying, if set, is told of the input of each later run, and signalled takes the signals sent to other workflows.
	carrying  func(input []byte)
	signalled func(payload any)
	start     time.Time
	calls     []string
	runs      int
	ended     bool
	// queue is the task queue that the last run has asked for.
	queue   string
	updates int

	// recorded is the unit's history on the hub.
	recorded    []contract.Event
	recordFails bool

	begun  func()
	resume chan struct{}
	paused chan time.Duration
}

// The workflows' own times and limits, which the scripts are paced by.
const (
	auditInterval    = 30 * time.Minute
	silence          = 10 * time.Minute
	longestLull      = 10 * time.Minute
	lastRefusedRetry = 5 * time.Minute
	maxRolloutEvents = 600
)

// moment is long enough for any chain of steps that does not wait for the hub.
const moment = 20 * time.Second

// run starts the workflow with the given first act, and then follows the script.
func (s *stage) run(workflowType string, script func()) {
	s.resume, s.paused = make(chan struct{}), make(chan time.Duration)
	go func() {
		defer close(s.paused)
		<-s.resume
		script()
	}()
	var (
		suite   testsuite.WorkflowTestSuite
		carried []any
		now     = cmp.Or(s.start, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		due     = now
		over    bool
	)
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	// The script runs while the environment waits in a callback, so the two never overlap.
	var next func()
	next = func() {
		s.resume <- struct{}{}
		pause, more := <-s.paused
		if over = !more; over {
			s.env.CancelWorkflow()
			return
		}
		due = s.env.Now().Add(pause)
		s.env.RegisterDelayedCallback(next, pause)
	}
	for !s.ended {
		s.runs++
		s.env = suite.NewTestWorkflowEnvironment()
		s.env.SetStartTime(now)
		s.env.SetTestTimeout(time.Minute)
		s.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: s.id, TaskQueue: s.queue})
		s.env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute, Interceptors: []interceptor.WorkerInterceptor{&actors{stage: s}}})
		if s.runs > 1 {
			s.env.SetContinuedExecutionRunID("the last run")
		}
		Register(s.env)
		s.env.RegisterActivity(&activities.Units{})
		s.env.RegisterActivity(&activities.Repos{})
		s.env.RegisterActivity(&activities.Rollouts{})
		// Until a run has begun, the environment's timers follow the wall clock.
		s.begun = func() { s.env.RegisterDelayedCallback(next, max(due.Sub(now), time.Millisecond)) }
		var input any
		if s.prepare != nil {
			input = s.prepare()
		}
		if carried == nil {
			carried = []any{input}
		}
		s.env.ExecuteWorkflow(workflowType, carried...)

		err := s.env.GetWorkflowError()
		if again, ok := errors.AsType[*workflow.ContinueAsNewError](err); ok && !over {
			carried, now = []any{converter.NewRawValue(again.Input.Payloads[0])}, s.env.Now()
			if s.queue = again.TaskQueueName; s.carrying != nil {
				s.carrying(again.Input.Payloads[0].Data)
			}
			continue
		}
		if s.ended = true; !over && err != nil && !temporal.IsCanceledError(err) {
			s.t.Errorf("the workflow failed: %v", err)
		}
	}
	for !over {
		s.resume <- struct{}{}
		_, more := <-s.paused
		over = !more
	}
}

func (s *stage) after(pause time.Duration) {
	s.paused <- pause
	<-s.resume
}

func (s *stage) signal(name string, payload any) { s.env.SignalWorkflow(name, payload) }

// update returns the refusal, if there is one.
func (s *stage) update(name string, payload any) (refusal error) {
	s.updates++
	s.env.UpdateWorkflow(name, fmt.Sprint(s.updates), &testsuite.TestUpdateCallback{
		OnReject: func(err error) { refusal = err }, OnAccept: func() {}, OnComplete: func(_ any, err error) { refusal = err },
	}, payload)
	s.after(time.Millisecond)
	return refusal
}

// continueAsNew makes the history long, and sends a signal so that the workflow notices.
func (s *stage) continueAsNew(name string, payload any) {
	s.env.RegisterDelayedCallback(func() { s.env.SetCurrentHistoryLength(flow.MaxEvents) }, 0)
	s.signal(name, payload)
}

func ask[T any](s *stage) (status T) {
	s.t.Helper()
	answer, err := s.env.QueryWorkflow(contract.QueryStatus)
	require.NoError(s.t, err)
	require.NoError(s.t, answer.Get(&status))
	return status
}

func (s *stage) count(activity string) int {
	return len(slices.DeleteFunc(slices.Clone(s.calls), func(name string) bool { return name != activity }))
}

func decoded[T any](input []byte) (value T) {
	if err := json.Unmarshal(input, &value); err != nil {
		panic(err)
	}
	return value
}

type actors struct {
	interceptor.WorkerInterceptorBase
	stage *stage
}

func (a *actors) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &actorsInbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, a.stage}
}

type actorsInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	stage *stage
}

func (a *actorsInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return a.Next.Init(&actorsOutbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}, a.stage})
}

func (a *actorsInbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	a.stage.begun()
	return a.Next.ExecuteWorkflow(ctx, in)
}

type actorsOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	stage *stage
}

func (a *actorsOutbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if name == "Record" {
		return a.ExecuteLocalActivity(ctx, name, args...)
	}
	input, err := json.Marshal(args[0])
	if err != nil {
		panic(err)
	}
	a.stage.calls = append(a.stage.calls, name)
	if a.stage.scheduled != nil {
		a.stage.scheduled(name, input)
	}
	future, result := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		value, err := a.stage.play(ctx, name, input)
		if err != nil {
			result.SetError(err)
		} else {
			result.SetValue(value)
		}
	})
	return future
}

// ExecuteLocalActivity records in no time, and that is not among the calls.
func (a *actorsOutbound) ExecuteLocalActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if name != "Record" {
		return a.ExecuteActivity(ctx, name, args...)
	}
	future, result := workflow.NewFuture(ctx)
	if a.stage.recordFails {
		result.SetError(errors.New("the hub is down"))
		return future
	}
	a.stage.recorded = append(a.stage.recorded, args[0].(wire.HistoryRequest).Events...)
	result.SetValue(nil)
	return future
}

func (a *actorsOutbound) SignalExternalWorkflow(ctx workflow.Context, id, run, name string, payload any) workflow.Future {
	if a.stage.signalled == nil {
		return a.Next.SignalExternalWorkflow(ctx, id, run, name, payload)
	}
	a.stage.signalled(payload)
	return workflow.NewTimer(ctx, time.Millisecond)
}

type childStarter struct {
	workflow.Future
	started workflow.Future
}

func (c childStarter) GetChildWorkflowExecution() workflow.Future { return c.started }
func (c childStarter) SignalChildWorkflow(workflow.Context, string, any) workflow.Future {
	return nil
}

// ExecuteChildWorkflow only starts a child, which is all that a site ever does with one.
func (a *actorsOutbound) ExecuteChildWorkflow(ctx workflow.Context, name string, args ...any) workflow.ChildWorkflowFuture {
	never, _ := workflow.NewFuture(ctx)
	return childStarter{never, a.ExecuteActivity(ctx, name, args...)}
}
