package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter"
)

var _ Fleet = starter.Guarded{}

// fakeFleet answers from its fields. What it does not hold is not found.
type fakeFleet struct {
	mu       sync.Mutex
	units    map[contract.UnitID]*contract.Status
	repo     contract.RepoStatus
	history  map[string]contract.History
	policies map[string][]contract.PolicyState
	preview  contract.Preview
	upgrades map[string]contract.UpgradeStatus
	rollouts map[string]contract.RolloutStatus
	results  map[string][]contract.RolloutSite
	verdicts map[string]contract.ComplianceReport
	freezes  *contract.Freezes
	outages  []contract.Outage
	// errs fail the calls that they name, and delay slows every one.
	errs  map[string]error
	delay time.Duration

	calls    map[string]int
	commands []contract.Command
}

func (f *fakeFleet) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

func (f *fakeFleet) Outages(context.Context) (outages []contract.Outage) {
	f.change(func() { outages = f.outages })
	return outages
}

func (f *fakeFleet) site(name string) *contract.Status { return f.units[contract.Site(name)] }

func answer[T any](f *fakeFleet, call string, read func() (T, bool)) (value T, err error) {
	var delay time.Duration
	f.change(func() { f.calls[call]++; delay = f.delay })
	<-time.After(delay)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.errs[call] != nil {
		return value, f.errs[call]
	}
	value, found := read()
	if !found {
		return value, fmt.Errorf("it is %w", starter.ErrNotFound)
	}
	return value, nil
}

func lookUp[T any](f *fakeFleet, call string, in map[string]T, name string) (T, error) {
	return answer(f, call, func() (T, bool) { value, found := in[name]; return value, found })
}

func (f *fakeFleet) List(context.Context, starter.Filter) ([]contract.Summary, error) {
	return answer(f, "List", func() (list []contract.Summary, _ bool) {
		for _, unit := range f.units {
			list = append(list, unit.Summary)
			list[len(list)-1].Outages = f.outages
		}
		slices.SortFunc(list, func(a, b contract.Summary) int { return strings.Compare(a.Name, b.Name) })
		return list, true
	})
}

func (f *fakeFleet) Get(_ context.Context, id contract.UnitID) (contract.Status, error) {
	return answer(f, "Get", func() (contract.Status, bool) {
		if unit := f.units[id]; unit != nil {
			status := *unit
			status.Outages = f.outages
			return status, true
		}
		return contract.Status{}, false
	})
}

func (f *fakeFleet) Repo(context.Context, string) (contract.RepoStatus, error) {
	return answer(f, "Repo", func() (contract.RepoStatus, bool) { return f.repo, true })
}

func (f *fakeFleet) History(_ context.Context, site string) (contract.History, error) {
	return lookUp(f, "History", f.history, site)
}

func (f *fakeFleet) Policies(_ context.Context, site string) ([]contract.PolicyState, error) {
	return lookUp(f, "Policies", f.policies, site)
}

func (f *fakeFleet) Preview(_ context.Context, _ contract.UnitID, mode contract.Mode) (contract.Preview, error) {
	return answer(f, "Preview", func() (contract.Preview, bool) {
		return map[contract.Mode]contract.Preview{contract.ModeDelete: f.preview}[mode], true
	})
}

func (f *fakeFleet) ListUpgrades(context.Context) ([]contract.UpgradeSummary, error) {
	return answer(f, "ListUpgrades", func() (list []contract.UpgradeSummary, _ bool) {
		for _, site := range slices.Sorted(maps.Keys(f.upgrades)) {
			if u := f.upgrades[site]; !u.Phase.Ended() {
				outline := contract.UpgradeOutline{To: u.Request.To, Stuck: u.Stuck}
				list = append(list, contract.UpgradeSummary{Site: site, Phase: u.Phase, Stalled: u.Stalled, UpgradeOutline: outline})
			}
		}
		return list, f.upgrades != nil
	})
}

func (f *fakeFleet) GetUpgrade(_ context.Context, site string) (contract.UpgradeStatus, error) {
	return lookUp(f, "GetUpgrade", f.upgrades, site)
}

