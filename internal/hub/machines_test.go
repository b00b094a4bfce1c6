package hub_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// onMachineOf returns the manifests of a site with the other's BMC, written in another way.
func onMachineOf(other *fixture) string {
	return edited(siteYAML, "redfish://NAME/1", "idrac-virtualmedia+https://"+other.name+":443/1/")
}

// newcomer returns a site whose cache shows the other as it is now.
func newcomer(other *fixture) *fixture {
	f := newFixture(other.T, contract.KindSite)
	f.create(imageSetYAML)
	f.awaitCached(other.at(theHost))
	return f
}

// forgetMachines makes the ledger one of format 1's first release.
func (f *fixture) forgetMachines() {
	require.NoError(f, store.AmendLiving(f.Context(), f.hub, f.owner, func(l *store.Ledger) { l.Claims = wire.Claims{} }))
}

func (f *fixture) deprovision() {
	// No controller would empty the namespace here.
	f.control(theNamespace, `metadata: {annotations: {`+kube.AnnotationRetainNamespace+`: "true"}}`)
	f.writeTombstone(contract.ModeDelete)
	f.await(func() bool {
		state, err := teardown.New(f.hub, f.owner).Advance(f.Context())
		return err == nil && state.Phase == contract.Deprovisioned
	})
}

func TestNoHostIsCreatedForAMachineThatAnyHostOnTheHubNames(t *testing.T) {
	foreign := newFixture(t, contract.KindSite)
	foreign.create(namespaceYAML, `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: node, namespace: NAME}, spec: {bmc: {address: "ipmi://NAME"}}}`)
	for _, holder := range []*fixture{installedSite(t), appliedSite(t), foreign} {
		f := newcomer(holder)
		changes := f.accept(f.request(onMachineOf(holder)), holder.name)
		require.Contains(t, changes.Problems[0].String(), "unit.yaml:1: ")
		require.Contains(t, changes.Problems[0].Cause, holder.at(theHost).String()+", which has the same BMC")
		require.False(t, f.exists(theHost) || f.exists(theDeployment))
	}
}

func TestNoHostIsPointedAtAnotherSitesMachine(t *testing.T) {
	holder, f := installedSite(t), installedSite(t)
	f.control(theHost, `status: {operationalStatus: detached}`)
	f.awaitCached(holder.at(theHost))
	require.NotEmpty(t, f.accept(f.request(onMachineOf(holder))).Problems)
	require.Equal(t, f.named("redfish://NAME/1"), f.value(theHost, "spec", "bmc", "address"))
}

func TestAWorkerCannotHaveTheMachineOfItsOwnControlPlane(t *testing.T) {
	f := installedSite(t)
	twin := `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, spec: {bootMACAddress: "MAC:01"},
metadata: {name: worker, namespace: NAME, annotations: {bmac.agent-install.openshift.io/role: worker}}}`
	require.NotEmpty(t, f.apply(siteYAML, twin).Problems)
	f.remove(theHost)
	f.awaitCached(theHost)
	require.NotEmpty(t, f.apply(siteYAML, twin).Problems)
	require.False(t, f.exists(theWorker))
}

func TestAMachineWhoseHostWasDeletedByHandIsStillItsSites(t *testing.T) {
	holder := installedSite(t)
	holder.forgetMachines()
	holder.remove(theHost)
	holder.apply(siteYAML)
	f := newcomer(holder)
	require.Contains(t, f.accept(f.request(onMachineOf(holder)), holder.name).Problems[0].Cause, "machine of site/"+holder.name)
	require.False(t, f.exists(theHost))
}

func TestAMachineLeftRunningTakesAnAcceptanceThatNamesItsLastSite(t *testing.T) {
	holder := installedSite(t)
	holder.forgetMachines()
	holder.deprovision()
	f := newcomer(holder)
	request := f.request(onMachineOf(holder))
	for _, changes := range []*apply.ChangeSet{f.run(request), f.accept(request), f.accept(request, "another")} {
		require.Equal(t, []string{holder.name}, changes.Replaces)
		require.Contains(t, changes.Waiting[0], fmt.Sprintf("`ztpflow site accept %s --confirm %[1]s --replaces %s`", f.name, holder.name))
		require.False(t, f.exists(theHost) || f.exists(theDeployment))
	}

	f.remove(kube.Ref(kube.ImageSet, "", "NAME"))
	require.Empty(t, f.accept(request, holder.name).Unaccepted)
	third := newcomer(holder)
	require.Equal(t, []string{f.name}, third.apply(onMachineOf(holder)).Replaces, "it runs the old cluster until the install")
	f.create(imageSetYAML)
	f.run(request)
	require.True(t, f.exists(theHost), "the acceptance outlasts a wait")
}

func TestAMachineThatWasNeverInstalledIsFreeAfterATeardown(t *testing.T) {
	holder := appliedSite(t)
	holder.deprovision()
	f := newcomer(holder)
	require.Empty(t, f.apply(onMachineOf(holder)).Waiting)
	require.True(t, f.exists(theHost))
}

func TestOfTwoSitesThatWantAMachineAtOnceAtMostOneGetsIt(t *testing.T) {
	blank := newFixture(t, contract.KindSite)
	sites := []*fixture{newcomer(blank), newcomer(blank)}
	// Each has found the machine free by the time that either writes its claim.
	var claiming, applying sync.WaitGroup
	claiming.Add(len(sites))
	for _, f := range sites {
		meet := sync.OnceFunc(func() { claiming.Done(); claiming.Wait() })
		f.beforeWrite = func(request string) {
			if request == "PUT configmaps/site.NAME" {
				meet()
			}
		}
		applying.Go(func() { f.apply(onMachineOf(blank)) })
	}
	applying.Wait()
	require.False(t, sites[0].exists(theHost) && sites[1].exists(theHost))
}
