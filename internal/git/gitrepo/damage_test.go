package gitrepo

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/git"
)

func TestWhatADamagedMirrorCouldNotReadIsNotTakenForAnUnreadableFile(t *testing.T) {
	h, mirrors := newHistory(t), t.TempDir()
	var err error
	h.repo, err = Open(mirrors, "fleet", git.Remote{URL: h.dir}, []string{"sites"}, h.repo.reference)
	require.NoError(t, err)
	h.commit("Add a site", "oslo", site("oslo"))
	head, err := h.repo.Fetch(t.Context())
	require.NoError(t, err)
	packs, err := filepath.Glob(filepath.Join(mirrors, "*", "objects", "pack", "*.pack"))
	require.NoError(t, err)
	require.NoError(t, os.Chmod(packs[0], 0o600))
	require.NoError(t, os.Truncate(packs[0], 30))

	_, err = h.repo.Plan(t.Context(), head, nil)
	require.ErrorContains(t, err, "damaged")

	h.sync()
	h.says(map[string]string{"oslo": "defined"})
}
