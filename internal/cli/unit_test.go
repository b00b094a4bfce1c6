package cli

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

func TestListShowsConditionsAndWhyGitIsNotRead(t *testing.T) {
	site := fakeSite(contract.Blocked, "waiting for a Secret").Summary
	site.Stalled, site.HeldBack = true, 2
	fakeServer(t, fakeScript{
		"GET /sites?phase=Blocked": {[]contract.Summary{site}},
		"GET /repos":               {[]contract.RepoStatus{{Name: "main", Error: "no such branch"}}},
	})
	require.Equal(t, executed{
		exitDone,
		"NAME     PHASE                      SINCE  COMMIT    MESSAGE\n" +
			"oslo-12  Blocked (stalled, 2 held)  -      01234567  waiting for a Secret\n",
		"warning: repository main cannot be synced: no such branch\n",
	}, execute(t, "site", "list", "--phase", "blocked"))
}

func TestUnknownNameSuggestsTheNearest(t *testing.T) {
	fakeServer(t, fakeScript{"GET /sites": {[]contract.Summary{fakeSite(contract.Ready, "").Summary}}})
	for _, line := range []string{"get", "watch", "pause", "deprovision --dry-run", "deprovision --confirm oslo12"} {
		got := execute(t, strings.Fields("site "+line+" oslo12")...)
		require.Equal(t, exitFailed, got.status, line)
		require.Contains(t, got.stderr, `did you mean "oslo-12"?`, line)
	}
}

func TestCommandsEscapeTheNameAndSayWhoAsks(t *testing.T) {
	for _, verb := range []string{"retry", "pause", "resume"} {
		posted := fakeServer(t, fakeScript{"POST /resources/main%2F%2E%2E%2Fa%3Fb/" + verb: {contract.Status{}}})
		require.Equal(t, exitDone, execute(t, "resources", verb, "main/../a?b", "--reason", "why").status)
		want, err := json.Marshal(contract.Command{Reason: "why", By: auth.Self()})
		require.NoError(t, err)
		require.Equal(t, []string{string(want)}, posted())
	}
}

func TestCommandsThatCanWipeAreNotSentWithoutAConfirmation(t *testing.T) {
	for _, verb := range []string{"reprovision", "accept"} {
		posted := fakeServer(t, fakeScript{"POST /sites/oslo-12/" + verb: {fakeSite(contract.Ready, "")}})
		require.Equal(t, exitUsage, execute(t, "site", verb, "oslo-12").status)
		require.Empty(t, posted())
		require.Equal(t, exitDone, execute(t, "site", verb, "oslo-12", "--confirm", "oslo-12").status)
		require.Contains(t, posted()[0], `"confirm":"oslo-12"`)
	}
}

func TestWrongConfirmationIsLeftToTheWorkflowToRefuse(t *testing.T) {
	posted := fakeServer(t, fakeScript{"POST /sites/oslo-12/deprovision": {fakeError{http.StatusConflict, "that is another name"}}})
	got := execute(t, "site", "deprovision", "oslo-12", "--confirm", "oslo-13")
	require.Equal(t, executed{exitFailed, "", "ztpflow: site oslo-12 refused to deprovision: that is another name\n"}, got)
	require.Contains(t, posted()[0], `"confirm":"oslo-13"`)
}

func fakeTeardown(phase contract.Phase, message string) contract.Status {
	status := fakeSite(phase, message)
	status.Deprovision = &contract.Confirmation{Mode: contract.ModeDelete}
	return status
}

func TestWaitFailsWhenTheConfirmationIsDropped(t *testing.T) {
	dropped := fakeSite(contract.Ready, "")
	dropped.Refusal = &contract.Refusal{Reason: "it was for an earlier provisioning"}
	fakeServer(t, fakeScript{"POST /sites/a/deprovision": {fakeTeardown(contract.Detaching, "")}, "GET /sites/a": {dropped}})
	got := execute(t, "site", "deprovision", "a", "--confirm", "a", "--wait")
	require.Equal(t, exitFailed, got.status)
	require.Contains(t, got.stderr, "site a is Ready: it was for an earlier provisioning")
}

