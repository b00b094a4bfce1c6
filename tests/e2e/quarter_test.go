package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// quarter is three sites that only commits change. The first is the canary, and the last is on the other side of the globe.
type quarter struct {
	rolloutFleet
	sites []h.Site
}

func TestAQuartersWorkByCommitsAlone(t *testing.T) {
	t.Parallel()
	q := &quarter{rolloutFleet: rolloutFleet{Env: h.Start(t, h.Options{})}}
	for i, zone := range []string{"UTC", "UTC", "Etc.GMT-12"} {
		labels := map[string]string{"group": "du", "region": "north", "ztpflow.io/time-zone": zone}
		q.sites = append(q.sites, h.Site{Name: fmt.Sprint("q", i+1), Labels: labels})
	}
	q.Repo.Land(t, q.policy("first"))
	q.Ready(t, q.sites...)
	mark := q.Proxy.Mark()

	q.changePolicyInWindows(t)
	q.undoBadChange(t)
	q.patchThroughFreeze(t)
	q.takeMinorWithNewPolicies(t)

	q.Proxy.RequireNone(t, mark, h.Deletes, h.Of("baremetalhosts"))
	for _, site := range q.sites {
		require.Equal(t, "1", q.Hub.Record(t, site.Name, "installs"))
		q.requireWithdrawn(t, site.Name)
	}
}

func (q *quarter) policy(value string) h.Set {
	q.set = h.Set{Name: "du", Group: "du", Policies: []h.Policy{{Name: "ptp", Wave: 1, Value: value}}}
	return q.set
}

// landWhileDead kills the server, and starts it again once the commit is in Git.
func (q *quarter) landWhileDead(t *testing.T, parts ...h.Part) {
	q.Kill()
	q.Repo.Add(t, parts...)
	q.Repo.Push(t, "Change the fleet")
	q.Serve(t)
}

func (q *quarter) onRelease(release h.Release) (parts []h.Part) {
	for i := range q.sites {
		q.sites[i].ImageSet = release.ImageSet()
		parts = append(parts, q.sites[i])
	}
	return append(parts, release)
}

func hasSucceeded(count int) func(contract.RolloutStatus) bool {
	return func(s contract.RolloutStatus) bool { return s.Succeeded == count && s.Running == 0 }
}

func (q *quarter) changePolicyInWindows(t *testing.T) {
	const spec = "selectors: [region=north], canaries: [q1], policies: [du-ptp]"
	now := time.Now().UTC()
	window := fmt.Sprintf(", approval: true, expectedDuration: 10m, window: {start: %q, end: %q}",
		now.Add(-time.Hour).Format("15:04"), now.Add(3*time.Hour).Format("15:04"))
	rollout := h.Rollout{Name: "tuning", Spec: spec + window, Concurrency: 2}
	q.Repo.Land(t, q.policy("tuned"), rollout)
	q.AwaitRollout(t, rollout.Name, contract.RolloutAwaitingApproval, hasSucceeded(1))
	q.awaitReplica(t, "q2", "ptp", "inform", "NonCompliant")

	rollout.ApprovedBy = "kari"
	q.landWhileDead(t, rollout)
	waiting := q.AwaitRollout(t, rollout.Name, contract.RolloutRolling, hasSucceeded(2))
	require.Contains(t, waiting.Message, "window")
	q.awaitReplica(t, "q3", "ptp", "inform", "NonCompliant")

	// Other content is another rollout, which takes the place of the first.
	rollout.Spec = spec
	q.Repo.Land(t, rollout)
	require.NotEqual(t, waiting.Run, q.AwaitRollout(t, rollout.Name, contract.RolloutCompleted, hasSucceeded(3)).Run)
	q.awaitReplica(t, "q3", "ptp", "inform", "Compliant")
}

func (q *quarter) undoBadChange(t *testing.T) {
	tuned := q.Repo.Git(t, "rev-parse", "HEAD")
	q.Repo.Land(t, q.policy("bad"), h.Rollout{Name: "bad", Spec: "sites: [q1, q2], policies: [du-ptp]", Concurrency: 2})
	q.AwaitRollout(t, "bad", contract.RolloutCompleted, hasSucceeded(2))
	q.awaitReplica(t, "q3", "ptp", "inform", "NonCompliant")

	q.Repo.Land(t, q.policy("tuned"), h.Rollout{Name: "back", Spec: "undo: bad", Concurrency: 2})
	require.Equal(t, tuned, q.AwaitRollout(t, "back", contract.RolloutCompleted).Undoes.Commit)
	q.requireResults(t, "back", "q1 succeeded", "q2 succeeded")
	for _, site := range q.sites {
		q.awaitReplica(t, site.Name, "ptp", "inform", "Compliant")
	}
}

func (q *quarter) patchThroughFreeze(t *testing.T) {
	rollout := h.Rollout{Name: "patch", Spec: "selectors: [region=north], canaries: [q1], approval: true, upgrade: {to: git}", Concurrency: 2}
	q.Repo.Land(t, append(q.onRelease("4.18.21"), rollout)...)
	q.AwaitRollout(t, rollout.Name, contract.RolloutAwaitingApproval, hasSucceeded(1))

	holidays := h.Freeze{Name: "holidays", Selectors: []string{"region=north"}}
	rollout.ApprovedBy = "kari"
	q.Repo.Land(t, holidays, rollout)
	q.AwaitRollout(t, rollout.Name, contract.RolloutRolling, waitsFor(holidays.Name), hasSucceeded(1))
	frozen := q.Await(t, contract.Site("q2"), contract.Ready, contract.Status.VersionDiffers)
	require.Equal(t, "4.18.20", frozen.Version)
	require.Empty(t, frozen.Held)

	q.Repo.Remove(t, holidays.Folder())
	q.landWhileDead(t)
	q.AwaitRollout(t, rollout.Name, contract.RolloutCompleted, hasSucceeded(3))
	for _, site := range q.sites {
		awaitSiteFree(t, q.Env, site.Name, "4.18.21")
	}
}

func (q *quarter) takeMinorWithNewPolicies(t *testing.T) {
	q.set = h.Set{Name: "next", Group: "next", Policies: []h.Policy{{Name: "ptp", Wave: 1}}}
	for _, site := range q.sites {
		site.Labels["group"] = "next"
	}
	spokeFault(t, q.Env, "q1", "hold", "storage")
	rollout := h.Rollout{Name: "minor", Spec: "selectors: [region=north], canaries: [q1], upgrade: {to: git}, policies: [next-ptp]", Concurrency: 2}
	q.Repo.Land(t, append(q.onRelease("4.19.3"), q.set, rollout)...)
	awaitUpgrade(t, q.Env, "q1", contract.UpgradeOperators, upgradeSays("storage"))
	q.awaitReplica(t, "q1", "ptp", "inform", "NonCompliant")

	q.Kill()
	spokeFault(t, q.Env, "q1", "hold", "")
	q.Serve(t)
	q.AwaitRollout(t, rollout.Name, contract.RolloutCompleted, hasSucceeded(3))
	for _, site := range q.sites {
		awaitSiteFree(t, q.Env, site.Name, "4.19.3")
		q.awaitReplica(t, site.Name, "ptp", "inform", "Compliant")
		require.False(t, q.Status(t, site.ID()).VersionDiffers())
	}
}
