package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// One backup serves every case, since each restore costs two starts of the server.
func TestWhatWasStoppedStaysSoAfterARestore(t *testing.T) {
	if h.Stock(t) {
		t.Skip("it is about the embedded Temporal, and the sandbox's run has it")
	}
	t.Parallel()
	f := startRolloutFleet(t, map[string]int{"aborted": 2, "done": 1, "paused": 2, "up": 1})
	const both = ", policies: [change-a, change-b], maxConcurrency: 1"
	mark := f.Proxy.Mark()
	for _, group := range []string{"aborted", "done", "paused"} {
		f.Hub.Fault(t, group+"-1", "policy-never-complies", "*")
		f.start(t, group, "selectors: [group="+group+"]"+both)
		f.awaitBound(t, mark, group+"-1")
	}
	// The upgrade waits for its new channel to list the target, and has requested nothing yet.
	spokeFault(t, f.Env, "up-1", "graph", "unreachable")
	h.Await(t, "the cluster to offer no update", func() error {
		check := f.Run(t, "upgrade", "check", "up-1", "--to", "4.19.3")
		return h.Want(strings.Contains(check.Stdout, "offered"), check.Stdout)
	})
	f.Run(t, "upgrade", "start", "up-1", "--to", "4.19.3", "--channel", "fast-4.19").OK(t)
	awaitUpgrade(t, f.Env, "up-1", contract.UpgradeRequesting, func(s contract.UpgradeStatus) bool { return len(s.Waits) > 0 })
	f.Stop(t)
	backup := t.TempDir()
	require.NoError(t, os.CopyFS(backup, os.DirFS(f.DataDir())))

	f.Serve(t)
	f.Run(t, "rollout", "abort", "aborted", "--reason", "the wrong policy").OK(t)
	f.Run(t, "upgrade", "abort", "up-1").OK(t)
	awaitUpgrade(t, f.Env, "up-1", contract.UpgradeAborted)
	f.Run(t, "rollout", "pause", "paused").OK(t)
	for _, site := range []string{"aborted-1", "done-1", "paused-1"} {
		f.Hub.ClearFault(t, site, "policy-never-complies")
	}
	f.await(t, "done", contract.RolloutCompleted, 1, 0)
	f.await(t, "paused", contract.RolloutPaused, 1, 0)
	f.Stop(t)
	spokeFault(t, f.Env, "up-1", "graph", "")

	mark = f.Proxy.Mark()
	f.LoseData(t)
	require.NoError(t, os.CopyFS(f.DataDir(), os.DirFS(backup)))
	f.Serve(t)

	require.Regexp(t, "the wrong policy.*restored", f.await(t, "aborted", contract.RolloutAborted, 0, 1).Message)
	require.Contains(t, f.await(t, "done", contract.RolloutCompleted, 1, 0).Message, "restored")
	require.Contains(t, f.await(t, "paused", contract.RolloutPaused, 1, 0).Message, "restored")
	awaitUpgrade(t, f.Env, "up-1", contract.UpgradeAborted, upgradeSays("restored"))
	for _, site := range []string{"aborted-1", "done-1"} {
		f.Await(t, contract.Site(site), contract.Ready, func(s contract.Status) bool { return s.Rollout == "" })
	}
	passTime(t, f.Env, "clock")
	awaitSiteFree(t, f.Env, "up-1", "4.18.20")
	for _, site := range []string{"aborted-1", "aborted-2", "done-1", "paused-2"} {
		f.Proxy.RequireNone(t, mark, placing(site))
	}

	f.Run(t, "rollout", "resume", "paused").OK(t)
	f.await(t, "paused", contract.RolloutCompleted, 2, 0)
}
