package activities

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/rollout"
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

func TestALargeRosterGoesToAHubAndBackInPages(t *testing.T) {
	w := newWorker(t)
	roster := rollout.Roster{ID: "7"}
	for i := range 10000 {
		roster.Sites = append(roster.Sites, rollout.Site{Name: fmt.Sprintf("cell-site-%05d", i), Hub: "north"})
	}
	ref := roster.Ref(w.north)
	var read []rollout.Site
	for page := (rosterPage{Ref: ref}); page.Offset < ref.Sites; page.Offset = page.end() {
		stored, err := w.ownRoster(t.Context(), ref)
		require.NoError(t, err)
		require.Empty(t, stored.ID, "a part is no roster")
		page = page.of(roster)
		payload, err := json.Marshal(page)
		require.NoError(t, err)
		require.Less(t, len(payload), 128<<10)
		_, err = w.keepRosterPage(t.Context(), page)
		require.NoError(t, err)
	}
	for len(read) < ref.Sites {
		page, err := w.readRosterPage(t.Context(), rosterPage{Ref: ref, Offset: len(read)})
		require.NoError(t, err)
		require.NotEmpty(t, page.Roster.Sites)
		read = append(read, page.Roster.Sites...)
	}
	require.Equal(t, roster.Sites, read)
}
