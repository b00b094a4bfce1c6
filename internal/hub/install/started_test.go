package install

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func verdictOf(stage wire.Stage) func() wire.Stage { return func() wire.Stage { return stage } }

func TestAnInstallIsJudgedAgainOnlyWhenItsSiteChanges(t *testing.T) {
	for changed, concerns := range map[contract.ObjectRef]bool{
		kube.DeploymentRef("one"):          true,
		kube.ClusterRef("one"):             true,
		kube.Ref(kube.Host, "one", "node"): true,
		{ObjectKind: kube.Host}:            true,
		kube.Ref(kube.Host, "two", "one"):  false,
		kube.ClusterRef("two"):             false,
	} {
		var started startedInstalls
		require.Equal(t, wire.StagePreparing, started.stage("one", verdictOf(wire.StagePreparing)))
		require.Equal(t, concerns, started.forget(changed), changed)
		require.Equal(t, !concerns, occupies(started.stage("one", verdictOf(wire.StageFailed))), changed)
	}
}

func TestOnlyAnInstallUnderWayIsRemembered(t *testing.T) {
	for _, stage := range []wire.Stage{wire.StageAbsent, wire.StageFailed, wire.StageImporting, wire.StageAvailable} {
		var started startedInstalls
		started.stage("one", verdictOf(stage))
		require.Equal(t, wire.StagePreparing, started.stage("one", verdictOf(wire.StagePreparing)), stage)
	}
}

func TestAnInstallThatEndsWhileItIsJudgedFreesItsSlot(t *testing.T) {
	var started startedInstalls
	started.stage("one", func() wire.Stage {
		require.True(t, started.forget(kube.DeploymentRef("one")))
		return wire.StageInstalling
	})
	require.Equal(t, wire.StageImporting, started.stage("one", verdictOf(wire.StageImporting)))
}
