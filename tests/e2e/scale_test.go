package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/child"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func queued(s contract.Status) bool { return s.Queued > 0 }

func TestInstallsQueueInOrderAndNoSlotIsLeaked(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Flags: []string{"--max-concurrent-installs", "1"}})
	var sites []h.Site
	for i, name := range []string{"first", "removed", "paused", "dropped", "failing", "terminated", "b-next", "a-last"} {
		site := h.Site{Name: name}
		sites = append(sites, site)
		e.Hub.Fault(t, name, "hold", "40%")
		e.Repo.Land(t, site)
		require.Equal(t, i, e.Status(t, site.ID()).Queued, name)
	}
	first, removed, paused, dropped, failing, terminated, next, last := sites[0], sites[1], sites[2], sites[3], sites[4], sites[5], sites[6], sites[7]
	e.Await(t, last.ID(), contract.Pending, h.Says("number 7"))
	// A site whose newest revision is broken keeps its place, and installs from the last good one.
	e.Repo.Write(t, h.Files{next.File(): strings.Replace(next.Definition(), "bootMACAddress: \"", "role: nobody\n          bootMACAddress: \"", 1)})
	e.Repo.Push(t, "Break a site")
	e.Repo.Sync(t).Exits(t, 1)
	e.Await(t, next.ID(), contract.Pending, h.Stale, func(s contract.Status) bool { return s.Queued == 6 })
	e.Repo.Land(t, next)
	e.Repo.Remove(t, removed.Name)
	e.Repo.Land(t)
	e.Run(t, "site", "pause", paused.Name).OK(t)
	e.Deprovision(t, dropped.ID())
	e.Hub.Fault(t, failing.Name, "install", "error")
	e.Hub.ClearFault(t, failing.Name, "hold")
	e.Await(t, dropped.ID(), contract.Deprovisioned)
	require.Len(t, e.Hub.List(t, "ClusterDeployment", ""), 1)

	e.Stop(t)
	e.Serve(t)
	e.Hub.ClearFault(t, first.Name, "hold")
	e.Await(t, failing.ID(), contract.Failed)
	e.Await(t, terminated.ID(), contract.Installing)
	require.NoError(t, e.Temporal(t).TerminateWorkflow(t.Context(), terminated.ID().String(), "", "by mistake"))
	e.Hub.ClearFault(t, terminated.Name, "hold")
	e.Await(t, next.ID(), contract.Installing)
	e.Run(t, "site", "resume", paused.Name).OK(t)
	e.Await(t, paused.ID(), contract.Pending, func(s contract.Status) bool { return s.Queued == 2 })
	e.Await(t, last.ID(), contract.Pending, queued)
	e.Deprovision(t, next.ID())
	e.Await(t, last.ID(), contract.Installing)
	require.Nil(t, e.Hub.Find(t, "ClusterDeployment", paused.Name, paused.Name))
}

func TestWhatASiteCostsDoesNotGrowWithTheFleet(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Layout: h.Alone})
	site := h.Site{Name: "counted"}
	set := h.Set{Name: "ten", Site: site.Name}
	for wave := range 10 {
		set.Policies = append(set.Policies, h.Policy{Name: fmt.Sprint("p", wave), Wave: wave + 1})
	}
	e.Repo.Add(t, set)
	e.Ready(t, site)
	passTime(t, e, "clock-0")
	events := len(e.History(t, site.ID().String()))
	t.Logf("from push to Ready with 10 policies: %d events", events)
	require.Less(t, events, 200)
	requests := e.Proxy.Since(0, h.About(site.Name))
	t.Logf("and %d requests, of which %d write", len(requests), len(e.Proxy.Since(0, h.About(site.Name), h.Writes)))
	require.Less(t, len(requests), 190)
	require.Less(t, len(e.Proxy.Since(0, h.About(site.Name), h.Writes)), 45)
	e.Proxy.RequireNone(t, 0, func(r h.Request) bool { return r.Verb == "list" && strings.HasPrefix(r.Resource, "placement") })

	mark := e.Proxy.Mark()
	e.Repo.Write(t, h.Files{"README.md": "The fleet."})
	e.Repo.Land(t)
	e.Proxy.RequireNone(t, mark, h.Writes)
	e.Ready(t, h.Site{Name: "more-1"}, h.Site{Name: "more-2"}, h.Site{Name: "more-3"})
	e.Proxy.RequireNone(t, mark, func(r h.Request) bool { return r.Verb == "watch" && !r.Resumes })
	require.Len(t, e.History(t, site.ID().String()), events)

	var paged []string
	for args := []string{"site", "list", "-o", "json", "--limit", "2"}; ; {
		page := e.Run(t, args...).OK(t)
		for _, unit := range h.Decode[[]contract.Summary](t, page.Stdout) {
			paged = append(paged, unit.Name)
		}
		_, next, more := strings.Cut(page.Stderr, "--page ")
		if !more {
			break
		}
		args = append(args[:6], "--page", strings.TrimSpace(next))
	}
	slices.Sort(paged)
	require.Equal(t, []string{"clock-0", "counted", "more-1", "more-2", "more-3"}, paged)
	require.Contains(t, e.Run(t, "site", "list", "--limit", "2", "--page", "AAAA").Exits(t, 1).Stderr, "is not a page")
}

