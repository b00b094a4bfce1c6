package sim_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

const (
	noImport    = "import.open-cluster-management.io/disable-auto-import"
	hostPause   = "baremetalhost.metal3.io/paused"
	hivePause   = "hive.openshift.io/reconcile-pause"
	agentWork   = "SITE-klusterlet"
	importState = "status.conditions.ManagedClusterImportSucceeded.reason"
	appliedAt   = "status.conditions.Applied.observedGeneration"
)

// hubs is a test's hold on one site, on the hub that installs it and on another.
type hubs struct{ north, south site }

func TestSeveralHubs(t *testing.T) {
	north, south := filepath.Join(t.TempDir(), "north"), filepath.Join(t.TempDir(), "south")
	run(t, south, "up", "--kubeconfig-out", north, "--kubeconfig-out", south)
	both := hubs{connect(t, north), connect(t, south)}
	const uid = "metadata.uid"
	assert.NotEqual(t, both.north.get(kinds.Namespace, "kube-system").text(uid), both.south.get(kinds.Namespace, "kube-system").text(uid))
	for _, scenario := range []func(hubs){
		assistedSiteMovesAndCarriesOn, secondHubInstallsOverASiteThatItDoesNotKnow, pausedDeploymentHoldsTheInstallAndItsFinalizer,
		imageInstallWaitsForItsStatusOnlyWithTheRestoreLabel, switchNeedsRouteTokenAndApproval, disabledImportFreezesTheKlusterlet,
		lostHubIsLeftAfterTheTimeout, importTakesTheClusterAndDetachRemovesItsKlusterlet, worksThatTheNewHubLacksAreEvicted,
	} {
		t.Run(nameOf(reflect.ValueOf(scenario)), func(t *testing.T) {
			t.Parallel()
			h, name := both, "s"+strings.ToLower(rand.Text()[:8])
			for _, s := range []*site{&h.north, &h.south} {
				s.TB, s.name = t, name
				s.apply(`{kind: Namespace, metadata: {name: SITE}}`)
			}
			scenario(h)
		})
	}
}

// own gives a site a machine that no other scenario has.
func own(manifest string) string {
	return strings.NewReplacer(`bootMACAddress: "02:00:00:00:00:01",`, "", "192.0.2.1", "SITE.example").Replace(manifest)
}

func (s site) declareOwn(hostAnnotations ...string) {
	s.apply(imageSet, pullSecret, bmcSecret, manifests, deployment(kinds.AgentClusterInstall), agentInstall(1), infraEnv,
		own(host(1, hostAnnotations...)))
}

func (s site) installOwn(hostAnnotations ...string) {
	s.declareOwn(hostAnnotations...)
	s.apply(cluster)
	s.awaitInstalled()
}

func (s site) annotate(kind kinds.Kind, name, annotation, value string) {
	s.patch(kind, name, fmt.Sprintf(`metadata: {annotations: {%s: %s}}`, annotation, value))
}

func (s site) accept(accepted bool) {
	s.patch(kinds.ManagedCluster, "SITE", fmt.Sprintf(`spec: {hubAcceptsClient: %t}`, accepted))
}

