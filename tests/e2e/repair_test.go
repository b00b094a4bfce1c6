package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func holdsNodes(nodes ...string) h.Condition {
	return func(s contract.Status) bool { return slices.Equal(s.RemovedNodes, nodes) && !s.Busy }
}

func historyOf(t *testing.T, e h.Env, site h.Site) (events []contract.Event) {
	t.Helper()
	return h.Decode[[]contract.Event](t, e.Run(t, "site", "history", site.Name, "-o", "json").OK(t).Stdout)
}

func TestAWorkerJoinsFromGitAndLeavesOnlyOnAConfirmationThatNamesIt(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "growing", Extra: h.ConfigMap("growing", "notes", "x")}
	e.Ready(t, site)
	e.Hub.Fault(t, site.Name, "bmc", "unreachable")
	site.Workers = 1
	worker := site.Hosts()[1].Name
	e.Repo.Land(t, site)
	e.Await(t, site.ID(), contract.Ready, h.Stalled, h.Says("waiting for worker "+worker, "no route to host"))
	e.Hub.ClearFault(t, site.Name, "bmc")
	e.Await(t, site.ID(), contract.Ready, h.Says("installed, configured and available"))
	mark := e.Proxy.Mark()

	site.Workers, site.Extra = 0, ""
	e.Repo.Land(t, site)
	e.Await(t, site.ID(), contract.Ready, holdsNodes(worker))
	require.Equal(t, []string{"configmaps notes"}, written(e.Proxy.Since(mark, h.Deletes, h.About(site.Name))))
	for _, wrong := range []string{site.Name, site.Hosts()[0].Name} {
		require.Contains(t, e.Run(t, "site", "remove-node", site.Name, "--confirm", wrong).Exits(t, 1).Output(), "those are: "+worker)
	}

	e.Run(t, "site", "remove-node", site.Name, "--confirm", worker, "--wait").OK(t)
	requireOrder(t, e.Proxy.Since(mark, h.Deletes, h.About(site.Name)), "baremetalhosts", "nmstateconfigs")
	require.Len(t, e.Hub.List(t, "agent-install.openshift.io/v1beta1/Agent", site.Name), 1)
	require.Equal(t, "true", e.Hub.Record(t, site.Name, "host."+worker+".wiped"))
	require.Equal(t, "false", e.Hub.Record(t, site.Name, "host."+site.Hosts()[0].Name+".wiped"))
	e.Await(t, site.ID(), contract.Ready, holdsNodes())
}

func TestANodeRemovalThatHangsOnADeadSiteIsNamedAndCanBeForced(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "shrinking", Workers: 1}
	worker := site.Hosts()[1].Name
	e.Ready(t, site)
	cutOff(t, e, site)
	site.Workers = 0
	e.Repo.Land(t, site)

	e.Run(t, "site", "remove-node", site.Name, "--confirm", worker).OK(t)
	const drain = "bmac.agent-install.openshift.io/deprovision"
	e.Await(t, site.ID(), contract.Ready, h.Stalled, h.Says("removing node "+worker, "draining in progress", drain))
	e.Run(t, "site", "force", site.Name, "--confirm", site.Name, "--finalizer", drain).OK(t)
	e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return !strings.Contains(s.Message, drain) })
	e.Run(t, "site", "force", site.Name, "--confirm", site.Name, "--finalizer", "baremetalhost.metal3.io").OK(t)

	e.Await(t, site.ID(), contract.Ready, holdsNodes())
	require.Len(t, e.Hub.List(t, "BareMetalHost", site.Name), 1)
	require.Contains(t, e.Hub.List(t, "BareMetalHost", site.Name)[0].GetFinalizers(), drain)
}

