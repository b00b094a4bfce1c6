package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestARolloutMovesSitesOnlyOnceItIsConfirmed(t *testing.T) {
	move := &contract.MoveOrder{To: "south"}
	for confirm, want := range map[string]contract.RolloutPhase{"spring": contract.RolloutCompleted, "": contract.RolloutRefused} {
		f, told := newFleet(t, 2, contract.RolloutRequest{MaxConcurrency: 2, Move: move, Confirm: confirm}), 0
		f.request.Policies, f.told = nil, func(_ time.Time, order wire.Order) {
			told++
			assert.Equal(t, move, order.Move)
		}
		f.roll(func() {
			f.pass(time.Hour)
			require.Equal(t, confirm != "", f.is(want).Move != nil)
		})
		require.Equal(t, confirm != "", told > 0)
	}
}
