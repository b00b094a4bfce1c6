package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestTheExampleChartInstallsItsSitesAndAnEditReachesOnlyOne(t *testing.T) {
	t.Parallel()
	example := filepath.Join(need.Root(t), "examples", "chart")
	e := h.Start(t, h.Options{
		Flags: []string{"--path=chart:release=north"},
		Seed:  func(repo *h.Repo) { require.NoError(t, os.CopyFS(filepath.Join(repo.Dir, "chart"), os.DirFS(example))) },
	})
	e.Hub.Apply(t, h.Documents(h.Rights("external-secrets.io"), h.CRD("external-secrets.io", "v1", "ExternalSecret")))
	e.Repo.Sync(t).OK(t)
	// The test plays the operator that makes secrets.
	for _, site := range []string{"narvik-1", "bodo-1"} {
		e.Hub.Await(t, "external-secrets.io/v1/ExternalSecret", site, "bmc-secret")
		e.Hub.Apply(t, h.Documents(h.PullSecret(site), h.BMCSecret(site, h.Password)))
	}
	other := e.Await(t, contract.Site("narvik-1"), contract.Ready)
	e.Await(t, contract.Site("bodo-1"), contract.Ready)

	values, err := os.ReadFile(filepath.Join(example, "values.yaml"))
	require.NoError(t, err)
	e.Repo.Write(t, h.Files{"chart/values.yaml": strings.Replace(string(values), "canary:", "ring:", 1)})
	commit := e.Repo.Push(t, "Relabel a site")
	e.Repo.Sync(t).OK(t)
	e.Await(t, contract.Site("bodo-1"), contract.Ready, h.At(commit))
	require.Contains(t, e.Hub.Get(t, "ManagedCluster", "", "bodo-1").GetLabels(), "ring")
	require.Equal(t, other.Commit, e.Status(t, contract.Site("narvik-1")).Commit)

	e.Repo.Write(t, h.Files{"chart/templates/clock.yaml": "{{ now }}"})
	e.Repo.Push(t, "Read the clock")
	require.Contains(t, e.Repo.Sync(t).Output(), `chart/templates/clock.yaml:1: the function "now" is refused`)
	e.Await(t, contract.Site("narvik-1"), contract.Ready, h.Stale)
}

func TestANamesakeJoinsALiveSetAndKeepsItsPolicyWhileItIsBroken(t *testing.T) {
	t.Parallel()
	generator := func(policy string) string {
		return `{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, metadata: {name: generator},
  policyDefaults: {namespace: namesakes, placement: {labelSelector: {none: "true"}}},
  policies: [{name: ` + policy + `, manifests: [{path: objects/` + policy + `.yaml}]}]}`
	}
	e := h.Start(t, h.Options{Flags: []string{"--path=policies"}, Seed: func(repo *h.Repo) {
		repo.Write(t, h.Files{
			"policies/namespace.yaml": h.Namespace("namesakes"), "policies/ntp.yaml": generator("ntp"),
			"policies/objects/ntp.yaml": h.ConfigMap("default", "ntp", "first"), "policies/objects/motd.yaml": h.ConfigMap("default", "motd", "first"),
		})
	}})
	push := func(files h.Files) string {
		e.Repo.Write(t, files)
		commit := e.Repo.Push(t, "Change the policies")
		e.Repo.Sync(t)
		return commit
	}
	set := contract.PolicySet("namesakes", "generator")
	e.Await(t, set, contract.Ready)
	ntp := e.Hub.Get(t, "Policy", "namesakes", "ntp")

	e.Await(t, set, contract.Ready, h.At(push(h.Files{"policies/motd.yaml": generator("motd")})))
	motd := e.Hub.Get(t, "Policy", "namesakes", "motd")

	commit := push(h.Files{"policies/motd.yaml": "{", "policies/objects/ntp.yaml": h.ConfigMap("default", "ntp", "second")})
	e.Await(t, set, contract.Ready, h.At(commit), h.Stale)
	require.Contains(t, e.Hub.Get(t, "Policy", "namesakes", "ntp").String(), "second")
	require.Equal(t, ntp.GetUID(), e.Hub.Get(t, "Policy", "namesakes", "ntp").GetUID())
	require.Equal(t, motd.GetUID(), e.Hub.Get(t, "Policy", "namesakes", "motd").GetUID())
}
