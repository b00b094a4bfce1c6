package sim_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

func installEndsInAnAvailableCluster(s site) {
	s.install()
	s.await(kinds.AgentClusterInstall, "SITE", state, "adding-hosts")
	s.await(kinds.ClusterDeployment, "SITE", "status.conditions.Provisioned.status", "True")
	s.await(kinds.ManagedCluster, "SITE", "spec.taints", "")
	s.awaitPart(kinds.BareMetalHost, "node1", "metadata.annotations", "baremetalhost.metal3.io/paused")
	s.awaitEvents(`install started.*install completed.*imported`)
	s.await(kinds.ManagedCluster, "SITE", "metadata.labels.vendor", "OpenShift")

	mc := s.get(kinds.ManagedCluster, "SITE")
	assert.JSONEq(s, s.expand(`{"site": "SITE", "name": "SITE", "cloud": "Other", "vendor": "OpenShift", "openshiftVersion": "4.18.5",
		"openshiftVersion-major": "4", "openshiftVersion-major-minor": "4.18", "clusterID": "`+mc.text("status.clusterClaims.0.value")+`",
		"cluster.open-cluster-management.io/clusterset": "default"}`), mc.text("metadata.labels"))
	assert.Contains(s, mc.text("metadata.managedFields"), `"manager":"controller","operation":"Update"`)
	assert.Equal(s, "true", s.get(kinds.ClusterDeployment, "SITE").text("spec.installed"))
	assert.Equal(s, "detached", s.get(kinds.BareMetalHost, "node1").text("status.operationalStatus"))
	assert.Equal(s, "1", s.record("installs"))

	spoke := s.awaitSpoke()
	assert.Equal(s, "4.18.5", spoke.get(clusterVersion, "version").text("status.desired.version"))
	spoke.patch(clusterVersion, "version", `spec: {desiredUpdate: {version: 4.18.6}}`)
	s.await(kinds.ManagedCluster, "SITE", "metadata.labels.openshiftVersion", "4.18.6")
}

func threeNodesNeedThreeHosts(s site) {
	s.apply(imageSet, pullSecret, bmcSecret, manifests, deployment(kinds.AgentClusterInstall), agentInstall(3), infraEnv, cluster, host(1), host(2))
	s.until(func(t *assert.CollectT) { assert.Len(t, s.list(kinds.Agent, "agent-install.openshift.io/bmh"), 2) })
	s.stays(kinds.AgentClusterInstall, "SITE", state, "insufficient")
	s.apply(host(3))
	s.awaitInstalled()
}

func missingPrerequisitesStallAndHeal(s site) {
	const synced = "status.conditions.SpecSynced.message"
	s.apply(agentInstall(1), infraEnv, cluster, host(1))
	s.stays(kinds.AgentClusterInstall, "SITE", "status", "")
	s.apply(deployment(kinds.AgentClusterInstall))
	s.awaitPart(kinds.AgentClusterInstall, "SITE", synced, "failed to find secret pull")
	assert.Equal(s, "Unknown", s.get(kinds.AgentClusterInstall, "SITE").text("status.conditions.Completed.status"))
	s.apply(`{kind: Secret, metadata: {name: pull}}`)
	s.awaitPart(kinds.AgentClusterInstall, "SITE", synced, "secret pull did not contain key .dockerconfigjson")
	s.apply(pullSecret)
	s.awaitPart(kinds.AgentClusterInstall, "SITE", synced, "ClusterImageSet SITE not found")
	s.apply(imageSet)
	s.awaitPart(kinds.BareMetalHost, "node1", "status.errorMessage", "BMC CredentialsName secret doesn't exist")
	s.apply(bmcSecret)
	s.stays(kinds.AgentClusterInstall, "SITE", state, "ready")
	s.awaitPart(kinds.AgentClusterInstall, "SITE", synced, `configmaps "SITE" not found`)
	s.apply(manifests)
	s.awaitInstalled()
}

