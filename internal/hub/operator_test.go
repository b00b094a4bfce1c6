package hub_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/sim"
	"github.com/ztpflow/ztpflow/internal/sim/apiserver"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	instanceYAML = `apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: site, namespace: NAME}
spec:
  clusterName: NAME
  baseDomain: example.com
  clusterImageSetNameRef: NAME
  pullSecretRef: {name: pull}
  serviceNetwork: [{cidr: 172.30.0.0/16}]
  extraLabels: {ManagedCluster: {rack: a}}
  templateRefs: [{name: ai-cluster-templates-v1, namespace: acm}]
  nodes:
  - {hostName: node, bootMACAddress: "MAC:01", bmcAddress: "redfish://NAME/1", bmcCredentialsName: {name: bmc},
     templateRefs: [{name: ai-node-templates-v1, namespace: acm}]}`
	workerNodeYAML = `
  - {hostName: worker, role: worker, bootMACAddress: "MAC:02", bmcAddress: "redfish://NAME/2", bmcCredentialsName: {name: bmc},
     templateRefs: [{name: ai-node-templates-v1, namespace: acm}]}`
	operatorYAML = `{apiVersion: v1, kind: Namespace, metadata: {name: acm}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: siteconfig-controller-manager, namespace: acm}, spec: {replicas: 1}}`
)

var (
	theInstance   = kube.Ref(kube.ClusterInstance, "NAME", "site")
	theWorkerHost = kube.Ref(kube.Host, "NAME", "worker")
	theOperator   = kube.Ref(kube.Deployment, "acm", kube.OperatorDeployment)
)

// operated is a site on a hub of its own kind: one that runs the sandbox's controllers.
type operated struct{ *fixture }

