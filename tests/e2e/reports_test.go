package e2e

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestOneRequestAnswersForTheFleet(t *testing.T) {
	e := h.Shared(t)
	labels := func(region string) map[string]string { return map[string]string{"group": "asked", "region": region} }
	good, bad := h.Site{Name: "asked-good", Labels: labels("north")}, h.Site{Name: "asked-bad", Labels: labels("south")}
	blocked := h.Site{Name: "asked-blocked", Labels: labels("north"), ImageSet: "absent"}
	set := h.Set{Name: "asked", Group: "asked", Policies: []h.Policy{{Name: "config", Wave: 1, Value: "a"}}}
	e.Repo.Add(t, set, blocked)
	e.Ready(t, good, bad)
	e.Hub.Fault(t, bad.Name, "policy-never-complies", "*")
	e.Hub.Patch(t, "ManagedCluster", "", good.Name, `{"metadata": {"labels": {"by-hand": "yes"}}}`)
	e.Await(t, blocked.ID(), contract.Blocked)

	for flags, want := range map[string]string{
		"-l group=asked,region=north":            "asked-blocked asked-good",
		"-l group=asked,by-hand":                 "asked-good",
		"-l group=asked --state blocked,stalled": "asked-blocked",
		"-l group=asked --version 4.18":          "asked-bad asked-good",
		"-l group=asked --version 4.1":           "",
	} {
		h.Await(t, "the list for "+flags, func() error {
			var names []string
			for _, site := range h.Decode[[]contract.Summary](t, e.Run(t, strings.Fields("site list -o json "+flags)...).OK(t).Stdout) {
				names = append(names, site.Name)
			}
			return h.Want(strings.Join(names, " ") == want, names)
		})
	}
	sheet := e.Run(t, "report", "versions", "-l", "group=asked", "-L", "region", "-o", "csv").OK(t).Stdout
	require.Regexp(t, `\nasked-bad,.*,4\.18\.20,.*,south\n`, sheet)
	require.Regexp(t, `4\.18\.20 +2 `, e.Run(t, "report", "versions", "-l", "group=asked").OK(t).Stdout)

	h.Await(t, "the violation", func() error {
		sheet = e.Get(t, "/api/v1/reports/compliance?format=csv&policyset="+set.ID().Name).Is(t, http.StatusOK).Body
		return h.Want(strings.Contains(sheet, "asked-bad,,ztp-asked/asked-config,NonCompliant,"), sheet)
	})
	require.Contains(t, sheet, "asked-good,,ztp-asked/asked-config,Compliant,")
	require.Contains(t, e.Run(t, "report", "compliance", "-l", "region=south,group=asked").OK(t).Stdout, "asked-config: 0 of 1 comply")

	archive := filepath.Join(t.TempDir(), "bundle.tar.gz")
	require.Empty(t, e.Run(t, "site", "bundle", good.Name, "--file", archive).OK(t).Stderr)
	files := unpack(t, archive)
	for _, name := range []string{"status.json", "history.json", "conditions.txt", "events.txt", "hub/ManagedCluster/asked-good.yaml",
		"hub/Secret/asked-good-admin-kubeconfig.yaml", "cluster/ClusterOperator/dns.yaml"} {
		require.Contains(t, files, good.Name+"/"+name)
	}
	for name, text := range files {
		require.False(t, h.HoldsPassword(text), name)
	}
	e.Run(t, "site", "bundle", good.Name, "--file", archive).Exits(t, 1)
	require.Contains(t, e.Run(t, "site", "bundle", blocked.Name, "-o", "json").OK(t).Stderr, "the cluster's operators cannot be read")

	e.Run(t, "site", "pause", good.Name, "--reason", "holiday").OK(t)
	e.Run(t, "site", "deprovision", bad.Name, "--confirm", bad.Name, "--reason", "=lease ended").OK(t)
	h.Await(t, "the audit", func() error {
		sheet = e.Run(t, "audit", "--since", "1d", "-l", "group=asked", "-o", "csv").OK(t).Stdout
		return h.Want(strings.Contains(sheet, "holiday") && strings.Contains(sheet, ",'=lease ended,"), sheet)
	})
	destructive := h.Decode[contract.Audit](t, e.Run(t, "audit", "--destructive", "-l", "group=asked", "-o", "json").OK(t).Stdout).Events
	require.Len(t, destructive, 1)
	require.Equal(t, bad.ID(), destructive[0].UnitID)
	require.Equal(t, e.Status(t, bad.ID()).Commit, destructive[0].Commit)
	require.NotEmpty(t, destructive[0].By)
}

func unpack(t *testing.T, path string) map[string]string {
	packed, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = packed.Close() }()
	plain, err := gzip.NewReader(packed)
	require.NoError(t, err)
	files := map[string]string{}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		text, err := io.ReadAll(archive)
		require.NoError(t, err)
		files[header.Name] = string(text)
	}
}