func holdsStopAtEachStage(s site) {
	s.fault("hold", "ready")
	s.declare()
	s.stays(kinds.AgentClusterInstall, "SITE", state, "ready")
	s.fault("hold", "42%")
	s.stays(kinds.AgentClusterInstall, "SITE", "status.progress.totalPercentage", "42")
	early := s.get(kinds.Secret, "SITE-admin-kubeconfig").text("data.kubeconfig")
	assert.NotEmpty(s, early)
	s.fault("hold", "finalizing")
	s.stays(kinds.AgentClusterInstall, "SITE", state, "finalizing")
	s.fault("hold", "import")
	s.await(kinds.ClusterDeployment, "SITE", "spec.installed", "true")
	s.stays(kinds.ManagedCluster, "SITE", available, "")
	assert.NotEqual(s, early, s.get(kinds.Secret, "SITE-admin-kubeconfig").text("data.kubeconfig"))
	s.fault("hold", "")
	s.awaitInstalled()
}

func installFails(s site) {
	s.declare(`sandbox.ztpflow.io/install: error`)
	s.stays(kinds.AgentClusterInstall, "SITE", "status.conditions.Failed.status", "True")
	s.await(kinds.ClusterDeployment, "SITE", "status.conditions.Provisioned.reason", "ProvisionStopped")
	s.apply(host(1))
	s.awaitInstalled()
	assert.Equal(s, "2", s.record("installs"))
}

func installIsCancelled(s site) {
	s.fault("install", "cancelled")
	s.declare()
	s.stays(kinds.AgentClusterInstall, "SITE", "status.conditions.Stopped.reason", "InstallationCancelled")
	assert.Equal(s, "False", s.get(kinds.AgentClusterInstall, "SITE").text("status.conditions.Failed.status"))
}

func hostNeverBoots(s site) {
	s.fault("install", "never-boots")
	s.declare()
	s.await(kinds.BareMetalHost, "node1", hostState, "provisioned")
	s.stays(kinds.AgentClusterInstall, "SITE", state, "insufficient")
	assert.Empty(s, s.list(kinds.Agent, ""))
	s.fault("install", "")
	s.awaitInstalled()
}

func bmcFaultsShowOnlyOnTheHost(s site) {
	s.fault("bmc", "unreachable")
	s.declare()
	s.awaitPart(kinds.BareMetalHost, "node1", "status.errorMessage", "no route to host")
	s.fault("bmc", "wrong-password")
	s.awaitPart(kinds.BareMetalHost, "node1", "status.errorMessage", "401")
	s.apply(strings.Replace(bmcSecret, "right", "wrong", 1))
	s.stays(kinds.AgentClusterInstall, "SITE", state, "insufficient")
	s.fault("bmc", "")
	s.stays(kinds.BareMetalHost, "node1", "status.errorType", "registration error")
	s.apply(bmcSecret)
	s.awaitInstalled()
	assert.Empty(s, s.get(kinds.BareMetalHost, "node1").text("status.errorType"))
}

