package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func moveArgs(site h.Site, to string, more ...string) []string {
	return append([]string{"site", "move", site.Name, "--to", to, "--confirm", site.Name}, more...)
}

// requireOnlyOn checks that a site is Ready and unharmed, and that the other hub has nothing of it.
func requireOnlyOn(t *testing.T, e h.Env, site h.Site, hub, other string) {
	t.Helper()
	status := e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.Hub == hub && !s.Busy && !s.Unavailable })
	require.Empty(t, slices.Concat(status.Held, status.Drift))
	require.Nil(t, e.On(other).Find(t, "ManagedCluster", "", site.Name))
	require.Empty(t, e.On(other).Inventory(t, site.ID()))
	cluster := e.On(hub).Get(t, "ManagedCluster", "", site.Name)
	require.Contains(t, cluster.GetLabels(), "ztp-done")
	for _, object := range append(e.On(hub).List(t, "BareMetalHost", site.Name), cluster) {
		require.NotContains(t, fmt.Sprint(object.GetAnnotations()), "move")
	}
	e.RequireUnharmed(t, site)
}

func TestSitesMoveThoughTheServerIsKilledAtEachStep(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Hubs: []string{"north", "south"}, Layout: h.Alone})
	north, south, group := e.On("north"), e.On("south"), map[string]string{"group": "edge"}
	sites := []h.Site{{Name: "assisted", Labels: group}, {Name: "imaged", Format: h.ImageBased, Labels: group}}
	set := h.Set{Name: "base", Group: "edge", Policies: []h.Policy{{Name: "one", Wave: 1}}}
	e.Repo.AddPolicies(t, set)
	e.ReadyOn(t, "north", sites...)

	northMark, southMark := north.Proxy.Mark(), south.Proxy.Mark()
	for _, site := range sites {
		e.Repo.MoveSite(t, site.Name, "north", "south")
	}
	e.Repo.Push(t, "Give the sites to south")
	require.Contains(t, e.Repo.Sync(t).Output(), "ztpflow site move assisted --to south")
	require.Contains(t, e.Run(t, "site", "move", "assisted", "--to", "south", "--dry-run").OK(t).Stdout, "BareMetalHost assisted/node1")
	for _, site := range sites {
		e.Await(t, site.ID(), contract.PendingMove)
		north.Proxy.RequireNone(t, northMark, h.Writes, h.About(site.Name), h.Not(h.OfHistory))
		south.Proxy.RequireNone(t, southMark, h.Writes, h.About(site.Name))
	}

	// Each step is caught at one of its requests, of which no earlier step makes any.
	verb := func(verb string) h.Match { return func(r h.Request) bool { return r.Verb == verb } }
	has := func(text string) h.Match { return func(r h.Request) bool { return strings.Contains(r.Body, text) } }
	steps := []struct {
		name    contract.MoveStep
		hub     *h.NamedHub
		matches []h.Match
	}{
		{contract.MoveChecking, north, []h.Match{verb("list"), h.Of("manifestworks")}},
		{contract.MoveCopy, south, []h.Match{verb("patch"), h.Of("baremetalhosts")}},
		{contract.MoveDeliver, north, []h.Match{h.Writes, h.Of("klusterletconfigs")}},
		{contract.MoveSwitch, north, []h.Match{h.Writes, h.Of("managedclusters"), has(`"hubAcceptsClient":false`)}},
		{contract.MoveRelease, north, []h.Match{h.Deletes, h.Of("baremetalhosts")}},
		{contract.MoveActivate, south, []h.Match{h.Writes, h.Of("clusterdeployments"), h.Not(has("copied-by-move")), verb("update")}},
	}
	holds := make([][]*h.Hold, len(steps))
	for i, step := range steps {
		for _, site := range sites {
			holds[i] = append(holds[i], step.hub.Proxy.Hold(t, append(slices.Clip(step.matches), h.About(site.Name))...))
		}
	}
	for _, site := range sites {
		e.Run(t, moveArgs(site, "south", "--reason", "north is full")...).OK(t)
	}
	for i, step := range steps {
		for _, hold := range holds[i] {
			hold.Await(t)
		}
		if step.name == contract.MoveSwitch {
			require.NoError(t, e.Temporal(t).TerminateWorkflow(t.Context(), sites[0].ID().String(), "", "the ledger has the move"))
		}
		e.Kill()
		for _, hold := range holds[i] {
			hold.Release()
		}
		e.Serve(t)
	}
	for _, site := range sites {
		requireOnlyOn(t, e, site, "south", "north")
		e.Hub.AwaitEnforced(t, site.Name, set.Replica("one"))
		history := e.Run(t, "site", "history", site.Name).OK(t).Stdout
		for _, text := range []string{"Installing", "north is full", "moved from hub north to hub south"} {
			require.Contains(t, history, text)
		}
		require.False(t, h.HoldsPassword(fmt.Sprint(e.History(t, site.ID().String()))))
	}
	south.Proxy.RequireNone(t, southMark, verb("apply"), h.Of("baremetalhosts", "clusterdeployments", "managedclusters"))
}

func TestASiteThatCannotReachItsNewHubGoesBack(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Hubs: []string{"north", "south"}})
	for _, hub := range e.Hubs {
		hub.Apply(t, h.SiteConfigOperator(1))
	}
	cutOff, operated := h.Site{Name: "cut-off"}, h.Site{Name: "operated", Format: h.ImageBased}
	e.ReadyOn(t, "north", cutOff, operated)
	before := e.Hub.Inventory(t, cutOff.ID())
	e.Hub.Fault(t, cutOff.Name, "switch", "no-route")
	e.Repo.MoveSite(t, cutOff.Name, "north", "south")
	e.Repo.MoveSite(t, operated.Name, "north", "south")
	e.Repo.Land(t)

	e.Run(t, moveArgs(operated, "south")...).OK(t)
	e.Run(t, moveArgs(cutOff, "south")...).OK(t)
	e.Await(t, cutOff.ID(), contract.Moving, h.Says("to see the cluster"))
	e.Run(t, "site", "abort-move", cutOff.Name).OK(t)
	e.Await(t, cutOff.ID(), contract.PendingMove, h.Says("rolled back at the step switch", "called off"))
	require.Contains(t, e.Run(t, moveArgs(cutOff, "south", "--step-timeout", "1s", "--wait")...).Exits(t, 1).Stderr, "after 1s it was still")
	require.Equal(t, before, e.Hub.Inventory(t, cutOff.ID()))
	requireOnlyOn(t, e, operated, "south", "north")

	e.Repo.MoveSite(t, cutOff.Name, "south", "north")
	e.Repo.MoveSite(t, operated.Name, "south", "north")
	e.Repo.Land(t)
	requireOnlyOn(t, e, cutOff, "north", "south")
	e.Run(t, moveArgs(operated, "north", "--wait")...).OK(t)
	requireOnlyOn(t, e, operated, "north", "south")
}
