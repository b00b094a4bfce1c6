package hub_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	importedYAML = `{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: NAME}, spec: {hubAcceptsClient: true}}
---
{apiVersion: v1, kind: Secret, metadata: {name: auto-import-secret, namespace: NAME}, stringData: {token: t}}`
	joined = `status: {conditions: [{type: ManagedClusterJoined, status: "True"}, {type: ManagedClusterConditionAvailable, status: "True"}]}`
)

// asResources applies a running cluster as an earlier release did, and returns the owner of the site that it becomes.
func asResources(t *testing.T) (f *fixture, site wire.Owner) {
	f = newFixture(t, contract.KindResources)
	require.Empty(t, f.apply(imageSetYAML, siteYAML).Waiting)
	f.install()
	f.awaitCached(theHost, theCluster, theDeployment)
	return f, f.enrol(contract.Site(f.name))
}

func (f *fixture) asSite(site wire.Owner) apply.Request {
	request := f.request(siteYAML)
	request.Owner, request.Formerly = site, f.owner.Unit
	request.Keeps = func(string, contract.UnitID, contract.ObjectRef) bool { return false }
	return request
}

func (f *fixture) ofTheSite(at contract.ObjectRef) bool { return at.ObjectKind != kube.ImageSet }

func (f *fixture) verdict(shape wire.Shape) wire.Install {
	verdict, _, err := install.Read(f.Context(), f.hub, f.name, shape)
	require.NoError(f, err)
	return verdict
}

func TestASiteTakesItsClusterOverFromResourcesByItsMarksAlone(t *testing.T) {
	t.Parallel()
	for _, resourcesFirst := range []bool{true, false} {
		f, site := asResources(t)
		before := map[contract.ObjectRef][]any{}
		state := func(at contract.ObjectRef) []any {
			return []any{f.value(at, "metadata", "uid"), f.value(at, "metadata", "generation"), f.value(at, "spec"), f.value(at, "data")}
		}
		for _, object := range f.objects(siteYAML) {
			before[object.Ref()] = state(object.Ref())
		}
		rest := f.request(imageSetYAML)
		rest.SiteDefines = f.ofTheSite
		if resourcesFirst {
			changes := f.run(rest)
			require.Empty(t, changes.Held)
			require.Empty(t, changes.DroppedID, "there is nothing to prune")
		}

		changes := f.run(f.asSite(site))
		require.Empty(t, slices.Concat(changes.Held, changes.Waiting))
		require.True(t, changes.Inherited)
		require.Equal(t, len(before), changes.Count().Configured)
		for at, was := range before {
			require.Equal(t, was, state(at), at)
			require.Equal(t, site.Unit.String(), f.value(at, "metadata", "annotations", kube.KeyUnit))
		}
		require.NotContains(t, f.value(theCluster, "metadata", "labels"), kube.LabelDone)
		require.True(t, f.run(f.asSite(site)).Inherited)
		require.Empty(t, f.takeWrites())

		require.Empty(t, f.run(rest).Held)
		former, err := store.ReadLedger(t.Context(), f.hub, f.owner.Unit)
		require.NoError(t, err)
		require.Empty(t, slices.Concat(former.Machines, former.LeftRunning), "a reinstall of the site would be held")
	}
}

func TestResourcesDeleteNothingThatASiteHasYetToTake(t *testing.T) {
	t.Parallel()
	f, _ := asResources(t)
	rest := f.request(imageSetYAML)
	rest.Prune = f.run(rest).DroppedID
	require.NotEmpty(t, rest.Prune)
	rest.SiteDefines = f.ofTheSite
	require.Zero(t, f.run(rest).Count().Deleted, "an earlier confirmation no longer counts")

	preview, err := teardown.Preview(t.Context(), f.hub, f.owner.Unit, contract.ModeDelete, f.ofTheSite)
	require.NoError(t, err)
	require.Equal(t, []contract.ObjectRef{f.at(kube.Ref(kube.ImageSet, "", "NAME"))}, preview.Delete)
	f.writeTombstone(contract.ModeDelete)
	going := teardown.New(f.hub, f.owner)
	going.Spared = f.ofTheSite
	f.takeWrites()
	state, err := going.Advance(t.Context())
	require.NoError(t, err)
	require.Equal(t, contract.Deprovisioned, state.Phase)
	require.Equal(t, []string{"DELETE clusterimagesets/NAME"}, f.takeObjectWrites())
}

func TestAClusterOfPausedOrDeprovisionedResourcesWaitsToBeAccepted(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*fixture){
		"paused":   func(f *fixture) { require.NoError(t, install.SetPaused(t.Context(), f.hub, f.owner, true)) },
		"released": func(f *fixture) { f.writeTombstone(contract.ModeRelease); f.advance() },
	} {
		f, site := asResources(t)
		stop(f)
		version := f.value(theCluster, "metadata", "resourceVersion")
		changes := f.run(f.asSite(site))
		require.True(t, changes.Withheld, name)
		require.Contains(t, changes.Waiting[0], "ztpflow site accept")
		require.Equal(t, version, f.value(theCluster, "metadata", "resourceVersion"))

		require.True(t, f.accept(f.asSite(site)).Inherited, name)
		require.False(t, f.run(f.asSite(site)).Withheld, name)
	}
}

