package starter

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter/internal/fleet"
)

const rolloutBody = `{"name":"r","sites":["a"],"policies":["p"],"maxConcurrency":1}`

// fakeRollout goes through its phases, one for each query. Its plan and report have three pages.
type fakeRollout struct {
	fakeTemporal
	phases  []contract.RolloutPhase
	state   enums.WorkflowExecutionStatus
	running bool
}

func (f *fakeRollout) QueryWorkflow(context.Context, string, string, string, ...any) (converter.EncodedValue, error) {
	status := contract.RolloutStatus{Name: "r", Phase: f.phases[0], Message: "its own words", Active: []string{"a"}}
	f.phases = f.phases[min(1, len(f.phases)-1):]
	return client.NewValue(encoded(status)), f.err
}

func (f *fakeRollout) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: &workflow.WorkflowExecutionInfo{Status: f.state}}, nil
}

func (f *fakeRollout) ExecuteWorkflow(_ context.Context, o client.StartWorkflowOptions, workflowType any, args ...any) (client.WorkflowRun, error) {
	f.record("execute", o.ID, o.TaskQueue, workflowType, args[0])
	if f.running && o.WorkflowExecutionErrorWhenAlreadyStarted {
		return nil, serviceerror.NewWorkflowExecutionAlreadyStarted("started", "", "")
	}
	var page fakePage
	return &page, client.NewValue(encoded(args[0])).Get(&page)
}

type fakePage struct {
	client.WorkflowRun `json:"-"`
	Offset             int `json:"offset"`
}

func (p *fakePage) Get(_ context.Context, into any) error {
	return json.Unmarshal(fmt.Appendf(nil, `{"total":3,"sites":[{"name":"s%d"}],"next":%d}`, p.Offset, (p.Offset+1)%3), into)
}

func inPhases(phases ...contract.RolloutPhase) *fakeRollout { return &fakeRollout{phases: phases} }

func (f *fakeRollout) ask(t *testing.T, target, body string, want int) string {
	t.Helper()
	status, answer := exchange(t, NewHandler(NewClient(f), HandlerOptions{}), strings.Replace(target, " ", " /api/v1/rollouts", 1), strings.NewReader(body))
	require.Equal(t, want, status, "%s: %s", target, answer)
	return answer
}

func TestARolloutsStartAnswersOnceItsSitesAreChosen(t *testing.T) {
	fake := inPhases(contract.RolloutPlanning, contract.RolloutPlanning, contract.RolloutRolling)
	require.Contains(t, fake.ask(t, "POST /start", rolloutBody, http.StatusOK), `"phase":"Rolling"`)
	require.Equal(t, []string{`execute rollout/r ztpflow Rollout {"request":` + strings.TrimSuffix(rolloutBody, "}") + `,"by":"an API caller at 192.0.2.1:1234"}}`}, fake.recorded())

	require.Contains(t, inPhases(contract.RolloutPlanning, contract.RolloutRefused).ask(t, "POST /start", rolloutBody, http.StatusConflict), "its own words")

	fake.running = true
	require.Contains(t, fake.ask(t, "POST /start", rolloutBody, http.StatusConflict), "has not ended")
}

func TestARolloutMayNameAsManySitesAsTheContractAllows(t *testing.T) {
	const name = `"a-site-with-a-long-name",`
	body := strings.Replace(rolloutBody, `"a"`, strings.Repeat(name, contract.MaxRolloutNameBytes/len(name)-1)+`"a"`, 1)
	for _, target := range []string{"POST /start", "POST /plan"} {
		inPhases(contract.RolloutRolling).ask(t, target, body, http.StatusOK)
		require.Contains(t, inPhases().ask(t, target, body+strings.Repeat(" ", 64<<10), http.StatusRequestEntityTooLarge), "200 KiB")
	}
}