func TestWhatASetAndARolloutAskOfTheHub(t *testing.T) {
	t.Parallel()
	f := startRolloutFleetWith(t, h.Options{Layout: h.Alone}, map[string]int{"held": 2})
	f.Await(t, f.set.ID(), contract.Ready)
	mark, set := f.Proxy.Mark(), h.Set{Name: "counted", Namespace: f.set.NS(), Policies: []h.Policy{{Name: "a", Wave: 1}}}
	f.Repo.Land(t, set)
	f.Await(t, set.ID(), contract.Ready)
	require.Len(t, f.Proxy.Since(mark, h.About(set.Name)), 12)

	mark = f.Proxy.Mark()
	f.Hub.Fault(t, "held-1", "policy-never-complies", "*")
	f.start(t, "held", "selectors: [group=held], policies: [change-a], maxConcurrency: 2")
	f.await(t, "held", contract.RolloutRolling, 1, 0)
	f.Await(t, contract.Site("held-1"), contract.Ready, h.Says("enforcing"))
	f.awaitReplica(t, "held-1", "a", "enforce", "NonCompliant")
	// All waiting sites share one read of the freezes every two seconds, which serves as a clock.
	h.Await(t, "four seconds in which the waiting site asks nothing", func() error {
		asked := f.Proxy.Since(mark, func(r h.Request) bool { return h.About("held-1")(r) || r.Name == "freezes" })
		return h.Want(len(asked) > 3 && !slices.ContainsFunc(asked[len(asked)-3:], h.About("held-1")), asked)
	})
	f.Proxy.RequireNone(t, mark, h.Deletes)
	f.Hub.ClearFault(t, "held-1", "policy-never-complies")
	f.await(t, "held", contract.RolloutCompleted, 2, 0)
	t.Logf("a site's part in the rollout: %v", f.Proxy.Since(mark, h.About("held-2")))
	require.Less(t, len(f.Proxy.Since(mark, h.About("held-2"))), 20)
	h.Await(t, "the rollout's bindings to go", func() error {
		f.Repo.Sync(t).OK(t)
		return h.Want(len(enforcingBindings(t, f.Env, f.set)) == 0, "some are left")
	})
}

func TestParkedSitesAreNotAllKeptInMemory(t *testing.T) {
	t.Parallel()
	const parked, cached = 560, 512
	port, err := child.FreePort()
	require.NoError(t, err)
	e := h.Start(t, h.Options{Layout: h.Alone, Flags: []string{"--profiling", "--health-listen", child.Loopback(port)}})
	temporal := e.Temporal(t)
	for n := range parked {
		id := contract.Site(fmt.Sprint("idle-", n)).String()
		_, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: contract.TaskQueue}, contract.WorkflowSite)
		require.NoError(t, err)
		// The answer shows that the workflow has run.
		_, err = temporal.QueryWorkflow(t.Context(), id, "", contract.QueryStatus)
		require.NoError(t, err)
	}
	response, err := http.Get("http://" + child.Loopback(port) + "/debug/pprof/goroutine?debug=2")
	require.NoError(t, err)
	stacks, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	require.InDelta(t, cached, strings.Count(string(stacks), "/site.Life("), 20)
}