func TestAClusterDeploymentThatWasCopiedFromAHubIsNotInstalledUnasked(t *testing.T) {
	t.Parallel()
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	copied := edited(siteYAML, "installed: false", "installed: true")
	require.Contains(t, f.apply(copied).Unaccepted[0], "spec.installed")
	require.False(t, f.exists(theHost) || f.exists(theDeployment))
	require.Empty(t, f.accept(f.request(copied)).Waiting)
	require.Empty(t, f.apply(copied).Waiting)
}

func TestAnImportedSiteIsNeverInstalled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, contract.KindSite)
	changes := f.apply(importedYAML)
	require.Equal(t, wire.ShapeImported, changes.Shape)
	require.True(t, f.exists(theCluster), "the hub makes the namespace for it")
	f.create(namespaceYAML)
	require.Empty(t, f.apply(importedYAML).Waiting)
	require.False(t, f.verdict(changes.Shape).Installed())
	require.Contains(t, f.verdict(changes.Shape).Message, "to be imported")

	secret := kube.Ref(kube.Secret, "NAME", "auto-import-secret")
	f.control(theCluster, joined)
	f.remove(secret)
	require.Equal(t, wire.StageAvailable, f.verdict(changes.Shape).Stage)
	require.Empty(t, f.apply(importedYAML).Held)
	require.False(t, f.exists(secret), "the hub has used it up")
	require.Contains(t, f.apply(edited(importedYAML, "Client: true", "Client: false")).Unaccepted[0], "cut the cluster off")

	obstacles, err := apply.ObstaclesToReinstall(t.Context(), f.hub, f.request(importedYAML))
	require.NoError(t, err)
	require.Contains(t, obstacles[0], "imported site")
	f.create(imageSetYAML)
	require.NotEmpty(t, f.apply(siteYAML).Held)
	require.False(t, f.exists(theHost) || f.exists(theDeployment))
}

func TestASiteWithNoManagedClusterEndsWithItsInstall(t *testing.T) {
	t.Parallel()
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	request := f.request(siteYAML)
	request.Objects = slices.Delete(request.Objects, 1, 2)
	shape := f.run(request).Shape
	require.False(t, f.exists(theCluster) || f.verdict(shape).Installed())

	f.control(theDeployment, `spec: {installed: true, clusterMetadata: {clusterID: a, infraID: b, adminKubeconfigSecretRef: {name: admin}}}`)
	require.Equal(t, wire.StageUnimported, f.verdict(shape).Stage)
	require.Equal(t, wire.StageImporting, f.verdict(wire.ShapeWhole).Stage, "one that Git defines is awaited")
	require.Empty(t, f.apply(siteYAML).Held)
	require.Equal(t, wire.StageImporting, f.verdict(shape).Stage)
}

func TestAnAcceleratedInstallWaitsOnlyForATALMThatRuns(t *testing.T) {
	t.Parallel()
	manifests := kube.Ref(kube.ConfigMap, "NAME", "NAME-aztp")
	labelled := edited(siteYAML, "rack: a", "accelerated-ztp: full")
	accelerated := edited(labelled, "sshPublicKey:", "manifestsConfigMapRefs: [{name: NAME-aztp}], sshPublicKey:")
	run := func(f *fixture, site string, talm bool) *apply.ChangeSet {
		request := f.request(site)
		request.RunsTALM = func(context.Context) (bool, error) { return talm, nil }
		return f.run(request)
	}
	start := func(site string, talm bool) (*fixture, *apply.ChangeSet) {
		f := newFixture(t, contract.KindSite)
		f.create(imageSetYAML)
		return f, run(f, site, talm)
	}

	f, changes := start(accelerated, true)
	require.True(t, strings.HasSuffix(changes.AwaitsTALM, "-aztp") && f.exists(theCluster) && !f.exists(manifests))
	require.Contains(t, changes.Needs, wire.Need{Object: f.at(manifests)})
	f.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME-aztp, namespace: NAME}}`)
	changes = run(f, accelerated, true)
	require.Empty(t, changes.AwaitsTALM)
	require.False(t, changes.Unaccelerated)

	f, changes = start(accelerated, false)
	require.True(t, changes.Unaccelerated && f.exists(manifests))
	require.True(t, run(f, accelerated, true).Unaccelerated, "a TALM that comes later changes nothing")
	require.Empty(t, f.takeWrites())

	f, changes = start(labelled, true)
	require.True(t, changes.Unaccelerated && changes.AwaitsTALM == "" && !f.exists(manifests), "the install names no such ConfigMap")
}
