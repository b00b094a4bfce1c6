package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/metrics"
	"github.com/ztpflow/ztpflow/internal/web"
	"github.com/ztpflow/ztpflow/starter"
	"github.com/ztpflow/ztpflow/worker"
)

// process is a running serve, worker or api.
type process struct {
	flags *serveFlags
	log   *zap.Logger

	// hub is nil in a process that has no use for it.
	hub      *rest.Config
	temporal client.Client
	fleet    *starter.Client
	// worker is nil until one runs.
	worker  atomic.Pointer[worker.Worker]
	health  *healthServer
	metrics *metrics.Metrics
	// web is nil without the API.
	web *httpServers

	// failed takes the first reason why the process cannot go on.
	failed chan error
	// undo holds what stopping does, in the order of starting.
	undo []func()
}

// serve runs until the context ends or a part fails.
func serve(ctx context.Context, flags *serveFlags, log *zap.Logger, out io.Writer) (err error) {
	p := &process{flags: flags, log: log, failed: make(chan error, 1)}
	defer p.stop()
	steps := []func(context.Context) error{p.readHubConfig, p.listenForProbes, p.startMetrics}
	if flags.observe {
		steps = append(steps, p.startObserver)
	} else {
		steps = append(steps, p.connectTemporal, p.connectFleet, p.measureFleet, p.startAPI, p.startWorker, p.announceOutages)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	p.setReady()
	p.printAddresses(out)

	select {
	case <-ctx.Done():
	case err = <-p.failed:
	}
	log.Info("stopping")
	return err
}

func (p *process) onStop(undo func()) { p.undo = append(p.undo, undo) }

func (p *process) fail(err error) {
	select {
	case p.failed <- err:
	default:
	}
}

func (p *process) setReady() {
	p.health.ready(p.temporal)
	if p.web != nil {
		p.web.ready.Store(true)
		// Requests in flight need the worker, so they end first.
		p.onStop(p.web.stop)
	}
	p.onStop(p.health.unready)
}

func (p *process) stop() {
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
}

func (p *process) readHubConfig(context.Context) (err error) {
	if p.flags.parts.worker {
		p.hub, err = hubConfig(p.flags.kubeconfig)
	}
	return err
}

func (p *process) reloadHubConfig() (*rest.Config, error) {
	config, err := hubConfig(p.flags.kubeconfig)
	if err == nil {
		p.metrics.MeasureHub(config)
	}
	return config, err
}

func (p *process) startAPI(ctx context.Context) error {
	if !p.flags.parts.api {
		return nil
	}
	options, err := p.handlerOptions()
	if err != nil {
		return err
	}
	client := p.fleet
	options.Pages = web.New(client, web.Options{Repos: options.Repos, TemporalUI: p.flags.temporal.uiURL, Namespace: p.flags.temporal.namespace, Log: p.log})
	return p.listen(ctx, starter.NewHandler(client, options), starter.NewWebhookHandler(client, options))
}

func (p *process) handlerOptions() (starter.HandlerOptions, error) {
	authenticate, err := p.flags.authenticator(p.log)
	return starter.HandlerOptions{
		Authenticate:  authenticate,
		ApprovalKeys:  p.flags.access.approvalKeys,
		Repos:         p.flags.repoNames(),
		Metrics:       p.metrics.Handler(),
		WebhookSecret: secretFrom("ZTPFLOW_WEBHOOK_SECRET"),
		Log:           p.log,
	}, err
}

func (p *process) listen(ctx context.Context, api, webhook http.Handler) (err error) {
	// A signal must not cut off the requests in flight: stop gives them their grace.
	if p.web, err = listenHTTP(context.WithoutCancel(ctx), p.flags, p.log, api, webhook); err != nil {
		return err
	}
	p.onStop(p.web.stop)
	go func() { p.fail(<-p.web.failed) }()
	return nil
}

func (p *process) startWorker(ctx context.Context) error {
	if !p.flags.parts.worker {
		return nil
	}
	running, err := worker.Start(ctx, p.workerConfig())
	if err != nil {
		return err
	}
	p.worker.Store(running)
	p.onStop(running.Stop)
	return nil
}

func (p *process) workerConfig() worker.Config {
	return worker.Config{
		Temporal:         p.temporal,
		Namespace:        p.flags.temporal.namespace,
		Hub:              p.hub,
		ReloadHub:        p.reloadHubConfig,
		EmbeddedTemporal: !p.flags.observe && !p.flags.temporal.outside(),
		Beside:           func() (func(), error) { return announce.Start(p.announceConfig()) },
		Repos:            p.flags.repos,
		ReferenceDir:     p.flags.reference,
		DataDir:          p.flags.dataDir,
		TALM:             worker.TALM(*p.flags.talm),
		MaxInstalls:      int(p.flags.maxInstalls),
		MaxEnforced:      int(*p.flags.maxEnforced),
		ReportDrift:      *p.flags.drift == "report",
		Deadlines:        p.flags.deadlines,
		ApprovalKeys:     p.flags.access.approvalKeys,
		RequireApproval:  p.flags.access.requireApproval,
		Log:              p.log,
	}
}

// secretFrom drops the line break that a secret read from a file often ends in.
func secretFrom(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

func (p *process) printAddresses(out io.Writer) {
	var rows [][]string
	if p.web != nil {
		webhook := "off; set ZTPFLOW_WEBHOOK_SECRET to turn it on"
		if p.flags.observe {
			webhook = "off while observing"
		} else if secretFrom("ZTPFLOW_WEBHOOK_SECRET") != "" {
			webhook = p.web.url(p.web.webhook) + "/webhooks/git"
		}
		rows = append(rows, []string{"API:", p.web.url(p.web.api)}, []string{"Webhook:", webhook})
	}
	if p.health.address != nil {
		rows = append(rows, []string{"Health:", "http://" + p.health.address.String() + "/readyz"})
	}
	if ui := p.flags.temporal.uiURL; ui != "" && !p.flags.observe {
		rows = append(rows, []string{"Temporal UI:", ui})
	}
	if p.flags.parts.worker {
		rows = append(rows, []string{"Data:", p.flags.dataDir})
	}
	if p.flags.parts.worker && len(p.flags.repos) == 1 {
		printf(out, "ztpflow is ready, and looks at Git every %s.\n", p.flags.repos[0].Poll)
	} else {
		printf(out, "ztpflow is ready, for %s.\n", strings.Join(p.flags.repoNames(), ", "))
	}
	_ = writeTable(out, rows) // The server runs on without a reader.
}

func listenTCP(address, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; stop what uses it, or choose another address with %s", address, errors.Unwrap(err), flag)
	}
	return listener, nil
}
