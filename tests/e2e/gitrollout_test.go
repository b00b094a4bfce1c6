package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func groupUpgradeInGit(name, site, policy string) h.Plain {
	return h.Plain{Folder: name, YAML: fmt.Sprintf(`apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: %s, namespace: default}
spec: {clusters: [%s], managedPolicies: [%s], remediationStrategy: {maxConcurrency: 1, timeout: 60}}
`, name, site, policy)}
}

func TestRolloutsByCommitsAlone(t *testing.T) {
	t.Parallel()
	host := newListener(t)
	host.down = false
	set := h.Set{Name: "git", Group: "git", Policies: []h.Policy{{Name: "a", Wave: 1}}}
	one, two := h.Site{Name: "git-1", Labels: map[string]string{"group": "git"}}, h.Site{Name: "git-2", Labels: map[string]string{"group": "git"}}
	f := rolloutFleet{set: set, Env: h.Start(t, h.Options{
		Flags: []string{"--commit-status", "gitea", "--commit-status-api", host.URL}, Env: []string{"ZTPFLOW_COMMIT_STATUS_TOKEN=fake"},
		Seed: func(r *h.Repo) { r.Add(t, set, one, two, groupUpgradeInGit("first", one.Name, "git-a")) },
	})}
	// The first sync starts what names only new sites.
	f.AwaitRollout(t, "first", contract.RolloutCompleted)
	f.Await(t, two.ID(), contract.Ready)

	// The policy comes in the same commit, and an approval that comes with it counts for nothing.
	set.Policies = append(set.Policies, h.Policy{Name: "b", Wave: 2})
	change := h.Rollout{Name: "change", Spec: "selectors: [group=git], canaries: [git-1], approval: true, policies: [git-b]"}
	change.Paused, change.ApprovedBy = true, "early"
	merge := f.Repo.Land(t, set, change)
	f.AwaitRollout(t, change.Name, contract.RolloutPaused)
	f.Run(t, "rollout", "start", "-f", filepath.Join(f.Repo.Dir, change.File())).OK(t)
	change.Paused, change.Concurrency, change.Budget = false, 2, "50%"
	f.Repo.Land(t, change)
	steered := f.AwaitRollout(t, change.Name, contract.RolloutAwaitingApproval)
	require.Equal(t, []int{1, 2, 1}, []int{steered.Succeeded, steered.Concurrency, steered.Budget})
	f.Repo.Remove(t, change.Folder())
	f.Repo.Land(t)
	f.AwaitRollout(t, change.Name, contract.RolloutPaused)
	f.Repo.Land(t, change)
	f.AwaitRollout(t, change.Name, contract.RolloutAwaitingApproval)
	f.awaitReplica(t, two.Name, "b", "inform", "NonCompliant")
	change.ApprovedBy = "kari"
	f.Repo.Land(t, change)
	require.Equal(t, steered.Started, f.AwaitRollout(t, change.Name, contract.RolloutCompleted).Started)
	h.Await(t, "the result to reach the merge", func() error {
		lines := fmt.Sprint(host.lines(merge + " success"))
		return h.Want(strings.Contains(lines, "Completed: 2 of 2"), lines)
	})

	// TALM never sees what is only in Git, and keeps what another tool has given it.
	f.Hub.Apply(t, h.TALM(1))
	theirs := groupUpgradeInGit("theirs", two.Name, "git-a")
	f.Hub.Apply(t, theirs.YAML)
	f.Hub.Await(t, h.GroupUpgradeKind, "default", "theirs", func(o *h.Object) bool { return strings.Contains(o.String(), "Succeeded") })
	f.Repo.Land(t, theirs, groupUpgradeInGit("ours", one.Name, "git-b"))
	f.AwaitRollout(t, "ours", contract.RolloutCompleted)
	require.Nil(t, f.Hub.Find(t, h.GroupUpgradeKind, "default", "ours"))
	require.Contains(t, f.Get(t, "/api/v1/rollouts/theirs").Is(t, http.StatusNotFound).Body, "TALM has run it")

	// With its data lost, the server takes the next sync for its first.
	f.Kill()
	f.LoseData(t)
	f.Repo.Add(t, groupUpgradeInGit("found", two.Name, "git-b"))
	f.Repo.Push(t, "Add what could be years old")
	mark := f.Proxy.Mark()
	f.Serve(t)
	synced := f.Repo.Sync(t).OK(t).Stdout
	require.Contains(t, synced, "rollout/found: it was in Git before")
	require.Contains(t, synced, "rollout/change: it has ended as Completed")
	require.Empty(t, h.Decode[[]contract.RolloutStatus](t, f.Get(t, "/api/v1/rollouts").Is(t, http.StatusOK).Body))
	f.Proxy.RequireNone(t, mark, h.Writes, enforcing)
}