func installedSiteRefusesChanges(s site) {
	s.install(managed)
	for _, change := range []struct {
		kind                 kinds.Kind
		name, patch, refusal string
	}{
		{kinds.ClusterDeployment, "SITE", `spec: {installed: false}`, "spec.installed: Invalid value: false: cannot make uninstalled once installed"},
		{kinds.ClusterDeployment, "SITE", `spec: {clusterMetadata: null}`, "installed cluster must have cluster metadata"},
		{kinds.ClusterDeployment, "SITE", `spec: {clusterMetadata: {infraID: other}}`, "field is immutable"},
		{kinds.ClusterDeployment, "SITE", `spec: {baseDomain: example.org}`, "ClusterDeployment.Spec which is immutable except for"},
		{kinds.AgentClusterInstall, "SITE", `spec: {imageSetRef: {name: other}}`, "AgentClusterInstall.ImageSetRef which is immutable"},
		{kinds.AgentClusterInstall, "SITE", `spec: {sshPublicKey: other}`, "immutable after install started"},
		{kinds.InfraEnv, "SITE", `spec: {clusterRef: {name: other}}`, "Spec.ClusterRef which is immutable"},
		{kinds.InfraEnv, "SITE", `spec: {cpuArchitecture: aarch64}`, "Spec.CpuArchitecture which is immutable"},
		{kinds.BareMetalHost, "node1", `spec: {bootMACAddress: "02:00:00:00:00:09"}`, "bootMACAddress can not be changed"},
		{kinds.BareMetalHost, "node1", `spec: {bmc: {address: "redfish://192.0.2.9"}}`, "BMC address can not be changed"},
	} {
		assert.ErrorContains(s, s.tryPatch(change.kind, change.name, change.patch), change.refusal)
	}
	s.patch(kinds.AgentClusterInstall, "SITE", `spec: {holdInstallation: false, provisionRequirements: {workerAgents: 1}}`)
	s.patch(kinds.ClusterDeployment, "SITE", `{metadata: {annotations: {hive.openshift.io/protected-delete: "true"}}, spec: {preserveOnDelete: true}}`)
	client, name := s.locate(kinds.ClusterDeployment, "SITE")
	err := client.Delete(s.Context(), name, metav1.DeleteOptions{})
	require.ErrorContains(s, err, "cannot delete while annotation is present")
	assert.True(s, apierrors.IsInvalid(err))
}

func offlineSpokeLosesItsLease(s site) {
	s.install()
	spoke := s.awaitSpoke()
	s.fault("spoke", "offline")
	s.await(kinds.ManagedCluster, "SITE", available, "Unknown")
	s.awaitPart(kinds.ManagedCluster, "SITE", "spec.taints", "cluster.open-cluster-management.io/unreachable")
	assert.Error(s, spoke.tryPatch(clusterVersion, "version", `{}`))
	s.fault("spoke", "")
	s.await(kinds.ManagedCluster, "SITE", "spec.taints", "")
	s.awaitSpoke()

	s.fault("spoke", "offline")
	s.deleteAndWait(kinds.ManagedCluster, "SITE")
	s.awaitEvents(`^force-detached`)
}

func imageInstallTimesOutAndStillSucceeds(s site) {
	s.fault("install", "timeout")
	s.apply(pullSecret, bmcSecret, deployment(kinds.ImageClusterInstall), imageInstall, factoryHost, cluster)
	s.awaitPart(kinds.ImageClusterInstall, "SITE", "status.conditions.RequirementsMet.message", "ClusterImageSet SITE not found")
	s.apply(imageSet)
	s.stays(kinds.ImageClusterInstall, "SITE", "status.conditions.Failed.reason", "ClusterInstallationTimedOut")
	assert.Equal(s, "False", s.get(kinds.ImageClusterInstall, "SITE").text("status.conditions.Stopped.status"))
	assert.ErrorContains(s, s.tryPatch(kinds.ImageClusterInstall, "SITE", `spec: {hostname: other}`), "when the configImage is ready")
	s.fault("install", "")
	s.awaitInstalled()
	s.awaitSpoke()

	s.fault("stuck-finalizer", "ImageClusterInstall")
	s.deleteAndWait(kinds.ClusterDeployment, "SITE")
	s.stays(kinds.ImageClusterInstall, "SITE", "metadata.finalizers.0", "imageclusterinstall.extensions.hive.openshift.io/deprovision")
	s.fault("stuck-finalizer", "")
	s.awaitGone(kinds.ImageClusterInstall, "SITE")
}

func hostInAnotherNamespaceInstalls(s site) {
	s.apply(`{kind: Namespace, metadata: {name: SITE-hosts}}`, imageSet, pullSecret, manifests, deployment(kinds.AgentClusterInstall), agentInstall(1), cluster)
	for _, manifest := range []string{pullSecret, bmcSecret, infraEnv, host(1)} {
		s.apply(strings.Replace(manifest, "metadata: {", "metadata: {namespace: SITE-hosts, ", 1))
	}
	s.awaitInstalled()
}
