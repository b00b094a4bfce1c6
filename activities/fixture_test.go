package activities

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/pace"
	"github.com/ztpflow/ztpflow/internal/sim/apiserver"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var (
	server  *apiserver.Server
	workers atomic.Int32
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "activities")
	if err == nil {
		server, err = apiserver.Start(context.Background(), apiserver.Options{Dir: dir})
	}
	if err != nil {
		panic(err)
	}
	status := m.Run()
	server.Close()
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// fakeTemporal has the runs that a test gives it, and notes each signal as "workflow signal".
type fakeTemporal struct {
	client.Client
	mu        sync.Mutex
	runs      map[string]visibility.Run
	signals   []string
	revisions map[string]contract.Revision
}

func (f *fakeTemporal) ListWorkflow(
	context.Context, *workflowservice.ListWorkflowExecutionsRequest,
) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	running := slices.DeleteFunc(slices.Collect(maps.Values(f.runs)), func(run visibility.Run) bool { return !visibility.IsRunning(run) })
	return &workflowservice.ListWorkflowExecutionsResponse{Executions: running}, nil
}

func (f *fakeTemporal) DescribeWorkflowExecution(_ context.Context, id, _ string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	if f.runs[id] == nil {
		return nil, serviceerror.NewNotFound(id)
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: f.runs[id]}, nil
}

func (f *fakeTemporal) SignalWorkflow(_ context.Context, id, _, name string, payload any) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.signals = append(f.signals, id+" "+name)
	if revision, is := payload.(contract.Revision); is {
		f.revisions[id] = revision
	}
	return nil
}

func (f *fakeTemporal) SignalWithStartWorkflow(
	ctx context.Context, id, name string, payload any, _ client.StartWorkflowOptions, workflow any, _ ...any,
) (client.WorkflowRun, error) {
	if workflow == "" {
		return nil, errors.New("no workflow type")
	}
	return nil, f.SignalWorkflow(ctx, id, "", name, payload)
}

type noWatcher struct{}

func (noWatcher) Expect(wire.Watch, string) {}
func (noWatcher) Drop(contract.UnitID)      {}

// worker follows two real repositories, whose names no other test has, for a real API server.
type worker struct {
	*testing.T
	*Environment
	temporal     *fakeTemporal
	north, south string
	checkouts    string
}

func newWorker(t *testing.T) *worker {
	n := workers.Add(1)
	w := &worker{T: t, north: fmt.Sprint("north-", n), south: fmt.Sprint("south-", n), checkouts: t.TempDir()}
	w.temporal = &fakeTemporal{runs: map[string]visibility.Run{}, revisions: map[string]contract.Revision{}}
	hub, err := kube.New(t.Context(), server.Config())
	require.NoError(t, err)
	reference, err := gitrepo.OpenReference("")
	require.NoError(t, err)
	w.Environment = &Environment{Hub: hub, Temporal: w.temporal, Repos: map[string]Repo{}, Watcher: noWatcher{}, Gate: new(pace.Meter).NewGate(), Log: zap.NewNop()}
	w.Hubs = &Hubs{
		All:   func() []contract.FleetHub { return []contract.FleetHub{{Repos: []string{w.north, w.south}}} },
		Local: func(contract.Hub) *Environment { return w.Environment },
	}
	for _, name := range []string{w.north, w.south} {
		dir := filepath.Join(w.checkouts, name)
		require.NoError(t, os.Mkdir(dir, 0o755))
		w.git(name, "init", "-q", "-b", "main")
		repo, err := gitrepo.Open(t.TempDir(), name, git.Remote{URL: dir}, nil, reference)
		require.NoError(t, err)
		w.Repos[name] = Repo{Repo: repo, Fetched: func(context.Context, time.Time, error) {}}
	}
	return w
}

func (w *worker) git(repo string, args ...string) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=ops", "-c", "user.email=ops@example.com"}, args...)...)
	cmd.Dir, cmd.Env = filepath.Join(w.checkouts, repo), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	require.NoError(w, err, string(output))
}

// push makes the manifests all that a repository holds, and pins that commit as its workflow would.
func (w *worker) push(repo string, manifests ...string) (head string) {
	require.NoError(w, os.WriteFile(filepath.Join(w.checkouts, repo, "objects.yaml"), []byte(strings.Join(manifests, "\n---\n")), 0o600))
	w.git(repo, "add", "--all")
	w.git(repo, "commit", "-q", "--allow-empty", "-m", "Change")
	head, err := w.Repos[repo].Fetch(w.Context())
	require.NoError(w, err)
	w.setRun(contract.RepoWorkflowID(repo), enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, map[string]any{wire.MemoHead: head})
	return head
}

func (w *worker) setRun(id string, status enumspb.WorkflowExecutionStatus, memo map[string]any) {
	fields := map[string]*commonpb.Payload{}
	for key, value := range memo {
		payload, err := converter.GetDefaultDataConverter().ToPayload(value)
		require.NoError(w, err)
		fields[key] = payload
	}
	execution := &commonpb.WorkflowExecution{WorkflowId: id}
	w.temporal.runs[id] = &workflowpb.WorkflowExecutionInfo{Execution: execution, Status: status, Memo: &commonpb.Memo{Fields: fields}}
}

// run calls an activity as a worker does, and returns its result.
func run[In, Out any](w *worker, step func(context.Context, In) (Out, error), input In) (result Out) {
	w.Helper()
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment().SetTestTimeout(2 * time.Minute)
	env.RegisterActivity(step)
	encoded, err := env.ExecuteActivity(step, input)
	require.NoError(w, err)
	require.NoError(w, encoded.Get(&result))
	return result
}

// dispatch returns what came of it, and the signals that it sent.
func (w *worker) dispatch(d wire.Dispatch) (wire.Dispatched, []string) {
	w.temporal.signals = nil
	result := run(w, (&Repos{w.Environment}).Dispatch, d)
	return result, w.temporal.signals
}

func (w *worker) enrol(unit contract.UnitID, repo string) wire.Owner {
	ledger, err := store.Enrol(w.Context(), w.Hub, wire.Owner{Unit: unit}, repo)
	require.NoError(w, err)
	return ledger.Owner
}

func imageSet(name, version string) string {
	return fmt.Sprintf(`{apiVersion: hive.openshift.io/v1, kind: ClusterImageSet, metadata: {name: %s}, spec: {releaseImage: "r:%s"}}`, name, version)
}
