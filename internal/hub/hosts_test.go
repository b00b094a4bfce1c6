package hub_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	provisioned = `status: {operationalStatus: OK, provisioning: {state: provisioned}}`
	detached    = `status: {operationalStatus: detached}`
)

func (f *fixture) hostAnnotation(key string) any {
	return f.value(theHost, "metadata", "annotations", key)
}

func (f *fixture) confirmWipe(wipe bool) *store.Ledger {
	request := f.tombstone(contract.ModeDelete, f.owner.Incarnation)
	request.Confirmation.Wipe = wipe
	ledger, err := store.WriteTombstone(f.Context(), f.outsider, request)
	require.NoError(f, err)
	return ledger
}

func TestNothingOfAClusterGoesUntilMetal3HasDetachedItsHosts(t *testing.T) {
	for _, mode := range []contract.Mode{contract.ModeDelete, contract.ModeReinstall} {
		f := installedSite(t)
		f.control(theHost, provisioned)
		f.control(theHost, `metadata: {annotations: {`+kube.AnnotationRemoveNode+`: "", `+kube.AnnotationKeepManaging+`: ""}}`)
		f.writeTombstone(mode)
		require.Empty(t, f.tearDown())
		require.Contains(t, f.advance().Message, "waiting for metal3 to detach")
		require.NotNil(t, f.hostAnnotation(kube.AnnotationDetached))
		require.Nil(t, f.hostAnnotation(kube.AnnotationRemoveNode))
		require.Nil(t, f.hostAnnotation(kube.AnnotationKeepManaging))

		f.control(theHost, detached)
		require.Contains(t, f.tearDown(), "DELETE baremetalhosts/node")
	}
}

func TestAProtectedClusterDeploymentStopsATeardownBeforeItsFirstDelete(t *testing.T) {
	f := installedSite(t)
	f.control(theDeployment, `metadata: {annotations: {hive.openshift.io/protected-delete: "true"}}`)
	preview, err := teardown.Preview(t.Context(), f.hub, f.owner.Unit, contract.ModeDelete, nil)
	require.NoError(t, err)
	require.Contains(t, preview.Notes[0], "protected-delete")
	f.writeTombstone(contract.ModeDelete)
	require.Empty(t, f.tearDown())
	require.Contains(t, f.advance().Message, "protected-delete")

	f.control(theDeployment, `metadata: {annotations: {hive.openshift.io/protected-delete: "false"}}`)
	require.Contains(t, f.tearDown(), "DELETE clusterdeployments/NAME")
}

func TestAWipeCanBeCalledOffUntilItsHostsAreDeleted(t *testing.T) {
	start := func() *fixture {
		f := installedSite(t)
		f.control(theHost, provisioned)
		f.control(theHost, detached)
		f.control(theHost, `metadata: {finalizers: [baremetalhost.metal3.io], annotations: {`+kube.AnnotationDetached+`: x}}`)
		f.control(theNamespace, `metadata: {annotations: {`+kube.AnnotationRetainNamespace+`: ""}}`)
		f.confirmWipe(true)
		for range 2 {
			require.Empty(t, f.tearDown())
		}
		require.Nil(t, f.hostAnnotation(kube.AnnotationDetached))
		require.Equal(t, "metadata", f.value(theHost, "spec", "automatedCleaningMode"))
		f.control(theHost, provisioned)
		return f
	}

	f := start()
	require.False(t, f.confirmWipe(false).Tombstone.Wipe)
	require.Empty(t, f.tearDown())
	require.NotNil(t, f.hostAnnotation(kube.AnnotationDetached))
	require.False(t, f.confirmWipe(true).Tombstone.Wipe, "it cannot be asked for again")

	f = start()
	require.Contains(t, f.tearDown(), "DELETE baremetalhosts/node")
	require.True(t, f.confirmWipe(false).Tombstone.Wipe)
	f.control(theHost, `metadata: {finalizers: []}`)
	require.Contains(t, f.advance().Message, "wipe and power off node")
	require.Empty(t, f.confirmWipe(true).LeftRunning)
}

func TestAPreviewSaysWhatBecomesOfEachMachine(t *testing.T) {
	f := installedSite(t)
	for state, want := range map[string][2]contract.Fate{
		"provisioned":            {contract.FateUntouched, contract.FateWiped},
		"externally provisioned": {contract.FateUntouched, contract.FateUntouched},
		"registering":            {contract.FateUntouched, contract.FateUntouched},
		"inspecting":             {contract.FatePoweredOff, contract.FatePoweredOff},
		"provisioning":           {contract.FateWiped, contract.FateWiped},
	} {
		f.control(theHost, `status: {provisioning: {state: `+state+`}}`)
		preview, err := teardown.Preview(t.Context(), f.hub, f.owner.Unit, contract.ModeDelete, nil)
		require.NoError(t, err)
		require.Equal(t, []contract.MachinePreview{{Host: f.at(theHost), Fate: want[0], FateWithWipe: want[1]}}, preview.Machines, state)
	}
}

func TestAProvisionedWorkerIsDeletedOnlyOnceItsDeletionWouldWaitForTheDrain(t *testing.T) {
	f := installedSite(t)
	f.control(theHost, provisioned)
	removal := wire.NodeRemoval{Owner: f.owner, Node: wire.Node{Name: "node", UID: f.value(theHost, "metadata", "uid").(string), Worker: true}}
	remove := func() {
		_, err := teardown.RemoveNode(t.Context(), f.hub, removal)
		require.NoError(t, err)
	}
	remove()
	remove()
	require.True(t, f.exists(theHost), "the installer has not seen the mark")
	f.control(theHost, `metadata: {annotations: {`+kube.AnnotationDetached+`: '{"deleteAction":"delay"}'}}`)
	remove()
	require.True(t, f.exists(theHost), "metal3 has not seen the delay")
	f.control(theHost, detached)
	remove()
	require.False(t, f.exists(theHost))
}

func TestAPrunedHostIsDetachedFirst(t *testing.T) {
	f := newFixture(t, contract.KindResources)
	const spare = `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: node, namespace: NAME}, spec: {online: true}}`
	f.apply(namespaceYAML, spare)
	f.control(theHost, provisioned)
	f.awaitCached(theHost)
	request := f.request(namespaceYAML)
	request.Prune = f.run(request).DroppedID
	require.NotEmpty(t, request.Prune)

	wasDetached := make(chan bool, 1)
	f.beforeWrite = func(write string) {
		switch write {
		case "PATCH baremetalhosts/node":
			f.control(theHost, detached)
		case "DELETE baremetalhosts/node":
			wasDetached <- f.hostAnnotation(kube.AnnotationDetached) != nil
		}
	}
	f.run(request)
	require.False(t, f.exists(theHost))
	require.True(t, <-wasDetached)
}
