package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestDiffShowsWhatACheckoutWouldDoAndDoesNoneOfIt(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{})
	edited, dropped := h.Site{Name: "edited"}, h.Site{Name: "dropped"}
	own := h.Set{Name: "own", Site: edited.Name, Policies: []h.Policy{{Name: "base", Wave: 1}}}
	other := h.Set{Name: "other", Site: "elsewhere", Policies: []h.Policy{{Name: "base", Wave: 1}}}
	e.Repo.Land(t, own, other)
	e.Ready(t, edited, dropped)
	diff := func(args ...string) h.Result {
		return e.Run(t, append([]string{"diff", e.Repo.Dir, "--kubeconfig", e.Kubeconfig(), "--reference", filepath.Join(need.Root(t), "examples", "reference")}, args...)...)
	}
	require.Contains(t, diff("--exit-code").OK(t).Stdout, "Units that differ: 0")

	edited.ImageSet, own.Policies[0].Name = "newer", "renamed"
	fresh := h.Set{Name: "fresh", Policies: []h.Policy{{Name: "base", Wave: 1}}}
	e.Repo.Remove(t, dropped.Name)
	e.Repo.Add(t, own, fresh, h.Site{Name: "added"})
	e.Repo.Write(t, h.Files{
		edited.File():         strings.Replace(edited.Definition(), "site: edited", "site: elsewhere", 1),
		"edited/objects.yaml": strings.ReplaceAll(edited.Objects(), h.Password, "another-password"),
	})
	mark := e.Proxy.Mark()
	output := diff().OK(t).Stdout
	for _, line := range []string{
		`metadata.labels.site: "edited" -> "elsewhere"`, "loses policy ztp-own/own-renamed", "gains policy ztp-other/other-base",
		"data.password: (secret) -> (secret)", "! held: AgentClusterInstall edited/edited: spec.imageSetRef cannot change",
		"site/dropped\n  ! held: it is gone from the checkout", "+ BareMetalHost added/", "+ Policy ztp-fresh/fresh-base", "- Policy ztp-own/own-base",
	} {
		require.Contains(t, output, line)
	}
	require.NotContains(t, output, "! waits")
	output += diff("-o", "json", "--exit-code").Exits(t, 1).Output()
	require.False(t, h.HoldsPassword(output) || strings.Contains(output, "another-password"), output)

	require.NotEmpty(t, e.Proxy.Since(mark, h.About("added")))
	require.Nil(t, e.Hub.Find(t, "Namespace", "", "added"))
	require.Nil(t, e.Hub.Find(t, "ConfigMap", "ztpflow", "site.added"))
	require.NotNil(t, e.Hub.Find(t, "Policy", "ztp-own", "own-base"))
	require.Equal(t, "edited", e.Hub.Get(t, "ManagedCluster", "", edited.Name).GetLabels()["site"])
	e.Await(t, dropped.ID(), contract.Ready)
}
