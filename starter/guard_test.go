package starter

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/starter/internal/api"
)

const approvalKey = "a key of the tests, and long enough"

// byName knows "token-of-ROLE" as someone called "the-ROLE".
func byName(_ context.Context, token string) (contract.Caller, error) {
	if role, known := strings.CutPrefix(token, "token-of-"); known {
		return contract.Caller{Name: "the-" + role, Role: contract.Role(role)}, nil
	} else if token == "token-in-an-outage" {
		return contract.Caller{}, errors.New("the hub at 192.0.2.9 is down")
	}
	return contract.Caller{}, nil
}

func as(role contract.Role) string { return "Authorization: Bearer token-of-" + string(role) }

func guardedOptions() HandlerOptions {
	greet := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(r.URL.Path + " for " + auth.CallerOf(r.Context()).Name)
	})
	return HandlerOptions{
		Repos: []string{"main"}, WebhookSecret: webhookSecret, Authenticate: byName, ApprovalKeys: []string{approvalKey},
		Pages: greet, Metrics: greet,
	}
}

func (f *fakeTemporal) guardedAPI() http.Handler { return NewHandler(NewClient(f), guardedOptions()) }

var wildcard = regexp.MustCompile(`\{\w+\}`)

// neededRole is the rule that the documents state, and owes nothing to the table.
func neededRole(pattern string) contract.Role {
	switch verb := pattern[strings.LastIndex(pattern, "/")+1:]; {
	case strings.HasPrefix(pattern, "GET "), strings.HasPrefix(verb, "dry-run-"), verb == "preview", verb == "check", verb == "plan":
		return contract.RoleView
	case verb == "reinstall", verb == "approve-reinstall":
		return contract.RoleReinstall
	case strings.HasPrefix(verb, "approve-"), verb == "deprovision", verb == "reprovision",
		verb == "remove-node", verb == "move", verb == "force", verb == "accept", verb == "rebind", verb == "remove", verb == "override-freeze":
		return contract.RoleDeprovision
	default:
		return contract.RoleOperate
	}
}

func TestEveryRouteNeedsATokenAndItsRole(t *testing.T) {
	patterns := []string{"GET /metrics"}
	for _, route := range (api.Server{}).Routes() {
		patterns = append(patterns, route.Pattern)
	}
	require.Contains(t, patterns, "POST /api/v1/sites/{name}/deprovision")
	for _, pattern := range patterns {
		denials := map[string]int{
			"Accept: */*":                              http.StatusUnauthorized,
			"Authorization: Bearer ":                   http.StatusUnauthorized,
			"Authorization: Bearer guess":              http.StatusUnauthorized,
			"Authorization: Basic token-of-operate":    http.StatusUnauthorized,
			"Authorization: Bearer token-in-an-outage": http.StatusServiceUnavailable,
			as(""):     http.StatusForbidden,
			as("root"): http.StatusForbidden,
		}
		target, strongEnough := wildcard.ReplaceAllString(pattern, "main"), false
		for _, role := range contract.Roles() {
			if strongEnough = strongEnough || role == neededRole(pattern); !strongEnough {
				denials[as(role)] = http.StatusForbidden
				continue
			}
			status, body := exchange(t, (&fakeTemporal{}).guardedAPI(), target, nil, as(role), "Host: ztpflow.example.com")
			// Some routes find fault with an empty body.
			require.Contains(t, []int{http.StatusOK, http.StatusBadRequest}, status, "%s as %s: %s", target, role, body)
		}
		for header, want := range denials {
			fake := &fakeTemporal{}
			status, body := exchange(t, fake.guardedAPI(), target, nil, header)
			require.Equal(t, want, status, "%s with %s: %s", target, header, body)
			require.Empty(t, fake.calls, target)
			status, _ = exchange(t, NewObserverHandler(nil, guardedOptions()), target, nil, header)
			require.Equal(t, want, status, "%s with %s, on a server that observes", target, header)
		}
	}
}

