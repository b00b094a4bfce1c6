package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// ForcePush sets the branch to the working copy's commit, and makes no new one.
func (r *Repo) ForcePush(t testing.TB) {
	t.Helper()
	r.Git(t, "push", "--force", r.remote, "HEAD:refs/heads/main")
}

// LoseMirrors takes the Git mirrors away from the stopped servers.
func (s *Stack) LoseMirrors(t testing.TB) {
	t.Helper()
	for i := range s.commands {
		require.NoError(t, os.RemoveAll(filepath.Join(s.dataDir(i), "git")))
	}
}