// startHubWithControllers returns the way to make a site there.
func startHubWithControllers(t *testing.T) func(*testing.T) operated {
	own, err := apiserver.Start(t.Context(), apiserver.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(own.Close)
	controllers, err := sim.Start(t.Context(), own.Config(), sim.Options{Step: 10 * time.Millisecond, Log: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = controllers.Close() })
	return func(t *testing.T) operated {
		f := &fixture{T: t, name: fmt.Sprint("unit-", fixtures.Add(1))}
		hub, err := kube.New(t.Context(), own.Config())
		require.NoError(t, err)
		f.hub, f.outsider = hub, hub
		f.owner = f.enrol(contract.Site(f.name))
		f.create(imageSetYAML)
		return operated{f}
	}
}

func (o operated) renderer() wire.Renderer {
	renderer, err := install.RendererOf(o.Context(), o.hub, o.owner.Unit, false)
	require.NoError(o, err)
	return renderer
}

func (o operated) commit(manifests string) apply.Request {
	request := o.request(namespaceYAML, secretsYAML, manifests)
	request.Renderer = o.renderer()
	return request
}

// push applies a ClusterInstance, waits for the operator to apply that, and returns what was held.
func (o operated) push(instance string) string {
	o.Helper()
	changes := o.run(o.commit(instance))
	require.Empty(o, changes.Waiting)
	o.await(func() bool {
		return o.value(theInstance, "status", "observedGeneration") == o.value(theInstance, "metadata", "generation")
	})
	return strings.Join(changes.Held, "\n")
}

func (o operated) installFrom(instance string) {
	o.Helper()
	require.Empty(o, o.push(instance))
	o.await(func() bool {
		record, _ := o.hub.Get(o.Context(), o.at(theInstance))
		seen := o.look(o.hub)
		return seen.Install.Stage == wire.StageAvailable && seen.Install.Joining == "" && record.Condition("Provisioned").IsTrue()
	})
	require.Empty(o, o.push(instance))
}

func (o operated) look(through kube.Reader, needs ...wire.Need) wire.Sighting {
	seen, err := watch.Observe(o.Context(), o.hub, through, wire.Watch{Unit: o.owner.Unit, Operator: true, Needs: needs})
	require.NoError(o, err)
	return seen
}

// awaitStatus goes by the cache, as the watcher does. With no text it waits until there is nothing to say.
func (o operated) awaitStatus(text string) {
	o.Helper()
	o.await(func() bool {
		said := o.look(o.hub.Cache).Unrendered
		return strings.Contains(said, o.named(text)) && (text != "" || said == "")
	})
}

func (o operated) rack() any { return o.value(theCluster, "metadata", "labels", "rack") }

func (o operated) removeAndWait(at contract.ObjectRef) {
	o.await(func() bool {
		record, err := o.hub.Get(o.Context(), o.at(at))
		if record != nil {
			_ = o.hub.DeleteIfUnchanged(o.Context(), record) // After a conflict it is tried again.
		}
		return record == nil && err == nil
	})
}

func (o operated) record(key string) string {
	text, _ := o.value(kube.Ref(kube.ConfigMap, "ztpsim", "NAME"), "data", key).(string)
	return text
}

func TestASiteThatTheSiteConfigOperatorRenders(t *testing.T) {
	newSite := startHubWithControllers(t)

	t.Run("is rendered by ztpflow where there is only the CRD, even if it was left waiting for the operator", func(t *testing.T) {
		o := newSite(t)
		o.apply(namespaceYAML, secretsYAML, instanceYAML)
		require.True(t, o.exists(theInstance))
		require.Equal(t, wire.RendererZtpflow, o.renderer())
		require.Empty(t, o.run(o.commit(installYAML)).Waiting)
		require.False(t, o.exists(theInstance))
		require.True(t, o.exists(theDeployment))

		o.create(operatorYAML)
		require.Equal(t, wire.RendererZtpflow, o.renderer(), "an operator that comes later does not get it")
	})

	t.Run("stays the operator's through an outage", func(t *testing.T) {
		o := newSite(t)
		o.installFrom(instanceYAML)
		o.awaitStatus("")
		o.control(theOperator, `spec: {replicas: 0}`)
		o.awaitStatus("is not running")
		require.Equal(t, wire.RendererOperator, o.renderer())
		relabelled := edited(instanceYAML, "rack: a", "rack: b")
		changes := o.run(o.commit(relabelled))
		require.Contains(t, changes.Waiting[0], "is not running")
		require.False(t, o.look(o.hub, changes.Needs...).NeedsChanged)
		require.Contains(t, o.obstaclesToReinstall(relabelled), "is not running")

		o.control(theOperator, `spec: {replicas: 1}`)
		o.await(func() bool { return o.look(o.hub.Cache, changes.Needs...).NeedsChanged })
		require.Empty(t, o.push(relabelled))
		require.Equal(t, "b", o.rack())
	})

	t.Run("is torn down after the operator was removed", func(t *testing.T) { teardownNamesAnOperatorThatIsGone(newSite(t)) })

	for name, scenario := range map[string]func(operated){
		"is detached before its hosts go, as the preview says": clusterIsDetachedBeforeHostsGo,
		"is torn down although the operator has paused itself": teardownOutlastsThePause,
		"is not Deprovisioned by forcing its ClusterInstance":  forcingTheInstanceOrphansNothing,
		"takes the rest of an edit that has frozen fields":     frozenFieldsHoldNothingElse,
		"says when the operator applies nothing, and recovers": refusedSpecShowsAndHeals,
		"is not pruned, rebooted or reinstalled by Git alone":  gitAloneOrdersNoHarm,
		"gets no host or ClusterDeployment again":              missingObjectsAreNotCreatedAgain,
		"is not powered off by an edit, if it is image-based":  imageBasedHostStaysOn,
		"gains a worker, and loses it only with remove-node":   workerComesAndGoes,
		"is installed although Git has a spec.reinstall":       spentReinstallIsLeftOut,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newSite(t))
		})
	}
}

