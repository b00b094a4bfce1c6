package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLocalFetchNeedsNoGitProgram(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "f", "1")
	r.commit("two", "f", "2")
	bare, shallow, borrowing := t.TempDir(), t.TempDir(), t.TempDir()
	r.git("clone", "-q", "--shared", r.dir, borrowing)
	r.git("clone", "-q", "--bare", r.dir, bare)
	r.git("clone", "-q", "--depth=1", "file://"+r.dir, shallow)
	t.Setenv("PATH", "")
	for _, url := range []string{r.dir, bare, "file://" + bare, shallow, borrowing} {
		require.Equal(t, "2", read(t, fetchTree(t, open(t, t.TempDir(), Remote{URL: url})), "f"), url)
	}
}

func TestFetchSaysWhatIsMissing(t *testing.T) {
	r := newRepo(t)
	for want, remote := range map[string]Remote{
		"no commit": {URL: r.dir}, `no branch "prod"`: {URL: r.dir, Branch: "prod"}, "no Git repository": {URL: t.TempDir()},
	} {
		_, err := open(t, t.TempDir(), remote).Fetch(t.Context())
		require.ErrorContains(t, err, want)
	}
}

func TestLogHoldsMergedBranchesAndRefusesAForcePush(t *testing.T) {
	r := newRepo(t)
	m := r.mirror()
	root := r.commit("root")
	base := r.commit("base")
	r.git("checkout", "-qb", "side", root)
	side := r.commit("side\nsecond line\n\nDeprovision: a", "s", "")
	r.git("checkout", "-q", "main")
	next := r.commit("next")
	r.git("merge", "-qm", "merge", "side")
	head, err := m.Fetch(t.Context())
	require.NoError(t, err)

	log, err := m.Log(base, head)
	require.NoError(t, err)
	require.Len(t, log, 3)
	require.Equal(t, []string{next, side, head}, []string{log[0].Hash, log[1].Hash, log[2].Hash})
	require.Equal(t, Commit{side, []string{root}, "Test <test@example.com>", "side second line", "side\nsecond line\n\nDeprovision: a\n"}, log[1])
	log, err = m.Log(head, head)
	require.NoError(t, err)
	require.Empty(t, log)
	for revision, want := range map[string]bool{head: true, strings.ToUpper(side[:7]): true, root: true, "": false, "main": false, strings.Repeat("0", 40): false} {
		got, err := m.Contains(head, revision)
		require.NoError(t, err)
		require.Equal(t, want, got, revision)
	}

	r.git("reset", "-q", "--hard", base)
	forced := r.commit("rewritten")
	fetchTree(t, m)
	for _, pair := range [][2]string{{head, forced}, {forced, base}, {"", forced}, {strings.Repeat("1", 40), forced}} {
		_, err = m.Log(pair[0], pair[1])
		require.ErrorIs(t, err, ErrNotFastForward)
	}
	_, err = m.Tree(strings.Repeat("1", 40))
	require.ErrorIs(t, err, ErrUnknownCommit)
}

func TestTrailersAreReadAsGitReadsThem(t *testing.T) {
	r := newRepo(t)
	for _, message := range []string{
		"Remove a\n\nDeprovision: a",
		"Remove a\r\n\r\ndeprovision : a\r\nDEPROVISION:b\r\n\r\n",
		"Deprovision: a",
		"Remove a\nDeprovision: a",
		"Remove a\n\nDeprovision: a\n\nOn second thought, no.",
		"Revert\n\n> Deprovision: a",
		"Revert\n\n    Deprovision: a",
		"Docs\n\nTo remove it, write\nDeprovision: a",
		"Remove a\n\nSome prose\nDeprovision: a\nSigned-off-by: T <t@example.com>",
		"Remove a\n\n1\n2\n3\n4\n5\n6\n7\nDeprovision: a\nSigned-off-by: T <t@example.com>",
		"Remove a\n\nDeprovision: a\n  and b\nReason: x\n Deprovision: c",
		"Remove a\n\nDeprovision: a\n(cherry picked from commit 1234)",
		"Remove a\n\nDeprovision: a\n# a comment",
		"Remove a\n\nNo-Deprovision: a",
	} {
		r.commit(message)
		want := r.git("log", "-1", "--format=%(trailers:key=Deprovision,valueonly,unfold,separator=|)")
		assert.Equal(t, want, strings.Join(Commit{Message: message}.Trailers("Deprovision"), "|"), "%q", message)
	}
}

func TestCorruptMirrorIsRebuilt(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "dir/f", "1")
	truncate := func(name string) error { return os.Truncate(name, 30) }
	for _, c := range []struct {
		pattern string
		damage  func(string) error
	}{
		{"objects/pack/*.pack", truncate}, {"objects/pack/*.idx", truncate}, {"head", truncate},
		{"objects/pack/*.pack", os.Remove}, {"objects/pack/*.idx", os.Remove}, {"head", os.Remove}, {"objects", os.RemoveAll},
	} {
		for _, restart := range []bool{true, false} {
			dir := t.TempDir()
			m := open(t, dir, Remote{URL: r.dir})
			fetchTree(t, m)
			require.NoError(t, m.Close())
			names, err := filepath.Glob(filepath.Join(dir, c.pattern))
			require.NoError(t, err)
			require.NoError(t, os.Chmod(names[0], 0o700))
			require.NoError(t, c.damage(names[0]))
			if restart {
				m = open(t, dir, Remote{URL: r.dir})
			}
			require.Equal(t, "1", read(t, fetchTree(t, m), "dir/f"), c.pattern)
		}
	}
}

func TestKillInTheMiddleOfAPackLeavesNothing(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "f", "1")
	dir := t.TempDir()
	m := open(t, dir, Remote{URL: r.dir})
	fetchTree(t, m)
	packs, err := m.packs()
	require.NoError(t, err)
	require.NoError(t, os.Remove(m.headFile()))
	require.NoError(t, os.Rename(packs[0].base+".pack", filepath.Join(m.packDir(), "tmp_pack_1")))

	m = open(t, dir, Remote{URL: r.dir})
	left, err := os.ReadDir(m.packDir())
	require.NoError(t, err)
	require.Empty(t, left)
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
}

func TestMirrorStaysCompactWhileItIsRead(t *testing.T) {
	r := newRepo(t)
	m := r.mirror()
	first := r.commit("first", "f", "first")
	old := fetchTree(t, m)
	var readers sync.WaitGroup
	for i := range 2*maxPacks + 2 {
		r.commit("change", "f", fmt.Sprint(i))
		readers.Go(func() {
			for range 50 {
				data, err := old.ReadFile("f")
				assert.NoError(t, err)
				assert.Equal(t, "first", string(data))
			}
		})
		require.Equal(t, fmt.Sprint(i), read(t, fetchTree(t, m), "f"))
	}
	readers.Wait()
	packs, err := m.packs()
	require.NoError(t, err)
	require.LessOrEqual(t, len(packs), maxPacks)
	log, err := m.Log(first, r.git("rev-parse", "HEAD"))
	require.NoError(t, err)
	require.Len(t, log, 2*maxPacks+2)
}
