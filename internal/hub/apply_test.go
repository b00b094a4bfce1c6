package hub_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestASiteIsAppliedInWavesAfterItsNamespaceAndSecrets(t *testing.T) {
	require.Equal(t, []string{
		"PATCH namespaces/NAME", "PATCH secrets/pull", "PATCH secrets/bmc", "PUT configmaps/site.NAME", "PATCH clusterdeployments/NAME",
		"PATCH agentclusterinstalls/NAME", "PATCH infraenvs/NAME", "PATCH managedclusters/NAME", "PATCH baremetalhosts/node",
	}, appliedSite(t).takeWrites())
}

func TestAnUnchangedSiteWritesNothing(t *testing.T) {
	for _, f := range []*fixture{appliedSite(t), installedSite(t)} {
		changes := f.apply(siteYAML)
		require.Empty(t, f.takeWrites())
		require.Equal(t, contract.ChangeCount{Unchanged: 8}, changes.Count())
		require.Empty(t, changes.Held)
	}
}

func TestAnUpdateLeavesWhatTheHubsControllersWrote(t *testing.T) {
	f := installedSite(t)
	f.apply(edited(siteYAML, "metadata: {name: NAME, namespace: NAME}", "metadata: {name: NAME, namespace: NAME, labels: {new: one}}",
		"rack: a", "rack: b", `sync-wave: "3"`, `sync-wave: "4"`))
	require.Len(t, f.takeWrites(), 4)
	require.Equal(t, true, f.value(theDeployment, "spec", "installed"))
	require.Equal(t, true, f.value(theHost, "spec", "online"), "a live host is not powered off")
	require.Subset(t, f.value(theCluster, "metadata", "labels"), map[string]any{"rack": "b", "cloud": "BareMetal", "vendor": "OpenShift", "name": f.name})
}

func TestAutoDetectStaysUntilTheHubHasReplacedIt(t *testing.T) {
	f := appliedSite(t)
	f.apply(edited(siteYAML, "rack: a", "rack: b"))
	require.Equal(t, "auto-detect", f.value(theCluster, "metadata", "labels", "cloud"))

	f.beforeWrite = func(string) { f.control(theCluster, `metadata: {labels: {cloud: BareMetal}}`) }
	f.apply(edited(siteYAML, "rack: a", "rack: c"))
	require.Subset(t, f.value(theCluster, "metadata", "labels"), map[string]any{"rack": "c", "cloud": "BareMetal"})
}

func TestAFieldThatLeavesGitLeavesTheHubAndOneThatDriftedComesBack(t *testing.T) {
	f := appliedSite(t)
	f.control(theInstall, `spec: {sshPublicKey: other}`)
	f.apply(edited(siteYAML, ", rack: a", "", "password: hunter2", "password: hunter2, extra: x"))
	require.Nil(t, f.value(theCluster, "metadata", "labels", "rack"))
	require.Equal(t, "key1", f.value(theInstall, "spec", "sshPublicKey"))
	f.apply(siteYAML)
	require.Len(t, f.value(theBMCSecret, "data"), 2)
}

func TestAChangeThatTheHubWouldRefuseIsHeldAndTheRestApplied(t *testing.T) {
	for field, change := range map[string][2]string{
		"spec.imageSetRef":    {"imageSetRef: {name: NAME}", "imageSetRef: {name: newer}"},
		"spec.sshPublicKey":   {"sshPublicKey: key1, ", ""},
		"spec.proxy":          {", noProxy: b", ""},
		"spec.apiVIP":         {"networking: null", "apiVIP: 192.0.2.9"},
		"spec.baseDomain":     {"example.com", "example.org"},
		"spec.clusterRef":     {"clusterRef: {name: NAME}", "clusterRef: {name: other}"},
		"spec.bootMACAddress": {"MAC:01", "MAC:02"},
		"spec.bmc.address":    {"NAME/1", "NAME/2"},
	} {
		t.Run(field, func(t *testing.T) {
			t.Parallel()
			f := installedSite(t)
			revision := edited(siteYAML, change[0], change[1], "tier: one", "tier: two")
			for range 2 {
				changes := f.apply(revision)
				require.Len(t, changes.Held, 1)
				require.Contains(t, changes.Held[0], field+" cannot change")
			}
			require.Empty(t, f.takeWrites(), "holding a change back again writes nothing")
			require.Equal(t, "two", f.value(theInstall, "metadata", "labels", "tier"))
			require.Empty(t, f.apply(siteYAML).Held)
		})
	}
}

