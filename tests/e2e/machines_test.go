package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// requireUnharmed takes the sandbox's word that a site was installed once, and that nothing has touched its machines since.
func requireUnharmed(t *testing.T, e h.Env, site h.Site) {
	t.Helper()
	require.Equal(t, "1", e.Hub.Record(t, site.Name, "installs"))
	for _, host := range site.Hosts() {
		require.Empty(t, e.Hub.Record(t, site.Name, "host."+host.Name+".installedOverBy"))
		require.Equal(t, "false", e.Hub.Record(t, site.Name, "host."+host.Name+".wiped"))
		require.Equal(t, "false", e.Hub.Record(t, site.Name, "host."+host.Name+".poweredOff"))
	}
}

func requireNotInstalling(t *testing.T, e h.Env, site h.Site) {
	t.Helper()
	require.Empty(t, e.Hub.List(t, "BareMetalHost", site.Name))
	require.Empty(t, e.Hub.List(t, "ClusterDeployment", site.Name))
}

func pointsAt(site h.Site) func(*h.Object) bool {
	return func(host *h.Object) bool {
		address, _ := host.Field("spec", "bmc", "address").(string)
		return strings.Contains(address, "//"+site.Hosts()[0].BMC+"/")
	}
}

// pushAndSync returns what `sync --wait` says of the working copy.
func pushAndSync(t *testing.T, e h.Env, parts ...h.Part) h.Result {
	t.Helper()
	e.Repo.Add(t, parts...)
	e.Repo.Push(t, "Change the fleet")
	return e.Repo.Sync(t)
}

func TestCopiedSiteFileGetsNoHost(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "original"}
	copied := h.Site{Name: "carbon", Format: h.ImageBased, BMCsOf: site.Name, MACsOf: site.Name}
	check := untouched(t, e, site)

	synced := pushAndSync(t, e, copied)

	requireNotInstalling(t, e, copied)
	require.Contains(t, synced.Exits(t, 1).Stdout, copied.File())
	e.Await(t, copied.ID(), contract.Blocked, h.Says("BareMetalHost original/node1.original.example.com"))
	check()

	copied.BMCsOf, copied.MACsOf = "", ""
	e.Ready(t, copied)
	requireUnharmed(t, e, site)
}

func TestMergeThatKeepsTheOldAndTheNewNameInstallsNothing(t *testing.T) {
	e := h.Shared(t)
	old := h.Site{Name: "maiden"}
	renamed := h.Site{Name: "married", BMCsOf: old.Name, MACsOf: old.Name}
	e.Ready(t, old)
	e.Repo.Remove(t, old.Name)
	e.Repo.Land(t, renamed)

	pushAndSync(t, e, old)
	renamed.Labels = map[string]string{"edit": "unrelated"}
	synced := pushAndSync(t, e, renamed)

	requireNotInstalling(t, e, renamed)
	synced.Exits(t, 1)
	e.Repo.Remove(t, renamed.Name)
	e.Repo.Land(t)
	requireUnharmed(t, e, old)
}

func TestSwappedBMCAddressesInstallNothingUntilBothSitesAreNamed(t *testing.T) {
	e := h.Shared(t)
	live := h.Site{Name: "serving"}
	e.Ready(t, live)
	swapped, fresh := h.Site{Name: live.Name, BMCsOf: "unboxed"}, h.Site{Name: "unboxed", BMCsOf: live.Name}

	synced := pushAndSync(t, e, swapped, fresh)

	requireNotInstalling(t, e, fresh)
	synced.Exits(t, 1)
	require.True(t, pointsAt(live)(e.Hub.Get(t, "BareMetalHost", live.Name, live.Hosts()[0].Name)))

	// Somebody takes the swap for a new address of the same machine.
	e.Run(t, "site", "accept", live.Name, "--confirm", live.Name).OK(t)
	require.True(t, pointsAt(swapped)(e.Hub.Get(t, "BareMetalHost", live.Name, live.Hosts()[0].Name)))
	e.Await(t, fresh.ID(), contract.Blocked, h.Says("--replaces "+live.Name))
	requireNotInstalling(t, e, fresh)

	e.Repo.Remove(t, fresh.Name)
	e.Repo.Land(t)
	requireUnharmed(t, e, live)
}

func TestReinstallIsRefusedOnAnotherSitesMachine(t *testing.T) {
	e := h.Shared(t)
	site, neighbour := h.Site{Name: "covetous"}, h.Site{Name: "neighbour"}
	e.Ready(t, site, neighbour)
	pushAndSync(t, e, h.Site{Name: site.Name, BMCsOf: neighbour.Name, MACsOf: neighbour.Name})

	require.Contains(t, e.Run(t, "site", "reinstall", site.Name, "--confirm", site.Name).Exits(t, 1).Stderr, "BareMetalHost neighbour/")

	e.Repo.Land(t, site)
	requireUnharmed(t, e, site)
	requireUnharmed(t, e, neighbour)
}

func TestMachineLeftRunningIsInstalledOverOnlyWhenBothSitesAreNamed(t *testing.T) {
	e := h.Shared(t)
	old := h.Site{Name: "retired"}
	heir := h.Site{Name: "heir", BMCsOf: old.Name, MACsOf: old.Name}
	e.Ready(t, old)
	e.Repo.Remove(t, old.Name)
	e.Repo.Land(t, heir)

	e.Run(t, "site", "deprovision", old.Name, "--confirm", old.Name, "--wait").OK(t)
	passTime(t, e, "clock-heir")

	requireUnharmed(t, e, old)
	e.Await(t, heir.ID(), contract.Blocked, h.Says("`ztpflow site accept heir --confirm heir --replaces retired`"))
	require.Contains(t, e.Run(t, "site", "accept", heir.Name, "--confirm", heir.Name).Exits(t, 1).Stderr, "--replaces retired")
	requireNotInstalling(t, e, heir)

	e.Run(t, "site", "accept", heir.Name, "--confirm", heir.Name, "--replaces", old.Name).OK(t)
	e.Await(t, heir.ID(), contract.Ready)
	require.Equal(t, heir.Name, e.Hub.Record(t, old.Name, "host."+old.Hosts()[0].Name+".installedOverBy"))
	require.Contains(t, e.Run(t, "site", "history", heir.Name).OK(t).Stdout, "site/retired left running")
}
