package announce

import (
	"fmt"
	"net/http"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (s *scene) report(steps ...func()) {
	s.run(commitStatusPrefix+"fleet", workflowCommitStatus, time.Hour, steps...)
}

// pushes is a step in which the head moves. The outcome may be of a later commit.
func (s *scene) pushes(head string, outcome contract.SyncResult) func() {
	return func() {
		outcome.Repo = "fleet"
		s.change(func() { s.head, s.outcome = head, outcome })
		s.look()
	}
}

func (s *scene) statuses() (lines []string) {
	for _, request := range s.taken() {
		body := bodyOf[statusBody](s.t, request)
		require.Equal(s.t, "north/fleet", body.Context)
		lines = append(lines, fmt.Sprintf("%s %s: %s", path.Base(request.path), body.State, body.Description))
	}
	return lines
}

func TestEachCommitGoesFromPendingToItsOutcomeOnce(t *testing.T) {
	s := newScene(t)
	broken := contract.SyncResult{Commit: "c2", Problems: []contract.Problem{{File: "oslo.yaml", Line: 3, Cause: "a tab"}}}
	s.report(s.pushes("", contract.SyncResult{}), s.pushes("c1", contract.SyncResult{Commit: "c1", Units: 2}), s.look)
	s.report(s.look, s.pushes("c2", broken), s.look)
	require.Equal(t, []string{"c1 pending: Applying", "c1 success: Applied. Units: 2", "c2 pending: Applying", "c2 failure: oslo.yaml:3: a tab"}, s.statuses())
}

func TestAnOvertakenCommitIsNotLeftPending(t *testing.T) {
	s := newScene(t)
	outcome := contract.SyncResult{Commit: "c2", Units: 1}
	s.report(s.pushes("c1", outcome), s.pushes("c2", outcome))
	require.Equal(t, []string{"c1 pending: Applying", "c1 success: Superseded by c2", "c2 success: Applied. Units: 1"}, s.statuses())
}

func TestAFailedSyncTurnsGreenByItselfOnceItSucceeds(t *testing.T) {
	s := newScene(t)
	s.report(s.pushes("c1", contract.SyncResult{Commit: "c1", Error: "busy"}), func() {
		s.change(func() { s.outcome.Error, s.outcome.Units = "", 1 })
	})
	require.Equal(t, []string{"c1 pending: Applying", "c1 failure: Not synced: busy", "c1 success: Applied. Units: 1"}, s.statuses())
}

func TestAfterAnOutageOfTheHostTheNewestCommitIsReported(t *testing.T) {
	s := newScene(t)
	s.answers(http.StatusServiceUnavailable, "")
	s.report(s.pushes("c1", contract.SyncResult{Commit: "c1"}), s.pushes("c2", contract.SyncResult{Commit: "c2", Units: 1}))
	s.answers(http.StatusOK, "")
	s.report(func() {})
	require.Equal(t, []string{"c2 pending: Applying", "c2 success: Applied. Units: 1"}, s.statuses())
}

func TestOnlyAFaultOfTheCommitFailsIt(t *testing.T) {
	waits := contract.NotTaken{UnitID: contract.Site("alta"), Reason: "it is paused"}
	invalid := contract.NotTaken{UnitID: contract.Site("oslo"), Reason: "no such MAC", Invalid: true}
	warning := contract.Problem{Cause: "passed over", Warning: true}

	got := statusOf(contract.SyncResult{Units: 9, NotTaken: []contract.NotTaken{waits}, NotTakenCount: 1, Problems: []contract.Problem{warning}})
	require.Equal(t, wire.CommitStatus{State: wire.CommitSuccess, Description: "Applied but for 1 of 9 units. site/alta: it is paused"}, got)
	got = statusOf(contract.SyncResult{Units: 9, NotTaken: []contract.NotTaken{waits, invalid}, NotTakenCount: 2})
	require.Equal(t, wire.CommitStatus{State: wire.CommitFailure, Description: "site/oslo: no such MAC"}, got)
}
