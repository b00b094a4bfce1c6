//go:build handover

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/handover"
	"github.com/ztpflow/ztpflow/internal/wire"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestTheReleasedProgramsSiteGoesFirstIfItGetsACommand(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Program: os.Getenv("ZTPFLOW_E2E_RELEASED"), Layout: h.Alone})
	commanded, signalled, quiet := h.Site{Name: "commanded"}, h.Site{Name: "signalled"}, h.Site{Name: "quiet"}
	e.Ready(t, commanded, signalled, quiet)
	passTime(t, e, "clock")
	run := runOf(t, e, quiet.ID())
	e.Stop(t)
	// With this file the worker looks for old runs only after a while, as if these sites' turn in a large fleet were far off.
	require.NoError(t, os.WriteFile(filepath.Join(e.DataDir(), fmt.Sprint("generation-", wire.Generation)), nil, 0o600))
	e.Program = ""
	e.Serve(t)

	require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), signalled.ID().String(), "", contract.CommandPause, nil))
	require.True(t, h.Decode[contract.Status](t, e.Post(t, h.Route(commanded.ID())+"/pause", "{}").Is(t, http.StatusOK).Body).Paused)
	require.Equal(t, run, runOf(t, e, quiet.ID()))
	e.Await(t, signalled.ID(), contract.Ready, func(s contract.Status) bool { return s.Paused })
	h.Await(t, "the quiet site's turn", func() error { return h.Want(runOf(t, e, quiet.ID()) != run, run) })
}

