package server

import (
	"context"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/ztpflow/ztpflow/internal/term"
)

const probeTimeout = 3 * time.Second

// listenForProbes answers probes, from before Temporal is reached until the process ends.
func (p *process) listenForProbes(context.Context) error {
	p.probes = http.NewServeMux()
	p.probes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { term.Printf(w, "ok\n") })
	p.probes.HandleFunc("GET /readyz", p.readiness)
	p.probes.Handle("GET /metrics", p.metrics.Handler())
	if p.flags.profiling {
		p.probes.HandleFunc("GET /debug/pprof/", pprof.Index)
		p.probes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	if p.flags.healthListen == "" {
		return nil
	}
	url, stop, err := p.serveHTTP("--health-listen", p.flags.healthListen, nil, p.probes)
	p.healthURL = url
	p.onStop(stop)
	return err
}

func (p *process) readiness(w http.ResponseWriter, r *http.Request) {
	if !p.ready.Load() {
		http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	if !p.flags.observe {
		if _, err := p.temporal.CheckHealth(ctx, nil); err != nil {
			// Anyone can ask, so the cause is left out. The SDK logs it.
			http.Error(w, "Temporal does not answer", http.StatusServiceUnavailable)
			return
		}
	}
	term.Printf(w, "ok\n")
}
