package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestAServerGainsASecondHubAndOutlastsItsFirst(t *testing.T) {
	t.Parallel()
	labels := map[string]string{"group": "both"}
	oslo, rome, milan := h.Site{Name: "oslo", Labels: labels}, h.Site{Name: "rome", Labels: labels}, h.Site{Name: "milan"}
	set := h.Set{Name: "both", Group: "both", Policies: []h.Policy{{Name: "config", Wave: 1, Value: "a"}}}
	e := h.Start(t, h.Options{Hubs: []string{"north", "south"}, OneHubAtFirst: true, Seed: func(r *h.Repo) {
		r.AddPolicies(t, set)
		r.AddSites(t, "north", oslo)
		r.AddSites(t, "south", rome)
	}})
	north, south := e.On("north"), e.On("south")
	before := e.Await(t, oslo.ID(), contract.Ready, func(s contract.Status) bool { return s.Version != "" })
	require.Empty(t, before.Hub)
	objects := north.Inventory(t, oslo.ID())

	// The hub that it had is no longer on top.
	e.Stop(t)
	e.Hubs[0], e.Hubs[1] = south, north
	e.NameHubs(t)
	e.Serve(t)
	on := func(hub string) h.Condition { return func(s contract.Status) bool { return s.Hub == hub } }
	require.Equal(t, before.Incarnation, e.Await(t, oslo.ID(), contract.Ready, on("north")).Incarnation)
	e.Await(t, rome.ID(), contract.Ready, on("south"))
	require.Equal(t, objects, north.Inventory(t, oslo.ID()))
	require.Nil(t, north.Find(t, "Namespace", "", rome.Name))
	require.Nil(t, south.Find(t, "Namespace", "", oslo.Name))

	both := e.Await(t, set.ID(), contract.Ready, func(s contract.Status) bool { return s.Compliance != nil && s.Compliance.Compliant == 2 })
	require.Equal(t, []int{1, 1}, []int{both.Hubs[0].Compliance.Compliant, both.Hubs[1].Compliance.Compliant})
	h.Await(t, "the lists and the metrics to show the hubs", func() error {
		list, metrics := e.Run(t, "site", "list", "--hub", "south").OK(t).Stdout, e.Metrics(t)[0]
		return h.Want(regexp.MustCompile(`rome .* south `).MatchString(list) && !strings.Contains(list, "oslo") &&
			strings.Contains(metrics, `ztpflow_units{hub="north",kind="site",phase="Ready",repo="default"} 1`), list)
	})
	require.Contains(t, e.Run(t, "site", "list", "--hub", "west").Exits(t, 1).Stderr, "use one of north, south")
	require.Contains(t, e.Run(t, "site", "policies", rome.Name).OK(t).Stdout, set.Root("config"))
	require.Contains(t, e.Run(t, "site", "history", rome.Name).OK(t).Stdout, "Ready")
	require.Contains(t, e.Run(t, "policyset", "deprovision", set.ID().Name, "--dry-run").OK(t).Output(), "on hub south")
	e.Run(t, "policyset", "pause", set.ID().Name, "--hub", "south").OK(t)
	paused := e.Status(t, set.ID())
	require.Equal(t, [][]string{nil, {"paused"}}, [][]string{paused.Hubs[0].Conditions, paused.Hubs[1].Conditions})
	e.Run(t, "policyset", "resume", set.ID().Name).OK(t)
	require.False(t, e.Status(t, set.ID()).Paused)
	require.Contains(t, e.Run(t, "hub", "remove", "south", "--confirm", "south").Exits(t, 1).Stderr, "serves hub south")
	checked := e.Doctor(t).Output()
	require.Equal(t, 2, strings.Count(checked, "it is the one that the namespace"), checked)

	// A server that starts while its first hub is down names that at once.
	e.Stop(t)
	back := north.Proxy.Cut(t)
	e.Serve(t)
	e.Repo.AddSites(t, "south", milan)
	e.Repo.Push(t, "Add a site")
	require.Contains(t, e.Repo.Sync(t).Exits(t, 1).Output(), "hub north")
	require.Empty(t, e.Await(t, milan.ID(), contract.Ready, on("south")).Outages)
	require.Equal(t, "hub/north", e.Status(t, oslo.ID()).Outages[0].Key())
	require.Contains(t, e.Get(t, "/").Is(t, http.StatusOK).Body, "does not answer")
	back()
	h.Await(t, "a sync of both hubs", func() error { return h.Want(e.Repo.Sync(t, "--wait").Code == 0, "a failure") })
}

func TestEachHubHasAWorkerOfItsOwn(t *testing.T) {
	t.Parallel()
	oslo, rome := h.Site{Name: "oslo"}, h.Site{Name: "rome"}
	e := h.Start(t, h.Options{Hubs: []string{"north", "south"}, Layout: h.ByHub})
	e.Worker("north").Kill()
	e.Repo.AddSites(t, "north", oslo)
	e.Repo.AddSites(t, "south", rome)
	e.Repo.Push(t, "Add a site to each hub")
	synced := e.Launch(t, "sync")
	e.Await(t, rome.ID(), contract.Ready)
	require.Nil(t, e.On("north").Find(t, "Namespace", "", oslo.Name))
	synced.AwaitOutput(t, "no worker serves hub north")
	require.Empty(t, e.Status(t, rome.ID()).Outages)

	left := e.Run(t, "hub", "remove", "north", "--confirm", "north").OK(t).Stdout
	require.NotContains(t, left, "north")
	e.Worker("north").Start(t)
	e.Await(t, oslo.ID(), contract.Ready, func(s contract.Status) bool { return s.Hub == "north" })
}