func TestABadRolloutRequestNeverReachesTemporal(t *testing.T) {
	for _, c := range []struct{ target, body, want string }{
		{"POST /start", `{"name":"r"}`, "no site is chosen"},
		{"POST /plan", `{"name":"r"}`, "maxConcurrency: must be"},
		{"POST /start?dryRun=true", rolloutBody, "no query parameter"},
		{"POST /r/set-concurrency", "", "must be from 1 to 1000"},
		{"POST /r/set-concurrency", `{"concurrency":1001}`, "must be from 1 to 1000"},
		{"POST /r/resume", `{"concurrency":5}`, "use set-concurrency"},
		{"GET /r/report?format=csv", "", "no query parameter"},
		{"GET /a%00b", "", "is not a name"},
	} {
		fake := inPhases()
		require.Contains(t, fake.ask(t, c.target, c.body, http.StatusBadRequest), c.want)
		require.Empty(t, fake.recorded())
	}
}

func TestPlanAndReportJoinEveryPage(t *testing.T) {
	fake := inPhases(contract.RolloutCompleted)
	require.JSONEq(t, `{"total":3,"sites":[{"name":"s0"},{"name":"s1"},{"name":"s2"}]}`, fake.ask(t, "POST /plan", rolloutBody, http.StatusOK))
	require.JSONEq(t, `[{"name":"s0","result":""},{"name":"s1","result":""},{"name":"s2","result":""}]`, fake.ask(t, "GET /r/report", "", http.StatusOK))

	fake.err = serviceerror.NewNotFound("gone")
	require.Contains(t, fake.ask(t, "GET /r/report", "", http.StatusNotFound), "no rollout named r")
}

func TestATerminatedRolloutDoesNotLookAlive(t *testing.T) {
	fake := inPhases(contract.RolloutRolling)
	fake.state = enums.WORKFLOW_EXECUTION_STATUS_TERMINATED
	status, err := NewClient(fake).GetRollout(t.Context(), "r")
	require.NoError(t, err)
	require.Equal(t, contract.RolloutAborted, status.Phase)
	require.Contains(t, status.Message, "terminated")
	require.Empty(t, status.Active)
}

func TestRolloutsAreListedByTheLatestOfEachName(t *testing.T) {
	run := func(name string, started int64, phase contract.RolloutPhase, state enums.WorkflowExecutionStatus) *workflow.WorkflowExecutionInfo {
		memo := encoded(contract.RolloutStatus{Name: name, Phase: phase, Started: time.Unix(started, 0)}).GetPayloads()[0]
		return &workflow.WorkflowExecutionInfo{Status: state, Memo: &common.Memo{Fields: map[string]*common.Payload{contract.MemoStatus: memo}}}
	}
	fake := inPhases()
	require.Equal(t, "[]", fake.ask(t, "GET ", "", http.StatusOK))
	fake.pages = [][]*workflow.WorkflowExecutionInfo{
		{run("b", 1, contract.RolloutCompleted, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED), {}},
		{run("b", 2, contract.RolloutPaused, enums.WORKFLOW_EXECUTION_STATUS_RUNNING), run("a", 3, contract.RolloutRolling, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED)},
	}
	require.Regexp(t, `^\[\{"name":"a","phase":"Aborted"[^{]*\{"detail"[^{]*\{"name":"b","phase":"Paused"[^{]*$`, fake.ask(t, "GET ", "", http.StatusOK))
}

func TestARolloutHearsOfEachCommandThatItRefused(t *testing.T) {
	for _, name := range fleet.RolloutCommands {
		fake, body := inPhases(), `{"by":"me"}`
		if name == contract.CommandSetConcurrency {
			body = `{"concurrency":7,"by":"me"}`
		}
		fake.updateErr = temporal.NewApplicationError("not now", contract.ErrorRefused)
		require.Contains(t, fake.ask(t, "POST /r/"+name, body, http.StatusConflict), "not now")
		calls := fake.recorded()
		require.Len(t, calls, 2)
		require.Equal(t, "update rollout/r "+name+" "+body, calls[0])
		require.Contains(t, calls[1], `signal rollout/r refused {"command":"`+name+`","reason":"not now"`)
	}
}
