package harness

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/tests/need"
)

// Cluster is Temporal's own server program on PostgreSQL. A run has one, and each stack has a
// namespace in it.
type Cluster struct {
	Postgres, Temporal *Service

	dir, address string
}

var cluster struct {
	sync.Once
	running *Cluster
}

// TemporalCluster starts the run's cluster, unless it is running.
func TemporalCluster(t testing.TB) *Cluster {
	t.Helper()
	needPostgres(t)
	cluster.Do(func() {
		c := &Cluster{dir: filepath.Join(group.Dir, "cluster")}
		c.start(t)
		cluster.running = c
	})
	require.NotNil(t, cluster.running, "Temporal's cluster did not start; see the first test that failed")
	return cluster.running
}

func (c *Cluster) start(t testing.TB) {
	var database int
	c.Postgres, database = startPostgres(t, c.dir)
	sqlTool := goTool(t, "go.temporal.io/server/cmd/tools/sql")
	for _, name := range []string{"temporal", "visibility"} {
		update := []string{"update-schema", "--schema-name", "postgresql/v12/" + name}
		for _, step := range [][]string{{"create-database"}, {"setup-schema", "-v", "0.0"}, update} {
			Run(t, nil, sqlTool, append([]string{
				"--plugin", "postgres12", "--endpoint", "127.0.0.1", "--port", strconv.Itoa(database),
				"--user", "temporal", "--database", name,
			}, step...)...).OK(t)
		}
	}

	type ports struct{ API, Membership int }
	services := map[string]ports{}
	for _, name := range []string{"frontend", "history", "matching", "worker"} {
		services[name] = ports{freePort(t), freePort(t)}
	}
	c.address = child.Loopback(services["frontend"].API)
	config, settings := filepath.Join(c.dir, "temporal.yaml"), filepath.Join(c.dir, "settings.yaml")
	writeFile(t, settings, clusterSettings)
	writeFile(t, config, execute(clusterConfig, struct {
		Database          int
		Stores            []string
		Services          map[string]ports
		Address, Settings string
	}{database, []string{"temporal", "visibility"}, services, c.address, settings}))
	server := goTool(t, "go.temporal.io/server/cmd/server")
	c.Temporal = startService(t, "Temporal", func(t testing.TB) Program {
		return launch(t, filepath.Join(c.dir, "temporal.log"), nil, server, "--config-file", config, "--allow-no-auth", "start")
	}, func(t testing.TB) error {
		return c.call(t, func(ctx context.Context, temporal client.Client) error {
			_, err := temporal.CheckHealth(ctx, nil)
			return err
		})
	})
}

// DatabaseDir returns the folder of PostgreSQL's tables and indexes.
func (c *Cluster) DatabaseDir() string { return filepath.Join(c.dir, "postgres", "base") }

// goTool returns the path of one of go.mod's tools, which Go keeps in its build cache.
func goTool(t testing.TB, name string) string {
	cmd := group.Command("go", "tool", "-n", name)
	cmd.Dir, cmd.Env, cmd.Stderr = need.Root(t), append(cmd.Env, "CGO_ENABLED=0"), os.Stderr
	path, err := cmd.Output()
	require.NoError(t, err, "building %s", name)
	return strings.TrimSpace(string(path))
}

func (c *Cluster) call(t testing.TB, do func(context.Context, client.Client) error) error {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	temporal, err := client.DialContext(ctx, client.Options{HostPort: c.address, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer temporal.Close()
	return do(ctx, temporal)
}

// newNamespace leaves the search attributes for ztpflow to add.
func (c *Cluster) newNamespace(t testing.TB) (name string) {
	Await(t, "a new namespace", func() error {
		name = "e2e-" + strings.ToLower(rand.Text())
		return c.call(t, func(ctx context.Context, temporal client.Client) error {
			_, err := temporal.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
				Namespace: name, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
			})
			return err
		})
	})
	return name
}

// clusterSettings only shorten the wait for a new namespace, and spare a small machine. The rate
// limits are Temporal's defaults.
const clusterSettings = `frontend.enableServerVersionCheck: [{value: false}]
system.namespaceCacheRefreshInterval: [{value: 500ms}]
system.forceSearchAttributesCacheRefreshOnRead: [{value: true}]
matching.numTaskqueueReadPartitions: [{value: 1}]
matching.numTaskqueueWritePartitions: [{value: 1}]
worker.perNamespaceWorkerCount: [{value: 0}]
`

var clusterConfig = parse(`log: {stdout: true, level: warn}
persistence:
  defaultStore: temporal
  visibilityStore: visibility
  numHistoryShards: 4
  datastores:
    {{- range .Stores}}
    {{.}}:
      sql:
        pluginName: postgres12
        databaseName: {{.}}
        connectAddr: 127.0.0.1:{{$.Database}}
        connectProtocol: tcp
        user: temporal
        maxConns: 8
        maxIdleConns: 8
    {{- end}}
global:
  membership: {maxJoinDuration: 30s, broadcastAddress: 127.0.0.1}
services:
  {{- range $name, $ports := .Services}}
  {{$name}}:
    rpc: {grpcPort: {{$ports.API}}, membershipPort: {{$ports.Membership}}, bindOnLocalHost: true}
  {{- end}}
clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: active
  currentClusterName: active
  clusterInformation:
    active: {enabled: true, initialFailoverVersion: 1, rpcAddress: "{{.Address}}"}
dcRedirectionPolicy: {policy: noop}
dynamicConfigClient: {filepath: {{json .Settings}}, pollInterval: 60s}
`)