func TestAServerThatObservesSaysWhoAsks(t *testing.T) {
	_, body := exchange(t, NewObserverHandler(nil, guardedOptions()), "GET /api/v1/whoami", nil, as(contract.RoleView))
	require.JSONEq(t, `{"name":"the-view","role":"view"}`, body)
}

func TestASlashInANameBuysNoWeakerRole(t *testing.T) {
	for _, path := range []string{"ns/preview/deprovision", "ns%2Fpause/deprovision", "ns/common/%64eprovision", "ns/common%2Fdeprovision", "ns/deprovision/", "ns/preview/../deprovision"} {
		fake := &fakeTemporal{}
		response := send(fake.guardedAPI(), "POST /api/v1/policysets/"+path, "", as(contract.RoleOperate))
		require.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, response.Code, path)
		require.Empty(t, fake.calls, path)
	}
}

func TestProbesAndTheWebhookNeedNoToken(t *testing.T) {
	for target, want := range map[string]int{"GET /healthz": 200, "GET /readyz": 200, deliver: 202} {
		status, _ := exchange(t, (&fakeTemporal{}).guardedAPI(), target, nil, "X-Gitlab-Token: "+webhookSecret, "Host: ztpflow.example.com")
		require.Equal(t, want, status, target)
	}
}

func TestTheWebhooksAddressServesNeitherPagesNorMetrics(t *testing.T) {
	for _, target := range []string{"GET /", "GET /metrics", "POST /signin"} {
		status, _ := exchange(t, NewWebhookHandler(NewClient(&fakeTemporal{}), guardedOptions()), target, nil, as(contract.RoleView))
		require.Equal(t, http.StatusNotFound, status, target)
	}
}

func TestTheLogNamesCallersAndNeverTokens(t *testing.T) {
	core, logged := observer.New(zap.InfoLevel)
	options := guardedOptions()
	options.Log = zap.New(core)
	handler := NewHandler(NewClient(&fakeTemporal{}), options)
	for _, header := range []string{as(contract.RoleOperate), as(contract.RoleView), "Authorization: Bearer token-by-guess", "Authorization: Bearer token-in-an-outage"} {
		_, body := exchange(t, handler, "POST /api/v1/sites/oslo/pause", nil, header)
		require.NotContains(t, body, "192.0.2.9")
	}
	var lines []string
	for _, entry := range logged.All() {
		lines = append(lines, entry.Message+" "+entry.ContextMap()["by"].(string))
		for _, field := range entry.Context {
			require.NotContains(t, field.String, "token-")
		}
	}
	require.Equal(t, []string{"request allowed the-operate", "request denied the-view", "request denied ", "request denied "}, lines)
}

// send is exchange for what need not answer in JSON.
func send(handler http.Handler, target, body string, headers ...string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, newRequest(target, strings.NewReader(body), headers...))
	return response
}

func signIn(handler http.Handler, token, next string, headers ...string) *httptest.ResponseRecorder {
	form := url.Values{"token": {token}, "next": {next}}
	return send(handler, "POST /signin", form.Encode(), append(headers, "Content-Type: application/x-www-form-urlencoded")...)
}

const (
	sameOrigin = "Sec-Fetch-Site: same-origin"
	crossSite  = "Sec-Fetch-Site: cross-site"
)

