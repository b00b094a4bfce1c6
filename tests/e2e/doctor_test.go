package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/doctor"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestDoctorPassesAWorkingSetupAndNamesEachFaultOfABrokenOne(t *testing.T) {
	e := h.Start(t, h.Options{Seed: func(r *h.Repo) { r.Add(t, h.Site{Name: "examined"}) }})
	byCheck := func(r h.Result) (statuses map[string]doctor.Status, fixes map[string]string) {
		statuses, fixes = map[string]doctor.Status{}, map[string]string{}
		for _, f := range h.Decode[[]doctor.Finding](t, r.Stdout) {
			if statuses[f.Check] == "" || f.Status != doctor.OK {
				statuses[f.Check], fixes[f.Check] = f.Status, f.Message+"; "+f.Fix
			}
		}
		return statuses, fixes
	}
	e.Repo.Sync(t).OK(t)
	e.Await(t, contract.Site("examined"), contract.Ready)
	want := map[string]doctor.Status{"git": doctor.OK, "files": doctor.OK, "reference": doctor.OK, "hub": doctor.OK, "apis": doctor.OK, "rights": doctor.Skipped, "data": doctor.OK, "temporal": doctor.OK}
	want["talm"], want["clusters"] = doctor.OK, doctor.OK
	if h.Stock(t) {
		want["rights"] = doctor.OK
	}
	statuses, fixes := byCheck(e.Doctor(t, "-o", "json").OK(t))
	require.Equal(t, want, statuses, fixes)
	require.Contains(t, fixes["clusters"], "examined")

	// The hub serves one of these kinds but deploy/ grants no right to it, and does not serve the other.
	e.Repo.Add(t, h.Plain{Folder: "more", YAML: h.Documents(h.CRD("example.com", "v1", "Gadget"), "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: one, namespace: default}\n")})
	e.Repo.Push(t, "Add other kinds")
	statuses, fixes = byCheck(e.Doctor(t, "-o", "json", "--reference", "", "--temporal-namespace", "absent").Exits(t, 1))
	want["files"], want["reference"], want["apis"], want["temporal"] = doctor.Warning, doctor.Failed, doctor.Failed, doctor.Failed
	if h.Stock(t) {
		want["rights"] = doctor.Failed
		require.Contains(t, fixes["rights"], `- {apiGroups: ["apiextensions.k8s.io"], resources: [customresourcedefinitions], verbs: [`)
	}
	require.Equal(t, want, statuses, fixes)
	require.Contains(t, fixes["reference"], "--reference")
	require.Contains(t, fixes["apis"], "Widget (example.com/v1)")
	require.Contains(t, fixes["temporal"], "temporal operator namespace create --namespace absent")
}