func frozenFieldsHoldNothingElse(o operated) {
	o.installFrom(instanceYAML)
	o.create(edited(imageSetYAML, "name: NAME", "name: NAME-new"))
	edit := edited(instanceYAML, "Ref: NAME", "Ref: NAME-new", "example.com", "example.org", "//NAME", "//new.NAME", "rack: a", "rack: b")
	for range 2 {
		held := o.push(edit)
		for _, field := range []string{"spec.baseDomain", "bmcAddress of node node"} {
			require.Contains(o, held, field+" cannot change")
		}
		require.Equal(o, "b", o.rack())
		require.EqualValues(o, 2, o.value(theInstance, "metadata", "generation"))
	}
}

func refusedSpecShowsAndHeals(o operated) {
	o.installFrom(instanceYAML)
	o.create(edited(imageSetYAML, "name: NAME", "name: NAME-new"))
	o.control(theInstance, `spec: {clusterImageSetNameRef: NAME-new, extraLabels: {ManagedCluster: {rack: b}}}`)
	o.awaitStatus("ImageSetRef which is immutable")
	require.Equal(o, "a", o.rack())

	require.NotContains(o, o.push(edited(instanceYAML, "Ref: NAME", "Ref: NAME-new", "rack: a", "rack: b")), "cannot change")
	require.Equal(o, o.name, o.value(theInstance, "spec", "clusterImageSetNameRef"))
	require.Equal(o, "b", o.rack())
	o.awaitStatus("")
	o.control(theInstance, `metadata: {annotations: {`+kube.AnnotationInstancePaused+`: ""}}`)
	o.awaitStatus(kube.AnnotationInstancePaused)
}

func gitAloneOrdersNoHarm(o operated) {
	both := instanceYAML + workerNodeYAML
	o.installFrom(both)
	edit := edited(both, "rack: a", "rack: b",
		"role: worker,", "role: worker, pruneManifests: [{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost}],",
		"hostName: node,", `hostName: node, extraAnnotations: {BareMetalHost: {reboot.metal3.io: ""}},`,
		"  nodes:", "  reinstall: {generation: two, preservationMode: None}\n"+
			"  pruneManifests: [{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment}]\n  nodes:")
	deployment, held := o.value(theDeployment, "metadata", "uid"), o.push(edit)
	for _, harm := range []string{"BareMetalHost of node worker", "ClusterDeployment of the cluster", "power the machine off", "spec.reinstall"} {
		require.Contains(o, held, harm)
	}
	require.Equal(o, "b", o.rack())
	require.True(o, o.exists(theWorkerHost))
	require.Nil(o, o.value(theHost, "metadata", "annotations", "reboot.metal3.io"))

	o.accept(o.commit(edit))
	require.Contains(o, o.push(edit), "ClusterDeployment of the cluster")
	require.False(o, o.exists(theWorkerHost))
	require.Equal(o, deployment, o.value(theDeployment, "metadata", "uid"))

	require.Contains(o, o.push(both), "could wipe a running machine", "reverting the commit installs nothing")
	require.False(o, o.exists(theWorkerHost))
}

func missingObjectsAreNotCreatedAgain(o operated) {
	o.installFrom(instanceYAML)
	require.NoError(o, apply.MarkConfigured(o.Context(), o.hub, o.owner))
	require.Empty(o, o.push(instanceYAML))
	o.removeAndWait(theCluster)
	o.awaitStatus("ManagedCluster NAME, which the SiteConfig operator rendered, is not on the hub")
	require.Empty(o, o.push(edited(instanceYAML, "rack: a", "rack: b")))
	require.NotNil(o, o.value(theCluster, "metadata", "labels", kube.LabelDone), "TALM would enforce every policy again")

	o.removeAndWait(theHost)
	o.awaitStatus("BareMetalHost NAME/node, which the SiteConfig operator rendered, is not on the hub")
	require.Contains(o, o.push(edited(instanceYAML, "rack: a", "rack: c")), o.named("BareMetalHost NAME/node is not on the hub"))
	require.Equal(o, "c", o.rack())
	require.False(o, o.exists(theHost))

	o.removeAndWait(theDeployment)
	require.Contains(o, o.push(edited(instanceYAML, "rack: a", "rack: d")), o.named("ClusterDeployment NAME/NAME is not on the hub"))
	require.False(o, o.exists(theDeployment))
	require.Equal(o, "1", o.record("installs"))
}

