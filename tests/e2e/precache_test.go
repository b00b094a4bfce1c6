package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

const (
	// stoppedTALM only lends its image.
	stoppedTALM = `apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-group-upgrades-controller-manager-stopped, namespace: openshift-operators}
spec:
  replicas: 0
  selector: {matchLabels: {app: talm}}
  template:
    metadata: {labels: {app: talm}}
    spec: {containers: [{name: manager, image: talm, env: [{name: PRECACHE_IMG, value: "talm/pre-cache:1"}]}]}
`
	preCachedCatalog = `apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: mirror, namespace: openshift-marketplace, annotations: {ran.openshift.io/ztp-deploy-wave: "1"}}
spec: {image: "mirror.example.com/index:v4.19"}
`
	preCachingUpgrade = `apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: pre-cached, namespace: default}
spec:
  enable: false
  clusters: [pre-talm]
  managedPolicies: [pre-cached-catalog]
  remediationStrategy: {maxConcurrency: 1}
  preCaching: true
  preCachingConfigRef: {name: extras}
---
apiVersion: ran.openshift.io/v1alpha1
kind: PreCachingConfig
metadata: {name: extras, namespace: default}
spec: {additionalImages: ["app:1"], spaceRequired: 40 GB, overrides: {operatorsPackagesAndChannels: ["ptp:stable"]}}
`
)

func TestOnlyASiteWhosePreCacheSucceedsIsUpgraded(t *testing.T) {
	e := h.Shared(t)
	const good, full, slow, byTALM, job = "pre-good", "pre-full", "pre-slow", "pre-talm", "ztpflow-pre-cache"
	e.Hub.Apply(t, h.Documents(h.Namespace("openshift-operators"), stoppedTALM))
	defer e.Hub.Delete(t, "apps/v1/Deployment", "openshift-operators", "cluster-group-upgrades-controller-manager-stopped")
	for site, fault := range map[string]string{full: "no-space", byTALM: "hold"} {
		e.Hub.Apply(t, h.Namespace(site))
		spokeFault(t, e, site, "pre-cache", fault)
	}
	policies := []h.Policy{{Name: "catalog", Source: preCachedCatalog}}
	e.Repo.Add(t, h.Set{Name: "pre-cached", Site: byTALM, Policies: policies})
	e.Ready(t, h.Site{Name: good}, h.Site{Name: full}, h.Site{Name: slow}, h.Site{Name: byTALM})

	start := func(site string, flags ...string) h.Result {
		return e.Run(t, append([]string{"upgrade", "start", site, "--to", "4.19.3", "--pre-cache", "--wait"}, flags...)...)
	}
	e.Repo.Land(t, h.Plain{Folder: "pre-cached", YAML: preCachingUpgrade})
	require.Contains(t, start(good, "--prepare").OK(t).Stdout, "stage pre-cache is done")
	require.Contains(t, start(full).Exits(t, 1).Stderr, "the node lacks disk space: 12 GiB are free")
	// The sandbox's job takes a minute a step.
	require.Contains(t, start(slow, "--deadline", "prepare=5m").Exits(t, 1).Stderr, "had not finished after 5m0s")
	for _, site := range []string{good, full, slow} {
		awaitSiteFree(t, e, site, "4.18.20")
		spoke := e.Hub.Spoke(t, site)
		require.Nil(t, spoke.Find(t, "Namespace", "", job), site)
		require.Nil(t, spoke.Get(t, "config.openshift.io/v1/ClusterVersion", "", "version").Field("spec", "desiredUpdate"), site)
	}
	require.NotContains(t, fmt.Sprint(e.History(t, contract.UpgradeWorkflowID(full))), "sandbox-token")
	// A second job would fail.
	spokeFault(t, e, good, "pre-cache", "no-space")
	start(good).OK(t)

	spoke := e.Hub.Spoke(t, byTALM)
	require.Equal(t, map[string]any{
		"platform.image": "", "operators.indexes": "mirror.example.com/index:v4.19\n", "operators.packagesAndChannels": "ptp:stable\n",
		"additionalImages": "app:1\n", "excludePrecachePatterns": "", "spaceRequired": "38",
	}, spoke.Await(t, "ConfigMap", job, job).Field("data"))
	spokeFault(t, e, byTALM, "pre-cache", "")
	awaitUpgrade(t, e, byTALM, contract.UpgradePrepared)
	e.Run(t, "rollout", "resume", "pre-cached").OK(t)
	e.AwaitRollout(t, "pre-cached", contract.RolloutCompleted, func(s contract.RolloutStatus) bool { return s.Succeeded == 1 })
}
