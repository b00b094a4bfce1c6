package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestRolloutsTellTheTruth(t *testing.T) {
	t.Parallel()
	f := rolloutFleet{Env: h.Start(t, h.Options{})}
	f.set = h.Set{Name: "ptp", Group: "pin", Policies: []h.Policy{{Name: "a", Wave: 1, Value: "good"}}}
	f.Repo.Land(t, f.set)
	pinned := map[string]string{"group": "pin"}
	f.Ready(t, h.Site{Name: "pin-1", Labels: pinned}, h.Site{Name: "pin-2", Labels: pinned}, h.Site{Name: "other"},
		h.Site{Name: "patched"}, h.Site{Name: "hopping"})
	t.Run("AnEditIsPinnedSkippedAndUndone", func(t *testing.T) {
		t.Parallel()
		f.pinAndUndo(t)
	})
	t.Run("AnAbortFollowsUpgradesAndStopsLaterHops", func(t *testing.T) {
		t.Parallel()
		f.abortUpgrades(t)
	})
}

func (f rolloutFleet) pinAndUndo(t *testing.T) {
	edit := func(value string) string {
		f.set.Policies = []h.Policy{{Name: "a", Wave: 1, Value: value}}
		return f.Repo.Land(t, f.set)
	}
	const spec = "sites: [pin-2, other], canaries: [pin-1], approval: true, policies: [ptp-a], maxConcurrency: 1"
	tested := edit("tested")
	plan := f.Run(t, "rollout", "start", "--dry-run", "-f", ownRollout(t, "ptp", spec)).Exits(t, 1).Stdout
	require.Regexp(t, "other .*would be skipped.*ptp-a", plan)

	f.start(t, "ptp", spec)
	f.await(t, "ptp", contract.RolloutAwaitingApproval, 1, 0)
	f.Hub.Fault(t, "pin-2", "policy-never-complies", "*")
	f.Run(t, "rollout", "approve", "ptp").OK(t)
	f.awaitReplica(t, "pin-2", "a", "enforce", "NonCompliant")
	mark := f.Proxy.Mark()
	bad := edit("bad")
	require.Regexp(t, "ptp-a has changed .*"+tested[:10]+".*"+bad[:10], f.await(t, "ptp", contract.RolloutPaused, 1, 0).Message)
	f.requireWithdrawn(t, "pin-2")
	order := f.Proxy.Since(mark, h.Writes, succeeded)
	unbound := slices.IndexFunc(order, func(r h.Request) bool { return h.Deletes(r) && h.Of("placementbindings")(r) })
	require.GreaterOrEqual(t, unbound, 0)
	require.Less(t, unbound, slices.IndexFunc(order, h.Of("policies")), "the edit reached the hub under enforcement")

	f.Hub.ClearFault(t, "pin-2", "policy-never-complies")
	f.Run(t, "rollout", "resume", "ptp").OK(t)
	require.Equal(t, bad, f.await(t, "ptp", contract.RolloutAwaitingApproval, 1, 0).Policies[0].Commit)
	f.awaitReplica(t, "pin-1", "a", "inform", "Compliant")
	f.Run(t, "rollout", "approve", "ptp").OK(t)
	first := f.await(t, "ptp", contract.RolloutCompleted, 2, 0)
	results := []string{"other skipped", "pin-1 succeeded", "pin-2 succeeded"}
	f.requireResults(t, "ptp", results...)
	require.Regexp(t, "enforcement +"+bad[:7]+".*rollout ptp.*ptp-a", f.Run(t, "site", "history", "pin-2").OK(t).Stdout)

	for says, spec := range map[string]string{
		"would do nothing": "sites: [other]", "which Git sets": "sites: [pin-1], onSuccess: {addLabels: {group: x}}",
	} {
		file := ownRollout(t, "ptp", spec+", policies: [ptp-a], maxConcurrency: 1")
		require.Contains(t, f.Run(t, "rollout", "start", "-f", file).Exits(t, 1).Stderr, says)
	}
	h.Await(t, "the refused start to give way", func() error {
		status := h.Decode[contract.RolloutStatus](t, f.Get(t, "/api/v1/rollouts/ptp").Is(t, http.StatusOK).Body)
		return h.Want(status.Run == first.Run && status.Refusal != nil, status)
	})
	f.requireResults(t, "ptp", results...)

	events := historyOf(t, f.Env, h.Site{Name: "pin-1"})
	configured := events[slices.IndexFunc(events, func(e contract.Event) bool { return e.Type == contract.EventEnforcement })].Commit
	require.NotContains(t, []string{"", tested, bad}, configured)
	require.Contains(t, f.Run(t, "rollout", "undo", "ptp").Exits(t, 1).Stderr, "to commit "+configured[:10])
	edit("good")
	f.start(t, "ptp-back", "undo: ptp, maxConcurrency: 2")
	require.Equal(t, configured, f.await(t, "ptp-back", contract.RolloutCompleted, 2, 0).Undoes.Commit)
	f.requireResults(t, "ptp-back", results[1:]...)

	f.start(t, "ptp", "sites: [pin-1], policies: [ptp-a], maxConcurrency: 1, paused: true")
	f.requireResults(t, "ptp", "pin-1 pending")
	require.Contains(t, f.Run(t, "rollout", "runs", "ptp").OK(t).Stdout, first.Run)
	require.Regexp(t, "other +no +skipped", f.Run(t, "rollout", "report", "ptp", "--run", first.Run).OK(t).Stdout)
}

func (f rolloutFleet) abortUpgrades(t *testing.T) {
	for site, upgrade := range map[string]string{
		"patched": "{to: 4.18.21, force: true}", "hopping": "{to: 4.20.2, via: 4.19.9, channel: eus-4.20}",
	} {
		spokeFault(t, f.Env, site, "hold", "storage")
		f.start(t, site, "sites: ["+site+"], maxConcurrency: 1, upgrade: "+upgrade)
		awaitUpgrade(t, f.Env, site, contract.UpgradeOperators, upgradeSays("storage"))
		require.Contains(t, f.Run(t, "rollout", "abort", site).OK(t).Stdout, "Aborting (0 of 1 succeeded, 1 running")
		spokeFault(t, f.Env, site, "hold", "")
	}
	require.Zero(t, f.await(t, "patched", contract.RolloutAborted, 1, 0).Stalled)
	require.Contains(t, f.await(t, "hopping", contract.RolloutAborted, 0, 1).Causes[0].Cause, "stopped at 4.19.9")
	require.Contains(t, f.Run(t, "site", "history", "patched").OK(t).Stdout, "with --force")

	done := awaitUpgrade(t, f.Env, "patched", contract.UpgradeCompleted)
	awaitSiteFree(t, f.Env, "patched", "4.18.21")
	f.Run(t, "upgrade", "start", "patched", "--to", "4.18.21", "--wait").OK(t)
	awaitSiteFree(t, f.Env, "patched", "4.18.21")
	require.Contains(t, f.Run(t, "upgrade", "start", "patched", "--to", "4.18.20").Exits(t, 1).Stderr, "downgrade")
	awaitUpgrade(t, f.Env, "patched", contract.UpgradeCompleted, func(s contract.UpgradeStatus) bool { return s.ID == done.ID && s.Refusal != nil })
	require.Equal(t, 1+3, strings.Count(f.Run(t, "upgrade", "runs", "patched").OK(t).Stdout, "\n"))
}
