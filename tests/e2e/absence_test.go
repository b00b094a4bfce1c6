package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// untouched takes a site to Ready, and returns a check that the hub has it as it was then.
func untouched(t *testing.T, e h.Env, site h.Site) (check func()) {
	t.Helper()
	e.Ready(t, site)
	inventory, mark := e.Hub.Inventory(t, site.ID()), e.Proxy.Mark()
	require.Contains(t, inventory, "ManagedCluster "+site.Name)
	return func() {
		t.Helper()
		e.Proxy.RequireNone(t, mark, h.Writes, h.About(site.Name), h.Not(h.OfHistory))
		require.Equal(t, inventory, e.Hub.Inventory(t, site.ID()))
	}
}

func TestEmptiedRepositoryDeletesNothing(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.SharedOptions(t))
	site := h.Site{Name: "emptied"}
	check := untouched(t, e, site)

	mark := e.Proxy.Mark()
	full := e.Repo.Git(t, "rev-parse", "HEAD")
	e.Repo.Git(t, "rm", "-r", ".")
	e.Repo.Push(t, "Remove every file")
	e.Repo.Sync(t)
	check()

	e.Repo.Git(t, "checkout", full, "--", h.PlainFolder)
	e.Repo.Add(t)
	e.Repo.Push(t, "List nothing")
	e.Repo.Sync(t)
	require.True(t, e.Await(t, site.ID(), contract.PendingDeprovision).Removed)
	passTime(t, e, "clock-2")
	check()

	e.Repo.Git(t, "checkout", full, "--", ".")
	e.Repo.Land(t)
	require.False(t, e.Await(t, site.ID(), contract.Ready).Removed)
	e.Proxy.RequireNone(t, mark, h.Deletes)
	check()
}

func TestBrokenFileKeepsItsSiteAndIsReportedWithItsLine(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "mistyped"}
	check := untouched(t, e, site)

	e.Repo.Write(t, h.Files{site.File(): strings.Replace(site.Definition(), "  baseDomain: example.com", "  baseDomain: example.com: oops", 1)})
	e.Repo.Push(t, "Break the site's file")

	require.Contains(t, e.Repo.Sync(t).Exits(t, 1).Output(), site.File()+":5")
	status := e.Await(t, site.ID(), contract.Ready, h.Stale)
	require.False(t, status.Removed)
	require.NotEmpty(t, status.Problems)
	require.Equal(t, site.File(), status.Problems[0].File)
	require.Equal(t, 5, status.Problems[0].Line)
	check()

	e.Repo.Write(t, h.Files{"kustomization.yaml": "resources: [mistyped\n"})
	e.Repo.Push(t, "Break the top kustomization too")
	require.Contains(t, e.Repo.Sync(t).Exits(t, 1).Output(), "kustomization.yaml")
	require.False(t, e.Await(t, site.ID(), contract.Ready, h.Stale).Removed)
	check()

	e.Repo.Land(t, site)
	status = e.Status(t, site.ID())
	require.False(t, status.Stale)
	require.Empty(t, status.Problems)
	check()
}

func TestMovedFileChangesNothing(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "moved"}
	check := untouched(t, e, site)
	incarnation := e.Status(t, site.ID()).Incarnation

	e.Repo.Git(t, "mv", site.Name, "north")
	e.Repo.Git(t, "mv", "north/site.yaml", "north/renamed.yaml")
	e.Repo.Write(t, h.Files{"north/kustomization.yaml": h.Kustomization([]string{"renamed.yaml"}, []string{"objects.yaml"})})
	e.Repo.Land(t)

	status := e.Status(t, site.ID())
	require.Equal(t, contract.Ready, status.Phase)
	require.Equal(t, incarnation, status.Incarnation)
	check()
}

func TestForcePushDeletesNothingEvenWithATrailer(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "rewritten"}
	check := untouched(t, e, site)

	e.Repo.Git(t, "checkout", "--orphan", "rewrite")
	e.Repo.Push(t, "Begin another history")
	e.Repo.Remove(t, site.Name)
	e.Repo.Push(t, "Remove the site\n\nDeprovision: "+site.Name)
	e.Repo.Sync(t)

	require.Nil(t, e.Await(t, site.ID(), contract.PendingDeprovision).Deprovision)
	passTime(t, e, "clock-3")
	check()

	e.Repo.Git(t, "checkout", "main")
	e.Repo.Land(t)
	e.Await(t, site.ID(), contract.Ready)
	check()
}

func TestTwoDefinitionsOfOneSiteAreBothRefused(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "twice"}
	check := untouched(t, e, site)

	site.Labels = map[string]string{"copy": "true"}
	e.Repo.Write(t, h.Files{"copy/kustomization.yaml": h.Kustomization([]string{"site.yaml"}, nil), "copy/site.yaml": site.Definition()})
	e.Repo.Add(t)
	e.Repo.Push(t, "Copy a site and forget to rename it")

	output := e.Repo.Sync(t).Exits(t, 1).Output()
	require.Contains(t, output, site.File())
	require.Contains(t, output, "copy/site.yaml")
	e.Await(t, site.ID(), contract.Ready, h.Stale)

	e.Repo.Remove(t, "copy")
	e.Repo.Land(t)
	require.False(t, e.Status(t, site.ID()).Stale)
	check()
}
