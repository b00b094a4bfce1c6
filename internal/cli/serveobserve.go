package cli

import (
	"context"
	"net/http"

	"github.com/ztpflow/ztpflow/internal/web"
	"github.com/ztpflow/ztpflow/starter"
	"github.com/ztpflow/ztpflow/worker"
)

func (s *serveFlags) checkObserve() error {
	if s.observe && s.parts != (serverParts{worker: true, api: true}) {
		return usageErrorf("--observe needs no Temporal, and is one process; run `ztpflow serve --observe`")
	}
	return nil
}

// startObserver takes the place of Temporal, the worker and the API.
func (p *process) startObserver(ctx context.Context) error {
	comparisons, err := worker.StartObserver(ctx, p.workerConfig())
	if err != nil {
		return err
	}
	options, err := p.handlerOptions()
	if err != nil {
		return err
	}
	p.log.Info("only observing: nothing is written to the hub, and `ztpflow site list` shows the comparison")
	// A pod's probes may be at the webhook's address.
	probes := http.NewServeMux()
	probes.Handle("GET /healthz", p.health.mux)
	probes.Handle("GET /readyz", p.health.mux)
	observer := starter.NewObserver(comparisons)
	p.metrics.MeasureOutages(ctx, observer.Outages, options.Repos)
	options.Pages = web.New(web.Observing(observer), web.Options{Repos: options.Repos, Log: p.log})
	return p.listen(ctx, starter.NewObserverHandler(observer, options), probes)
}
