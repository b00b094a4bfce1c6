package starter

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	webhookPath  = "/webhooks/git"
	readyTimeout = 3 * time.Second
)

// HandlerOptions configure the HTTP handlers.
type HandlerOptions struct {
	// Repos are the names of the repositories that the server follows.
	Repos []string
	// WebhookSecret is shared with the Git host. Without it there is no webhook.
	WebhookSecret string
	// Authenticate says who holds a token: a Caller with no name if nobody does, and an error if
	// it cannot tell. Without it every caller may do everything, so the handler belongs on
	// loopback, and refuses requests that name any other host.
	Authenticate func(ctx context.Context, token string) (contract.Caller, error)
	// ApprovalKeys are those of the workers. With the first, the API vouches for authenticated callers.
	// They also seal browsers' sessions, which without them hold only for this handler.
	ApprovalKeys []string
	// Pages, if set, answers the GET requests outside /api that no route takes. It needs the role view.
	Pages http.Handler
	// Metrics, if set, answers GET /metrics. It needs the role view.
	Metrics http.Handler
	// Log may be nil.
	Log *zap.Logger
}

func (o HandlerOptions) log() *zap.Logger { return cmp.Or(o.Log, zap.NewNop()) }

// NewHandler serves the API, the pages, the metrics, the webhook and the health routes.
func NewHandler(client *Client, options HandlerOptions) http.Handler {
	client = client.withKeys(options.ApprovalKeys)
	return guarded(openMux(client, options), client, allRoutes(options.Repos), options)
}

// NewWebhookHandler serves only the webhook and the health routes. It may listen on any address.
func NewWebhookHandler(client *Client, options HandlerOptions) http.Handler {
	mux := openMux(client, options)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fallback, pattern := mux.Handler(r); pattern == "" {
			writeNoRoute(w, r, fallback)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// openMux has the routes that need no token. The webhook has its own proof, and a probe has none.
func openMux(client *Client, options HandlerOptions) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", writeOK)
	mux.HandleFunc("GET /readyz", readiness(client, options))
	if options.WebhookSecret != "" {
		mux.Handle("POST "+webhookPath, newWebhook(client, options))
	}
	return mux
}

// guarded adds the given routes, the pages and the metrics to a mux of open routes, behind access control.
func guarded(mux *http.ServeMux, client *Client, routes []route, options HandlerOptions) http.Handler {
	g := guard{options.Authenticate, newSessions(options.ApprovalKeys), options.log()}
	for _, route := range routes {
		mux.Handle(route.pattern, g.api(route.role, route.handler(client)))
	}
	if options.Metrics != nil {
		mux.Handle("GET /metrics", g.api(contract.RoleView, options.Metrics))
	}
	if options.Pages != nil && options.Authenticate != nil {
		mux.HandleFunc("POST "+signInPath, g.signIn)
		mux.HandleFunc("POST "+signOutPath, signOut)
		// After a wrong token, this is what the browser's address bar shows.
		mux.Handle("GET "+signInPath, http.RedirectHandler("/", http.StatusSeeOther))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = joinUnitName(r)
		switch fallback, pattern := mux.Handler(r); {
		case pattern != "":
			mux.ServeHTTP(w, r)
		case options.Pages != nil && isPage(r):
			g.pages(options.Pages).ServeHTTP(w, r)
		default:
			writeNoRoute(w, r, fallback)
		}
	})
}

func isPage(r *http.Request) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return reads(r) && top != "api" && top != "webhooks" && top != "metrics"
}

func writeOK(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, statusBody{"ok"}) }

type statusBody struct {
	Status string `json:"status"`
}

func readiness(client *Client, options HandlerOptions) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		_, err := client.temporal.CheckHealth(ctx, nil)
		for i := 0; err == nil && i < len(options.Repos); i++ {
			err = client.checkRepo(ctx, options.Repos[i])
		}
		if err != nil {
			// Anyone can ask, so the cause goes only to the log.
			options.log().Warn("not ready", zap.Error(err))
			writeError(w, http.StatusServiceUnavailable, "Temporal does not answer, or a repository's workflow is not running; see the server's log")
			return
		}
		writeOK(w, r)
	}
}

// writeNoRoute says in JSON what the mux's fallback would say in text.
func writeNoRoute(w http.ResponseWriter, r *http.Request, fallback http.Handler) {
	headers := headerRecorder{}
	fallback.ServeHTTP(headers, r)
	kind, _, isUnit := unitPath(r)
	switch allowed := headers.Header().Get("Allow"); {
	case isUnit && r.Method == http.MethodPost:
		writeNoCommand(w, kind)
	case allowed != "":
		w.Header().Set("Allow", allowed)
		writeError(w, http.StatusMethodNotAllowed, "this route takes only "+allowed)
	case r.URL.Path == webhookPath:
		writeError(w, http.StatusNotFound, "the webhook is off; start the server with ZTPFLOW_WEBHOOK_SECRET set")
	default:
		writeError(w, http.StatusNotFound, "there is no such route at this address; the API is at the server's --listen address, and /api/v1/sites is one of its routes")
	}
}

// headerRecorder keeps a response's headers and drops the rest.
type headerRecorder http.Header

func (h headerRecorder) Header() http.Header         { return http.Header(h) }
func (h headerRecorder) Write(p []byte) (int, error) { return len(p), nil }
func (h headerRecorder) WriteHeader(int)             {}
