//go:build handover

package e2e

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// The released program applies a hand-written cluster as resources, and follows no install.
func TestTheReleasedProgramsHandWrittenClusterBecomesASite(t *testing.T) {
	released := os.Getenv("ZTPFLOW_E2E_RELEASED")
	require.FileExists(t, released, "`make test-handover` builds the released program")
	e := h.Start(t, h.Options{Program: released})
	site := h.Site{Name: "by-hand"}
	folder := writtenByHand(site, true, true)
	folder.YAML = strings.Replace(folder.YAML, "  manifestsConfigMapRefs: [{name: by-hand-aztp}]\n", "", 1)
	e.Repo.Land(t, h.Set{Name: "waves", Site: site.Name, Policies: []h.Policy{{Name: "a", Wave: 1}}}, folder)
	e.Hub.Await(t, "ManagedCluster", "", site.Name, func(o *h.Object) bool { return o.GetLabels()["openshiftVersion"] != "" })
	resources, err := contract.ParseUnitID(e.Hub.Get(t, "ManagedCluster", "", site.Name).GetAnnotations()["ztpflow.io/unit"])
	require.NoError(t, err)
	before, generation := e.Hub.Inventory(t, resources), e.Hub.Get(t, "BareMetalHost", site.Name, "node").GetGeneration()

	e.Kill()
	mark := e.Proxy.Mark()
	e.Program = ""
	e.Serve(t)

	require.Empty(t, e.Await(t, site.ID(), contract.Ready, h.Says("only a rollout")).Held)
	e.Repo.Sync(t).OK(t)
	require.Empty(t, e.Status(t, resources).Dropped)
	after := e.Hub.Inventory(t, site.ID())
	require.Len(t, after, 8)
	maps.Copy(after, e.Hub.Inventory(t, resources))
	require.Equal(t, before, after)
	require.Equal(t, generation, e.Hub.Get(t, "BareMetalHost", site.Name, "node").GetGeneration())
	e.Proxy.RequireNone(t, mark, h.Writes, h.Of("placementbindings"))

	e.Deprovision(t, resources)
	e.Await(t, resources, contract.Deprovisioned)
	e.Proxy.RequireNone(t, mark, h.Deletes, h.About(site.Name))
	require.Equal(t, "1", e.Hub.Record(t, site.Name, "installs"))
}
