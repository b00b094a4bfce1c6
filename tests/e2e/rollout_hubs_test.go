package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestARolloutOverThreeHubsGoesOnWhileOneIsDown(t *testing.T) {
	t.Parallel()
	rollOverThreeHubs(t, h.Options{})
}

func TestARolloutSpansHubsThatHaveAWorkerEach(t *testing.T) {
	if testing.Short() {
		t.Skip("it repeats another test in a dearer layout")
	}
	t.Parallel()
	rollOverThreeHubs(t, h.Options{Layout: h.ByHub})
}

func rollOverThreeHubs(t *testing.T, options h.Options) {
	set, du := h.Set{Name: "du", Group: "du", Policies: []h.Policy{{Name: "a", Wave: 1}}}, map[string]string{"group": "du"}
	sites := map[string][]string{"north": {"n1"}, "south": {"s1", "s2"}, "west": {"w1"}}
	options.Hubs, options.Seed = []string{"north", "south", "west"}, func(r *h.Repo) {
		r.AddPolicies(t, set)
		for hub, names := range sites {
			for _, name := range names {
				r.AddSites(t, hub, h.Site{Name: name, Labels: du})
			}
		}
	}
	e := h.Start(t, options)
	for _, name := range slices.Concat(sites["north"], sites["south"], sites["west"]) {
		e.Await(t, contract.Site(name), contract.Ready)
	}
	e.On("south").Fault(t, "s1", "policy-never-complies", "*")

	// The first hub goes down. A freeze under its own paths holds a site of another.
	mend := e.On("north").Proxy.Cut(t)
	const spec = "selectors: [group=du], canaries: [w1], policies: [du-b], spread: [{label: ztpflow.io/hub, max: 1}]"
	set.Policies = append(set.Policies, h.Policy{Name: "b", Wave: 2})
	winter := h.Freeze{Name: "winter", Selectors: []string{"ztpflow.io/hub=west"}}
	change := h.Rollout{Name: "change", Spec: spec, Concurrency: 3}
	e.Repo.AddSites(t, "north", winter)
	e.Repo.AddPolicies(t, set, change)
	e.Repo.Push(t, "Roll a policy out")
	e.Repo.Sync(t)
	status := e.AwaitRollout(t, change.Name, contract.RolloutCanaries, waitsFor("winter"))
	require.Equal(t, []string{"north"}, status.Away)
	dry := e.Run(t, "rollout", "start", "--dry-run", "-f", ownRollout(t, "dry", spec+", maxConcurrency: 1")).Exits(t, 1).Stdout
	require.Regexp(t, `(?s)s1 +south.*The hub north does not answer`, dry)

	e.Run(t, "freeze", "override", "w1", "--for", "1h", "--reason", "incident 4711").OK(t)
	e.AwaitRollout(t, change.Name, contract.RolloutRolling, func(s contract.RolloutStatus) bool {
		return s.Succeeded == 1 && slices.Equal(s.Active, []string{"s1"}) && s.Params["capped"] == "1"
	})
	e.On("south").ClearFault(t, "s1", "policy-never-complies")
	e.AwaitRollout(t, change.Name, contract.RolloutRolling, func(s contract.RolloutStatus) bool { return s.Succeeded == 3 })

	// The hub comes back to a freeze that it has missed.
	said := e.Run(t, "freeze", "--name", "storm", "--reason", "storm warning").OK(t).Stdout
	require.Regexp(t, `(?s)winter.*storm.*w1 is let out.*The hub north does not answer`, said)
	mend()
	e.Repo.Sync(t)
	e.AwaitRollout(t, change.Name, contract.RolloutRolling, waitsFor("storm"), func(s contract.RolloutStatus) bool { return s.Total == 4 })
	e.Run(t, "freeze", "end", "storm").OK(t)
	require.Equal(t, 4, e.AwaitRollout(t, change.Name, contract.RolloutCompleted).Succeeded)
	require.Regexp(t, `n1 +no +succeeded +north`, e.Run(t, "rollout", "report", change.Name).OK(t).Stdout)
	require.Len(t, h.Decode[[]contract.RolloutStatus](t, e.Get(t, "/api/v1/rollouts/change/runs").Body), 1)
}
