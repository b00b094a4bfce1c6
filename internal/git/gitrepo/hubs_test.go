package gitrepo

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestASiteUnderAnotherHubHasMovedAndOneUnderBothIsAnError(t *testing.T) {
	t.Parallel()
	h, oslo := newHistory(t), contract.Site("oslo")
	h.repo = h.repo.ForHubs(map[string][]string{"north": {"sites"}, "south": {"sites/south"}})["north"]
	require.NoError(t, os.MkdirAll(filepath.Join(h.dir, "sites", "south"), 0o755))
	h.push("oslo", site("oslo"), "bergen", site("bergen"), "south/rome", site("rome"))
	h.says(map[string]string{"oslo": "defined", "bergen": "defined"})

	h.push("south/oslo", site("oslo"))
	h.says(map[string]string{"oslo": "unreadable", "bergen": "defined"})
	require.Len(t, h.plan.Unreadable, 1)
	require.Contains(t, h.plan.Unreadable[0].String(), "sites/oslo.yaml: site oslo is under hub north, and in sites/south/oslo.yaml also under hub south")

	h.push("oslo", deleted)
	moved := h.plan.Revisions[oslo]
	require.True(t, moved.Removed)
	require.Equal(t, "south", moved.MovedTo)

	h.push("south/milan", site("milan"))
	require.Equal(t, moved.Stamp(), h.plan.Unknown(oslo).Stamp(), "an audit must say the same as the commit did")
	h.push("south/oslo", deleted)
	require.Empty(t, h.plan.Unknown(oslo).MovedTo)
}
