package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestARegionsTeamActsOnManyOfItsSitesAndNoOthers(t *testing.T) {
	t.Parallel()
	north := map[string]string{"region": "north"}
	oslo, bergen, rome := h.Site{Name: "oslo", Labels: north}, h.Site{Name: "bergen", Labels: north}, h.Site{Name: "rome"}
	set := h.Set{Name: "all", Site: rome.Name, Policies: []h.Policy{{Name: "config", Wave: 1, Value: "a"}}}
	e := h.Start(t, h.Options{Secure: true, Seed: func(r *h.Repo) { r.Add(t, oslo, bergen, rome, set) }})
	for _, site := range []h.Site{oslo, bergen, rome} {
		e.Await(t, site.ID(), contract.Ready)
	}
	team := func(line string) h.Result { return e.RunAs(t, h.NorthToken, strings.Fields(line)...) }
	require.Contains(t, team("whoami").OK(t).Stdout, "the role reinstall on the sites with region=north")
	require.Contains(t, team("site watch -l region").OK(t).Stdout, "bergen  Ready")
	for _, line := range []string{"site list", "report versions", "report compliance", "audit -o csv", "policyset list", "sync --wait"} {
		require.NotContains(t, team(line).OK(t).Output(), rome.Name, line)
	}
	// The first to look has a role on the whole fleet, and what that has read is not the team's.
	require.Contains(t, e.Get(t, "/").Body, rome.Name)
	page := e.GetAs(t, h.NorthToken, "/").Body
	require.Contains(t, page, bergen.Name)
	require.NotContains(t, page, ">"+rome.Name+"<")
	require.Contains(t, e.Get(t, "/sites/rome").Body, "installed")
	require.NotContains(t, e.GetAs(t, h.NorthToken, "/sites/rome").Body, "installed")

	require.Contains(t, team("site pause oslo rome").Exits(t, 1).Stderr, "1 of 2 sites did not take it: rome")
	require.True(t, e.Status(t, oslo.ID()).Paused)
	require.False(t, e.Status(t, rome.ID()).Paused)
	require.Contains(t, team("site resume -l region=north").OK(t).Stdout, "[2/2]")
	require.Contains(t, team("upgrade start oslo --to 4.18.21 --force").Exits(t, 1).Stderr, "needs the role deprovision")
	require.Contains(t, team("site deprovision oslo --confirm oslo").Exits(t, 1).Stderr, "needs the role deprovision")

	list := filepath.Join(t.TempDir(), "closing.csv")
	require.NoError(t, os.WriteFile(list, []byte(e.Run(t, "site", "list", "-l", "region", "-o", "csv").OK(t).Stdout), 0o600))
	closing := func(flags ...string) h.Result {
		return e.Run(t, append([]string{"site", "deprovision", "--from-file", list}, flags...)...)
	}
	code := func() string {
		return h.Decode[struct{ Confirm string }](t, closing("--dry-run", "-o", "json").OK(t).Stdout).Confirm
	}
	before, first, mark := code(), e.Status(t, oslo.ID()).Incarnation, e.Proxy.Mark()
	require.Contains(t, team("site reinstall oslo --dry-run").OK(t).Stdout, "would be installed over")
	require.Empty(t, e.Proxy.Since(mark, h.Writes, h.Not(h.Of("configmaps"))))
	require.Contains(t, team("site reinstall oslo --confirm oslo").Exits(t, 1).Stderr, "needs a reason")
	team("site reinstall oslo --confirm oslo --reason disk").OK(t)
	e.Await(t, oslo.ID(), contract.Ready, func(s contract.Status) bool { return s.Incarnation != first })

	require.Contains(t, closing("--confirm", before).Exits(t, 1).Stderr, "nothing was sent")
	require.Contains(t, closing("--confirm", code(), "--wipe", "--reason", "all").Exits(t, 1).Stderr, "nothing was sent")
	require.Nil(t, e.Status(t, bergen.ID()).Deprovision)
	closing("--confirm", code(), "--wait").OK(t)
	require.Equal(t, []contract.Phase{contract.Deprovisioned, contract.Deprovisioned, contract.Ready},
		[]contract.Phase{e.Status(t, oslo.ID()).Phase, e.Status(t, bergen.ID()).Phase, e.Status(t, rome.ID()).Phase})
	require.Contains(t, team("audit --destructive").OK(t).Stdout, "north-team")
	require.Contains(t, team("site reinstall oslo --dry-run").Exits(t, 1).Stderr, "would be refused")
}
