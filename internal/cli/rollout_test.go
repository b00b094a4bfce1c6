package cli

import (
	"encoding/csv"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

const rolloutExample = "../../examples/rollouts/rollout.yaml"

func fakeRollout(phase contract.RolloutPhase, succeeded, stalled int) contract.RolloutStatus {
	s := contract.RolloutStatus{
		Name: "r", Phase: phase, Message: "its words", Concurrency: 5,
		Total: 100, Succeeded: succeeded, Stalled: stalled, Pending: 100 - succeeded - stalled,
	}
	if stalled > 0 {
		s.Causes = []contract.RolloutCause{{Cause: "stalled on storage", Sites: stalled, Message: "no \x1b[2Jdriver", Example: "oslo-12"}}
	}
	return s
}

func TestRolloutStartSendsItsFileOrStandardInput(t *testing.T) {
	posted := fakeServer(t, fakeScript{"POST /rollouts/start": {fakeRollout(contract.RolloutCanaries, 0, 0)}})
	file, err := os.Open(rolloutExample)
	require.NoError(t, err)
	stdin := os.Stdin
	os.Stdin = file
	t.Cleanup(func() { os.Stdin, _ = stdin, file.Close() })
	for _, name := range []string{rolloutExample, "-"} {
		got := execute(t, "rollout", "start", "-f", name)
		require.Equal(t, exitDone, got.status, got.stderr)
		require.Contains(t, got.stdout, "is Canaries (0 of 100 succeeded")
	}
	require.Regexp(t, `^\{"name":"spring-patch".*"start":"01:00".*"by":".+"\}$`, posted()[0])
	require.Equal(t, posted()[0], posted()[1])
}

func TestAFaultyRolloutFileOrCommandLineSendsNothing(t *testing.T) {
	posted := fakeServer(t, nil)
	file := filepath.Join(t.TempDir(), "r.yaml")
	require.NoError(t, os.WriteFile(file, []byte("kind: Pod\n"), 0o600))
	got := execute(t, "rollout", "start", "-f", file)
	require.Equal(t, exitFailed, got.status)
	require.Contains(t, got.stderr, "r.yaml:1: kind: ")
	for line, want := range map[string]string{
		"start":                       "-f FILE is missing",
		"start -f x --dry-run --wait": "not both",
		"start -f x --timeout 1h":     "only bounds --wait",
		"set-concurrency r":           "N is missing",
		"set-concurrency r 0":         "pause the rollout",
		"set-concurrency r many":      "from 1 to 1000",
		"report r -o xlsx":            "text, json, csv",
	} {
		got := execute(t, strings.Fields("rollout "+line)...)
		require.Equal(t, exitUsage, got.status, line)
		require.Contains(t, got.stderr, want, line)
	}
	require.Empty(t, posted())
}

func TestARolloutsDryRunFailsOnAnyFinding(t *testing.T) {
	sound := contract.RolloutPlan{Total: 1, Unmanaged: 2, Sites: []contract.PlannedSite{{Name: "a", Canary: true}}}
	troubled := contract.RolloutPlan{Total: 2, Sites: []contract.PlannedSite{{Name: "a"}, {Name: "b", Findings: []string{"offline", "no zone"}}}}
	fakeServer(t, fakeScript{"POST /rollouts/plan": {sound, troubled}})
	got := execute(t, "rollout", "start", "-f", rolloutExample, "--dry-run")
	require.Equal(t, exitDone, got.status, got.stderr)
	require.Regexp(t, `(?s)\na +yes .*1 site, 0 with findings.*Left out: 2 clusters`, got.stdout)
	got = execute(t, "rollout", "start", "-f", rolloutExample, "--dry-run")
	require.Equal(t, exitFailed, got.status)
	require.Regexp(t, `\nb +no +- +- +offline\n +no zone\n\n2 sites, 1 with findings`, got.stdout)
	require.Equal(t, exitFailed, execute(t, "rollout", "start", "-f", rolloutExample, "--dry-run", "-o", "json").status)
}

func TestRolloutWatchPrintsEachChangeOnceAndOutlastsAPauseAndARestart(t *testing.T) {
	paused := fakeRollout(contract.RolloutPaused, 10, 41)
	fakeServer(t, fakeScript{"GET /rollouts/r": {paused, fakeHangUp{}, paused, fakeRollout(contract.RolloutCompleted, 100, 0)}})
	got := execute(t, "rollout", "watch", "r")
	require.Equal(t, exitDone, got.status, got.stderr)
	require.Equal(t, `Paused (10 of 100 succeeded, 41 stalled): its words
41 sites stalled on storage: no \x1b[2Jdriver (as on oslo-12)
Completed (100 of 100 succeeded): its words
`, regexp.MustCompile(`(?m)^[\d:]+  `).ReplaceAllString(got.stdout, ""))
	require.Contains(t, got.stderr, "waiting for it to come back")
}

func TestRolloutWatchFailsAtEveryOtherEnd(t *testing.T) {
	for _, phase := range []contract.RolloutPhase{contract.RolloutFailed, contract.RolloutAborted, contract.RolloutTimedOut, contract.RolloutRefused} {
		fakeServer(t, fakeScript{"GET /rollouts/r": {fakeRollout(phase, 1, 0)}})
		got := execute(t, "rollout", "watch", "r", "-o", "json")
		require.Equal(t, exitFailed, got.status, phase)
		require.Contains(t, got.stdout, `"phase":"`+string(phase)+`"`)
	}
	successor := fakeRollout(contract.RolloutCompleted, 100, 0)
	successor.Started = time.Now()
	fakeServer(t, fakeScript{"GET /rollouts/r": {fakeRollout(contract.RolloutRolling, 1, 0), successor}})
	require.Contains(t, execute(t, "rollout", "watch", "r").stderr, "another of that name has begun")
}

func TestTheRolloutBarFitsItsTerminal(t *testing.T) {
	now := time.Date(2027, 3, 1, 22, 0, 0, 0, time.FixedZone("", 3600))
	s := contract.RolloutStatus{Total: 12, Succeeded: 6, Failed: 1, Running: 2, Pending: 3, EstimatedEnd: now.Add(time.Hour).UTC()}
	require.Equal(t, "[############!!>>>>------] 6 of 12 succeeded, 1 failed, 2 running, ends about 23:00", rolloutBar(s, now, 200))
	s.EstimatedEnd = now.Add(5 * time.Hour)
	require.Equal(t, "[######!>>---] 6 of 12 succeeded, 1 failed, 2 running, ends about Mar 2 03:00", rolloutBar(s, now, 77))
	for columns := range 100 {
		require.LessOrEqual(t, len(rolloutBar(s, now, columns)), columns)
	}
}

func TestRolloutCommandsReachTheirRoutes(t *testing.T) {
	rolling := fakeRollout(contract.RolloutRolling, 10, 41)
	script := fakeScript{
		"GET /rollouts": {[]contract.RolloutStatus{rolling}}, "GET /rollouts/r": {rolling, fakeRollout(contract.RolloutAborted, 10, 0)},
		"POST /rollouts/r/abort": {fakeRollout(contract.RolloutAborting, 10, 0)}, "POST /rollouts/r/approve": {fakeError{http.StatusConflict, "not now"}},
	}
	for _, verb := range []string{"pause", "resume", "retry-failed", "set-concurrency"} {
		script["POST /rollouts/r/"+verb] = []any{rolling}
	}
	posted := fakeServer(t, script)
	for _, c := range [][2]string{
		{"list", `\nr +Rolling +- +10 of 100 succeeded, 41 stalled +its words`}, {"get r", "Failures: +41 sites stalled on storage: no "},
		{"set-concurrency r 7 --reason quiet", "is Rolling"}, {"pause r", "is Rolling"}, {"resume r", "is Rolling"}, {"retry-failed r", "is Rolling"},
		{"abort r", "is Aborted"},
	} {
		got := execute(t, strings.Fields("rollout "+c[0])...)
		require.Equal(t, exitDone, got.status, got.stderr)
		require.Regexp(t, c[1], got.stdout)
	}
	require.Contains(t, posted()[0], `{"concurrency":7,"reason":"quiet","by":"`)
	require.Equal(t, executed{exitFailed, "", "ztpflow: not now\n"}, execute(t, "rollout", "approve", "r"))
}

func TestCellsOfARolloutsReportStayText(t *testing.T) {
	cells := map[string]string{"": "", "oslo-12": "oslo-12", "sno-1": "sno-1", "may-street-1": "may-street-1", `a, "b"`: `a, "b"`, "a\n=b\r": `a =b\r`, "a;=1+1": "a;'=1+1"}
	for _, cell := range []string{"=1+1", "+1", "-1", "@a", " =1", "007", "1e5", "4.10", "2027-03-01", "3-mar", "mar-12", "sept1", "okt-3", "true", "FALSE", "'a"} {
		cells[cell] = "'" + cell
	}
	var sites []contract.RolloutSite
	want := [][]string{{"SITE", "CANARY", "RESULT", "CAUSE"}}
	for cell, text := range cells {
		sites = append(sites, contract.RolloutSite{Name: cell, Result: contract.SiteFailed, Cause: cell})
		want = append(want, []string{text, "no", "failed", text})
	}
	fakeServer(t, fakeScript{"GET /rollouts/r/report": {sites}})
	rows, err := csv.NewReader(strings.NewReader(execute(t, "rollout", "report", "r", "-o", "csv").stdout)).ReadAll()
	require.NoError(t, err)
	require.Equal(t, want, rows)
	require.Contains(t, execute(t, "rollout", "report", "r", "-o", "json").stdout, `"name": "007"`)
	require.Regexp(t, `\n007 +no +failed +007\n`, execute(t, "rollout", "report", "r").stdout)
}

func TestACauseReadsRightForOneSiteToo(t *testing.T) {
	status := contract.RolloutStatus{Causes: []contract.RolloutCause{
		{Cause: "were offline", Sites: 2, Example: "a"},
		{Cause: "were still upgrading when their time was up", Sites: 1, Message: "in their words", Example: "b"},
	}}
	require.Equal(t, []string{"2 sites were offline (as on a)", "1 of the sites were still upgrading when their time was up: in their words (as on b)"}, rolloutCauses(status))
}
