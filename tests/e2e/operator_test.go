package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// The sandbox has no SiteConfig operator, so the test plays it with what `render` prints.
func TestHubWithTheSiteConfigOperatorGetsTheClusterInstanceItself(t *testing.T) {
	const group, kind = "siteconfig.open-cluster-management.io", "siteconfig.open-cluster-management.io/v1alpha1/ClusterInstance"
	e := h.Start(t, h.Options{})
	e.Hub.Apply(t, h.CRD(group, "v1alpha1", "ClusterInstance"))
	h.Await(t, "the API to be served", func() error {
		crd := e.Hub.Get(t, "apiextensions.k8s.io/v1/CustomResourceDefinition", "", "clusterinstances."+group)
		return h.Want(crd.Field("status", "acceptedNames", "kind") == "ClusterInstance", crd)
	})
	site := h.Site{Name: "operated", Format: h.ClusterInstance}
	e.Repo.Land(t, site)
	e.Await(t, site.ID(), contract.Blocked, h.Says("SiteConfig operator"))
	e.Hub.Get(t, kind, site.Name, site.Name)

	e.Hub.Apply(t, e.Run(t, "render", e.Repo.Dir, "--show-secrets").OK(t).Stdout)
	e.Await(t, site.ID(), contract.Ready)
	site.Labels = map[string]string{"rack": "7"}
	e.Repo.Land(t, site)
	require.Equal(t, "7", e.Hub.Get(t, kind, site.Name, site.Name).Field("spec", "extraLabels", "ManagedCluster", "rack"))

	site.Format = h.SiteConfig
	e.Repo.Land(t, site)
	require.Contains(t, e.Status(t, site.ID()).Held[0], "only the SiteConfig operator")
	e.Proxy.RequireNone(t, 0, h.Writes, h.Of("clusterdeployments", "agentclusterinstalls", "baremetalhosts"))
}