func TestAnInstallWaitsByNameForEachPrerequisite(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	sealed := `{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: pull, namespace: NAME}}`
	changes := f.apply(namespaceYAML, installYAML, sealed, `{apiVersion: v1, kind: Secret, metadata: {name: bmc, namespace: NAME}, stringData: {username: root}}`)
	require.ElementsMatch(t, []string{
		"the hub does not serve the API SealedSecret (bitnami.com/v1alpha1)", f.named("Secret NAME/pull does not exist"),
		f.named("Secret NAME/bmc has no key password"), f.named("ClusterImageSet NAME does not exist"),
	}, changes.Waiting)
	require.False(t, f.exists(theDeployment))

	watched := wire.Watch{Unit: f.owner.Unit, Needs: changes.Needs}
	needsChanged := func(through kube.Reader) bool {
		seen, err := watch.Observe(t.Context(), f.hub, through, watched)
		require.NoError(t, err)
		return seen.NeedsChanged
	}
	require.False(t, needsChanged(f.hub))
	require.False(t, needsChanged(f.hub.Cache))
	arrived := make(chan struct{}, 100)
	f.hub.Cache.OnChange(func(c kube.Change) {
		if c.Object == kube.Ref(kube.ImageSet, "", f.name) {
			arrived <- struct{}{}
		}
	})
	f.create(imageSetYAML)
	<-arrived
	require.True(t, needsChanged(f.hub.Cache))
}

func TestAnInstalledSiteNeedsNothingAndIsNeverInstalledAgain(t *testing.T) {
	f := installedSite(t)
	f.remove(kube.Ref(kube.ImageSet, "", "NAME"))
	f.remove(theHost)
	changes := f.apply(siteYAML, workerYAML)
	require.Empty(t, changes.Waiting)
	require.Equal(t, []string{"PATCH nmstateconfigs/worker", "PATCH baremetalhosts/worker"}, f.takeObjectWrites())
	require.Contains(t, changes.Held[0], "could wipe a running machine")

	f.remove(theDeployment)
	request := f.request(siteYAML, workerYAML)
	request.WasInstalled = true
	f.run(request)
	require.Empty(t, f.takeWrites())
}

func TestATombstoneStopsAnApplyInMidCourse(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	f.beforeWrite = func(request string) {
		if request == "PATCH secrets/bmc" {
			f.writeTombstone(contract.ModeDelete)
		}
	}
	_, err := apply.Run(t.Context(), f.hub, f.request(siteYAML))
	require.ErrorIs(t, err, store.ErrFenced)
	require.Equal(t, []string{"PATCH namespaces/NAME", "PATCH secrets/pull", "PATCH secrets/bmc"}, f.takeObjectWrites())
	ledger, err := store.Tombstoned(t.Context(), f.hub, f.owner)
	require.NoError(t, err)
	require.Empty(t, ledger.Machines)
}

func TestAnUpdateCannotCreateWhatWasDeletedMeanwhile(t *testing.T) {
	f := appliedSite(t)
	f.beforeWrite = func(string) {
		f.beforeWrite = nil
		f.writeTombstone(contract.ModeDelete)
		f.remove(theCluster)
	}
	_, err := apply.Run(t.Context(), f.hub, f.request(edited(siteYAML, "rack: a", "rack: b")))
	require.Error(t, err)
	require.False(t, f.exists(theCluster))
}

func TestNothingIsAppliedIntoATombstonedSitesNamespace(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	f.writeTombstone(contract.ModeDelete)
	f.owner = f.enrol(contract.Resources("fleet", f.name))
	require.Len(t, f.apply(namespaceYAML, secretsYAML).Held, 3)
	require.False(t, f.exists(theNamespace))
}

func TestAnObjectPassesToAnotherUnitOnlyOnceTheFirstLetsGo(t *testing.T) {
	f := appliedSite(t)
	f.owner = f.enrol(contract.Resources("fleet", f.name))
	require.Empty(t, f.apply(secretsYAML).Held, "the same definition twice is no conflict")
	request := f.request(edited(secretsYAML, "hunter2", "hunter3"))
	require.Contains(t, f.run(request).Held[0], "belongs to site/"+f.name)
	require.Empty(t, f.takeObjectWrites())

	request.Keeps = func(string, contract.UnitID, contract.ObjectRef) bool { return false }
	f.run(request)
	require.Equal(t, f.owner.Unit.String(), f.value(theBMCSecret, "metadata", "annotations", kube.KeyUnit))
}

func TestWhatAnotherToolOwnsIsNeverAppliedOver(t *testing.T) {
	for mark, writes := range map[string][]string{
		`annotations: {argocd.argoproj.io/tracking-id: "clusters:/Secret:x"}`:  nil,
		`labels: {app.kubernetes.io/instance: clusters}`:                       nil,
		`labels: {kustomize.toolkit.fluxcd.io/name: clusters}`:                 nil,
		`labels: {siteconfig.open-cluster-management.io/owned-by: clusters_b}`: {"PATCH secrets/pull"},
	} {
		f := newFixture(t, contract.KindSite)
		f.create(edited(namespaceYAML, "name: NAME", "name: NAME, labels: {app.kubernetes.io/instance: secrets}"),
			`{apiVersion: v1, kind: Secret, metadata: {name: bmc, namespace: NAME, `+mark+`}}`)
		changes := f.apply(namespaceYAML, secretsYAML)
		require.Equal(t, writes, f.takeWrites())
		if writes == nil {
			require.Contains(t, changes.TrackedBy, "clusters")
			require.Contains(t, changes.Waiting[0], "ztpflow site adopt "+f.name)
		} else {
			require.Contains(t, changes.Held[0], "only the SiteConfig operator")
		}
	}
}

