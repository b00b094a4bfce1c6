// Package server puts a process together from its settings: Temporal, the worker, the API and their listeners.
package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr/funcr"
	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/metrics"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/version"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/web"
	"github.com/ztpflow/ztpflow/starter"
	"github.com/ztpflow/ztpflow/worker"
)

// process is a running serve, worker or api.
type process struct {
	flags         *Settings
	log           *zap.Logger
	startTemporal StartTemporal

	hubs     []worker.Hub
	temporal client.Client
	fleet    *starter.Client
	// worker is nil until one runs.
	worker  atomic.Pointer[worker.Worker]
	metrics *metrics.Metrics
	// probes are the routes of --health-listen.
	probes *http.ServeMux
	// ready is false while the process starts and stops.
	ready atomic.Bool
	// The URLs are empty where nothing listens. The first two may be the same.
	apiURL, webhookURL, healthURL string
	// stopAPI ends the listeners of the API and the webhook.
	stopAPI func()

	// failed takes the first reason why the process cannot go on.
	failed chan error
	// undo holds what stopping does, in the order of starting.
	undo []func()
}

// Run checks the settings, and serves until the context ends or a part fails. Its addresses go to out, and its log to logs.
func Run(ctx context.Context, flags *Settings, startTemporal StartTemporal, out, logs io.Writer) error {
	if err := flags.check(); err != nil {
		return err
	}
	p := &process{flags: flags, log: newLog(logs, *flags.logLevel), startTemporal: startTemporal, metrics: metrics.New()}
	p.failed, p.stopAPI = make(chan error, 1), func() {}
	// client-go logs each watch that ends, and then starts it again by itself.
	klog.SetLogger(funcr.New(func(_, line string) { p.log.Debug("client-go", zap.String("says", line)) }, funcr.Options{}))
	// Temporal marks each workflow task with this. Left to itself it would hash the whole program at every start.
	sdkworker.SetBinaryChecksum("ztpflow-" + version.Get().Version)
	for _, name := range []string{"temporal-port", "ui-port"} {
		if flags.temporal.outside() && flags.set.Changed(name) {
			p.log.Warn("--" + name + " has no effect with --temporal-address")
		}
	}
	// A signal is the way to stop a server, even one that is still starting.
	if err := p.run(ctx, out); ctx.Err() == nil {
		return err
	}
	p.log.Info("stopped")
	return nil
}

