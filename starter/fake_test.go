package starter

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/sealed"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// fakeTemporal records what is asked of it. Every workflow exists, unless err is set.
type fakeTemporal struct {
	client.Client
	err, updateErr error
	pages          [][]*workflow.WorkflowExecutionInfo
	pending        []*workflow.PendingActivityInfo
	onSignal       func()

	mu    sync.Mutex
	calls []string
}

func (f *fakeTemporal) record(words ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var call []string
	for _, word := range words {
		text, ok := word.(string)
		if !ok {
			data, _ := json.Marshal(word)
			text = string(data)
		}
		call = append(call, text)
	}
	f.calls = append(f.calls, strings.Join(call, " "))
}

func (f *fakeTemporal) recorded() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return append([]string(nil), f.calls...)
}

func (f *fakeTemporal) ListWorkflow(_ context.Context, r *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	f.record("list", r.GetQuery())
	response := &workflowservice.ListWorkflowExecutionsResponse{}
	page, _ := strconv.Atoi(string(r.GetNextPageToken()))
	if page < len(f.pages) {
		response.Executions = f.pages[page]
	}
	if page+1 < len(f.pages) {
		response.NextPageToken = []byte(strconv.Itoa(page + 1))
	}
	return response, f.err
}

func (f *fakeTemporal) QueryWorkflow(_ context.Context, id, _, query string, _ ...any) (converter.EncodedValue, error) {
	f.record("query", id, query)
	_, name, _ := strings.Cut(id, "/")
	return client.NewValue(encoded(map[string]string{"name": name, "message": "from the workflow"})), f.err
}

func (f *fakeTemporal) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{
		WorkflowExecutionInfo: &workflow.WorkflowExecutionInfo{Status: enums.WORKFLOW_EXECUTION_STATUS_RUNNING},
		PendingActivities:     f.pending,
	}, f.err
}

// CheckHealth answers as Temporal Cloud does to an API key, which opens only calls that name its namespace.
func (f *fakeTemporal) CheckHealth(context.Context, *client.CheckHealthRequest) (*client.CheckHealthResponse, error) {
	return nil, serviceerror.NewPermissionDenied("Request unauthorized.", "")
}

func (f *fakeTemporal) SignalWorkflow(_ context.Context, id, _, name string, payload any) error {
	f.record("signal", id, name, payload)
	if f.onSignal != nil {
		f.onSignal()
	}
	return f.err
}

func (f *fakeTemporal) UpdateWorkflow(_ context.Context, o client.UpdateWorkflowOptions) (client.WorkflowUpdateHandle, error) {
	f.record("update", o.WorkflowID, o.UpdateName, o.Args[0])
	return fakeUpdate{err: f.updateErr}, f.err
}

func (f *fakeTemporal) ExecuteWorkflow(_ context.Context, o client.StartWorkflowOptions, workflowType any, args ...any) (client.WorkflowRun, error) {
	f.record("execute", o.ID[:strings.LastIndex(o.ID, "/")], o.TaskQueue, workflowType, args[0])
	return fakeRun{request: args[0]}, f.err
}

type fakeUpdate struct {
	client.WorkflowUpdateHandle
	err error
}

func (u fakeUpdate) Get(context.Context, any) error { return u.err }

type fakeRun struct {
	client.WorkflowRun
	request any
}

func (r fakeRun) Get(_ context.Context, result any) (err error) {
	if report, ok := r.request.(wire.ReportRequest); ok {
		*result.(*wire.ReportPage), err = sealed.Page(report.Key, func(sealed.Emit[string]) error { return nil })
	}
	return err
}

func encoded(v any) *common.Payloads {
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(v)
	if err != nil {
		panic(err)
	}
	return payloads
}

func listedSite(name string, phase contract.Phase) *workflow.WorkflowExecutionInfo {
	memo := encoded(contract.Summary{UnitID: contract.Site(name), Phase: phase}).GetPayloads()[0]
	return &workflow.WorkflowExecutionInfo{
		Execution: &common.WorkflowExecution{WorkflowId: "site/" + name},
		Memo:      &common.Memo{Fields: map[string]*common.Payload{contract.MemoStatus: memo}},
	}
}

func (f *fakeTemporal) api() http.Handler {
	return NewHandler(NewClient(f), HandlerOptions{Repos: []string{"main"}, WebhookSecret: webhookSecret})
}

// newRequest takes "METHOD /path", and headers such as "Host: x".
func newRequest(target string, body io.Reader, headers ...string) *http.Request {
	method, path, _ := strings.Cut(target, " ")
	request := httptest.NewRequest(method, "http://127.0.0.1:8080"+path, body)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	return request
}

// exchange sends a newRequest, and requires an answer in JSON.
func exchange(t *testing.T, handler http.Handler, target string, body io.Reader, headers ...string) (int, string) {
	t.Helper()
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, newRequest(target, body, headers...))
	require.Equal(t, "application/json", response.Header().Get("Content-Type"), target)
	require.True(t, json.Valid(response.Body.Bytes()), target)
	return response.Code, strings.TrimSpace(response.Body.String())
}
