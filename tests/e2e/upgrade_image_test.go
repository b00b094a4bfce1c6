package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

const (
	seedVersion = "4.20.2"
	seedImage   = "registry.example.com/seed:" + seedVersion
	seedBackups = "openshift-adp/platform"
	// seedContent is what the hub sends to a site.
	seedContent = `apiVersion: v1
kind: ConfigMap
metadata: {name: platform, namespace: openshift-adp}
data:
  klusterlet.yaml: |
    apiVersion: velero.io/v1
    kind: Backup
    metadata: {name: acm-klusterlet, namespace: openshift-adp}
    spec: {includedNamespaces: [open-cluster-management-agent]}
    ---
    apiVersion: velero.io/v1
    kind: Restore
    metadata: {name: acm-klusterlet, namespace: openshift-adp}
    spec: {backupName: acm-klusterlet}
---
apiVersion: v1
kind: Secret
metadata: {name: seed-login, namespace: openshift-adp}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths":{"registry.example.com":{"auth":"` + h.Password + `"}}}'}
`
	seedRequest = `{"to":"` + seedVersion + `","seed":{"image":"` + seedImage + `","backups":["` + seedBackups + `"]}}`
)

func offerSeed(t *testing.T, e h.Env) {
	t.Helper()
	e.Hub.Apply(t, h.Documents(h.Namespace("openshift-adp"), seedContent))
}

func startSeeded(t *testing.T, e h.Env, site string, flags ...string) h.Result {
	t.Helper()
	start := []string{"upgrade", "start", site, "--to", seedVersion, "--seed-image", seedImage, "--backups", seedBackups}
	return e.Run(t, append(start, flags...)...)
}

func importIsHeld(t *testing.T, e h.Env, site string) bool {
	t.Helper()
	const annotation = "import.open-cluster-management.io/disable-auto-import"
	return e.Hub.Get(t, "ManagedCluster", "", site).Field("metadata", "annotations", annotation) != nil
}

// awaitAgent waits until the sandbox has recorded exactly these events of a site's Lifecycle Agent.
func awaitAgent(t *testing.T, e h.Env, site string, want ...string) {
	t.Helper()
	h.Await(t, fmt.Sprintf("the agent of %s to have done %v", site, want), func() error {
		events := slices.DeleteFunc(strings.Split(e.Hub.Record(t, site, "events"), "\n"), func(event string) bool {
			verb, _, _ := strings.Cut(event, " ")
			return !slices.Contains([]string{"prep", "pivoted", "rolled", "finalized", "aborted"}, verb)
		})
		return h.Want(slices.Equal(events, want), events)
	})
}

func TestASeedIsPreparedPivotedToRolledBackAndFinalized(t *testing.T) {
	e := h.Shared(t)
	offerSeed(t, e)
	const site = "seed-life"
	sriov := h.Policy{Name: "sriov", Source: `apiVersion: v1
kind: ConfigMap
metadata:
  name: sriov
  namespace: default
  labels: {lca.openshift.io/target-ocp-version: "4.20"}
  annotations: {ran.openshift.io/ztp-deploy-wave: "10"}
`}
	e.Repo.Add(t, h.Set{Name: site, Site: site, Policies: []h.Policy{sriov}})
	faultySite(t, e, h.Site{Name: site}, "prep", "private-seed")
	h.Await(t, "preflight to miss only the klusterlet's backup", func() error {
		said := e.Run(t, "upgrade", "check", site, "--to", seedVersion, "--seed-image", seedImage).Exits(t, 1).Stdout
		return h.Want(strings.Contains(said, "klusterlet (stops it)") && strings.Count(said, "(stops it)") == 1, said)
	})

	login := []string{"--seed-pull-secret", "openshift-adp/seed-login", "--wait",
		"--seed-annotation", "lca.openshift.io/target-ocp-version-manifest-count=1"}
	require.Contains(t, startSeeded(t, e, site, append(login, "--prepare")...).OK(t).Stdout, "✓ stage Prep is done")
	require.False(t, h.HoldsPassword(fmt.Sprint(e.History(t, contract.UpgradeWorkflowID(site)))))
	awaitSiteFree(t, e, site, "4.18.20")

	require.Contains(t, startSeeded(t, e, site, login...).OK(t).Stdout, "✓ stage Upgrade is done")
	done := awaitUpgrade(t, e, site, contract.UpgradeCompleted)
	require.True(t, done.RollbackUntil.After(done.Since))
	require.Equal(t, done.OperatorsTotal, done.OperatorsAtTarget)
	require.False(t, importIsHeld(t, e, site))
	require.Regexp(t, `Stages: +Prep completed\n +Upgrade completed\nRollback until: `, e.Run(t, "upgrade", "get", site).OK(t).Stdout)
	require.Contains(t, e.Get(t, "/upgrades/"+site).Is(t, http.StatusOK).Body, "Rollback until")
	awaitSiteFree(t, e, site, seedVersion)

	require.Contains(t, e.Post(t, "/api/v1/upgrades/"+site+"/rollback", `{}`).Is(t, http.StatusConflict).Body, "set confirm to "+site)
	require.Contains(t, e.Run(t, "upgrade", "rollback", site, "--confirm", site, "--wait").OK(t).Stdout, "RolledBack: the cluster is back at 4.18.20")
	e.Await(t, contract.Site(site), contract.Ready, func(s contract.Status) bool { return s.Version == "4.18.20" && !s.Unavailable })
	e.Run(t, "upgrade", "finalize", site, "--confirm", site, "--wait").OK(t)
	awaitAgent(t, e, site, "prep started", "prep completed", "pivoted to "+seedVersion, "rolled back to 4.18.20", "finalized")
	history := e.Run(t, "site", "history", site).OK(t).Stdout
	for _, event := range []string{"with the seed " + seedImage, "ended: Prepared", "rollback of " + site, "ended: RolledBack, at version 4.18.20"} {
		require.Contains(t, history, event)
	}
}