func (p *process) run(ctx context.Context, out io.Writer) (err error) {
	defer p.stop()
	steps := []func(context.Context) error{p.readHubConfigs, p.listenForProbes}
	if p.flags.observe {
		steps = append(steps, p.startObserver)
	} else {
		steps = append(steps, p.connectTemporal, p.connectFleet, p.startAPI, p.startWorker)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	p.ready.Store(true)
	p.printAddresses(out)

	select {
	case <-ctx.Done():
	case err = <-p.failed:
	}
	p.log.Info("stopping")
	return err
}

func (p *process) onStop(undo func()) { p.undo = append(p.undo, undo) }

func (p *process) fail(err error) {
	select {
	case p.failed <- err:
	default:
	}
}

func (p *process) stop() {
	p.ready.Store(false)
	// Requests in flight need the worker, so they end first.
	p.stopAPI()
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
}

func (p *process) readHubConfigs(context.Context) (err error) {
	for _, h := range p.flags.hubs {
		hub := worker.Hub{
			Name: h.name, Paths: h.reads, TALM: worker.TALM(*h.talm), SiteConfigOperator: *h.operator,
			ClusterProxy: h.proxy, PreCacheImage: h.preCacheImage, MaxInstalls: int(h.maxInstalls),
		}
		hub.ReloadHub = func() (*rest.Config, error) {
			config, err := HubConfig(h.kubeconfig)
			if err == nil {
				p.metrics.MeasureHub(config)
			}
			return config, err
		}
		if p.flags.serves(h) {
			hub.Hub, err = HubConfig(h.kubeconfig)
		}
		if err != nil && h.name != "" {
			err = fmt.Errorf("hub %s: %w", h.name, err)
		}
		if err != nil {
			return err
		}
		p.hubs = append(p.hubs, hub)
	}
	return nil
}

// background runs a task until the process stops.
func (p *process) background(ctx context.Context, task func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	p.onStop(func() { cancel(); running.Wait() })
}

// connectFleet makes the client that the API, the pages and the metrics share.
func (p *process) connectFleet(ctx context.Context) error {
	reported := health.NewReader(p.temporal, nil)
	p.fleet = starter.NewClient(p.temporal).WithOutages(func(ctx context.Context) []contract.Outage {
		if running := p.worker.Load(); running != nil {
			return running.Outages(ctx)
		}
		return reported.Outages(ctx)
	})
	p.metrics.MeasureFleet(ctx, p.fleet, p.flags.repoNames(), p.log)
	p.metrics.MeasureOutages(ctx, p.fleet.Outages, p.flags.repoNames(), p.flags.hubNames())
	if p.flags.parts.Worker {
		return nil
	}
	// A worker does the rest by itself. An API announces outages too, since one may be that there is no worker.
	config := announce.Config{Temporal: p.temporal, Notify: p.flags.worker.Notify, Deliveries: p.metrics.Deliveries, Log: p.log}
	p.background(ctx, func(ctx context.Context) { announce.Outages(ctx, config, p.fleet.Outages) })
	return visibility.Attributes(p.flags.namesHubs()).Ensure(ctx, p.temporal, p.flags.temporal.namespace)
}

func (p *process) startAPI(ctx context.Context) error {
	if !p.flags.parts.API {
		return nil
	}
	options, err := p.handlerOptions(p.fleet)
	if err != nil {
		return err
	}
	temporal := p.flags.temporal
	if p.flags.access.requireApproval {
		p.background(ctx, func(ctx context.Context) { health.ExpectApprovals(ctx, p.temporal, temporal.namespace, p.log) })
	}
	pages := web.Options{Repos: options.Repos, TemporalUI: temporal.uiURL, Namespace: temporal.namespace, Log: p.log}
	options.Pages = web.ByReach(starter.Guarded{Client: p.fleet}, pages)
	return p.listen(starter.NewHandler(p.fleet, options), starter.NewWebhookHandler(p.fleet, options))
}

func (p *process) startWorker(ctx context.Context) error {
	if !p.flags.parts.Worker {
		return nil
	}
	running, err := worker.Start(ctx, p.workerConfig())
	if err == nil {
		p.worker.Store(running)
		p.onStop(running.Stop)
		go func() { p.fail(<-running.Failed()) }()
	}
	return err
}

// startObserver takes the place of Temporal, the worker and the API.
func (p *process) startObserver(ctx context.Context) error {
	comparisons, err := worker.StartObserver(ctx, p.workerConfig())
	if err != nil {
		return err
	}
	observer := starter.NewObserver(comparisons)
	options, err := p.handlerOptions(observer)
	if err != nil {
		return err
	}
	p.log.Info("only observing: nothing is written to the hub, and `ztpflow site list` shows the comparison")
	// A pod's probes may be at the webhook's address.
	probes := http.NewServeMux()
	probes.Handle("GET /healthz", p.probes)
	probes.Handle("GET /readyz", p.probes)
	p.metrics.MeasureOutages(ctx, observer.Outages, options.Repos, p.flags.hubNames())
	options.Pages = web.ByReach(web.Observing(observer), web.Options{Repos: options.Repos, Log: p.log})
	return p.listen(starter.NewObserverHandler(observer, options), probes)
}

func (p *process) handlerOptions(units web.Units) (starter.HandlerOptions, error) {
	authenticate, err := p.flags.authenticator(p.log, units)
	return starter.HandlerOptions{
		Authenticate:  authenticate,
		ApprovalKeys:  p.flags.access.approvalKeys,
		Repos:         p.flags.repoNames(),
		Metrics:       p.metrics.Handler(),
		WebhookSecret: secretFrom("ZTPFLOW_WEBHOOK_SECRET"),
		Log:           p.log,
	}, err
}

func (p *process) workerConfig() worker.Config {
	s, c := p.flags, p.flags.worker
	c.Temporal, c.EmbeddedTemporal = s.temporal.options, !s.observe && !s.temporal.outside()
	c.Hubs, c.ReportDrift, c.MaxEnforced = p.hubs, *s.drift == "report", int(*s.maxEnforced)
	c.ApprovalKeys, c.RequireApproval = s.access.approvalKeys, s.access.requireApproval
	c.WaiveApproval = s.set.Changed(requireApprovalFlag)
	c.Deliveries, c.Log = p.metrics.Deliveries, p.log
	return c
}

// secretFrom drops the line break that a secret read from a file often ends in.
func secretFrom(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

func (p *process) printAddresses(out io.Writer) {
	var rows [][]string
	if p.apiURL != "" {
		webhook := "off; set ZTPFLOW_WEBHOOK_SECRET to turn it on"
		if p.flags.observe {
			webhook = "off while observing"
		} else if secretFrom("ZTPFLOW_WEBHOOK_SECRET") != "" {
			webhook = p.webhookURL + "/webhooks/git"
		}
		rows = append(rows, []string{"API:", p.apiURL}, []string{"Webhook:", webhook})
	}
	if p.healthURL != "" {
		rows = append(rows, []string{"Health:", p.healthURL + "/readyz"})
	}
	if ui := p.flags.temporal.uiURL; ui != "" && !p.flags.observe {
		rows = append(rows, []string{"Temporal UI:", ui})
	}
	if p.flags.parts.Worker {
		rows = append(rows, []string{"Data:", p.flags.worker.DataDir})
	}
	if p.flags.parts.Worker && len(p.flags.worker.Repos) == 1 {
		term.Printf(out, "ztpflow is ready, and looks at Git every %s.\n", p.flags.worker.Repos[0].Poll)
	} else {
		term.Printf(out, "ztpflow is ready, for %s.\n", strings.Join(p.flags.repoNames(), ", "))
	}
	_ = term.Table(out, rows) // The server runs on without a reader.
}