func TestABrowserSignsInAndReturnsToItsPage(t *testing.T) {
	handler := (&fakeTemporal{}).guardedAPI()
	form := send(handler, `GET /sites/oslo?q="><b>`, "")
	require.Equal(t, http.StatusUnauthorized, form.Code)
	require.Contains(t, form.Body.String(), `name="next" value="/sites/oslo?q=&#34;&gt;&lt;b&gt;"`)

	for token, want := range map[string]int{"guess": 401, "": 401, "token-of-": 403} {
		refusal := signIn(handler, token, "/", sameOrigin)
		require.Equal(t, want, refusal.Code, token)
		require.Empty(t, refusal.Header().Values("Set-Cookie"))
	}
	require.Equal(t, http.StatusForbidden, signIn(handler, "token-of-view", "/", crossSite).Code)

	welcome := signIn(handler, " token-of-operate\n", "/sites/oslo?q=1", sameOrigin, "Origin: https://ztpflow.example.com")
	require.Equal(t, "/sites/oslo?q=1", welcome.Header().Get("Location"))
	session, attributes, _ := strings.Cut(welcome.Header().Get("Set-Cookie"), "; ")
	require.Equal(t, "Path=/; HttpOnly; Secure; SameSite=Lax", attributes)
	require.NotContains(t, session, "token-of")

	_, page := exchange(t, handler, "GET /sites/oslo", nil, "Cookie: "+session)
	require.Equal(t, `"/sites/oslo for the-operate"`, page)
	require.Contains(t, send(handler, "POST /signout", "", sameOrigin).Header().Get("Set-Cookie"), "ztpflow_session=; Path=/; Max-Age=0")
}

func TestSigningInLeadsToNoOtherSite(t *testing.T) {
	handler := (&fakeTemporal{}).guardedAPI()
	for next, want := range map[string]string{
		"https://example.com/": "/", "//example.com": "/", "///example.com": "/", "example.com": "/", "javascript:x": "/", "": "/",
		"/\t/example.com": "/", `/\example.com`: "/%5Cexample.com",
	} {
		require.Equal(t, want, signIn(handler, "token-of-view", next, sameOrigin).Header().Get("Location"), next)
	}
}

func TestTheCookieServesOnlyOurOwnPagesAndPlainLinks(t *testing.T) {
	const pause = "POST /api/v1/sites/oslo/pause"
	session, _, _ := strings.Cut(signIn((&fakeTemporal{}).guardedAPI(), "token-of-operate", "/").Header().Get("Set-Cookie"), ";")
	link := []string{crossSite, "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document"}
	for _, c := range []struct {
		target  string
		headers []string
		want    int
	}{
		{pause, []string{sameOrigin}, 200},
		{pause, []string{"Origin: http://127.0.0.1:8080"}, 200},
		{pause, nil, 401},
		{pause, []string{"Origin: http://127.0.0.1:3000"}, 403},
		{pause, []string{"Sec-Fetch-Site: same-site"}, 403},
		{pause, link, 403},
		{"POST /api/v1/sites/oslo/deprovision", []string{sameOrigin}, 403},
		{"GET /api/v1/sites", link, 403},
		{"GET /sites/oslo", link, 200},
		{"GET /sites/oslo", []string{crossSite, "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe"}, 403},
		{"GET /sites/oslo", []string{crossSite, "Sec-Fetch-Mode: no-cors", "Sec-Fetch-Dest: script"}, 403},
		{"POST /sites/oslo", []string{sameOrigin}, 404},
		{"GET /api/v2/sites", []string{sameOrigin}, 404},
	} {
		status, _ := exchange(t, (&fakeTemporal{}).guardedAPI(), c.target, nil, append(c.headers, "Cookie: "+session)...)
		require.Equal(t, c.want, status, "%s with %v", c.target, c.headers)
	}
}

func TestWithNoAuthenticationPagesAndMetricsAnswerOnlyToLoopback(t *testing.T) {
	options := guardedOptions()
	options.Authenticate = nil
	for _, target := range []string{"GET /", "GET /metrics"} {
		for host, want := range map[string]int{"localhost": 200, "rebound.example.com": 403} {
			status, _ := exchange(t, NewHandler(NewClient(&fakeTemporal{}), options), target, nil, "Host: "+host)
			require.Equal(t, want, status, "%s at %s", target, host)
		}
	}
}

func TestACookieThatHoldsATokenCountsForNothingAndIsRemoved(t *testing.T) {
	handler := (&fakeTemporal{}).guardedAPI()
	page := send(handler, "GET /", "", "Cookie: ztpflow_token=token-of-view; ztpflow_session=token-of-view")
	require.Equal(t, http.StatusUnauthorized, page.Code)
	require.Contains(t, page.Header().Get("Set-Cookie"), "ztpflow_token=; Path=/; Max-Age=0")
}