func TestPruneWaitsUntilTheUnitHasActed(t *testing.T) {
	busy := fakeSite(contract.Ready, "before")
	busy.Busy = true
	fakeServer(t, fakeScript{"POST /policysets/a/deprovision": {busy}, "GET /policysets/a": {fakeSite(contract.Ready, "after")}})
	got := execute(t, "policyset", "deprovision", "a", "--confirm", "a", "--mode", "prune", "--wait")
	require.Equal(t, exitDone, got.status)
	require.Contains(t, got.stdout, "Ready: after")
}

func TestDeprovisionWaitsPastReadyAndPrintsOneDocument(t *testing.T) {
	fakeServer(t, fakeScript{
		"POST /sites/oslo-12/deprovision": {fakeTeardown(contract.Ready, "")},
		"GET /sites/oslo-12":              {fakeTeardown(contract.Deleting, "a finalizer"), fakeTeardown(contract.Deprovisioned, "")},
	})
	got := execute(t, "site", "deprovision", "oslo-12", "--confirm", "oslo-12", "--wait", "-o", "json")
	require.Equal(t, exitDone, got.status)
	var status contract.Status
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &status))
	require.Equal(t, contract.Deprovisioned, status.Phase)
	require.Contains(t, got.stderr, "The machines keep running")
	require.Contains(t, got.stderr, "Deleting: a finalizer")
}

func TestDryRunOnlyPreviewsEvenWhenConfirmed(t *testing.T) {
	object := func(kind, name string) []contract.ObjectRef {
		return []contract.ObjectRef{{ObjectKind: contract.ObjectKind{Kind: kind}, Name: name}}
	}
	posted := fakeServer(t, fakeScript{"POST /sites/oslo-12/preview": {contract.Preview{Delete: object("Namespace", "oslo-12"), Others: object("Secret", "theirs")}}})
	for _, confirm := range []string{"", "oslo-12"} {
		got := execute(t, "site", "deprovision", "oslo-12", "--dry-run", "--confirm", confirm)
		require.Equal(t, exitDone, got.status)
		require.Contains(t, got.stdout, "in this order:\n  Namespace oslo-12\n")
		require.Contains(t, got.stdout, "with their namespace:\n  Secret theirs\n")
		require.Contains(t, got.stdout, "The machines keep running")
	}
	require.Equal(t, exitFailed, execute(t, "site", "deprovision", "oslo-12", "--dry-run", "--confirm", "oslo-13").status)
	require.Equal(t, []string{`{"mode":"delete"}`, `{"mode":"delete"}`}, posted())
}

func TestForeignTextCannotSteerTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\r\u009b\u202e\x7f\nforged"
	site := fakeSite(contract.Ready, text)
	site.Held, site.Problems = []string{text}, []contract.Problem{{File: text, Cause: text}}
	fakeServer(t, fakeScript{
		"GET /sites": {[]contract.Summary{site.Summary}}, "GET /sites/a": {site},
		"GET /repos":            {[]contract.RepoStatus{{Error: text}}},
		"POST /sites/a/preview": {contract.Preview{Others: []contract.ObjectRef{{Name: text}}, Notes: []string{text}}},
		"POST /sites/a/pause":   {fakeError{http.StatusConflict, text}},
		"POST /sync":            {contract.SyncResult{Problems: site.Problems, NotTaken: []contract.NotTaken{{Reason: text}}}},
	})
	for _, line := range []string{"site list", "site get a", "site watch a", "site deprovision a --dry-run", "site pause a", "sync"} {
		for _, format := range []string{formatText, formatJSON} {
			got := execute(t, strings.Fields(line+" -o "+format)...)
			all := got.stdout + got.stderr
			require.Contains(t, all, "forged", line)
			require.False(t, strings.ContainsAny(all, "\x1b\r\u009b\u202e\x7f"), "%s: %q", line, all)
			require.NotContains(t, got.stdout, "\nforged", line)
		}
	}
	var status contract.Status
	require.NoError(t, json.Unmarshal([]byte(execute(t, "site", "get", "a", "-o", "json").stdout), &status))
	require.Equal(t, text, status.Message)
}
