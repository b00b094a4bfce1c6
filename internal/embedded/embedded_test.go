package embedded

import (
	"context"
	"database/sql"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/testing/freeport"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

const testNamespace = "fleet"

type silent struct{}

func (silent) Debug(string, ...any) {}
func (silent) Info(string, ...any)  {}
func (silent) Warn(string, ...any)  {}
func (silent) Error(string, ...any) {}

func start(t *testing.T, options Options) *Server {
	t.Helper()
	options.Namespace = testNamespace
	server, err := Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server
}

func dial(t *testing.T, address string) client.Client {
	t.Helper()
	c, err := client.DialContext(t.Context(), client.Options{HostPort: address, Namespace: testNamespace, Logger: silent{}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestRunningServer(t *testing.T) {
	dir, uiPort := filepath.Join(t.TempDir(), "my data? #1 100%"), freeport.MustGetFreePort()
	core, logs := observer.New(zap.InfoLevel)
	server := start(t, Options{DataDir: dir, UIPort: uiPort, Log: zap.New(core)})
	c := dial(t, server.Address())

	t.Run("keeps its database in a directory of any name", func(t *testing.T) {
		require.FileExists(t, filepath.Join(dir, databaseFile+"-wal"))
		siblings, err := os.ReadDir(filepath.Dir(dir))
		require.NoError(t, err)
		require.Len(t, siblings, 1)
	})
	t.Run("keeps closed runs for 30 days", func(t *testing.T) {
		described, err := c.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: testNamespace})
		require.NoError(t, err)
		require.EqualValues(t, 30*24, described.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration().Hours())
	})
	t.Run("answers many queries by attribute from the start", func(t *testing.T) {
		for range 100 {
			// The raw service does not retry when it is throttled.
			_, err := c.WorkflowService().CountWorkflowExecutions(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{
				Namespace: testNamespace, Query: "ZtpPhase = 'Ready' AND ZtpStalled = true",
			})
			require.NoError(t, err)
		}
	})
	t.Run("has an index for the phase", func(t *testing.T) {
		described, err := c.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: testNamespace})
		require.NoError(t, err)
		require.Equal(t, contract.AttrPhase, described.GetConfig().GetCustomSearchAttributeAliases()["Keyword01"])
		require.NoError(t, withDatabase(filepath.Join(dir, databaseFile), func(db *sql.DB) error {
			names, err := visibilityIndexes(db)
			require.ElementsMatch(t, keptIndexes, names)
			return err
		}))
	})
	t.Run("refuses a second server on its directory", func(t *testing.T) {
		_, err := Start(t.Context(), Options{DataDir: dir, Namespace: testNamespace})
		require.ErrorContains(t, err, "another ztpflow server is using the data directory "+dir)
	})
	t.Run("shows its UI only to this machine's own pages", func(t *testing.T) { checkUI(t, uiPort) })
	t.Run("has logged nothing", func(t *testing.T) { require.Empty(t, logs.All()) })
	t.Run("gets back an attribute that was removed", func(t *testing.T) {
		_, err := c.OperatorService().RemoveSearchAttributes(t.Context(), &operatorservice.RemoveSearchAttributesRequest{
			Namespace: testNamespace, SearchAttributes: []string{contract.AttrVersion},
		})
		require.NoError(t, err)
		require.NoError(t, visibility.Attributes(false).Ensure(t.Context(), c, testNamespace))
		listed, err := c.OperatorService().ListSearchAttributes(t.Context(), &operatorservice.ListSearchAttributesRequest{Namespace: testNamespace})
		require.NoError(t, err)
		require.Equal(t, enums.INDEXED_VALUE_TYPE_KEYWORD, listed.GetCustomAttributes()[contract.AttrVersion])
	})
	t.Run("serves the Go client", func(t *testing.T) { checkClient(t, c) })
	t.Run("shows a workflow that was terminated before its first task as ended", func(t *testing.T) { checkTerminatedBeforeFirstTask(t, c) })
}

