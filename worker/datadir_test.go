package worker

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTwoWorkersCannotShareADataDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	first, err := lockMirrors(dir)
	require.NoError(t, err)
	_, err = lockMirrors(dir)
	require.ErrorContains(t, err, "another worker is using the data directory "+dir)
	require.NoError(t, first.Unlock())
	second, err := lockMirrors(dir)
	require.NoError(t, err)
	require.NoError(t, second.Unlock())
}
