package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func waitsFor(freeze string) func(contract.RolloutStatus) bool {
	return func(s contract.RolloutStatus) bool {
		return s.Running == 0 && s.Failed == 0 && strings.Contains(s.Params["freeze"], "the freeze "+freeze)
	}
}

func TestFreezesAndTheVersionInGit(t *testing.T) {
	t.Parallel()
	f := rolloutFleet{Env: h.Start(t, h.Options{}), set: h.Set{Name: "du", Group: "du", Policies: []h.Policy{{Name: "a", Wave: 1}}}}
	du := map[string]string{"group": "du"}
	one, two, late := h.Site{Name: "one", Labels: du}, h.Site{Name: "two", Labels: du}, h.Site{Name: "late", Labels: du}
	f.Repo.Land(t, f.set)
	f.Ready(t, one, two)

	// One commit has a freeze, and all that it holds.
	winter, release := h.Freeze{Name: "winter", Selectors: []string{"group=du"}}, h.Release("4.18.21")
	one.ImageSet, two.ImageSet = release.ImageSet(), release.ImageSet()
	patch := h.Rollout{Name: "patch", Spec: "sites: [one, two], upgrade: {to: git}, policies: [du-a]"}
	f.Repo.Land(t, winter, release, one, two, late, patch)
	f.Await(t, late.ID(), contract.Blocked, h.Says("the freeze winter"))
	f.AwaitRollout(t, patch.Name, contract.RolloutRolling, waitsFor("winter"))
	require.Empty(t, f.Await(t, one.ID(), contract.Ready, contract.Status.VersionDiffers).Held)
	require.Contains(t, f.Run(t, "upgrade", "start", "one", "--to", "4.18.21").Exits(t, 1).Stderr, "the freeze winter")
	require.Contains(t, f.Run(t, "site", "reinstall", "one", "--confirm", "one").Exits(t, 1).Stderr, "the freeze winter")

	f.Repo.Write(t, h.Files{winter.File(): strings.Replace(winter.Files()[winter.File()], "  to:", "  too:", 1)})
	f.Repo.Push(t, "Break the freeze")
	require.Contains(t, f.Repo.Sync(t).Exits(t, 1).Output(), winter.File())
	require.Regexp(t, "winter +in force, stale", f.Run(t, "freeze", "list").OK(t).Stdout)

	f.Run(t, "freeze", "override", "one", "--for", "1h", "--reason", "incident 4711").OK(t)
	f.AwaitRollout(t, patch.Name, contract.RolloutRolling, waitsFor("winter"), func(s contract.RolloutStatus) bool { return s.Succeeded == 1 })
	awaitSiteFree(t, f.Env, "one", "4.18.21")
	require.Regexp(t, "let one out of the freeze winter.*incident 4711", f.Run(t, "site", "history", "one").OK(t).Stdout)

	// An emergency overtakes a site that is enforcing.
	f.Hub.Fault(t, "two", "policy-never-complies", "*")
	f.Run(t, "freeze", "override", "two", "--for", "1h", "--reason", "incident 4712").OK(t)
	f.awaitReplica(t, "two", "a", "enforce", "NonCompliant")
	f.Run(t, "freeze", "--name", "storm", "--reason", "storm warning").OK(t)
	f.AwaitRollout(t, patch.Name, contract.RolloutRolling, waitsFor("storm"))
	f.requireWithdrawn(t, "two")
	f.Hub.ClearFault(t, "two", "policy-never-complies")
	f.Run(t, "freeze", "end", "storm").OK(t)
	f.AwaitRollout(t, patch.Name, contract.RolloutCompleted)

	// A freeze outlasts the database, and its end clears no pause.
	f.Run(t, "freeze", "--name", "storm", "--reason", "it is back").OK(t)
	f.Run(t, "site", "pause", "two").OK(t)
	f.Hub.Await(t, "ConfigMap", contract.Namespace, "site.two", func(o *h.Object) bool { return strings.Contains(o.String(), "paused") })
	f.Kill()
	f.LoseData(t)
	f.Repo.Remove(t, winter.Folder())
	one.ImageSet = ""
	f.Repo.Add(t, one)
	f.Repo.Push(t, "End the freeze, and revert a site's version")
	f.Serve(t)
	f.Await(t, late.ID(), contract.Blocked, h.Says("the freeze storm"))
	f.Run(t, "freeze", "end", "storm").OK(t)
	f.Await(t, late.ID(), contract.Ready)
	require.True(t, f.Status(t, two.ID()).Paused)

	f.Await(t, one.ID(), contract.Ready, contract.Status.VersionDiffers)
	require.Contains(t, f.Run(t, "site", "reinstall", "one", "--confirm", "one").Exits(t, 1).Stderr, "--downgrade-to 4.18.20")
	f.Run(t, "site", "reinstall", "one", "--confirm", "one", "--downgrade-to", "4.18.20", "--wait").OK(t)
	awaitSiteFree(t, f.Env, "one", "4.18.20")
}
