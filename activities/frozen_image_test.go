package activities

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestAFreezeRefusesOnlyARebootThatHasNotBegun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		action  contract.UpgradeAction
		state   wire.LifecycleState
		refused bool
	}{
		{"", wire.LifecyclePrepared, true},
		{"", wire.LifecyclePivoting, false},
		{contract.UpgradeActionPrepare, wire.LifecycleIdle, false},
		{contract.UpgradeActionRollback, wire.LifecycleUpgraded, true},
		{contract.UpgradeActionRollback, wire.LifecycleRollingBack, false},
		{contract.UpgradeActionFinalize, wire.LifecycleUpgraded, false},
		{contract.UpgradeActionDiscard, wire.LifecyclePrepared, false},
	} {
		q := wire.Query{Checks: true, Request: contract.UpgradeRequest{Action: c.action, Seed: &contract.UpgradeSeed{}}}
		require.Equal(t, c.refused, disruptionIsAhead(q, wire.Reading{Lifecycle: wire.Lifecycle{State: c.state}}), c)
	}
}
