package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/localuser"
	"github.com/ztpflow/ztpflow/internal/term"
)

const shutdownGrace = 3 * time.Second

// listen serves the API and, at an address of its own if it has one, the webhook.
func (p *process) listen(api, webhook http.Handler) error {
	secured, err := p.flags.access.tlsConfig(p.log)
	if err != nil {
		return err
	}
	if !p.flags.access.authenticates() && !p.flags.access.anyLocalUser {
		api = ownUserOnly(api)
	}
	var stops []func()
	p.stopAPI = func() {
		var stopping sync.WaitGroup
		for _, stop := range stops {
			stopping.Go(stop)
		}
		stopping.Wait()
	}
	url, stop, err := p.serveHTTP("--listen", p.flags.listen, secured, p.untilReady(api))
	p.apiURL, p.webhookURL, stops = url, url, append(stops, stop)
	if err == nil && p.flags.webhookListen != "" {
		p.webhookURL, stop, err = p.serveHTTP("--webhook-listen", p.flags.webhookListen, secured, p.untilReady(webhook))
		stops = append(stops, stop)
	}
	return err
}

// serveHTTP serves plain HTTP if secured is nil. Its stop, which is never nil, lets the requests
// in flight finish, and tells those that outstay the grace to try again.
func (p *process) serveHTTP(flag, address string, secured *tls.Config, handler http.Handler) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		const format = "cannot listen on %s: %w; stop what uses it, or choose another address with %s"
		return "", func() {}, fmt.Errorf(format, address, errors.Unwrap(err), flag)
	}
	scheme := "http://"
	if secured != nil {
		scheme, listener = "https://", tls.NewListener(listener, secured)
	}
	requests, endRequests := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: handler, ErrorLog: zap.NewStdLog(p.log), ConnContext: localuser.ConnContext,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		// Stopping then ends a long wait for a sync, which would hold the shutdown up.
		BaseContext: func(net.Listener) context.Context { return requests },
	}
	go func() { p.fail(fmt.Errorf("stopped listening on %s: %w", address, server.Serve(listener))) }()
	return scheme + listener.Addr().String(), func() {
		defer endRequests()
		defer time.AfterFunc(shutdownGrace, endRequests).Stop()
		ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace+time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Only the callers who outstayed the grace are left.
		}
	}, nil
}

// untilReady fails all but /healthz and the webhook while the worker starts, and once the server
// stops. After a restart the repository's workflow already exists, which alone would pass for ready.
func (p *process) untilReady(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.ready.Load() || r.URL.Path == "/healthz" || r.URL.Path == "/webhooks/git" {
			next.ServeHTTP(w, r)
			return
		}
		const message = "the server is starting or stopping; try again in a moment, and see its log if this lasts"
		writeAPIError(w, http.StatusServiceUnavailable, message)
	})
}

// ownUserOnly takes the place of authentication. Probes need no right, and the webhook has a proof of its own.
func ownUserOnly(next http.Handler) http.Handler {
	const remedy = "; run as that user, or have the server started with --token-file or --hub-tokens"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains([]string{"/healthz", "/readyz", "/webhooks/git"}, r.URL.EscapedPath()) {
			if err := localuser.CheckRequest(r); err != nil {
				w.Header().Set("Connection", "close")
				writeAPIError(w, http.StatusForbidden, err.Error()+remedy)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func writeAPIError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = term.JSONLine(w, struct {
		Error string `json:"error"`
	}{message}) // A failed write means that the caller has gone.
}

// tlsConfig returns nil for a server with no certificate. The files are read for every
// connection, so a renewed certificate needs no restart.
func (a *accessFlags) tlsConfig(log *zap.Logger) (*tls.Config, error) {
	if a.certFile == "" {
		return nil, nil
	}
	first, err := tls.LoadX509KeyPair(a.certFile, a.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w; give a PEM certificate, and its key with no passphrase", err)
	}
	var (
		last    atomic.Pointer[tls.Certificate]
		failing atomic.Bool
	)
	last.Store(&first)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		// In the middle of a renewal the two files do not match.
		pair, err := tls.LoadX509KeyPair(a.certFile, a.keyFile)
		if failed := failing.Swap(err != nil); err == nil {
			last.Store(&pair)
		} else if !failed {
			log.Warn("cannot read the certificate again, so the last one is served", zap.Error(err))
		}
		return last.Load(), nil
	}}, nil
}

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
		if err := p.probeTemporal(ctx); err != nil {
			// Anyone can ask, so the cause is left out. The SDK logs it.
			http.Error(w, "Temporal does not answer", http.StatusServiceUnavailable)
			return
		}
	}
	term.Printf(w, "ok\n")
}
