package activities

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (w *worker) setUnit(id contract.UnitID, repo string, bookmark wire.Bookmark) {
	memo := map[string]any{contract.MemoStatus: contract.Summary{UnitID: id, Repo: repo}, wire.MemoBookmark: bookmark}
	w.setRun(id.String(), enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, memo)
}

// settled returns the audit of a repository whose one unit is running with the newest revision.
func (w *worker) settled() (audit wire.Dispatch, unit contract.UnitID, bookmark wire.Bookmark) {
	unit, head := contract.Resources(w.north, ""), w.push(w.north, imageSet(w.north, "4.18.1"))
	w.dispatch(wire.Dispatch{Repo: w.north, Head: head})
	bookmark = wire.Bookmark{Stamp: w.temporal.revisions[unit.String()].Stamp(), Incarnation: w.enrol(unit, w.north).Incarnation}
	w.setUnit(unit, w.north, bookmark)
	return wire.Dispatch{Repo: w.north, Base: head, Head: head, Audit: true}, unit, bookmark
}

func TestAnAuditSignalsOnlyTheUnitsThatAreOutOfStep(t *testing.T) {
	w := newWorker(t)
	audit, unit, bookmark := w.settled()
	w.enrol(contract.Site(w.south), w.south)
	result, signals := w.dispatch(audit)
	require.False(t, result.AuditAgain)
	require.Empty(t, signals)

	bookmark.Incarnation = "restored"
	w.setUnit(unit, w.north, bookmark)
	_, signals = w.dispatch(audit)
	require.Equal(t, []string{unit.String() + " " + contract.SignalAudit}, signals)

	delete(w.temporal.runs, unit.String())
	_, signals = w.dispatch(audit)
	require.Equal(t, []string{unit.String() + " " + contract.SignalRevision}, signals)

	audit.Audit = false
	_, signals = w.dispatch(audit)
	require.Empty(t, signals, "commits alone do not show a lost workflow")
}

func TestAnAuditStartsAUnitThatOnlyItsLedgerRemembers(t *testing.T) {
	w := newWorker(t)
	audit, _, _ := w.settled()
	lost := w.enrol(contract.Site(w.north), w.north).Unit
	w.dispatch(audit)
	require.True(t, w.temporal.revisions[lost.String()].Removed)
}

func TestAnAuditFreesASiteOnlyOnceItsUpgradeHasEnded(t *testing.T) {
	w := newWorker(t)
	audit, _, _ := w.settled()
	site := contract.Site(w.north)
	w.setUnit(site, w.north, wire.Bookmark{Upgrade: "1-a"})
	freed := site.String() + " " + contract.SignalUpgradeEnded

	w.setRun(contract.UpgradeWorkflowID(site.Name), enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, nil)
	_, signals := w.dispatch(audit)
	require.NotContains(t, signals, freed)
	w.setRun(contract.UpgradeWorkflowID(site.Name), enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, nil)
	_, signals = w.dispatch(audit)
	require.Contains(t, signals, freed)
}

func TestAnAuditRemindsARunningRolloutOfItsCheckpointAndEndsATerminatedOne(t *testing.T) {
	w := newWorker(t)
	audit, _, _ := w.settled()
	id := contract.RolloutWorkflowID(w.north)
	_, err := store.WriteRolloutCheckpoint(t.Context(), w.Hub, wire.RolloutCheckpoint{Rollout: w.north, ID: "1"})
	require.NoError(t, err)

	w.setRun(id, enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, nil)
	_, signals := w.dispatch(audit)
	require.Equal(t, []string{id + " " + wire.SignalCheckpoint}, signals)

	w.setRun(id, enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, nil)
	w.dispatch(audit)
	checkpoint, err := store.RolloutCheckpoint(t.Context(), w.Hub, w.north, "1")
	require.NoError(t, err)
	require.Equal(t, contract.RolloutAborted, checkpoint.Ending)
}

func TestAnAuditWithNoHubStillTellsTheUnitsAndAsksToBeRepeated(t *testing.T) {
	w := newWorker(t)
	audit, unit, _ := w.settled()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer refusing.Close()
	var err error
	w.Hub, err = kube.New(t.Context(), &rest.Config{Host: refusing.URL})
	require.NoError(t, err)
	delete(w.temporal.runs, unit.String())

	result, signals := w.dispatch(audit)
	require.True(t, result.AuditAgain)
	require.Equal(t, []string{unit.String() + " " + contract.SignalRevision}, signals)
}

func TestStartingARepositoryAsksItForAnAudit(t *testing.T) {
	w := newWorker(t)
	require.NoError(t, StartRepo(t.Context(), w.Environment, w.north))
	require.Equal(t, []string{contract.RepoWorkflowID(w.north) + " " + contract.SignalAudit}, w.temporal.signals)
}
