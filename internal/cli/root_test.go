package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func TestWrongUsageExitsWithTwoAndSendsNothing(t *testing.T) {
	posted := fakeServer(t, nil)
	for line, want := range map[string]string{
		"":                             "a command is missing",
		"site":                         "a command is missing",
		"stie list":                    `did you mean "site"?`,
		"site lsit -o json":            `did you mean "list"?`,
		"site status a":                `did you mean "get"?`,
		"site delete a":                `did you mean "deprovision"?`,
		"get sites":                    `did you mean "ztpflow site list"?`,
		"describe site a":              `did you mean "ztpflow site get a"?`,
		"site oslo-12":                 "use one of abort-move, accept, adopt, bundle, deprovision",
		"upgrade start a 4.19.3":       "the form is 'ztpflow upgrade start SITE --to VERSION'",
		"help nothing":                 `"nothing" is not a command`,
		"completion nothing":           `"nothing" is not a command`,
		"site get":                     "NAME is missing",
		"site get a b":                 `unexpected argument "b"`,
		"site list -o xml":             "use one of text, json",
		"site list --phase Redy":       `did you mean "Ready"?`,
		"site list --server ftp://x":   "is not a URL",
		"site deprovision a":           "--confirm is missing",
		"site deprovision a --confirm": "needs an argument",
		"site deprovision a --dryrun":  `did you mean "--dry-run"?`,
		"site deprovision a --confirm a --mode shred": "use one of delete, release",
		"sync --timeout -1s":                          "give a time such as",
		"sync --revision=":                            "--revision is empty",
	} {
		got := execute(t, strings.Fields(line)...)
		require.Equal(t, exitUsage, got.status, line)
		require.Contains(t, got.stderr, want, line)
		require.Contains(t, got.stderr, "--help' for usage", line)
		require.Empty(t, got.stdout, line)
	}
	require.Empty(t, posted())
}

func TestOnlyANearNameIsSuggested(t *testing.T) {
	known := []string{"oslo-12", "bergen-3", "ztp-common/common"}
	for typed, want := range map[string]string{"oslo12": "oslo-12", "OSLO-12": "oslo-12", "common": "ztp-common/common", "berg": "bergen-3", "site/oslo-12": "oslo-12"} {
		require.Contains(t, usage.DidYouMean(typed, known), `"`+want+`"`)
	}
	require.Empty(t, usage.DidYouMean("trondheim", known))
}

func TestTokenGoesToTheServerThatTheFlagNames(t *testing.T) {
	tokens := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		term.Printf(w, "[]")
	}))
	defer server.Close()
	fakeServer(t, nil)
	t.Setenv("ZTPFLOW_TOKEN", "open-sesame\n")
	got := execute(t, "site", "list", "-o", "json", "--server", strings.TrimPrefix(server.URL, "http://")+"/")
	require.Equal(t, executed{exitDone, "[]\n", ""}, got)
	require.Equal(t, "Bearer open-sesame", <-tokens)
}

func TestAnotherProgramOnThePortIsNotTakenForSuccess(t *testing.T) {
	for _, handler := range []http.Handler{
		http.RedirectHandler("/login", http.StatusFound),
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { term.Printf(w, "<html>") }),
	} {
		server := httptest.NewServer(handler)
		got := execute(t, "site", "pause", "a", "--server", server.URL)
		server.Close()
		require.Equal(t, exitFailed, got.status)
		require.Contains(t, got.stderr, "does not answer like a ztpflow server")
	}
}

func TestUnreachableServerSaysWhatToDoAndHidesAPassword(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	got := execute(t, "site", "watch", "a", "--server", strings.Replace(server.URL, "//", "//me:hunter2@", 1))
	require.Equal(t, exitFailed, got.status)
	require.Contains(t, got.stderr, "start it with 'ztpflow serve', or set --server")
	require.NotContains(t, got.stderr, "hunter2")
}