func TestEachFailedPrepAndAutomaticRollbackEndsWithTheAgentsCause(t *testing.T) {
	e := h.Shared(t)
	offerSeed(t, e)
	cases := []struct {
		fault, value string
		outcome      contract.UpgradePhase
		cause        string
	}{
		{"prep", "container-storage", contract.UpgradeFailed, "/var/lib/containers"},
		{"prep", "seed-format", contract.UpgradeFailed, "format version mismatch"},
		{"prep", "proxy", contract.UpgradeFailed, "has a proxy"},
		{"prep", "trusted-ca", contract.UpgradeFailed, "trustedCA"},
		{"prep", "fips", contract.UpgradeFailed, "FIPS"},
		{"prep", "ca-bundle", contract.UpgradeFailed, "user CA bundle"},
		{"prep", "pull", contract.UpgradeFailed, "manifest unknown"},
		{"prep", "private-seed", contract.UpgradeFailed, "unauthorized"},
		{"prep", "unpack", contract.UpgradeFailed, "no space left"},
		{"prep", "precache", contract.UpgradeFailed, "precache job failed"},
		{"oadp", "absent", contract.UpgradeRefused, "install OADP"},
		{"pivot", "post-reboot-config", contract.UpgradeRolledBack, "postpivot failure"},
		{"pivot", "upgrade-completion", contract.UpgradeRolledBack, "restore failure"},
		{"pivot", "init-monitor", contract.UpgradeRolledBack, "Init Monitor timeout"},
		{"pivot", "uncontrolled", contract.UpgradeRolledBack, "Uncontrolled rollback"},
	}
	var sites []h.Site
	for _, c := range cases {
		site := h.Site{Name: "seed-" + c.value}
		e.Hub.Apply(t, h.Namespace(site.Name))
		spokeFault(t, e, site.Name, c.fault, c.value)
		sites = append(sites, site)
	}
	e.Ready(t, sites...)
	for _, site := range sites {
		e.Post(t, "/api/v1/upgrades/"+site.Name+"/start", seedRequest).Is(t, http.StatusOK)
	}
	for i, c := range cases {
		site := sites[i].Name
		require.Equal(t, "4.18.20", awaitUpgrade(t, e, site, c.outcome, upgradeSays(c.cause)).Version)
		require.False(t, importIsHeld(t, e, site))
		awaitSiteFree(t, e, site, "4.18.20")
	}

	const again = "seed-uncontrolled"
	require.Contains(t, e.Run(t, "upgrade", "watch", again).Exits(t, 1).Stderr, "ended as RolledBack")
	e.Run(t, "upgrade", "discard", again, "--wait").OK(t)
	awaitSiteFree(t, e, again, "4.18.20")
	wrong := e.Run(t, "upgrade", "start", again, "--to", "4.20.3", "--seed-image", seedImage, "--backups", seedBackups, "--wait")
	require.Contains(t, wrong.Exits(t, 1).Stderr, "differs from version in spec")
}

func TestAServerKilledInMidPivotFinishesItAndItsSoakAndAnnouncesARollback(t *testing.T) {
	t.Parallel()
	webhook := newListener(t)
	webhook.down = false
	e := h.Start(t, h.Options{Flags: []string{"--notify-interval", "1s"}, Env: []string{"ZTPFLOW_NOTIFY_URL=" + webhook.URL}})
	offerSeed(t, e)
	const failing = "seed-failing"
	e.Hub.Apply(t, h.Namespace(failing))
	spokeFault(t, e, failing, "pivot", "upgrade-completion")
	e.Repo.Add(t, h.Site{Name: failing})
	site := faultySite(t, e, h.Site{Name: "seed-killed"}, "hold-stage", "reboot")
	e.Await(t, contract.Site(failing), contract.Ready)
	startSeeded(t, e, site, "--finalize-after", "1s").OK(t)
	e.Post(t, "/api/v1/upgrades/"+failing+"/start", seedRequest).Is(t, http.StatusOK)
	silent := awaitUpgrade(t, e, site, contract.UpgradePivoting, func(s contract.UpgradeStatus) bool { return s.Reason == contract.ReasonRebooting })
	require.False(t, silent.Stalled)
	require.True(t, importIsHeld(t, e, site))

	e.Kill()
	spokeFault(t, e, site, "hold-stage", "")
	e.Serve(t)
	awaitUpgrade(t, e, site, contract.UpgradeCompleted, upgradeSays("finalized: the cluster stays at "+seedVersion))
	pivoted := h.Decode[contract.UpgradeStatus](t, e.Get(t, "/api/v1/upgrades/"+site+"?run="+silent.ID).Is(t, http.StatusOK).Body)
	require.Equal(t, contract.UpgradeCompleted, pivoted.Phase)
	require.False(t, importIsHeld(t, e, site))
	awaitAgent(t, e, site, "prep started", "prep completed", "pivoted to "+seedVersion, "finalized")
	awaitSiteFree(t, e, site, seedVersion)
	require.Contains(t, webhook.await(t, "Failed upgrade/"+failing), "restore failure")
	require.Empty(t, webhook.lines("Failed upgrade/"+site))
}
