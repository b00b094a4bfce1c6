package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestEachSiteKeepsItsRendererAndTheOperatorsSiteHasAWholeLife(t *testing.T) {
	e := h.Start(t, h.Options{})
	own, site := h.Site{Name: "own", Format: h.ClusterInstance}, h.Site{Name: "operated", Format: h.ClusterInstance}
	e.Ready(t, own)
	e.Hub.Apply(t, h.SiteConfigOperator(1))
	own.Labels = map[string]string{"rack": "7"}
	e.Ready(t, own, site)
	require.Nil(t, e.Hub.Find(t, h.InstanceKind, own.Name, own.Name))
	reinstall := []string{"site", "reinstall", site.Name, "--confirm", site.Name, "--wait"}

	e.Hub.Apply(t, h.SiteConfigOperator(0))
	e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.HeldBack == 1 })
	site.Labels = map[string]string{"rack": "7"}
	e.Repo.Land(t, site)
	require.Contains(t, e.Repo.Sync(t).OK(t).Output(), "is not running")
	require.Contains(t, e.Doctor(t).Exits(t, 1).Output(), "it renders 1, and ztpflow 1")
	require.Contains(t, e.Run(t, reinstall...).Exits(t, 1).Output(), "nothing was deleted")

	e.Hub.Apply(t, h.SiteConfigOperator(1))
	e.Hub.Await(t, "ManagedCluster", "", site.Name, func(o *h.Object) bool { return o.GetLabels()["rack"] == "7" })
	e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.HeldBack == 0 && !s.Busy })
	require.Equal(t, "1", e.Hub.Record(t, site.Name, "installs"))
	e.Run(t, reinstall...).OK(t)
	require.Equal(t, "2", e.Hub.Record(t, site.Name, "installs"))
	e.Hub.Get(t, h.InstanceKind, site.Name, site.Name)

	site.Format = h.SiteConfig
	e.Repo.Land(t, site)
	require.Contains(t, e.Status(t, site.ID()).Held[0], "only the SiteConfig operator")
	e.Deprovision(t, site.ID())
	e.Await(t, site.ID(), contract.Deprovisioned)
	require.Nil(t, e.Hub.Find(t, "ManagedCluster", "", site.Name))
	require.Nil(t, e.Hub.Find(t, "Namespace", "", site.Name))
}
