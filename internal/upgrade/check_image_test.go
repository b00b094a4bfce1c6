package upgrade

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	platformName = "openshift-adp/platform"
	aBackup      = "apiVersion: velero.io/v1\nkind: Backup\nmetadata: {name: b}\nspec: {includedNamespaces: [open-cluster-management-agent]}\n"
	aRestore     = "apiVersion: velero.io/v1\nkind: Restore\nmetadata: {name: r}\nspec: {backupName: b}\n"
	aPair        = aBackup + "---\n" + aRestore
)

// seedCase is a single node at 4.18.5 that is fit for a seed of 4.20.2.
type seedCase struct {
	ImageSnapshot
	request contract.UpgradeRequest
}

func newSeedCase(t *testing.T) *seedCase {
	c := &seedCase{request: contract.UpgradeRequest{
		To: "4.20.2", Seed: &contract.UpgradeSeed{Image: "registry.example.com/seed:4.20.2", Backups: []string{platformName}},
	}}
	require.NoError(t, json.Unmarshal([]byte(`{
		"ClusterVersion": {"status": {"desired": {"version": "4.18.5"}, "history": [{"version": "4.18.5", "state": "Completed"}],
			"conditions": [{"type": "Upgradeable", "status": "False"}, {"type": "RetrievedUpdates", "status": "False"}]}},
		"Pools": [{"status": {"machineCount": 1, "updatedMachineCount": 1, "conditions": [{"type": "Updated", "status": "True"}]}}],
		"Agent": {"spec": {"stage": "Idle"}, "status": {"conditions": [{"type": "Idle", "status": "True"}]}},
		"Hub": {"Imported": true, "Available": true}, "HasOADP": true
	}`), &c.ImageSnapshot))
	c.backUp(aPair)
	return c
}

func (c *seedCase) backUp(text string) {
	c.Hub.ConfigMaps = map[string]map[string]string{platformName: {"a.yaml": text}}
}

func (c *seedCase) extra(kind string) {
	c.request.Seed.ExtraManifests = []string{"a/extra"}
	c.Site.ConfigMaps = map[string]map[string]string{"a/extra": {"b.yaml": "{apiVersion: operators.coreos.com/v1, kind: " + kind + "}"}}
}

func (c *seedCase) policy(enforced, hasWave bool, target string) {
	c.Hub.Policies = []SitePolicy{{Name: "ztp.sriov", Enforced: enforced, HasWave: hasWave, Targets: []string{target}}}
}

func (c *seedCase) obstacles() string {
	return strings.Join(Obstacles(ReadImageBased(c.ImageSnapshot, wire.Query{Request: c.request, Checks: true}).Report.Findings), "\n")
}

func TestASeedNeedsNoGraphAndMayJumpTwoMinors(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*seedCase){
		"as it is":                func(*seedCase) {},
		"saved on Windows":        func(c *seedCase) { c.backUp("\ufeff" + strings.ReplaceAll(aPair, "\n", "\r\n")) },
		"content on the site":     func(c *seedCase) { c.Site.ConfigMaps, c.Hub.ConfigMaps = c.Hub.ConfigMaps, nil },
		"a catalog as an extra":   func(c *seedCase) { c.extra("CatalogSource") },
		"not imported":            func(c *seedCase) { c.Hub.Imported, c.request.Seed.Backups = false, nil },
		"an informing policy":     func(c *seedCase) { c.policy(false, true, "4.20") },
		"another version's label": func(c *seedCase) { c.policy(true, true, "4.2") },
		"an override":             func(c *seedCase) { c.request.Seed.Backups, c.request.Override = nil, []string{"klusterlet"} },
	} {
		c := newSeedCase(t)
		change(c)
		require.Empty(t, c.obstacles(), name)
	}
}

func TestPreflightFindsWhatPrepWouldFailOnAndWhatThePivotWouldLose(t *testing.T) {
	t.Parallel()
	narrowed := strings.Replace(aPair, "{name: b}", "{name: b, annotations: {lca.openshift.io/apply-label: v1/secrets/shop/key}}", 1)
	for want, change := range map[string]func(*seedCase){
		"lifecycle-agent: the cluster does not serve":    func(c *seedCase) { c.Agent = nil },
		"lifecycle-agent: the Lifecycle Agent has not":   func(c *seedCase) { c.Agent = &ImageBasedUpgrade{} },
		"single-node: the cluster has 2 nodes":           func(c *seedCase) { c.Pools = append(c.Pools, c.Pools...) },
		"jump: 4.21.0 is more than 2 minors":             func(c *seedCase) { c.request.To = "4.21.0" },
		"downgrade: ":                                    func(c *seedCase) { c.request.To = "4.18.4" },
		"pools: ":                                        func(c *seedCase) { c.Pools[0].Spec.Paused = true },
		"content: the site has no ConfigMap":             func(c *seedCase) { c.Hub.ConfigMaps = nil },
		"the site has no such namespace":                 func(c *seedCase) { c.NoNamespace = []string{platformName} },
		"content: openshift-adp/platform/a.yaml:":        func(c *seedCase) { c.backUp("a: [") },
		"a.yaml:1: the document has no apiVersion":       func(c *seedCase) { c.backUp("a: b") },
		"the Backup b has no Restore":                    func(c *seedCase) { c.backUp(aBackup) },
		"the Restore r names none":                       func(c *seedCase) { c.backUp(aRestore) },
		"install OADP":                                   func(c *seedCase) { c.HasOADP = false },
		"b.yaml:1: a MachineConfig cannot":               func(c *seedCase) { c.extra("MachineConfig") },
		"a Subscription cannot":                          func(c *seedCase) { c.extra("Subscription") },
		"no pull secret a/b":                             func(c *seedCase) { c.request.Seed.PullSecret = "a/b" },
		"has no key .dockerconfigjson":                   func(c *seedCase) { c.request.Seed.PullSecret, c.Hub.PullSecret = "a/b", new("") },
		"have 0 manifests for 4.20.2":                    func(c *seedCase) { c.request.Seed.Annotations = map[string]string{countAnnotation: "2"} },
		"klusterlet: no Backup":                          func(c *seedCase) { c.request.Seed.Backups = nil },
		"klusterlet: no Backup holds":                    func(c *seedCase) { c.backUp(strings.Replace(aPair, klusterletNamespace, "shop", 1)) },
		"klusterlet: no Backup holds the":                func(c *seedCase) { c.backUp(narrowed) },
		"enforced-manifests: policy ztp.sriov is enforc": func(c *seedCase) { c.policy(true, true, "4.20") },
		"enforced-manifests: policy ztp.sriov has no":    func(c *seedCase) { c.policy(false, false, "4.20.2") },
	} {
		c := newSeedCase(t)
		change(c)
		require.Contains(t, c.obstacles(), want)
	}
}

func TestAFailureOnTheNewSystemIsShownWhileItsRollbackIsAwaited(t *testing.T) {
	t.Parallel()
	failing := wire.Lifecycle{State: wire.LifecycleUpgradeFailed, Message: "a Restore failed", Pivoted: true, RollsBack: true}
	progress := Deadlines{}.Pivoting(wire.Reading{Lifecycle: failing}, true)
	require.Empty(t, progress.Outcome)
	require.Contains(t, progress.Waits[0].Message, "a Restore failed")
	failing.Pivoted = false
	require.Equal(t, contract.UpgradeRolledBack, Deadlines{}.Pivoting(wire.Reading{Lifecycle: failing}, true).Outcome)
}