// The released program takes a fleet into every phase, and is killed. This one opens what it left.
func TestTheReleasedProgramsFleetCarriesOn(t *testing.T) {
	t.Parallel()
	released := os.Getenv("ZTPFLOW_E2E_RELEASED")
	require.FileExists(t, released, "`make test-handover` builds the released program")
	f := startRolloutFleetWith(t, h.Options{Program: released}, map[string]int{"ended": 1, "rolling": 2, "up": 1, "both": 1})
	e := f.Env
	var (
		broken, blocked         = h.Site{Name: "broken"}, h.Site{Name: "blocked", ImageSet: "late"}
		installing, failed      = h.Site{Name: "installing"}, h.Site{Name: "failed"}
		configuring, ready      = h.Site{Name: "configuring"}, h.Site{Name: "ready"}
		paused, removed, busy   = h.Site{Name: "paused"}, h.Site{Name: "removed"}, h.Site{Name: "busy"}
		detaching, deleting     = h.Site{Name: "detaching"}, h.Site{Name: "deleting"}
		gone, refusing, pending = h.Site{Name: "gone"}, h.Site{Name: "refusing"}, h.Site{Name: "pending"}
		set                     = h.Set{Name: "base", Site: configuring.Name, Policies: []h.Policy{{Name: "first", Wave: 1}, {Name: "second", Wave: 2}}}
	)
	faults := []struct{ site, fault, value string }{
		{installing.Name, "hold", "40%"},
		{failed.Name, "install", "error"},
		{configuring.Name, "policy-never-complies", set.Root("first")},
		{"rolling-1", "policy-never-complies", "*"},
		{detaching.Name, "stuck-finalizer", "ManagedCluster"},
		{deleting.Name, "stuck-finalizer", "BareMetalHost"},
	}
	for _, f := range faults {
		e.Hub.Fault(t, f.site, f.fault, f.value)
	}
	e.Repo.Add(t, blocked, installing, failed, configuring, set)
	e.Ready(t, ready, broken, paused, removed, busy, detaching, deleting, gone, refusing)
	for _, site := range []h.Site{detaching, deleting, gone} {
		e.Deprovision(t, site.ID())
	}
	signal := func(site h.Site, name string, payload any) {
		require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), site.ID().String(), "", name, payload))
	}
	signal(refusing, contract.CommandReinstall, contract.Command{Confirm: "another"})
	e.Await(t, refusing.ID(), contract.Ready, refused(contract.CommandReinstall, "another"))
	e.Post(t, h.Route(paused.ID())+"/pause", "{}").Is(t, http.StatusOK)

	f.start(t, "ended", "selectors: [group=ended], policies: [change-a], maxConcurrency: 1")
	f.await(t, "ended", contract.RolloutCompleted, 1, 0)
	mark := e.Proxy.Mark()
	f.start(t, "rolling", "selectors: [group=rolling], policies: [change-a, change-b], maxConcurrency: 1")
	f.awaitBound(t, mark, "rolling-1")
	for _, site := range []string{"up-1", "both-1"} {
		spokeFault(t, e, site, "hold", "storage")
	}
	e.Run(t, "upgrade", "start", "up-1", "--to", "4.18.21").OK(t)
	f.start(t, "both", "selectors: [group=both], upgrade: {to: 4.18.21}, policies: [change-a], maxConcurrency: 1")
	for _, site := range []string{"up-1", "both-1"} {
		awaitUpgrade(t, e, site, contract.UpgradeOperators, upgradeSays("storage"))
	}

	// The site "busy" accepts an upgrade, and cannot start it while its apply is under way.
	hold := e.Proxy.Hold(t, h.Writes, h.Of("managedclusters"), h.About(busy.Name))
	paused.Labels, busy.Labels = map[string]string{"tier": "gold"}, map[string]string{"tier": "gold"}
	e.Repo.Add(t, paused, busy, pending)
	e.Repo.Remove(t, removed.Name)
	withoutNodes := func(site h.Site) string { return strings.Replace(site.Definition(), "nodes:", "nodez:", 1) }
	e.Repo.Write(t, h.Files{broken.File(): withoutNodes(broken), pending.File(): withoutNodes(pending)})
	e.Repo.Push(t, "Edit, break and remove sites")
	e.Run(t, "sync")
	hold.Await(t)
	signal(busy, contract.CommandUpgrade, contract.UpgradeRequest{To: "4.18.21", By: "kari"})
	e.Await(t, busy.ID(), contract.Ready, func(s contract.Status) bool { return s.Upgrade != "" })

	phases := map[contract.UnitID]contract.Phase{
		pending.ID(): contract.Pending, blocked.ID(): contract.Blocked, installing.ID(): contract.Installing, failed.ID(): contract.Failed,
		configuring.ID(): contract.Configuring, removed.ID(): contract.PendingDeprovision, detaching.ID(): contract.Detaching,
		deleting.ID(): contract.Deleting, gone.ID(): contract.Deprovisioned, set.ID(): contract.Ready, f.set.ID(): contract.Ready,
	}
	for _, name := range []string{"ready", "broken", "paused", "refusing", "ended-1", "rolling-1", "rolling-2", "up-1", "both-1"} {
		phases[contract.Site(name)] = contract.Ready
	}
	e.Await(t, installing.ID(), contract.Installing, percent(40))
	e.Await(t, broken.ID(), contract.Ready, h.Stale)
	e.Await(t, pending.ID(), contract.Pending, h.Stale)
	e.Await(t, deleting.ID(), contract.Deleting, h.Says("baremetalhost.metal3.io"))
	awaitWave(t, e, configuring, set, "first")
	before, runs := map[contract.UnitID]contract.Status{}, map[contract.UnitID]string{}
	for unit, phase := range phases {
		before[unit], runs[unit] = e.Await(t, unit, phase), runOf(t, e, unit)
	}

	e.Kill()
	hold.Release()
	mark = e.Proxy.Mark()
	e.Program = ""
	e.Serve(t)

	for unit, was := range before {
		is := e.Await(t, unit, was.Phase, func(s contract.Status) bool {
			return !s.Busy && s.Reason != "" && s.Reason != contract.ReasonHandedOver
		})
		require.NotEqual(t, runs[unit], runOf(t, e, unit), unit)
		// The hub labels a cluster with its version late, and the release did not look again while it configured one.
		if was.Phase == contract.Configuring && was.Version == "" {
			is.Version = ""
		}
		require.Equal(t, facts(was), facts(is), unit)
	}
	e.Run(t, "sync")
	for unit := range before {
		e.Proxy.RequireNone(t, mark, h.Writes, h.Not(inOwnNamespace), h.About(unit.Name))
	}
	e.Proxy.RequireNone(t, mark, h.Writes, h.Of("placementbindings"))
	f.await(t, "ended", contract.RolloutCompleted, 1, 0)
	f.requireResults(t, "ended", "ended-1 succeeded")

	// A second handover, as by another worker, changes nothing.
	run := runOf(t, e, ready.ID())
	replaced, err := handover.All(t.Context(), e.Temporal(t), e.TemporalNamespace)
	require.NoError(t, err)
	require.Zero(t, replaced)
	require.Equal(t, run, runOf(t, e, ready.ID()))
	old, err := handover.Events(t.Context(), e.Temporal(t), wire.Predecessor{Unit: ready.ID(), Run: runs[ready.ID()]})
	require.NoError(t, err)
	require.Equal(t, enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, old[len(old)-1].GetEventType())

	require.Contains(t, e.Run(t, "site", "deprovision", "up-1", "--confirm", "up-1").Exits(t, 1).Stderr, "is being upgraded")
	e.Hub.Apply(t, h.ImageSet(blocked.ImageSet, "4.18.20"))
	for _, f := range faults {
		e.Hub.ClearFault(t, f.site, f.fault)
	}
	for _, site := range []string{"up-1", "both-1"} {
		spokeFault(t, e, site, "hold", "")
	}
	e.Post(t, h.Route(paused.ID())+"/resume", "{}").Is(t, http.StatusOK)

	for _, site := range []h.Site{blocked, installing, failed, configuring} {
		e.Await(t, site.ID(), contract.Ready)
	}
	require.Equal(t, "1", e.Hub.Record(t, installing.Name, "installs"))
	e.Hub.AwaitEnforced(t, configuring.Name, set.Replica("first"), set.Replica("second"))
	e.Hub.Await(t, "ManagedCluster", "", paused.Name, func(o *h.Object) bool { return o.GetLabels()["tier"] == "gold" })
	for _, site := range []h.Site{detaching, deleting, gone} {
		awaitTeardown(t, e, site)
	}
	for _, site := range []string{"up-1", "both-1", busy.Name} {
		awaitSiteFree(t, e, site, "4.18.21")
	}
	require.Equal(t, "kari (self-declared)", awaitUpgrade(t, e, busy.Name, contract.UpgradeCompleted).Request.By)
	f.await(t, "rolling", contract.RolloutCompleted, 2, 0)
	f.await(t, "both", contract.RolloutCompleted, 1, 0)
	for _, site := range []h.Site{ready, broken, refusing, removed, gone} {
		e.Proxy.RequireNone(t, mark, h.Writes, h.Not(inOwnNamespace), h.About(site.Name))
	}
	e.Run(t, "rollout", "start", "-f", ownRollout(t, "later", "sites: [ready], upgrade: {to: 4.18.21}, maxConcurrency: 1, after: [ended]")).OK(t)
	f.await(t, "later", contract.RolloutCompleted, 1, 0)
}

func runOf(t *testing.T, e h.Env, unit contract.UnitID) string {
	described, err := e.Temporal(t).DescribeWorkflowExecution(t.Context(), unit.String(), "")
	require.NoError(t, err)
	return described.GetWorkflowExecutionInfo().GetExecution().GetRunId()
}

// facts is what a handover must keep of a status.
func facts(s contract.Status) []any {
	return []any{
		s.Phase, s.Since.UTC(), s.Repo, s.Path, s.Commit, s.Digest, s.Removed, s.Stale, s.Paused, s.Version,
		s.Incarnation, s.Deprovision, s.Upgrade, s.Rollout, s.Problems,
	}
}
