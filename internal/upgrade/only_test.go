package upgrade

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestASiteThatTheRequestLeavesOutHasThatFindingAlone(t *testing.T) {
	t.Parallel()
	c := newSeedCase(t)
	c.request.Only, c.HasOADP = contract.OnlyPrepared, false
	require.Contains(t, c.obstacles(), "were not prepared")
	require.NotContains(t, c.obstacles(), "OADP")
	c.Agent = &ImageBasedUpgrade{}
	require.NotContains(t, c.obstacles(), "were not prepared", "an agent that has not reported may be at any stage")
}

func TestARollbackCanBeFinalizedBeforeTheHubHearsOfIt(t *testing.T) {
	t.Parallel()
	for stage, refused := range map[string]bool{StageUpgrade: true, StageRollback: false} {
		c := newSeedCase(t)
		c.request, c.Hub.Available, c.Agent.Spec.Stage = contract.UpgradeRequest{Action: contract.UpgradeActionFinalize}, false, stage
		c.Agent.Status.Conditions = Conditions{{Type: stage + "Completed", Status: isTrue}}
		require.Equal(t, refused, c.obstacles() != "", c.obstacles())
	}
}
