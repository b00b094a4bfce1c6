package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// trees returns the head of r both ways, which must behave alike.
func (r repo) trees() map[string]Tree {
	dir, err := Dir(r.dir)
	require.NoError(r.t, err)
	return map[string]Tree{"directory": dir, "commit": fetchTree(r.t, r.mirror())}
}

func hashOf(t *testing.T, tree Tree, name string) string {
	t.Helper()
	sum, err := tree.Hash(name)
	require.NoError(t, err)
	return sum
}

func TestTreeIsAFileSystemWithGitsHashes(t *testing.T) {
	r := newRepo(t)
	r.commit("add", "a/b.yaml", "one", "a.b", "two", "a-b/c/é.yaml", "three", "empty", "")
	for _, tree := range r.trees() {
		require.NoError(t, fstest.TestFS(tree, "a/b.yaml", "a.b", "a-b/c/é.yaml", "empty"))
		require.Equal(t, r.git("rev-parse", "HEAD:a/b.yaml"), hashOf(t, tree, "a/b.yaml"))
		require.Equal(t, r.git("rev-parse", "HEAD^{tree}"), hashOf(t, tree, "."))
	}
}

func TestLinksAreFollowedButNeverLeave(t *testing.T) {
	r := newRepo(t)
	outside := filepath.Join(filepath.Dir(r.dir), "outside")
	require.NoError(t, os.WriteFile(outside, []byte("secret"), 0o600))
	r.commit("add", "base/deep/f", "text", "base/g", "beside", "x/file", "-> ../base/deep/f", "x/dir", "-> ../base/deep",
		"x/through", "-> dir/../g", "x/up", "-> ../../outside", "x/abs", "-> "+outside, "x/loop", "-> loop",
		"x/gone", "-> nothing", "x/git", "-> ../.git/config")
	for _, tree := range r.trees() {
		require.Equal(t, "text", read(t, tree, "x/file"))
		require.Equal(t, "text", read(t, tree, "x/dir/f"))
		require.Equal(t, "beside", read(t, tree, "x/through"))
		resolved, err := tree.Resolve("x/dir/f")
		require.NoError(t, err)
		require.Equal(t, "base/deep/f", resolved)
		for name, want := range map[string]error{
			"x/up": ErrOutside, "x/abs": ErrOutside, "../outside": ErrOutside, outside: ErrOutside,
			"x/loop": ErrLinkLoop, "x/gone": fs.ErrNotExist, "x/git": fs.ErrNotExist,
		} {
			_, err := tree.ReadFile(name)
			require.ErrorIs(t, err, want, name)
		}
	}
}

func TestFolderHashCoversTheTargetsOfItsLinks(t *testing.T) {
	r := newRepo(t)
	r.commit("add", "shared/f", "one", "shared/back", "-> ../site", "site/sub/link", "-> ../../shared", "other", "one")
	first := r.trees()
	before := hashOf(t, first["directory"], "site")
	require.Equal(t, before, hashOf(t, first["commit"], "site"))
	r.commit("unrelated", "other", "two")
	for _, tree := range r.trees() {
		require.Equal(t, before, hashOf(t, tree, "site"))
	}
	r.commit("target", "shared/f", "two")
	for _, tree := range r.trees() {
		require.NotEqual(t, before, hashOf(t, tree, "site"))
	}
	require.Equal(t, "one", read(t, first["directory"], "shared/f"), "a tree does not change under its hash")
}

func TestHugeFilesAndSubmodulesAreNamed(t *testing.T) {
	r := newRepo(t)
	head := r.commit("add", "huge", string(make([]byte, MaxFileSize+1)))
	for _, tree := range r.trees() {
		_, err := tree.ReadFile("huge")
		require.ErrorIs(t, err, ErrTooLarge)
	}
	r = newRepo(t)
	r.git("update-index", "--add", "--cacheinfo", "160000,"+head+",vendor")
	r.git("commit", "-qm", "add a submodule")
	_, err := fetchTree(t, r.mirror()).ReadFile("vendor/kustomization.yaml")
	require.ErrorIs(t, err, ErrSubmodule)
}

func TestCheckoutFindsTheTop(t *testing.T) {
	r := newRepo(t)
	r.commit("add", "a/b/f", "")
	top, inside, err := Checkout(filepath.Join(r.dir, "a", "b"))
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(top, "a/b/f"))
	require.Equal(t, "a/b", inside)
}
