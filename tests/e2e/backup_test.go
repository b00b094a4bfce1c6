package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestRestoredBackupCatchesUpAndUndoesNothing(t *testing.T) {
	if h.Stock(t) {
		t.Skip("it is about the embedded Temporal, and the sandbox's run has it")
	}
	t.Parallel()
	e := h.Start(t, h.Options{})
	var (
		paused  = h.Site{Name: "paused"}
		retired = h.Site{Name: "retired"}
		edited  = h.Site{Name: "edited"}
		later   = h.Site{Name: "later"}
	)
	e.Ready(t, paused, retired, edited)
	pauseOnRecord(t, e, paused)
	e.Stop(t)
	backup := t.TempDir()
	require.NoError(t, os.CopyFS(backup, os.DirFS(e.DataDir())))

	e.Serve(t)
	e.Deprovision(t, retired.ID())
	edited.Labels = map[string]string{"tier": "gold"}
	e.Ready(t, edited, later)
	awaitTeardown(t, e, retired)
	e.Stop(t)

	mark := e.Proxy.Mark()
	e.LoseData(t)
	require.NoError(t, os.CopyFS(e.DataDir(), os.DirFS(backup)))
	e.Serve(t)
	e.Repo.Sync(t).OK(t)
	e.Await(t, later.ID(), contract.Ready)
	e.Await(t, edited.ID(), contract.Ready)
	e.Await(t, retired.ID(), contract.Deprovisioned)
	require.True(t, e.Status(t, paused.ID()).Paused)
	passTime(t, e, "clock")
	e.Proxy.RequireNone(t, mark, h.Writes, h.Not(h.About("clock")))
}
