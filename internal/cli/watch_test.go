package cli

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func fakeInstall(percent int) contract.Status {
	status := fakeSite(contract.Installing, "writing")
	status.Percent = &percent
	return status
}

var watchClock = regexp.MustCompile(`\d\d:\d\d:\d\d  `)

func TestWatchPrintsEachChangeOnceAndRidesOutARestart(t *testing.T) {
	fakeServer(t, fakeScript{"GET /sites/a": {
		fakeInstall(10), fakeHangUp{}, fakeError{http.StatusServiceUnavailable, "starting"},
		fakeInstall(10), fakeInstall(80), fakeSite(contract.Ready, "done"),
	}})
	got := execute(t, "site", "watch", "a")
	got.stdout = watchClock.ReplaceAllString(got.stdout, "")
	require.Equal(t, executed{
		exitDone, "Installing 10%: writing\nInstalling 80%: writing\nReady: done\n",
		"The server does not answer; waiting for it to come back.\nThe server is back.\n",
	}, got)
}

func TestWatchEndsByPhaseOnceTheUnitIsNotBusy(t *testing.T) {
	busy := fakeSite(contract.Ready, "")
	busy.Busy = true
	for phase, want := range map[contract.Phase]int{contract.Ready: exitDone, contract.Deprovisioned: exitDone, contract.Failed: exitFailed} {
		fakeServer(t, fakeScript{"GET /sites/a": {busy, fakeSite(phase, "")}})
		got := execute(t, "site", "watch", "a", "-o", "json")
		require.Equal(t, want, got.status, phase)
		lines := strings.Split(strings.TrimSpace(got.stdout), "\n")
		require.Len(t, lines, 2)
		require.Contains(t, lines[1], `"phase":"`+string(phase)+`"`)
	}
}

func TestWatchGivesUpAtItsTimeout(t *testing.T) {
	fakeServer(t, fakeScript{"GET /sites/a": {fakeInstall(10)}})
	got := execute(t, "site", "watch", "a", "--timeout", "1ms")
	require.Equal(t, exitFailed, got.status)
	require.Contains(t, got.stderr, "site a is not done after 1ms")
}

func TestTerminalGetsABarThatFitsAndIsRedrawn(t *testing.T) {
	var screen strings.Builder
	d := &display{out: &screen, notices: io.Discard, columns: func() int { return 32 }}
	require.NoError(t, d.showUnit(contract.Status{}, fakeInstall(50)))
	require.NoError(t, d.showUnit(fakeInstall(50), fakeInstall(250)))
	d.close()
	require.Equal(t, "Installing: writing\n[############------------]  50%"+eraseLine+"[########################] 100%"+eraseLine,
		watchClock.ReplaceAllString(screen.String(), ""))
}
