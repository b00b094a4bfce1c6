package hub_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

func TestAnEditThatCouldHarmALiveSiteIsHeldUntilAcceptedAndTheRestIsApplied(t *testing.T) {
	powered := edited(siteYAML, "online: false", "online: true, automatedCleaningMode: disabled")
	for name, c := range map[string]struct {
		from, to string
		at       contract.ObjectRef
		path     []string
	}{
		"cut off":        {"hubAcceptsClient: true", "hubAcceptsClient: false", theCluster, []string{"spec", "hubAcceptsClient"}},
		"field removed":  {"{hubAcceptsClient: true}", "{leaseDurationSeconds: 60}", theCluster, []string{"spec", "hubAcceptsClient"}},
		"powered off":    {"online: true", "online: false", theHost, []string{"spec", "online"}},
		"another BMC":    {"redfish://NAME/1", "redfish://new.NAME/1", theHost, []string{"spec", "bmc", "address"}},
		"wiped later":    {"Mode: disabled", "Mode: metadata", theHost, []string{"spec", "automatedCleaningMode"}},
		"given an image": {"online: true", "online: true, image: {url: x}", theHost, []string{"spec", "image"}},
		"rebooted":       {"role: master", `role: master, reboot.metal3.io/x: ""`, theHost, []string{"metadata", "annotations", "reboot.metal3.io/x"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, contract.KindSite)
			f.create(imageSetYAML)
			f.apply(powered)
			f.install()
			f.control(theHost, `status: {operationalStatus: detached}`)
			before, request := f.value(c.at, c.path...), f.request(edited(powered, c.from, c.to, "rack: a", "rack: b"))

			for range 2 {
				changes := f.run(request)
				require.Len(t, changes.Unaccepted, 1)
				require.Contains(t, changes.Held[0], f.named("`ztpflow site accept NAME --confirm NAME`"))
			}
			require.Empty(t, f.takeWrites(), "holding it again writes nothing")
			require.Equal(t, before, f.value(c.at, c.path...))
			require.Equal(t, "b", f.value(theCluster, "metadata", "labels", "rack"))

			f.accept(request)
			require.NotEqual(t, before, f.value(c.at, c.path...))
			require.Empty(t, f.run(request).Held)
		})
	}
}

func TestTheSameEditsOfASiteThatIsNotInstalledAreNotHeld(t *testing.T) {
	f := appliedSite(t)
	require.Empty(t, f.apply(edited(siteYAML, "hubAcceptsClient: true", "hubAcceptsClient: false")).Held)
	require.Equal(t, false, f.value(theCluster, "spec", "hubAcceptsClient"))
}

func TestAClusterInstanceEditThatHasTheOperatorDeleteOrInstallIsHeld(t *testing.T) {
	const instance = `apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: NAME, namespace: NAME}
spec: {baseDomain: a, nodes: [{hostName: node, bootMACAddress: "MAC:01", bmcAddress: "redfish://NAME/1"}]}`
	f := newFixture(t, contract.KindSite)
	f.serve(kube.ClusterInstance)
	f.apply(namespaceYAML, instance)
	f.create(installYAML)
	f.install()
	held := func(from, to string) []string {
		changes := f.apply(namespaceYAML, edited(instance, from, to))
		require.Equal(t, len(changes.Unaccepted) > 0, len(f.takeObjectWrites()) == 0)
		return changes.Unaccepted
	}
	const prune = "pruneManifests: [{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost}]"
	require.Contains(t, held("baseDomain: a", "baseDomain: a, "+prune)[0], "delete each BareMetalHost of the cluster")
	require.Contains(t, held("hostName: node", "hostName: node, "+prune)[0], "delete each BareMetalHost of node node")
	require.Contains(t, held("hostName: node", `hostName: node, extraAnnotations: {BareMetalHost: {reboot.metal3.io: ""}}`)[0], "power the machine off")
	require.Contains(t, held("//NAME", "//new.NAME")[0], "at another BMC")
	require.Empty(t, held("baseDomain: a", "baseDomain: b"))
	require.Contains(t, f.accept(f.request(namespaceYAML, edited(instance, "//NAME", "//new.NAME", "MAC:01", "MAC:02"))).Held[0], "is another machine")
	require.Empty(t, f.takeObjectWrites())
	f.remove(theHost)
	require.Contains(t, held("baseDomain: a", "baseDomain: c")[0], "again, which could wipe")

	f.accept(f.request(namespaceYAML, edited(instance, "baseDomain: a", "baseDomain: a, "+prune)))
	require.NotNil(t, f.value(kube.Ref(kube.ClusterInstance, "NAME", "NAME"), "spec", "pruneManifests"))
}

func TestNothingFromGitIsWrittenToOurOwnNamespace(t *testing.T) {
	f := newFixture(t, contract.KindResources)
	changes := f.apply(namespaceYAML, `{apiVersion: v1, kind: Namespace, metadata: {name: ztpflow}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: site.NAME, namespace: ztpflow}}`)
	require.Len(t, changes.Problems, 2)
	require.Equal(t, []string{"PATCH namespaces/NAME"}, f.takeObjectWrites())
}

func TestAClusterInstanceIsNotReinstalledOrShrunkByACommit(t *testing.T) {
	const instance = `apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: NAME, namespace: NAME}
spec: {nodes: [{hostName: node}, {hostName: worker}]}`
	f, at := newFixture(t, contract.KindSite), kube.Ref(kube.ClusterInstance, "NAME", "NAME")
	f.serve(kube.ClusterInstance)
	f.apply(namespaceYAML, instance)
	f.create(installYAML, workerYAML)
	f.install()

	held := strings.Join(f.apply(namespaceYAML, edited(instance, ", {hostName: worker}]", "], reinstall: {generation: two}")).Held, "\n")
	require.Contains(t, held, "spec.reinstall cannot change")
	require.Contains(t, held, "node worker is no longer in Git")
	require.Nil(t, f.value(at, "spec", "reinstall"))
	require.Len(t, f.value(at, "spec", "nodes"), 2)
}