func TestARefusalNamesTheFileAndNeverQuotesASecret(t *testing.T) {
	f := newSet(t)
	changes := f.apply(`{apiVersion: v1, kind: Secret, metadata: {name: bmc, namespace: NAME}, data: {password: [hunter2]}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: homeless}}`, policyYAML("fine", ""))
	require.Len(t, changes.Waiting, 1)
	require.Contains(t, changes.Waiting[0], "unit.yaml:1: the hub refuses Secret")
	require.NotContains(t, changes.Waiting[0], "hunter2")
	require.Equal(t, []string{"unit.yaml:2: ConfigMap homeless has no metadata.namespace; give it one"}, changes.Held)
	require.True(t, f.exists(thePolicy("fine")), "one refused object holds up no other")
}

func TestADryRunStoresNothing(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	request := f.request(siteYAML, imageSetYAML)
	request.DryRun = true
	changes := f.run(request)
	require.Empty(t, changes.Waiting)
	require.Equal(t, contract.ChangeCount{Created: 9}, changes.Count())
	require.Empty(t, f.takeWrites())
}

func TestTALMCountsOnlyWhileItsControllerRuns(t *testing.T) {
	f := newSet(t)
	runs := func() bool {
		found, err := policy.RunsTALM(t.Context(), f.hub)
		require.NoError(t, err)
		return found
	}
	require.False(t, runs(), "a CRD is left behind by an uninstall")
	f.create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: cluster-group-upgrades-controller-manager-v2, namespace: NAME}, spec: {replicas: 1}}`)
	require.True(t, runs())
	f.control(kube.Ref(kube.Deployment, "NAME", "cluster-group-upgrades-controller-manager-v2"), `spec: {replicas: 0}`)
	require.False(t, runs())
}

func TestAnAPIThatGoesIsMissingAndNotEmpty(t *testing.T) {
	f := newSet(t)
	widget := kube.NewKind(f.name+".example.com/v1", "Widget")
	missing := func(through kube.Reader) func() bool {
		return func() bool {
			_, getErr := through.Get(t.Context(), kube.Ref(widget, f.name, "one"))
			_, listErr := through.List(t.Context(), widget, f.name)
			return kube.IsMissingAPI(getErr) && kube.IsMissingAPI(listErr)
		}
	}
	for range 2 {
		f.await(missing(f.hub))
		f.await(missing(f.hub.Cache))
		definition := f.serve(widget)
		f.await(func() bool { return f.hub.Cache.Served(t.Context(), widget) == nil })
		require.False(t, missing(f.hub)())
		crds, err := f.outsider.Resource(t.Context(), definition.ObjectKind, "")
		require.NoError(t, err)
		require.NoError(t, crds.Delete(t.Context(), definition.Name, metav1.DeleteOptions{}))
		f.await(func() bool { return !f.exists(definition) })
	}
}

func TestRenamingASiteOrANodeNeverInstallsOverItsMachine(t *testing.T) {
	old := newFixture(t, contract.KindSite)
	old.create(imageSetYAML)
	manifests := edited(siteYAML, "MAC:01", "00:00:5e:00:53:77", "NAME/1", "192.0.2.77", "role: master", "role: worker")
	old.apply(manifests)
	old.control(theDeployment, `spec: {installed: true, clusterMetadata: {clusterID: a, infraID: b, adminKubeconfigSecretRef: {name: admin}}}`)
	blocked := func(f *fixture, request apply.Request) {
		f.await(func() bool {
			host, _ := f.hub.Cache.Get(t.Context(), old.at(theHost))
			return host != nil
		})
		require.Contains(t, f.run(request).Waiting[0], old.named("would wipe the machine of BareMetalHost NAME/node"))
		require.NotContains(t, strings.Join(f.takeWrites(), " "), "baremetalhosts")
	}
	blocked(old, old.request(edited(manifests, "name: node", "name: renamed")))

	renamed := newFixture(t, contract.KindSite)
	request := renamed.request(manifests, imageSetYAML)
	request.InGit = func(contract.UnitID) bool { return false }
	blocked(renamed, request)
}

func TestAClusterInstanceIsNotCreatedAgainForAClusterThatWasInstalled(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	f.serve(kube.ClusterInstance)
	request := f.request(namespaceYAML, `{apiVersion: siteconfig.open-cluster-management.io/v1alpha1, kind: ClusterInstance, metadata: {name: NAME, namespace: NAME}}`)
	request.WasInstalled = true
	require.Contains(t, f.run(request).Held[0], "could wipe a running machine")
}
