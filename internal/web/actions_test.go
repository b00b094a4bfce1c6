package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth/tokens"
	"github.com/ztpflow/ztpflow/starter"
	"github.com/ztpflow/ztpflow/tests/browser"
)

// everyAction has each action of troubledFleet: its form, and what that posts beside the reason.
var everyAction = []struct{ form, route, body string }{
	{"/sites/oslo-12?do=pause", "/sites/oslo-12/pause", `{}`},
	{"/sites/oslo-12?do=retry", "/sites/oslo-12/retry", `{}`},
	{"/sites/oslo-12?do=freeze", "/freezes/start", `{"selectors":["name=oslo-12"]}`},
	{"/sites/paused?do=resume", "/sites/paused/resume", `{}`},
	{"/sites/tracked?do=adopt", "/sites/tracked/adopt", `{}`},
	{"/sites/failed?do=reinstall", "/sites/failed/reinstall", `{"confirm":"failed"}`},
	{"/sites/gone?do=reprovision", "/sites/gone/reprovision", `{"confirm":"gone"}`},
	{"/sites/held?do=accept", "/sites/held/accept", `{"confirm":"held","replaces":["narvik-1"]}`},
	{"/sites/held?do=prune", "/sites/held/deprovision", `{"confirm":"held","mode":"prune"}`},
	{"/sites/held?do=remove-node", "/sites/held/remove-node", `{"confirm":"worker-2"}`},
	{"/sites/stuck?do=force", "/sites/stuck/force", `{"confirm":"stuck","finalizers":["a.example/x","b.example/y"]}`},
	{"/sites/leaving?do=move", "/sites/leaving/move", `{"confirm":"leaving","to":"south"}`},
	{"/sites/moving?do=abort-move", "/sites/moving/abort-move", `{}`},
	{"/sites/half?do=start", "/upgrades/half/start", `{"to":"4.19.3"}`},
	{"/policysets/ztp-group/group-du?do=pause", "/policysets/ztp-group/group-du/pause", `{}`},
	{"/upgrades/bergen-3?do=pause", "/upgrades/bergen-3/pause", `{}`},
	{"/upgrades/bergen-3?do=abort", "/upgrades/bergen-3/abort", `{}`},
	{"/upgrades/bergen-3?do=skip+storage", "/upgrades/bergen-3/skip-operator", `{"operator":"storage"}`},
	{"/upgrades/oslo-12?do=resume", "/upgrades/oslo-12/resume", `{}`},
	{"/upgrades/oslo-12?do=rollback", "/upgrades/oslo-12/rollback", `{"confirm":"oslo-12"}`},
	{"/upgrades/oslo-12?do=finalize", "/upgrades/oslo-12/finalize", `{"confirm":"oslo-12"}`},
	{"/rollouts/spring?do=pause", "/rollouts/spring/pause", `{}`},
	{"/rollouts/waiting?do=approve", "/rollouts/waiting/approve", `{}`},
	{"/rollouts/halted?do=retry-failed", "/rollouts/halted/retry-failed", `{}`},
	{"/rollouts/halted?do=resume", "/rollouts/halted/resume", `{}`},
	{"/rollouts/halted?do=abort", "/rollouts/halted/abort", `{}`},
	{"/freezes?do=freeze", "/freezes/start", `{}`},
	{"/freezes?do=end+storm", "/freezes/storm/end", `{}`},
}

func withReason(body string) string {
	return strings.Replace(`{"reason":"why",`+body[1:], ",}", "}", 1)
}

func TestAPageOffersWhatTheAPIAllows(t *testing.T) {
	t.Parallel()
	handler := troubledFleet().handler(starter.HandlerOptions{Authenticate: func(_ context.Context, token string) (contract.Caller, error) {
		return contract.Caller{Name: "kari", Role: contract.Role(token)}, nil
	}})
	for _, role := range contract.Roles() {
		for _, a := range everyAction {
			request, answer := httptest.NewRequest(http.MethodPost, "/api/v1"+a.route, strings.NewReader(withReason(a.body))), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+string(role))
			handler.ServeHTTP(answer, request)
			allowed := answer.Code != http.StatusForbidden
			require.True(t, !allowed || answer.Code == http.StatusServiceUnavailable, "%s must reach Temporal: %s", a.route, answer.Body)

			subject, _, _ := strings.Cut(a.form, "?")
			page := html.UnescapeString(fetch(handler, subject, "Authorization", "Bearer "+string(role)).Body.String())
			require.Equal(t, allowed, strings.Contains(page, `href="`+a.form+`"`), "%s as %s", a.form, role)
			form := fetch(handler, a.form, "Authorization", "Bearer "+string(role))
			require.Equal(t, allowed, form.Code == http.StatusOK, "%s as %s", a.form, role)
			if allowed {
				mustSayWhy := strings.Contains(a.body, "confirm") || a.route == "/freezes/start"
				require.Equal(t, mustSayWhy, regexp.MustCompile(`name="reason"[^>]* required`).Match(form.Body.Bytes()), a.form)
			}
		}
	}
}

func TestARegionalRoleIsOfferedOnlyWhatItReaches(t *testing.T) {
	t.Parallel()
	fleet := sampleFleet(3)
	fleet.site("oslo-12").Labels, fleet.site("bergen-3").Labels = map[string]string{"region": "north"}, map[string]string{"region": "south"}
	handler := fleet.handler(starter.HandlerOptions{Authenticate: func(context.Context, string) (contract.Caller, error) {
		return contract.Caller{Name: "kari", Role: contract.RoleView, Grants: []contract.Grant{{Role: contract.RoleOperate, Selector: "region=north"}}}, nil
	}})
	fleet.errs["GetRollout"] = fmt.Errorf("%w: not yours", starter.ErrForbidden)
	for form, status := range map[string]int{
		"/sites/oslo-12?do=pause": 200, "/sites/oslo-12?do=freeze": 200, "/freezes?do=freeze": 200, "/sites/oslo-12/deprovision": 403,
		"/sites/bergen-3?do=pause": 403, "/upgrades/bergen-3?do=abort": 403, "/policysets/ztp-group/group-du?do=pause": 403, "/rollouts/spring": 403,
	} {
		require.Equal(t, status, fetch(handler, form, "Authorization", "Bearer any").Code, form)
	}
}

