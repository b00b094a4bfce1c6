package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/localuser"
)

const shutdownGrace = 3 * time.Second

// httpServers are the listeners of a server.
type httpServers struct {
	// api and webhook are the addresses that were bound. They may be the same.
	api, webhook net.Addr
	// ready is set once the worker runs.
	ready  atomic.Bool
	failed chan error

	// tls is nil for plain HTTP.
	tls     *tls.Config
	servers []*http.Server
	cancel  context.CancelFunc
}

func listenHTTP(ctx context.Context, flags *serveFlags, log *zap.Logger, api, webhook http.Handler) (*httpServers, error) {
	secured, err := flags.access.tlsConfig(log)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	h := &httpServers{failed: make(chan error, 2), tls: secured, cancel: cancel}
	if !flags.access.authenticates() && !flags.access.anyLocalUser {
		api = ownUserOnly(api)
	}
	h.api, err = h.listen(ctx, flags.listen, "--listen", api, log)
	h.webhook = h.api
	if err == nil && flags.webhookListen != "" {
		h.webhook, err = h.listen(ctx, flags.webhookListen, "--webhook-listen", webhook, log)
	}
	if err != nil {
		h.stop()
		return nil, err
	}
	return h, nil
}

func (h *httpServers) listen(ctx context.Context, address, flag string, handler http.Handler, log *zap.Logger) (net.Addr, error) {
	listener, err := listenTCP(address, flag)
	if err != nil {
		return nil, err
	}
	if h.tls != nil {
		listener = tls.NewListener(listener, h.tls)
	}
	server := &http.Server{
		Handler: h.untilReady(handler), ErrorLog: zap.NewStdLog(log), ConnContext: localuser.ConnContext,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		// Stopping then ends a long wait for a sync, which would hold the shutdown up.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	h.servers = append(h.servers, server)
	go func() { h.failed <- fmt.Errorf("stopped listening on %s: %w", address, server.Serve(listener)) }()
	return listener.Addr(), nil
}

func (h *httpServers) url(address net.Addr) string {
	if h.tls != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// untilReady fails all but /healthz and the webhook while the worker starts, and once the server
// stops. After a restart the repository's workflow already exists, which alone would pass for ready.
func (h *httpServers) untilReady(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.ready.Load() || r.URL.Path == "/healthz" || r.URL.Path == "/webhooks/git" {
			next.ServeHTTP(w, r)
			return
		}
		writeAPIError(w, http.StatusServiceUnavailable, "the server is starting or stopping; try again in a moment, and see its log if this lasts")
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
	_ = printJSONLine(w, apiError{Message: message}) // A failed write means that the caller has gone.
}

// stop lets the requests in flight finish, and tells those that outstay the grace to try again.
// It may be called more than once.
func (h *httpServers) stop() {
	h.ready.Store(false)
	defer h.cancel()
	defer time.AfterFunc(shutdownGrace, h.cancel).Stop()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace+time.Second)
	defer cancel()
	for _, server := range h.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Only the callers who outstayed the grace are left.
		}
	}
}