func (f *fakeFleet) ListRollouts(context.Context) ([]contract.RolloutStatus, error) {
	return answer(f, "ListRollouts", func() ([]contract.RolloutStatus, bool) {
		return slices.Collect(maps.Values(f.rollouts)), f.rollouts != nil
	})
}

func (f *fakeFleet) GetRollout(_ context.Context, name string) (contract.RolloutStatus, error) {
	return lookUp(f, "GetRollout", f.rollouts, name)
}

func (f *fakeFleet) ReportRollout(_ context.Context, name string) ([]contract.RolloutSite, error) {
	return lookUp(f, "ReportRollout", f.results, name)
}

func (f *fakeFleet) ReportCompliance(_ context.Context, set contract.UnitID, _ starter.Filter) (contract.ComplianceReport, error) {
	return lookUp(f, "ReportCompliance", f.verdicts, set.Name)
}

func (f *fakeFleet) Freezes(context.Context) (contract.Freezes, error) {
	return answer(f, "Freezes", func() (contract.Freezes, bool) { return *cmp.Or(f.freezes, &contract.Freezes{}), f.freezes != nil })
}

// fakeTemporal takes the deprovisions that get through the real API, and is unavailable for all else.
type fakeTemporal struct {
	client.Client
	fleet *fakeFleet
}

type accepted struct{ client.WorkflowUpdateHandle }

func (accepted) Get(context.Context, any) error { return nil }

var errNoTemporal = serviceerror.NewUnavailable("this Temporal takes only deprovisions")

func (fakeTemporal) QueryWorkflow(context.Context, string, string, string, ...any) (converter.EncodedValue, error) {
	return nil, errNoTemporal
}

func (fakeTemporal) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return nil, errNoTemporal
}

func (fakeTemporal) ListWorkflow(context.Context, *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	return nil, errNoTemporal
}

func (fakeTemporal) ExecuteWorkflow(context.Context, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return nil, errNoTemporal
}

func (fakeTemporal) SignalWorkflow(context.Context, string, string, string, any) error { return nil }

func (f fakeTemporal) UpdateWorkflow(_ context.Context, update client.UpdateWorkflowOptions) (client.WorkflowUpdateHandle, error) {
	f.fleet.mu.Lock()
	defer f.fleet.mu.Unlock()
	var command contract.Command
	payload, err := json.Marshal(update.Args[0])
	if err != nil || json.Unmarshal(payload, &command) != nil || update.UpdateName != contract.CommandDeprovision || command.Mode == contract.ModePrune {
		return nil, errNoTemporal
	}
	site := f.fleet.site(strings.TrimPrefix(update.WorkflowID, "site/"))
	if site.Upgrade != "" {
		return nil, temporal.NewApplicationError("the upgrade "+site.Upgrade+" holds it", contract.ErrorRefused)
	}
	f.fleet.commands = append(f.fleet.commands, command)
	site.Phase, site.Deprovision = contract.Detaching, &contract.Confirmation{Mode: command.Mode, By: command.By, Reason: command.Reason, At: time.Now()}
	return accepted{}, nil
}

func (f *fakeFleet) taken() (commands []contract.Command) {
	f.change(func() { commands = slices.Clone(f.commands) })
	return commands
}

// handler mounts the pages as the server does.
func (f *fakeFleet) handler(options starter.HandlerOptions) http.Handler {
	options.Repos = []string{"default"}
	options.Pages = New(f, Options{Repos: options.Repos, TemporalUI: "http://localhost:8233/"})
	return starter.NewHandler(starter.NewClient(fakeTemporal{fleet: f}).WithOutages(f.Outages), options)
}

func serveHTTP(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (f *fakeFleet) serve(t testing.TB) string {
	return serveHTTP(t, f.handler(starter.HandlerOptions{}))
}

// fetch needs no network, so that it can run on a fake clock. headers are pairs.
func fetch(handler http.Handler, path string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	handler.ServeHTTP(response, request)
	return response
}

func requirePage(t testing.TB, handler http.Handler, path string, status int) string {
	t.Helper()
	response := fetch(handler, path)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, status, response.Code, "%s: %s", path, body)
	return string(body)
}