func checkUI(t *testing.T, port int) {
	ask := func(method, path, host, origin string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address(port)+path, nil)
		require.NoError(t, err)
		request.Host = host
		request.Header.Set("Origin", origin)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	const workflows = "/api/v1/namespaces/" + testNamespace + "/workflows"
	require.Equal(t, http.StatusOK, ask(http.MethodGet, "/", "localhost", ""))
	require.Equal(t, http.StatusOK, ask(http.MethodGet, workflows, "localhost", ""))
	require.Equal(t, http.StatusForbidden, ask(http.MethodGet, workflows, "rebound.example.com", ""))
	require.Equal(t, http.StatusForbidden, ask(http.MethodPost, workflows+"/x/signal/pause", "localhost", "https://example.com"))
}

func TestPortInUseIsNamedAndFreesTheDirectory(t *testing.T) {
	busy, err := net.Listen("tcp", address(0))
	require.NoError(t, err)
	defer func() { _ = busy.Close() }()
	port, dir := busy.Addr().(*net.TCPAddr).Port, t.TempDir()
	for flag, options := range map[string]Options{"--temporal-port": {Port: port}, "--ui-port": {UIPort: port}} {
		options.DataDir, options.Namespace = dir, testNamespace
		_, err := Start(t.Context(), options)
		require.ErrorContains(t, err, "port "+strconv.Itoa(port))
		require.ErrorContains(t, err, flag)
	}
}

func TestUnusableDataIsRefusedAndLeftAlone(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{formatFile, "2\n", "has format 2, and this ztpflow reads up to 1"},
		{formatFile, "soon", "does not hold a format version"},
		{databaseFile, strings.Repeat("not a database ", 100), "restore it from a backup"},
	} {
		path := filepath.Join(t.TempDir(), c.file)
		require.NoError(t, os.WriteFile(path, []byte(c.content), 0o600))
		_, err := Start(context.Background(), Options{DataDir: filepath.Dir(path), Namespace: testNamespace})
		require.ErrorContains(t, err, c.want)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, c.content, string(after))
	}
}

func TestNewDatabaseLeavesNoDraftAndNoOldLog(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{draftPrefix + "1", databaseFile + "-wal", "notes.txt"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("left over"), 0o600))
	}
	store, err := openStore(dir)
	require.NoError(t, err)
	require.NoError(t, store.close())
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	require.ElementsMatch(t, []string{formatFile, lockFile, databaseFile, "notes.txt"}, names)
}

// A log that cannot be found cannot be synced, which shows the calls that wait for it.
func TestACommandIsAcknowledgedOnlyOnceItIsOnTheDisk(t *testing.T) {
	dir := t.TempDir()
	c := dial(t, start(t, Options{DataDir: dir}).Address())
	options := client.StartWorkflowOptions{ID: "site/oslo", TaskQueue: "unserved"}
	_, err := c.ExecuteWorkflow(t.Context(), options, contract.WorkflowSite)
	require.NoError(t, err)
	require.NoError(t, c.SignalWorkflow(t.Context(), options.ID, "", contract.CommandPause, nil))

	log := filepath.Join(dir, databaseFile+"-wal")
	require.NoError(t, os.Rename(log, log+".away"))
	defer func() { require.NoError(t, os.Rename(log+".away", log)) }()

	_, err = c.DescribeWorkflowExecution(t.Context(), options.ID, "")
	require.NoError(t, err)
	_, err = c.SignalWithStartWorkflow(t.Context(), options.ID, contract.CommandPause, nil, options, contract.WorkflowSite)
	require.ErrorContains(t, err, "-wal")
	require.ErrorContains(t, c.SignalWorkflow(t.Context(), options.ID, "", contract.CommandResume, nil), "-wal")
	require.ErrorContains(t, c.TerminateWorkflow(t.Context(), options.ID, "", "test"), "-wal")
	for _, method := range []string{
		workflowservice.WorkflowService_UpdateWorkflowExecution_FullMethodName, workflowservice.WorkflowService_PollWorkflowExecutionUpdate_FullMethodName,
		workflowservice.WorkflowService_ResetWorkflowExecution_FullMethodName, workflowservice.WorkflowService_RequestCancelWorkflowExecution_FullMethodName,
	} {
		require.Regexp(t, commands, method)
	}
}

func TestVersionCheckIsOff(t *testing.T) {
	logger, _ := newLogger(nil)
	collection := dynamicconfig.NewCollection(settings(), logger)
	require.False(t, dynamicconfig.EnableServerVersionCheck.Get(collection)())
}
