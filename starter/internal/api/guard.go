package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

// maxToken is far above any real token, and keeps a large one from the hub.
const maxToken = 16 << 10

// guard lets a request through if its caller has the role for it.
type guard struct {
	// authenticate is nil on a server with no authentication.
	authenticate func(ctx context.Context, token string) (contract.Caller, error)
	sessions     sessions
	log          *zap.Logger
}

// need is a role on the whole fleet, unless one on some sites will do.
type need struct {
	role      contract.Role
	someSites bool
}

var toViewPages = need{contract.RoleView, true}

// denial is why a request was not let through.
type denial struct {
	status  int
	message string
}

func (d *denial) write(w http.ResponseWriter) {
	d.challenge(w)
	writeError(w, d.status, d.message)
}

func (d *denial) challenge(w http.ResponseWriter) {
	if d.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="ztpflow"`)
	}
}

// sameOrigin refuses what a browser sends on behalf of another site.
func sameOrigin(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := auth.CheckOrigin(r); err != nil {
			writeError(w, http.StatusForbidden, err.Error())
			return
		}
		next(w, r)
	}
}

// api guards a handler whose callers are programs.
func (g guard) api(needed need, next http.Handler) http.Handler {
	return sameOrigin(func(w http.ResponseWriter, r *http.Request) {
		caller, denied := g.admit(r, g.tokenOf(r), needed)
		if denied != nil {
			denied.write(w)
			return
		}
		if r.Method == http.MethodPost && caller.Name != "" {
			g.log.Info("request allowed", zap.String("by", caller.Name),
				zap.String("path", contract.Clip(r.URL.Path)), zap.String("from", r.RemoteAddr))
		}
		next.ServeHTTP(w, r.WithContext(auth.WithCaller(r.Context(), caller, r.RemoteAddr)))
	})
}

// pages guards what a browser opens. A link from another site may lead there, since a page changes nothing.
func (g guard) pages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := auth.CheckOrigin(r); err != nil && !followsLink(r) {
			writeError(w, http.StatusForbidden, err.Error())
			return
		}
		if _, err := r.Cookie(oldTokenCookie); err == nil {
			removeCookie(w, r, oldTokenCookie)
		}
		switch caller, denied := g.admit(r, g.tokenOf(r), toViewPages); {
		case denied == nil:
			next.ServeHTTP(w, r.WithContext(auth.WithCaller(r.Context(), caller, r.RemoteAddr)))
		case g.authenticate == nil:
			denied.write(w)
		default:
			writeSignIn(w, denied, r.URL.RequestURI())
		}
	})
}

func followsLink(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// tokenOf takes the cookie only from a request that no other site can have caused, or that changes nothing.
func (g guard) tokenOf(r *http.Request) string {
	if header := r.Header.Get("Authorization"); header != "" {
		if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(token)
		}
	}
	// CheckOrigin passes a request with neither header, as curl sends it.
	shownSameOrigin := r.Header.Get("Sec-Fetch-Site") == "same-origin" || r.Header.Get("Origin") != ""
	if cookie, err := r.Cookie(sessionCookie); err == nil && (reads(r) || shownSameOrigin) {
		return g.sessions.token(cookie.Value, time.Now())
	}
	return ""
}

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (g guard) admit(r *http.Request, token string, needed need) (contract.Caller, *denial) {
	if g.authenticate == nil {
		if err := auth.CheckHost(r); err != nil {
			return contract.Caller{}, &denial{http.StatusForbidden, err.Error()}
		}
		return contract.Caller{Role: contract.RoleDeprovision}, nil
	}
	if token == "" {
		return contract.Caller{}, &denial{http.StatusUnauthorized, noToken}
	}
	caller, err := g.identify(r.Context(), token)
	var denied *denial
	switch reach := auth.ReachFor(caller, needed.role); {
	case err != nil:
		denied = &denial{http.StatusServiceUnavailable, "the server cannot check tokens now; try again, and see its log"}
	case caller.Name == "":
		denied = &denial{http.StatusUnauthorized, "the token is not known, or has expired; get a new one"}
	case reach.Everywhere || needed.someSites && reach.Anywhere():
		return caller, nil
	case reach.Anywhere():
		denied = &denial{http.StatusForbidden, reach.Lacking("the whole fleet")}
	default:
		message := fmt.Sprintf("%s has %s, and this needs the role %s; ask for it", caller.Name, auth.RolesOf(caller), needed.role)
		denied = &denial{http.StatusForbidden, message}
	}
	if !errors.Is(err, context.Canceled) {
		g.log.Warn("request denied", zap.Int("status", denied.status), zap.String("by", caller.Name),
			zap.String("path", contract.Clip(r.URL.Path)), zap.String("from", r.RemoteAddr), zap.Error(err))
	}
	return contract.Caller{}, denied
}

const noToken = "this server needs a token; set ZTPFLOW_TOKEN, or send the header 'Authorization: Bearer TOKEN'"

func (g guard) identify(ctx context.Context, token string) (contract.Caller, error) {
	if len(token) > maxToken {
		return contract.Caller{}, nil
	}
	return g.authenticate(ctx, token)
}
