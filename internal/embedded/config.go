package embedded

import (
	"cmp"
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// clusterName is stored in the database, and must never change.
const clusterName = "active"

func serverOptions(store *store, port int, logger log.Logger) []temporal.ServerOption {
	ports := map[primitives.ServiceName]int{
		primitives.FrontendService: port,
		primitives.HistoryService:  freeport.MustGetFreePort(),
		primitives.MatchingService: freeport.MustGetFreePort(),
		primitives.WorkerService:   freeport.MustGetFreePort(),
	}
	cfg := serverConfig(store.database(), port)
	// With static hosts a restart does not look for the members that the last run recorded.
	hosts := map[primitives.ServiceName]static.Hosts{}
	for name, port := range ports {
		cfg.Services[string(name)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: loopback}}
		hosts[name] = static.SingleLocalHost(address(port))
	}
	return []temporal.ServerOption{
		temporal.WithConfig(cfg),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(logger),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(settings()),
	}
}

func serverConfig(database *config.SQL, port int) *config.Config {
	const storeName = "sqlite"
	return &config.Config{
		// Temporal gives its services twice this to start. Its default is too short for a busy host.
		Global: config.Global{Membership: config.Membership{BroadcastAddress: loopback, MaxJoinDuration: startTimeout}},
		Persistence: config.Persistence{
			DefaultStore:    storeName,
			VisibilityStore: storeName,
			// SQLite has one writer, so more shards would only add queues to poll.
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{storeName: {SQL: database}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address(port)},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: address(port)},
		Services:            map[string]config.Service{},
	}
}

func settings() dynamicconfig.StaticClient {
	// Temporal's limits protect tenants from each other, and here there is one.
	const unlimited = 100_000
	return dynamicconfig.StaticClient{
		// It would report to Temporal's makers.
		dynamicconfig.EnableServerVersionCheck.Key(): false,

		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():        unlimited,
		dynamicconfig.FrontendMaxNamespaceRPSPerInstance.Key():                  unlimited,
		dynamicconfig.FrontendRPS.Key():                                         unlimited,
		dynamicconfig.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key(): unlimited,
		dynamicconfig.HistoryRPS.Key():                                          unlimited,
		dynamicconfig.MatchingRPS.Key():                                         unlimited,

		// By default the state of every parked workflow would stay in memory.
		dynamicconfig.HistoryCacheHostLevelMaxSize.Key(): 2000,
		// This cache serves replication to other clusters.
		dynamicconfig.XDCCacheMaxSizeBytes.Key(): 0,
		// ztpflow stores no payload elsewhere, and the search for such walks every event.
		dynamicconfig.ExternalPayloadsEnabled.Key(): false,
		// By default 512 goroutines for each queue take turns at one connection, and regrow their stacks each time.
		dynamicconfig.TransferProcessorSchedulerWorkerCount.Key():   32,
		dynamicconfig.TimerProcessorSchedulerWorkerCount.Key():      8,
		dynamicconfig.VisibilityProcessorSchedulerWorkerCount.Key(): 8,

		// A queue goes through all tasks since its last checkpoint each time that one is added. By default those are 30 seconds' worth.
		dynamicconfig.TransferProcessorUpdateAckInterval.Key():   5 * time.Second,
		dynamicconfig.VisibilityProcessorUpdateAckInterval.Key(): 5 * time.Second,

		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,
	}
}

// newLogger passes on Temporal's errors, each at most once a minute. At debug level it passes on all but Temporal's
// own debug lines. mute drops the errors with which Temporal's services notice each other stopping.
func newLogger(base *zap.Logger) (logger log.Logger, mute func()) {
	base = cmp.Or(base, zap.NewNop()).Named("temporal")
	if base.Core().Enabled(zap.DebugLevel) {
		return log.NewZapLogger(base.WithOptions(zap.IncreaseLevel(zap.InfoLevel))), func() {}
	}
	least := zap.NewAtomicLevelAt(zap.ErrorLevel)
	quiet := zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		// This fails only for a logger that would drop the errors anyway.
		if errorsOnly, err := zapcore.NewIncreaseLevelCore(core, least); err == nil {
			core = errorsOnly
		}
		return zapcore.NewSamplerWithOptions(core, time.Minute, 1, 0)
	})
	return log.NewZapLogger(base.WithOptions(quiet)), func() { least.SetLevel(zap.DPanicLevel) }
}
