// Package api serves a fleet over HTTP: the routes, and who may use them.
package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter/internal/fleet"
	"github.com/ztpflow/ztpflow/starter/internal/webhook"
)

const (
	webhookPath  = "/webhooks/git"
	readyTimeout = 3 * time.Second
)

// Options configure the HTTP handlers.
type Options struct {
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

// State is what both a fleet.Client and a fleet.Observer answer.
type State interface {
	List(context.Context, fleet.Filter) ([]contract.Summary, error)
	Get(context.Context, contract.UnitID) (contract.Status, error)
	Repo(ctx context.Context, name string) (contract.RepoStatus, error)
	Sync(context.Context, contract.SyncRequest) (contract.SyncResult, error)
	Outages(context.Context) []contract.Outage
}

// Server makes the handlers.
type Server struct {
	Options
	State State
	// Client is nil on a server that only observes.
	Client *fleet.Client
	// OpenAPI is the description that is served, in YAML.
	OpenAPI []byte
}

func (s Server) log() *zap.Logger { return cmp.Or(s.Log, zap.NewNop()) }

// OpenHandler serves only the routes that need no token. The webhook has its own proof, and a probe has none.
func (s Server) OpenHandler() http.Handler {
	mux := s.openMux()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fallback, pattern := mux.Handler(r); pattern == "" {
			writeNoRoute(w, r, fallback)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s Server) openMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", writeOK)
	mux.HandleFunc("GET /readyz", s.readiness)
	if s.WebhookSecret != "" && s.Client != nil {
		hook := webhook.New(s.WebhookSecret, s.Repos, s.Client.Notify, s.log())
		mux.HandleFunc("POST "+webhookPath, func(w http.ResponseWriter, r *http.Request) {
			if status, err := hook.Receive(w, r); err != nil {
				writeError(w, status, err.Error())
			} else {
				writeJSON(w, status, StatusBody{"accepted"})
			}
		})
	}
	return mux
}

func (s Server) readiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if s.Client != nil {
		if err := fleet.CheckReady(ctx, s.Client, s.Repos); err != nil {
			// Anyone can ask, so the cause goes only to the log.
			s.log().Warn("not ready", zap.Error(err))
			const message = "Temporal does not answer, or a repository's workflow is not running; see the server's log"
			writeError(w, http.StatusServiceUnavailable, message)
			return
		}
	}
	writeOK(w, r)
}

// Handler adds the routes, the pages and the metrics to those of OpenHandler, behind access control.
func (s Server) Handler() http.Handler {
	mux, g := s.openMux(), guard{s.Authenticate, newSessions(s.ApprovalKeys), s.log()}
	for _, route := range s.Routes() {
		route, someSites := s.forSomeSites(route)
		mux.Handle(route.Pattern, g.api(need{route.Role, someSites}, route.handler(s.State)))
	}
	if s.Metrics != nil {
		mux.Handle("GET /metrics", g.api(need{role: contract.RoleView}, s.Metrics))
	}
	if s.Pages != nil && s.Authenticate != nil {
		mux.HandleFunc("POST "+signInPath, sameOrigin(g.signIn))
		mux.HandleFunc("POST "+signOutPath, sameOrigin(signOut))
		// After a wrong token, this is what the browser's address bar shows.
		mux.Handle("GET "+signInPath, http.RedirectHandler("/", http.StatusSeeOther))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = joinUnitName(r)
		switch fallback, pattern := mux.Handler(r); {
		case pattern != "":
			mux.ServeHTTP(w, r)
		case s.Pages != nil && isPage(r):
			g.pages(s.Pages).ServeHTTP(w, r)
		default:
			writeNoRoute(w, r, fallback)
		}
	})
}

func isPage(r *http.Request) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return reads(r) && top != "api" && top != "webhooks" && top != "metrics"
}

// writeNoRoute says in JSON what the mux's fallback would say in text.
func writeNoRoute(w http.ResponseWriter, r *http.Request, fallback http.Handler) {
	headers := headerRecorder{}
	fallback.ServeHTTP(headers, r)
	kind, _, isUnit := unitPath(r)
	switch allowed := headers.Header().Get("Allow"); {
	case isUnit && r.Method == http.MethodPost:
		commands := strings.Join(append(kind.Commands(), previewCommand), ", ")
		writeError(w, http.StatusNotFound, "the path must end in a command: one of "+commands)
	case allowed != "":
		w.Header().Set("Allow", allowed)
		writeError(w, http.StatusMethodNotAllowed, "this route takes only "+allowed)
	case r.URL.Path == webhookPath:
		writeError(w, http.StatusNotFound, "the webhook is off; start the server with ZTPFLOW_WEBHOOK_SECRET set")
	default:
		writeError(w, http.StatusNotFound, "there is no such route at this address; "+
			"the API is at the server's --listen address, and /api/v1/sites is one of its routes")
	}
}

// headerRecorder keeps a response's headers and drops the rest.
type headerRecorder http.Header

func (h headerRecorder) Header() http.Header         { return http.Header(h) }
func (h headerRecorder) Write(p []byte) (int, error) { return len(p), nil }
func (h headerRecorder) WriteHeader(int)             {}
