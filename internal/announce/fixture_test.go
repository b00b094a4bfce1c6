package announce

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const testInterval = 30 * time.Second

// receiver is a server that keeps what it is sent.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	status   int
	answer   string
	requests []received
	// judge, if set, chooses the status by the body.
	judge func(body []byte) int
}

type received struct {
	path   string
	header http.Header
	body   []byte
	status int
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{status: http.StatusOK}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.judge != nil {
			r.status = r.judge(body)
		}
		r.requests = append(r.requests, received{request.URL.EscapedPath(), request.Header, body, r.status})
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(r.status)
		_, _ = io.WriteString(w, r.answer)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) answers(status int, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status, r.answer = status, text
}

func (r *receiver) all() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

// taken returns the requests that were answered with 200.
func (r *receiver) taken() (taken []received) {
	for _, request := range r.all() {
		if request.status == http.StatusOK {
			taken = append(taken, request)
		}
	}
	return taken
}

func bodyOf[T any](t *testing.T, r received) (body T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(r.body, &body))
	return body
}

// fleet plays Temporal's visibility store, and a repository's workflow.
type fleet struct {
	client.Client
	mu      sync.Mutex
	units   []contract.Summary
	head    string
	outcome contract.SyncResult
}

func (f *fleet) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func payload[T any](value T) *commonpb.Payload {
	encoded, err := converter.GetDefaultDataConverter().ToPayload(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func (f *fleet) ListWorkflow(_ context.Context, request *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	from, _ := strconv.Atoi(string(request.NextPageToken))
	to, page := min(from+int(request.PageSize), len(f.units)), &workflowservice.ListWorkflowExecutionsResponse{}
	for _, unit := range f.units[from:to] {
		page.Executions = append(page.Executions, &workflowpb.WorkflowExecutionInfo{
			Execution: &commonpb.WorkflowExecution{WorkflowId: unit.String()},
			Memo:      &commonpb.Memo{Fields: map[string]*commonpb.Payload{contract.MemoStatus: payload(unit)}},
			SearchAttributes: &commonpb.SearchAttributes{IndexedFields: map[string]*commonpb.Payload{
				contract.AttrPhase: payload(unit.Phase), contract.AttrStalled: payload(unit.Stalled),
			}},
		})
	}
	if to < len(f.units) {
		page.NextPageToken = []byte(strconv.Itoa(to))
	}
	return page, nil
}

func (f *fleet) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	memo := &commonpb.Memo{Fields: map[string]*commonpb.Payload{wire.MemoHead: payload(f.head)}}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: &workflowpb.WorkflowExecutionInfo{Memo: memo}}, nil
}

// scene runs a workflow with its real activities, on skipped time.
type scene struct {
	*fleet
	*receiver
	t         *testing.T
	announcer *announcer
	env       *testsuite.TestWorkflowEnvironment
	// carried is what the last run handed over.
	carried json.RawMessage
	now     time.Time
	// started counts activities.
	started int
}

func newScene(t *testing.T) *scene {
	s := &scene{fleet: &fleet{}, receiver: newReceiver(t), t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), carried: []byte("null")}
	host, err := NewGitHost(GitHostOptions{Kind: Gitea, API: s.URL, Token: "fake"})
	require.NoError(t, err)
	s.announcer = newAnnouncer(Config{
		Temporal: s.fleet, Notify: Notify{Source: "north", URL: s.URL + "/hook", Interval: testInterval},
		Hosts:      map[string]*GitHost{"fleet": host},
		Deliveries: func(string) func(error) { return func(error) {} }, Log: zap.NewNop(),
	})
	return s
}

// run plays one run of a workflow, with a step each gap, and keeps what it hands to the next.
func (s *scene) run(id, workflowType string, gap time.Duration, steps ...func()) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	s.env = suite.NewTestWorkflowEnvironment().SetTestTimeout(3 * time.Minute)
	s.env.SetStartTime(s.now)
	s.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: id})
	s.announcer.register(s.env)
	s.env.RegisterActivityWithOptions(func(context.Context, string) (result contract.SyncResult, _ error) {
		s.change(func() { result, s.head = s.outcome, s.outcome.Commit })
		return result, nil
	}, activity.RegisterOptions{Name: activityOutcome})
	s.env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) { s.started++ })
	for i, step := range append(steps, func() { s.env.SetCurrentHistoryLength(maxEvents); s.look() }) {
		s.env.RegisterDelayedCallback(step, time.Millisecond+time.Duration(i)*gap)
	}
	s.env.ExecuteWorkflow(workflowType, s.carried)
	next, ok := errors.AsType[*workflow.ContinueAsNewError](s.env.GetWorkflowError())
	require.True(s.t, ok, "the run ended with %v", s.env.GetWorkflowError())
	s.carried, s.now = next.Input.GetPayloads()[0].GetData(), s.env.Now()
}

// look is the signal of two workers.
func (s *scene) look() {
	s.env.SignalWorkflow(signalLook, nil)
	s.env.SignalWorkflow(signalLook, nil)
}
