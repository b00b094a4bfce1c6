package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// seedMixed completes testdata/mixed.
func seedMixed(t *testing.T, repo *h.Repo) {
	require.NoError(t, os.CopyFS(repo.Dir, os.DirFS("testdata/mixed")))
	du := map[string]string{"common": "true", "du": "true"}
	for folder, site := range map[string]h.Site{
		"north/sites/swapped":               {Name: "swapped"},
		"north/sites/overlay/base":          {Name: "overlaid", Format: h.ClusterInstance},
		"north/regions/troms":               {Name: "troms"},
		"north/regions/finnmark/east/vardo": {Name: "vardo", Format: h.ClusterInstance, Nodes: 3, Labels: du},
		"south/sites":                       {Name: "on-another-hub"},
	} {
		repo.Write(t, h.Files{folder + "/site.yaml": site.Definition(), folder + "/objects.yaml": site.Objects()})
	}
	imageBased := h.Site{Name: "image-based", Format: h.ImageBased, Labels: du}
	repo.Write(t, h.Files{
		"north/sites/image-based.yaml":         imageBased.Definition(),
		"north/sites/image-based-objects.yaml": imageBased.Objects(),
		"north/sites/sealed/site.yaml":         h.Site{Name: "sealed"}.Definition(),
		"north/sites/switched-off.yaml":        h.Site{Name: "switched-off"}.Definition(),
		"north/sites/archive/pair-a.yaml":      h.Site{Name: "pair-a", Labels: map[string]string{"archived": "true"}}.Definition(),
	})
	repo.Link(t, "north/sites/linked-manifests", "../../library/manifests")
	repo.Link(t, "north/sites/overlay/chrony.yaml", "../../../library/manifests/chrony.yaml")
	repo.Link(t, "north/policies/common/source-crs/Motd.yaml", "../../../../library/motd.yaml")
}

func TestRepositoryOfEveryFormatAndShapeGoesToReady(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{
		Flags: []string{"--path=north/sites", "--path=north/policies", "--path=north/regions/troms", "--path=north/regions/*/east/*"},
		Seed:  func(repo *h.Repo) { seedMixed(t, repo) },
	})
	e.Hub.Apply(t, h.Documents(h.Rights("bitnami.com"), h.CRD("bitnami.com", "v1alpha1", "SealedSecret")))
	e.Repo.Sync(t).OK(t)
	// The test plays the controllers that make secrets.
	e.Hub.Await(t, "bitnami.com/v1alpha1/SealedSecret", "sealed", "bmc-secret")
	for _, site := range []string{"pair-a", "pair-b", "sealed"} {
		e.Hub.Await(t, "Namespace", "", site)
		e.Hub.Apply(t, h.Documents(h.PullSecret(site), h.BMCSecret(site, h.Password)))
	}

	all := []string{"ztp-mixed.common-base", "ztp-mixed.by-hand", "ztp-mixed.du-tuning"}
	enforced := map[string][]string{
		"pair-a": all[:1], "pair-b": all, "vardo": all, "image-based": all,
		"swapped": nil, "overlaid": nil, "sealed": nil, "troms": nil,
	}
	for site, policies := range enforced {
		require.False(t, e.Await(t, contract.Site(site), contract.Ready).Stale, site)
		e.Hub.AwaitEnforced(t, site, policies...)
	}
	require.Len(t, e.Hub.List(t, "ManagedCluster", ""), len(enforced), "what no kustomization lists is off")
	e.Await(t, contract.PolicySet("ztp-mixed", "common"), contract.Ready, complies(4))
	e.Await(t, contract.PolicySet("ztp-mixed", "du"), contract.Ready, complies(3))

	labels := e.Hub.Get(t, "ManagedCluster", "", "pair-a").GetLabels()
	require.Subset(t, labels, map[string]string{"common": "true", "ring": "4.10"})
	require.NotContains(t, labels, "archived")
	require.Contains(t, e.Hub.Get(t, "ConfigMap", "pair-a", "pair-a").Field("data"), "chrony.yaml")
	require.Contains(t, e.Hub.Get(t, "NMStateConfig", "pair-a", "node1.pair-a.example.com").String(), `"mac-address":"00:00:5e:00:53:02"`)
	require.Contains(t, e.Hub.Get(t, "NMStateConfig", "pair-b", "node1.pair-b.example.com").String(), `"macAddress":"00:00:5e:00:53:03"`)
	require.Equal(t, "gold", e.Hub.Get(t, "ManagedCluster", "", "overlaid").GetLabels()["tier"])
	require.Contains(t, e.Hub.Get(t, "ConfigMap", "overlaid", "extra-manifests").Field("data", "chrony.yaml"), "60-master-chrony")
	require.Contains(t, e.Hub.Get(t, "Policy", "ztp-mixed", "du-tuning").String(), "low-latency")
	e.Hub.Get(t, "ImageClusterInstall", "image-based", "image-based")

	t.Run("and its ClusterInstance sites can be deprovisioned", func(t *testing.T) {
		sites := []h.Site{{Name: "image-based"}, {Name: "vardo"}}
		for _, site := range sites {
			e.Deprovision(t, site.ID())
		}
		for _, site := range sites {
			e.Await(t, site.ID(), contract.Deprovisioned)
			requireGone(t, e, site)
		}
	})
}

func TestChangeFromSiteConfigToClusterInstanceDeletesNothing(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "converted"}
	e.Ready(t, site)
	inventory, before := e.Hub.Inventory(t, site.ID()), e.Status(t, site.ID())

	site.Format, site.Labels = h.ClusterInstance, map[string]string{"format": "new"}
	commit := e.Repo.Land(t, site)

	after := e.Await(t, site.ID(), contract.Ready, h.At(commit))
	require.False(t, after.Stale)
	require.Equal(t, before.Incarnation, after.Incarnation)
	require.Equal(t, before.Since, after.Since, "the site never left Ready")
	e.Proxy.RequireNone(t, 0, h.Deletes, h.About(site.Name))
	require.Equal(t, inventory, e.Hub.Inventory(t, site.ID()))
	require.Empty(t, after.Held)
	require.Subset(t, e.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels(), map[string]string{"format": "new", "ztp-done": ""})
	require.Equal(t, "1", e.Hub.Record(t, site.Name, "installs"))

	// The teardown takes what either format made.
	e.Deprovision(t, site.ID())
	awaitTeardown(t, e, site)
}