// copy creates one of north's objects on south, with no status.
func (h hubs) copy(kind kinds.Kind, name string, labels ...string) {
	o := &unstructured.Unstructured{Object: h.north.get(kind, name)}
	for _, field := range []string{"uid", "resourceVersion", "ownerReferences", "finalizers", "managedFields"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	for _, label := range labels {
		o.SetLabels(map[string]string{label: "yes"})
	}
	client, _ := h.south.locate(kind, name)
	_, err := client.Create(h.south.Context(), o, metav1.CreateOptions{})
	require.NoError(h.south, err)
}

// expect gives south a ManagedCluster that it does not import, and returns that one's bootstrap kubeconfig in base64.
func (h hubs) expect() string {
	s := h.south
	s.apply(`{kind: ManagedCluster, metadata: {name: SITE, labels: {site: SITE}, annotations: {` + noImport + `: ""}},
		spec: {hubAcceptsClient: true}}`)
	s.await(kinds.Secret, "SITE-import", "metadata.name", "SITE-import")
	text, err := base64.StdEncoding.DecodeString(s.get(kinds.Secret, "SITE-import").text("data.import.yaml"))
	require.NoError(s, err)
	return regexp.MustCompile(`kubeconfig: (\S+)`).FindStringSubmatch(string(text))[1]
}

// offer names a kubeconfig in the site's KlusterletConfig.
func (s site) offer(kubeconfig string) {
	s.apply(`{kind: Secret, metadata: {namespace: multicluster-engine, name: SITE}, data: {kubeconfig: `+kubeconfig+`}}`,
		`{kind: KlusterletConfig, metadata: {name: SITE}, spec: {multipleHubsConfig: {genBootstrapKubeConfigStrategy: IncludeCurrentHub,
		bootstrapKubeConfigs: {type: LocalSecrets, localSecretsConfig: {hubConnectionTimeoutSeconds: 180, kubeConfigSecrets: [{name: SITE}]}}}}}`)
	s.annotate(kinds.ManagedCluster, "SITE", "agent.open-cluster-management.io/klusterlet-config", "SITE")
}

func (s site) deliver(kubeconfig string) {
	s.offer(kubeconfig)
	s.awaitPart(kinds.ManifestWork, agentWork, "spec.workload", kubeconfig)
	s.awaitApplied()
}

func (s site) awaitApplied() {
	s.await(kinds.ManifestWork, agentWork, appliedAt, s.get(kinds.ManifestWork, agentWork).text("metadata.generation"))
}

func (h hubs) switchOver() {
	h.north.deliver(h.expect())
	h.north.accept(false)
	h.south.awaitInstalled()
}

func (s site) awaitRecord(key, want string) {
	s.await(kinds.ConfigMap, "ztpsim/SITE", "data."+key, want)
}

func assistedSiteMovesAndCarriesOn(h hubs) {
	north, south := h.north, h.south
	placed := []string{policies, policy("base", configMap("one"), ""), rule, binding("site", byRule, onPolicy, "")}
	north.apply(placed...)
	north.installOwn()
	north.enforceOnce()
	north.awaitPart(kinds.BareMetalHost, "node1", "metadata.annotations", hostPause)
	agent := north.list(kinds.Agent, "")[0].GetName()

	south.apply(append(placed, imageSet, pullSecret, bmcSecret, manifests)...)
	h.copy(kinds.Secret, "SITE-admin-kubeconfig")
	for _, kind := range []kinds.Kind{kinds.ClusterDeployment, kinds.AgentClusterInstall, kinds.InfraEnv} {
		h.copy(kind, "SITE")
	}
	h.copy(kinds.BareMetalHost, "node1")
	south.await(kinds.AgentClusterInstall, "SITE", state, "adding-hosts")
	south.stays(kinds.BareMetalHost, "node1", "status.operationalStatus", "detached")
	assert.Empty(south, south.list(kinds.Agent, ""), "the machine has not booted an image")
	h.copy(kinds.Agent, agent)
	south.await(kinds.Agent, agent, "status.progress.currentStage", "Done")

	north.deliver(h.expect())
	south.stays(kinds.ManagedCluster, "SITE", importState, "ManagedClusterWaitForImporting")
	north.fault("switch", "hold")
	north.accept(false)
	north.await(kinds.ManagedCluster, "SITE", available, "Unknown")
	south.stays(kinds.ManagedCluster, "SITE", available, "")
	north.fault("switch", "")
	south.awaitInstalled()
	south.awaitApplied()
	south.await(kinds.Policy, south.replica(), verdict, "Compliant")

	south.awaitSpoke().patch(clusterVersion, "version", `spec: {desiredUpdate: {version: 4.18.6}}`)
	north.apply(policy("base", configMap("two"), ""))
	south.await(kinds.ManagedCluster, "SITE", "metadata.labels.openshiftVersion", "4.18.6")
	north.stays(kinds.Policy, north.replica(), verdict, "Compliant")
	assert.NotEqual(north, "4.18.6", north.get(kinds.ManagedCluster, "SITE").text("metadata.labels.openshiftVersion"))

	north.deleteAndWait(kinds.ManagedCluster, "SITE")
	south.awaitEvents(`switched to hub 2.*force-detached`)
	south.stays(kinds.ManagedCluster, "SITE", available, "True")
	assert.Equal(south, 1, strings.Count(south.record("events"), "enforced"))
	for key, want := range map[string]string{
		"installs": "1", "host.node1.poweredOff": "false", "host.node1.installedOverBy": "", "host.node1.liveOnTwoHubs": "",
	} {
		assert.Equal(south, want, south.record(key), key)
	}
	north.deleteAndWait(kinds.Agent, agent)
	south.awaitRecord("host.node1.nodeRemoved", "true")
}

func secondHubInstallsOverASiteThatItDoesNotKnow(h hubs) {
	h.north.installOwn(managed)
	h.south.installOwn(managed)
	h.north.await(kinds.ManagedCluster, "SITE", available, "Unknown")
	for _, s := range []site{h.north, h.south} {
		s.awaitRecord("installs", "2")
		s.awaitRecord("host.node1.installedOverBy", "SITE")
		s.awaitRecord("host.node1.liveOnTwoHubs", "true")
	}
}

func pausedDeploymentHoldsTheInstallAndItsFinalizer(h hubs) {
	s := h.south
	s.apply(deployment(kinds.AgentClusterInstall))
	s.awaitPart(kinds.ClusterDeployment, "SITE", "metadata.finalizers", "hive.openshift.io/deprovision")
	s.annotate(kinds.ClusterDeployment, "SITE", hivePause, `"true"`)
	s.declareOwn()
	s.stays(kinds.AgentClusterInstall, "SITE", state, "ready")
	s.delete(kinds.ClusterDeployment, "SITE")
	s.stays(kinds.ClusterDeployment, "SITE", "metadata.finalizers", `["hive.openshift.io/deprovision"]`)
	s.annotate(kinds.ClusterDeployment, "SITE", hivePause, "null")
	s.awaitGone(kinds.ClusterDeployment, "SITE")
}

func imageInstallWaitsForItsStatusOnlyWithTheRestoreLabel(h hubs) {
	north, south := h.north, h.south
	north.apply(imageSet, pullSecret, bmcSecret, deployment(kinds.ImageClusterInstall), imageInstall, own(factoryHost), cluster)
	north.awaitInstalled()
	north.annotate(kinds.BareMetalHost, "node1", hostPause, `""`)

	south.apply(imageSet, pullSecret, bmcSecret, own(factoryHost))
	north.awaitRecord("host.node1.poweredOff", "true")
	h.copy(kinds.ClusterDeployment, "SITE")
	h.copy(kinds.ImageClusterInstall, "SITE", "velero.io/restore-name")
	south.stays(kinds.ImageClusterInstall, "SITE", "status", "")
	assert.Equal(south, "1", south.record("installs"))
	south.patch(kinds.ImageClusterInstall, "SITE", `metadata: {labels: null}`)
	north.awaitRecord("installs", "2")
	assert.Empty(north, north.record("host.node1.liveOnTwoHubs"))
}

func switchNeedsRouteTokenAndApproval(h hubs) {
	north, south := h.north, h.south
	north.installOwn()
	failsAndReturns := func() {
		north.accept(false)
		north.await(kinds.ManagedCluster, "SITE", available, "Unknown")
		south.stays(kinds.ManagedCluster, "SITE", available, "")
		north.accept(true)
		north.awaitInstalled()
	}
	north.deliver(h.expect())
	north.fault("switch", "no-route")
	failsAndReturns()
	north.fault("switch", "")

	south.annotate(kinds.Namespace, "SITE", "open-cluster-management.io/retain-namespace", `""`)
	south.deleteAndWait(kinds.ManagedCluster, "SITE")
	south.awaitGone(kinds.Secret, "SITE-import")
	h.expect()
	failsAndReturns()

	other := h
	other.south.name += "-other"
	north.deliver(other.expect())
	north.accept(false)
	north.await(kinds.ManagedCluster, "SITE", available, "Unknown")
	south.stays(kinds.ManagedCluster, "SITE", available, "")
	north.accept(true)
	north.stays(kinds.ManagedCluster, "SITE", available, "Unknown")
}

func disabledImportFreezesTheKlusterlet(h hubs) {
	north, kubeconfig := h.north, h.expect()
	north.installOwn()
	north.annotate(kinds.ManagedCluster, "SITE", noImport, `""`)
	north.offer(kubeconfig)
	north.await(kinds.ManifestWork, agentWork, "spec.manifestConfigs.0.updateStrategy.type", "ReadOnly")
	north.awaitApplied()
	north.stays(kinds.ManifestWork, agentWork, "spec.workload.manifests.0.metadata.name", "bootstrap-hub-kubeconfig")

	applied := north.get(kinds.ManifestWork, agentWork).text(appliedAt)
	north.fault("switch", "undelivered")
	north.annotate(kinds.ManagedCluster, "SITE", noImport, "null")
	north.awaitPart(kinds.ManifestWork, agentWork, "spec.workload", kubeconfig)
	north.stays(kinds.ManifestWork, agentWork, appliedAt, applied)
	north.accept(false)
	north.await(kinds.ManagedCluster, "SITE", available, "Unknown")
	h.south.stays(kinds.ManagedCluster, "SITE", available, "")
}

func lostHubIsLeftAfterTheTimeout(h hubs) {
	h.north.installOwn()
	h.north.deliver(h.expect())
	h.north.fault("route", "lost")
	h.south.awaitInstalled()
}

func importTakesTheClusterAndDetachRemovesItsKlusterlet(h hubs) {
	north, south := h.north, h.south
	north.installOwn()
	h.copy(kinds.ClusterDeployment, "SITE")
	south.apply(cluster)
	south.await(kinds.ManagedCluster, "SITE", importState, "ManagedClusterImportFailed")
	h.copy(kinds.Secret, "SITE-admin-kubeconfig")
	south.awaitInstalled()
	south.awaitApplied()
	north.await(kinds.ManagedCluster, "SITE", available, "Unknown")

	north.annotate(kinds.ManagedCluster, "SITE", "import.open-cluster-management.io/immediate-import", `""`)
	north.awaitInstalled()
	north.deliver(h.expect())
	south.await(kinds.ManagedCluster, "SITE", available, "Unknown")
	north.deleteAndWait(kinds.ManagedCluster, "SITE")
	north.awaitEvents(`^detached`)
	south.stays(kinds.ManagedCluster, "SITE", available, "Unknown")
	north.apply(cluster)
	north.awaitInstalled()
}

func worksThatTheNewHubLacksAreEvicted(h hubs) {
	h.north.installOwn()
	spoke := h.north.awaitSpoke()
	h.north.apply(workOf("old", "", "left", "taken"))
	h.north.await(kinds.ManifestWork, "old", "status.conditions.Applied.status", "True")
	h.south.apply(workOf("new", "", "taken"))
	h.switchOver()
	h.south.awaitEvents(`evicted old`)
	assert.Nil(spoke, spoke.get(serviceAccount, "default/left"))
	spoke.await(serviceAccount, "default/taken", "metadata.name", "taken")
}