func TestReinstallKeepsTheNamespaceAndItsSecrets(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "afresh", NoSecrets: true}
	e.Hub.Apply(t, h.Documents(h.Namespace(site.Name), h.PullSecret(site.Name), h.BMCSecret(site.Name, h.Password), h.ImageSet("e2e-afresh", "4.19.1")))
	kept := func() (uids []string) {
		for _, object := range []*h.Object{e.Hub.Get(t, "Namespace", "", site.Name), e.Hub.Get(t, "Secret", site.Name, "pull-secret"), e.Hub.Get(t, "Secret", site.Name, "bmc-secret")} {
			require.Nil(t, object.GetDeletionTimestamp())
			uids = append(uids, string(object.GetUID()))
		}
		return uids
	}
	before := kept()

	// After a failed install.
	e.Hub.Fault(t, site.Name, "install", "error")
	e.Repo.Land(t, site)
	e.Await(t, site.ID(), contract.Failed)
	e.Run(t, "site", "reinstall", site.Name, "--confirm", "another").Exits(t, 1)
	require.Contains(t, e.Run(t, "site", "reinstall", site.Name, "--confirm", site.Name, "--wait").Exits(t, 1).Output(), "is Failed")
	require.Equal(t, "2", e.Hub.Record(t, site.Name, "installs"))
	e.Hub.ClearFault(t, site.Name, "install")
	e.Await(t, site.ID(), contract.Ready)

	// For another version, on a site that nothing reaches.
	site.ImageSet = "e2e-afresh"
	e.Repo.Land(t, site)
	e.Await(t, site.ID(), contract.Ready, contract.Status.VersionDiffers)
	cutOff(t, e, site)
	e.Run(t, "site", "reinstall", site.Name, "--confirm", site.Name, "--reason", "new release").OK(t)
	e.Await(t, site.ID(), contract.Installing, h.Stalled, h.Says("no route to host"))
	e.Hub.ClearFault(t, site.Name, "bmc")
	e.Hub.ClearFault(t, site.Name, "spoke")
	e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.Version == "4.19.1" && s.HeldBack == 0 })
	require.Equal(t, before, kept())
	require.NotContains(t, e.Hub.Get(t, "Namespace", "", site.Name).GetAnnotations(), "open-cluster-management.io/retain-namespace")

	events := historyOf(t, e, site)
	require.False(t, slices.ContainsFunc(events, func(e contract.Event) bool { return e.Phase == contract.Deprovisioned }))
	require.True(t, slices.ContainsFunc(events, func(e contract.Event) bool {
		return e.Command == contract.CommandReinstall && e.Reason == "new release" && e.By != ""
	}))
}

func TestForceEndsAHungTeardownAndTheHistoryOutlivesTheWorkflow(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "wedged"}
	e.Ready(t, site)
	const metal3 = "baremetalhost.metal3.io"
	force := func(finalizers string) h.Result {
		return e.Run(t, "site", "force", site.Name, "--confirm", site.Name, "--finalizer", finalizers, "--reason", "the BMC is dead")
	}
	require.Contains(t, force(metal3).Exits(t, 1).Output(), "only a teardown")
	cutOff(t, e, site)
	e.Hub.Fault(t, site.Name, "stuck-finalizer", "BareMetalHost")
	host := site.Hosts()[0].Name
	e.Hub.Patch(t, "BareMetalHost", site.Name, host, `{"metadata":{"finalizers":["baremetalhost.metal3.io","example.com/inventory"]}}`)
	e.Deprovision(t, site.ID())
	e.Await(t, site.ID(), contract.Deleting, h.Stalled, h.Says(metal3, "example.com/inventory"))

	require.Contains(t, force("example.com/typo").Exits(t, 1).Output(), "nothing that is being deleted has")
	force(metal3).OK(t)
	require.Contains(t, e.Hub.Get(t, "BareMetalHost", site.Name, host).GetFinalizers(), "example.com/inventory")
	force("example.com/inventory,bmac.agent-install.openshift.io/deprovision").OK(t)
	e.Await(t, site.ID(), contract.Deprovisioned)
	requireGone(t, e, site)

	require.NoError(t, e.Temporal(t).TerminateWorkflow(t.Context(), site.ID().String(), "", "as retention would"))
	text := e.Run(t, "site", "history", site.Name).OK(t).Stdout
	for _, want := range []string{"commit", "Installing", "Ready", "deprovision", "the BMC is dead", "force removed " + metal3 + " from BareMetalHost", "Deprovisioned"} {
		_, after, found := strings.Cut(text, want)
		require.True(t, found, "no %q in what is left of the history:\n%s", want, text)
		text = after
	}
	require.Contains(t, e.Servers[0].Output(), "force removed "+metal3)
}
