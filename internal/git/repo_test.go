package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// repo is a checkout made by the real git, which is also the judge of what we read from it.
type repo struct {
	t   *testing.T
	dir string
}

func newRepo(t *testing.T) repo {
	r := repo{t, t.TempDir()}
	r.git("init", "-q", "-b", "main")
	return r
}

func (r repo) git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = r.dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, string(out))
	return strings.TrimSpace(string(out))
}

// commit takes pairs of name and content. Content "-> target" makes a link.
func (r repo) commit(message string, files ...string) string {
	r.t.Helper()
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(r.dir, files[i])
		require.NoError(r.t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(files[i+1], "-> "); ok {
			require.NoError(r.t, os.Symlink(target, name))
		} else {
			require.NoError(r.t, os.WriteFile(name, []byte(files[i+1]), 0o644))
		}
	}
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "--cleanup=verbatim", "-m", message)
	return r.git("rev-parse", "HEAD")
}

func open(t *testing.T, dir string, remote Remote) *Mirror {
	t.Helper()
	m, err := Open(dir, remote)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func (r repo) mirror() *Mirror { return open(r.t, r.t.TempDir(), Remote{URL: r.dir}) }

func fetchTree(t *testing.T, m *Mirror) Tree {
	t.Helper()
	head, err := m.Fetch(t.Context())
	require.NoError(t, err)
	tree, err := m.Tree(head)
	require.NoError(t, err)
	return tree
}

func read(t *testing.T, tree Tree, name string) string {
	t.Helper()
	data, err := tree.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}