func TestWhatDoesNotApplyHasNoForm(t *testing.T) {
	t.Parallel()
	handler := troubledFleet().handler(starter.HandlerOptions{})
	for _, form := range []string{
		"/sites/gone/deprovision", "/sites/stuck/deprovision", "/sites/paused?do=retry", "/sites/oslo-12?do=accept", "/sites/oslo-12?do=force",
		"/rollouts/spring?do=approve", "/rollouts/waiting?do=retry-failed", "/rollouts/ptp?do=abort", "/upgrades/bergen-3?do=rollback",
		"/freezes?do=end+easter", "/policysets/ztp-group/group-du?do=deprovision",
	} {
		requirePage(t, handler, form, http.StatusConflict)
	}
	require.NotContains(t, fetch(handler, "/sites/oslo-12?do=deprovision").Body.String(), "<form", "not without its preview")
}

func TestEachFormPostsItsCommand(t *testing.T) {
	t.Parallel()
	tab, handler, posted := browser.Open(t), troubledFleet().handler(starter.HandlerOptions{}), make(chan [2]string, 1)
	server := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			posted <- [2]string{r.URL.Path, string(body)}
		}
		handler.ServeHTTP(w, r)
	}))
	for _, a := range everyAction {
		tab.Go(server + a.form)
		browser.Eval[bool](tab, `(form => {
			form.elements.reason.value = 'why';
			if (form.elements.confirm) form.elements.confirm.value = form.querySelector('label code').textContent;
			form.querySelector('button').click();
			return true;
		})(document.getElementById('confirmation'))`)
		tab.AwaitText("#refusal", "Not confirmed: ")
		post := <-posted
		require.Equal(t, "/api/v1"+a.route, post[0])
		require.JSONEq(t, withReason(a.body), post[1], a.form)
	}
}

// hubTokens has a hub that knows the token "of-ROLE", and gives its holder that role.
func hubTokens(t *testing.T) *tokens.Hub {
	api := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/tokenreviews") {
			var review authenticationv1.TokenReview
			_ = json.NewDecoder(r.Body).Decode(&review)
			review.Status.User.Username, review.Status.Authenticated = strings.CutPrefix(review.Spec.Token, "of-")
			_ = json.NewEncoder(w).Encode(review)
			return
		}
		var review authorizationv1.SubjectAccessReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Status.Allowed = review.Spec.ResourceAttributes != nil && review.Spec.ResourceAttributes.Verb == review.Spec.User
		_ = json.NewEncoder(w).Encode(review)
	}))
	hub, err := tokens.NewHub(&rest.Config{Host: api, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}, "", zap.NewNop())
	require.NoError(t, err)
	return hub
}

func TestEachRoleSignsInWithTheHubsTokenOverTLSAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	fleet := sampleFleet(3)
	server := httptest.NewTLSServer(fleet.handler(starter.HandlerOptions{Authenticate: hubTokens(t).Authenticate}))
	t.Cleanup(server.Close)
	tab := browser.Open(t, server.Certificate())
	const signInForm = "document.querySelector('[type=password]')"
	signIn := func(role contract.Role, offered ...string) {
		tab.Go(server.URL + "/sites/oslo-12#history")
		tab.Click("[type=password]")
		tab.Press("of-" + string(role) + kb.Enter)
		tab.AwaitText("h1", "Site oslo-12")
		require.Equal(t, "#history", browser.Eval[string](tab, "location.hash"))
		require.Equal(t, append([]string{"Open in Temporal"}, offered...), tab.Texts(".actions a"))
	}
	signOut := func() {
		tab.Click(".caller button")
		tab.Await(signInForm + " && location.pathname === '/'")
	}

	signIn(contract.RoleView)
	tab.Go(server.URL + "/sites/oslo-12/deprovision")
	browser.Eval[bool](tab, "import('/assets/live.js').then(live => live.refresh()).then(() => true)")
	require.Contains(t, tab.Text("main"), "You are signed in with the role view, and this needs the role deprovision.")
	require.Empty(t, tab.Text("#offline"))
	signOut()

	signIn(contract.RoleOperate, "Pause…", "Retry…", "Freeze…")
	signOut()
	browser.Eval[bool](tab, "history.back(), true")
	tab.Await(signInForm + " && location.pathname === '/sites/oslo-12'")
	require.NotContains(t, tab.Text("body"), "Configuring")
	tab.Go(server.URL)

	signIn(contract.RoleReinstall, "Pause…", "Retry…", "Freeze…")
	signOut()

	signIn(contract.RoleDeprovision, "Pause…", "Retry…", "Freeze…", "Deprovision…")
	tab.Click("a[href$=deprovision]")
	tab.Click("[name=reason]")
	tab.Press("lease ended" + kb.Tab + "oslo-12" + kb.Enter)
	tab.AwaitText("#now", "Mode delete, by deprovision")

	tab.Go(server.URL + "/sites/narvik-1?do=pause")
	browser.Eval[bool](tab, "fetch('/signout', {method: 'POST'}).then(() => true)")
	tab.Click("#confirmation button")
	tab.AwaitText("#refusal", "You are no longer signed in, and nothing was done.")
}
