package activities

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestARolloutThatTemporalHasForgottenCountsAsItEnded(t *testing.T) {
	w := newWorker(t)
	for name, ending := range map[string]contract.RolloutPhase{w.north: contract.RolloutCompleted, w.south: contract.RolloutAborted} {
		_, err := store.WriteRolloutCheckpoint(t.Context(), w.Hub, wire.RolloutCheckpoint{Rollout: name, ID: "1", Serial: 1, Stop: wire.Stop{Ending: ending}})
		require.NoError(t, err)
	}
	blocker := func(names ...string) string {
		return run(w, (&Rollouts{Environment: w.Environment}).FindBlocker, names)
	}
	require.Empty(t, blocker(w.north))
	require.Contains(t, blocker(w.north, w.south), w.south+", which ended without completing")
	require.Contains(t, blocker(w.north, "unheard-of"), "has not been started")
}