func imageBasedHostStaysOn(o operated) {
	imageBased := edited(instanceYAML, "ai-", "ibi-")
	o.installFrom(imageBased)
	require.EqualValues(o, 1, o.value(theInstance, "metadata", "generation"), "nothing is written before there is an edit")
	require.Empty(o, o.push(edited(imageBased, "rack: a", "rack: b")))
	require.Equal(o, "b", o.rack())
	require.Equal(o, true, o.value(theHost, "spec", "online"))

	require.Contains(o, o.push(edited(imageBased, "{rack: a}", "{rack: b}, BareMetalHost: {rack: b}")), "would also power it off")
	require.Equal(o, true, o.value(theHost, "spec", "online"))
}

func workerComesAndGoes(o operated) {
	o.installFrom(instanceYAML)
	o.installFrom(instanceYAML + workerNodeYAML)
	require.Contains(o, o.push(instanceYAML), "remove-node")
	nodes := o.run(o.commit(instanceYAML)).Nodes
	require.Len(o, nodes, 1)
	require.Equal(o, "false", o.record("host.worker.wiped"))

	o.await(func() bool {
		waiting, err := teardown.RemoveNode(o.Context(), o.hub, wire.NodeRemoval{Owner: o.owner, Node: nodes[0]})
		return waiting == "" && err == nil
	})
	require.Equal(o, "true", o.record("host.worker.wiped"))
	require.Empty(o, o.push(instanceYAML))
	require.Len(o, o.value(theInstance, "spec", "nodes"), 1)
	o.awaitStatus("")
	require.Empty(o, o.push(instanceYAML+workerNodeYAML), "its machine is free again")
}

func (o operated) obstaclesToReinstall(manifests string) string {
	obstacles, err := apply.ObstaclesToReinstall(o.Context(), o.hub, o.commit(manifests))
	require.NoError(o, err)
	return strings.Join(obstacles, "\n")
}

func spentReinstallIsLeftOut(o operated) {
	asking := edited(instanceYAML, "  nodes:", "  reinstall: {generation: two, preservationMode: None}\n  nodes:")
	o.installFrom(asking)
	require.Empty(o, o.obstaclesToReinstall(asking))
	require.Contains(o, o.push(edited(asking, "two", "three")), "spec.reinstall cannot change")
	require.Nil(o, o.value(theInstance, "spec", "reinstall"))
}

func TestAReinstallIsCheckedAgainstTheHubAndWritesNothing(t *testing.T) {
	f := installedSite(t)
	obstacles := func(manifests string) string {
		f.takeWrites()
		found, err := apply.ObstaclesToReinstall(t.Context(), f.hub, f.request(manifests))
		require.NoError(t, err)
		require.Empty(t, f.takeWrites())
		return strings.Join(found, "\n")
	}
	require.Empty(t, obstacles(edited(siteYAML, "example.com", "example.org", "MAC:01", "MAC:02")), "a new object may differ in what is frozen")
	require.Contains(t, obstacles(edited(siteYAML, "imageSetRef: {name: NAME}", "imageSetRef: {name: absent}")), "ClusterImageSet absent does not exist")
	require.Contains(t, obstacles(edited(siteYAML, "rack: a", "rack: not a label")), "the hub refuses ManagedCluster")
	f.remove(theBMCSecret)
	require.Empty(t, obstacles(siteYAML), "Git brings the Secret back")
	require.Contains(t, obstacles(installYAML), "bmc does not exist")
}
