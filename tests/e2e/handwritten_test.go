package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

const handWrittenInstall = `apiVersion: hive.openshift.io/v1
kind: ClusterDeployment
metadata: {name: SITE, namespace: SITE}
spec:
  baseDomain: example.com
  clusterName: SITE
  clusterInstallRef: {group: extensions.hive.openshift.io, version: v1beta1, kind: AgentClusterInstall, name: install}
  platform: {agentBareMetal: {agentSelector: {matchLabels: {cluster-name: SITE}}}}
  pullSecretRef: {name: pull-secret}
---
apiVersion: extensions.hive.openshift.io/v1beta1
kind: AgentClusterInstall
metadata: {name: install, namespace: SITE}
spec:
  clusterDeploymentRef: {name: SITE}
  imageSetRef: {name: ` + h.DefaultImageSet + `}
  manifestsConfigMapRefs: [{name: SITE-aztp}]
  networking: {clusterNetwork: [{cidr: 10.128.0.0/14, hostPrefix: 23}], serviceNetwork: [172.30.0.0/16]}
  provisionRequirements: {controlPlaneAgents: 1}
---
apiVersion: agent-install.openshift.io/v1beta1
kind: InfraEnv
metadata: {name: discovery, namespace: SITE}
spec: {clusterRef: {name: SITE, namespace: SITE}, pullSecretRef: {name: pull-secret}}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: node, namespace: SITE, labels: {infraenvs.agent-install.openshift.io: discovery}}
spec:
  online: true
  automatedCleaningMode: disabled
  bootMACAddress: "MAC"
  bmc: {address: "redfish-virtualmedia://bmc.SITE.example.com/redfish/v1/Systems/1", credentialsName: bmc-secret}
`

// writtenByHand returns a site's folder. Its install asks for accelerated ZTP.
func writtenByHand(site h.Site, installed, imported bool) h.Plain {
	parts := []string{site.Objects()}
	if installed {
		parts = append(parts, strings.NewReplacer("SITE", site.Name, `"MAC"`, `"`+site.Hosts()[0].MAC+`"`).Replace(handWrittenInstall))
	}
	if imported {
		parts = append(parts, `apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {name: `+site.Name+`, labels: {site: `+site.Name+`, accelerated-ztp: full}}
spec: {hubAcceptsClient: true}
`)
	}
	return h.Plain{Folder: site.Name, YAML: h.Documents(parts...)}
}

func TestHandWrittenClusterIsInstalledAndGetsItsWavesOnceImported(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "hand-written"}
	set := h.Set{Name: "hand", Site: site.Name, Policies: []h.Policy{{Name: "a", Wave: 10}, {Name: "b", Wave: 2}}}
	e.Repo.Land(t, set, writtenByHand(site, true, false))
	e.Await(t, site.ID(), contract.Ready, h.Says("not imported", "not accelerated"))

	e.Repo.Land(t, writtenByHand(site, true, true))
	e.Await(t, site.ID(), contract.Ready, h.Says("configured and available", "not accelerated"))
	e.Hub.AwaitEnforced(t, site.Name, set.Replica("b"), set.Replica("a"))
	require.Equal(t, "1", e.Hub.Record(t, site.Name, "installs"))

	e.Deprovision(t, site.ID())
	e.Await(t, site.ID(), contract.Deprovisioned)
	requireGone(t, e, site)
}

func TestImportedClusterGetsPoliciesAndUpgradesAndNoInstall(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "imported", NoSecrets: true}
	set := h.Set{Name: "import", Site: site.Name, Policies: []h.Policy{{Name: "a", Wave: 1}}}
	e.Repo.Land(t, set, writtenByHand(site, false, true))
	e.Await(t, site.ID(), contract.Installing, h.Says("to be imported"))

	e.Hub.Apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: auto-import-secret, namespace: imported}}")
	e.Await(t, site.ID(), contract.Ready)
	e.Hub.AwaitEnforced(t, site.Name, set.Replica("a"))
	require.Contains(t, e.Run(t, "site", "reinstall", site.Name, "--confirm", site.Name).Output(), "imported site")
	e.Run(t, "upgrade", "start", site.Name, "--to", "4.18.5", "--wait").OK(t)
	require.Empty(t, e.Hub.List(t, "ClusterDeployment", site.Name))
}
