package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

const (
	staysAttached = "bmac.agent-install.openshift.io/allow-provisioned-host-management"
	asksForWipe   = "bmac.agent-install.openshift.io/remove-agent-and-node-on-delete"
)

func requireWiped(t *testing.T, e h.Env, site h.Site, hosts ...h.Host) {
	t.Helper()
	for _, host := range hosts {
		require.Equal(t, "true", e.Hub.Record(t, site.Name, "host."+host.Name+".wiped"))
		require.Equal(t, "true", e.Hub.Record(t, site.Name, "host."+host.Name+".poweredOff"))
	}
}

func TestHostsThatTheHubLeavesAttachedAreDetachedBeforeTheyGo(t *testing.T) {
	e := h.Shared(t)
	managed, factory := h.Site{Name: "attached", Workers: 1, HostAnnotation: staysAttached}, h.Site{Name: "factory", Format: h.ImageBased}
	e.Ready(t, managed, factory)

	// A worker is drained before it is wiped, though nothing had detached it.
	worker, mark := managed.Hosts()[1], e.Proxy.Mark()
	managed.Workers = 0
	e.Repo.Land(t, managed)
	e.Run(t, "site", "remove-node", managed.Name, "--confirm", worker.Name, "--wait").OK(t)
	requireWiped(t, e, managed, worker)
	require.Len(t, e.Proxy.Since(mark, h.Deletes, succeeded, h.About(worker.Name), h.Of("baremetalhosts")), 1)

	require.Contains(t, e.Run(t, "site", "reinstall", factory.Name, "--confirm", factory.Name).Exits(t, 1).Output(), "--reimaged")
	require.Contains(t, e.Run(t, "site", "deprovision", factory.Name, "--confirm", factory.Name, "--wipe").Exits(t, 1).Output(), "cannot wipe")
	e.Hub.Fault(t, factory.Name, "disk", "reimaged")
	e.Run(t, "site", "reinstall", factory.Name, "--confirm", factory.Name, "--reimaged", "--wait").OK(t)

	for _, site := range []h.Site{managed, factory} {
		require.Contains(t, e.Run(t, "site", "deprovision", site.Name, "--dry-run").OK(t).Stdout, "The machines keep running")
		e.Deprovision(t, site.ID())
	}
	for _, site := range []h.Site{managed, factory} {
		e.Await(t, site.ID(), contract.Deprovisioned)
		require.Equal(t, "false", e.Hub.Record(t, site.Name, "host."+site.Hosts()[0].Name+".poweredOff"))
		require.Equal(t, "false", e.Hub.Record(t, site.Name, "host."+site.Hosts()[0].Name+".wiped"))
	}
}

func TestAWipeHappensOnlyWhereTheConfirmationSaysSo(t *testing.T) {
	e := h.Shared(t)
	marked, closed := h.Site{Name: "marked", HostAnnotation: asksForWipe}, h.Site{Name: "scrapped"}
	e.Ready(t, marked, closed)

	require.Contains(t, e.Run(t, "site", "deprovision", marked.Name, "--dry-run").OK(t).Stdout, "asks to be wiped")
	require.Contains(t, e.Run(t, "site", "deprovision", marked.Name, "--confirm", marked.Name).Exits(t, 1).Output(), "--wipe")
	e.Run(t, "site", "deprovision", marked.Name, "--confirm", marked.Name, "--wipe=false").OK(t)

	// With a BMC that does not answer, metal3 would skip the wipe in silence.
	require.Contains(t, e.Run(t, "site", "deprovision", closed.Name, "--dry-run", "--wipe").OK(t).Stdout, "would be wiped and powered off")
	e.Hub.Fault(t, closed.Name, "bmc", "unreachable")
	e.Run(t, "site", "deprovision", closed.Name, "--confirm", closed.Name, "--wipe").OK(t)
	e.Await(t, closed.ID(), contract.Detaching, h.Says("no route to host", "--wipe=false"))
	e.Hub.Get(t, "ManagedCluster", "", closed.Name)
	e.Hub.ClearFault(t, closed.Name, "bmc")

	require.Equal(t, contract.ReasonWiped, e.Await(t, closed.ID(), contract.Deprovisioned, h.Says(closed.Hosts()[0].Name)).Reason)
	requireWiped(t, e, closed, closed.Hosts()...)
	awaitTeardown(t, e, marked)

	// A wiped machine is free for another site.
	e.Repo.Remove(t, closed.Name)
	e.Ready(t, h.Site{Name: "recycled", BMCsOf: closed.Name, MACsOf: closed.Name})
}
