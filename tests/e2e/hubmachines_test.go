package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestAMachineBelongsToOneSiteAcrossHubsEvenIfOneIsDown(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Hubs: []string{"north", "south"}, Layout: h.ByHub})
	site, fresh := h.Site{Name: "holder"}, h.Site{Name: "fresh"}
	early, late := h.Site{Name: "early", BMCsOf: site.Name}, h.Site{Name: "late", MACsOf: site.Name}
	e.ReadyOn(t, "north", site)

	e.Repo.AddSites(t, "south", early)
	e.Repo.Push(t, "Copy a site")
	e.Repo.Sync(t)
	e.Await(t, early.ID(), contract.Blocked, h.Says("site/holder on hub north, which has the same BMC"))

	e.Proxy.Cut(t)
	e.Repo.AddSites(t, "south", late, fresh)
	e.Repo.Push(t, "Add two more")
	e.Run(t, "sync")
	e.Await(t, late.ID(), contract.Blocked, h.Says("site/holder on hub north", "MAC address", "does not answer"))
	e.Await(t, fresh.ID(), contract.Ready)

	require.Len(t, e.On("south").List(t, "BareMetalHost", ""), 1)
	e.RequireUnharmed(t, site)
	for _, unit := range []h.Site{site, early} {
		require.NotContains(t, fmt.Sprint(e.History(t, unit.ID().String())), site.Hosts()[0].BMC)
	}
}
