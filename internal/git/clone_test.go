package git

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func openClone(t *testing.T, top string) *Clone {
	t.Helper()
	c, err := OpenClone(top)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func TestACloneFindsTheCommitThatGitDoes(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit("first", "sites/a.yaml", "one")
	r.git("tag", "-a", "-m", "first", "v1")
	second := r.commit("second", "sites/a.yaml", "two")
	r.git("branch", second[:6], first)
	r.git("branch", "config", first)
	r.git("gc", "-q")
	r.commit("third", "sites/a.yaml", "three")
	worktree, borrowing := filepath.Join(t.TempDir(), "w"), filepath.Join(t.TempDir(), "b")
	r.git("worktree", "add", "-q", "--detach", worktree, "main")
	r.git("clone", "-q", "--shared", r.dir, borrowing)

	own := []string{"HEAD", "main", "HEAD~2", "main^", "HEAD^1~", "v1", "v1^0", "config", first, second[:10], second[:6]}
	for top, revisions := range map[string][]string{r.dir: own, worktree: own, borrowing: {"origin/main~2", "origin", first}} {
		c := openClone(t, top)
		for _, revision := range revisions {
			commit, err := c.Resolve(revision)
			require.NoError(t, err, revision)
			require.Equal(t, repo{t, top}.git("-c", "core.warnAmbiguousRefs=false", "rev-parse", revision+"^{commit}"), commit, revision)
		}
		for _, revision := range []string{"", "nothing", "HEAD~3", "main@{1}", "v1..main", "HEAD:sites", first[:3], "../HEAD"} {
			_, err := c.Resolve(revision)
			require.Error(t, err, revision)
		}
		sites, err := c.Tree(first, "sites")
		require.NoError(t, err)
		require.Equal(t, "one", read(t, sites, "a.yaml"))
		commits, ancestor, err := c.Since(first)
		require.NoError(t, err)
		require.True(t, ancestor)
		require.Equal(t, []string{"second", "third"}, []string{commits[0].Subject, commits[1].Subject})
		require.NoError(t, c.Whole())
	}
}

func TestAFileThatACloneLacksIsNotTakenForAbsent(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	commit := r.commit("first", "a.yaml", "one")
	blob := r.git("rev-parse", "HEAD:a.yaml")
	require.NoError(t, os.Remove(filepath.Join(r.dir, ".git", "objects", blob[:2], blob[2:])))
	c := openClone(t, r.dir)
	tree, err := c.Tree(commit, ".")
	require.NoError(t, err)
	_, err = tree.ReadFile("a.yaml")
	require.Error(t, err)
	require.ErrorContains(t, c.Whole(), "--filter")
}
