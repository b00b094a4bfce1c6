package hub_test

import (
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const instanceFinalizer = "clusterinstance.siteconfig.open-cluster-management.io/finalizer"

// advanceUntil tears down until the state has the text, in its phase or its message.
func (o operated) advanceUntil(text string) (state wire.TeardownState) {
	o.Helper()
	going := teardown.New(o.hub, o.owner)
	o.await(func() bool {
		var err error
		state, err = going.Advance(o.Context())
		return err == nil && strings.Contains(string(state.Phase)+state.Message, o.named(text))
	})
	return state
}

func (o operated) requireNothingLeft() {
	o.Helper()
	o.advanceUntil(string(contract.Deprovisioned))
	for _, at := range []contract.ObjectRef{theCluster, theDeployment, theHost, theInstance, theNamespace} {
		require.False(o, o.exists(at), at)
	}
	require.Equal(o, "false", o.record("host.node.poweredOff"))
}

func (o operated) force(finalizer string) []string {
	done, err := teardown.Force(o.Context(), o.hub, wire.Forcing{Owner: o.owner, Finalizers: []string{finalizer}})
	require.NoError(o, err)
	return done
}

// hangOnHost has the teardown wait for the host, for so long that the operator pauses itself.
func (o operated) hangOnHost() {
	o.installFrom(instanceYAML)
	o.control(theHost, `metadata: {annotations: {sandbox.ztpflow.io/stuck-finalizer: BareMetalHost}}`)
	o.writeTombstone(contract.ModeDelete)
	o.advanceUntil("BareMetalHost NAME/node to go")
	o.await(func() bool { return o.value(theInstance, "status", "paused") != nil })
}

func clusterIsDetachedBeforeHostsGo(o operated) {
	o.installFrom(instanceYAML)
	preview, err := teardown.Preview(o.Context(), o.hub, o.owner.Unit, contract.ModeDelete, nil)
	require.NoError(o, err)
	require.Subset(o, preview.Delete, []contract.ObjectRef{o.at(theCluster), o.at(theInstance), o.at(theHost), o.at(theDeployment)})
	require.NotContains(o, preview.Others, o.at(theHost))

	o.writeTombstone(contract.ModeDelete)
	o.requireNothingLeft()
	o.await(func() bool { return strings.Contains(o.record("events"), "deleted Namespace") })
	require.Regexp(o, `(?s)deleted ManagedCluster.*deleting BareMetalHost`, o.record("events"))
}

func teardownOutlastsThePause(o operated) {
	o.hangOnHost()
	o.control(theHost, `metadata: {annotations: {sandbox.ztpflow.io/stuck-finalizer: null}}`)
	o.requireNothingLeft()
}

func forcingTheInstanceOrphansNothing(o operated) {
	o.hangOnHost()
	require.Len(o, o.force(instanceFinalizer), 1)
	require.False(o, o.exists(theInstance))
	require.Equal(o, contract.Deleting, o.advanceUntil("BareMetalHost NAME/node").Phase)
	require.Len(o, o.force("baremetalhost.metal3.io"), 1)
	o.requireNothingLeft()
}

func teardownNamesAnOperatorThatIsGone(o operated) {
	o.installFrom(instanceYAML)
	o.remove(theOperator)
	o.writeTombstone(contract.ModeDelete)
	require.Contains(o, o.advanceUntil("is not running").Message, instanceFinalizer)
	require.False(o, o.exists(theDeployment))
	o.force(instanceFinalizer)
	o.requireNothingLeft()
	o.create(strings.Split(operatorYAML, "\n---\n")[1])
}
