package harness

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

// RepoName is what the server calls its repository.
const RepoName = "default"

// Files maps paths in a repository to their content.
type Files map[string]string

// Part is something that Git can define. It lives in a folder of its own, with a kustomization.
type Part interface {
	Files() Files
}

// Repo is a Git repository that a server follows, and a working copy of it.
type Repo struct {
	// Dir is the working copy.
	Dir string

	remote string
	stack  *Stack
}

func newRepo(t testing.TB, stack *Stack) *Repo {
	r := &Repo{Dir: stack.path("work"), remote: stack.path("fleet.git"), stack: stack}
	require.NoError(t, os.MkdirAll(r.Dir, 0o755))
	r.Git(t, "init", "--template=", "--initial-branch=main")
	r.Git(t, "init", "--template=", "--initial-branch=main", "--bare", r.remote)
	return r
}

// Git runs git in the working copy, free of the user's own settings, and returns its output.
func (r *Repo) Git(t testing.TB, args ...string) string {
	t.Helper()
	cmd := group.Command("git", append([]string{"-c", "user.name=Tests", "-c", "user.email=tests@example.com"}, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = append(without(cmd.Env, "GIT_"), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "git %v: %s", args, output)
	return strings.TrimSpace(string(output))
}

// Write writes files into the working copy.
func (r *Repo) Write(t testing.TB, files Files) {
	t.Helper()
	for path, content := range files {
		writeFile(t, filepath.Join(r.Dir, path), content)
	}
}

// Link makes a symbolic link in the working copy.
func (r *Repo) Link(t testing.TB, path, target string) {
	t.Helper()
	path = filepath.Join(r.Dir, path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.Symlink(target, path))
}

// Add writes parts into the working copy, over what was there, and lists them in the top kustomization.
func (r *Repo) Add(t testing.TB, parts ...Part) {
	t.Helper()
	for _, part := range parts {
		r.Write(t, part.Files())
	}
	r.relist(t, ".")
}

// Remove takes top folders out of the working copy, and out of the top kustomization.
func (r *Repo) Remove(t testing.TB, folders ...string) {
	t.Helper()
	for _, folder := range folders {
		require.DirExists(t, filepath.Join(r.Dir, folder))
		require.NoError(t, os.RemoveAll(filepath.Join(r.Dir, folder)))
	}
	r.relist(t, ".")
}

func (r *Repo) relist(t testing.TB, dir string) {
	folders, err := filepath.Glob(filepath.Join(r.Dir, dir, "*", "kustomization.yaml"))
	require.NoError(t, err)
	for i, file := range folders {
		folders[i] = filepath.Base(filepath.Dir(file))
	}
	r.Write(t, Files{filepath.Join(dir, "kustomization.yaml"): Kustomization(nil, folders)})
}

// Push commits the working copy and pushes it, by force if need be. It returns the commit,
// and does not tell the server.
func (r *Repo) Push(t testing.TB, message string) string {
	t.Helper()
	r.Git(t, "add", "--all")
	r.Git(t, "commit", "--allow-empty", "--message", message)
	r.Git(t, "push", "--force", r.remote, "HEAD:refs/heads/main")
	return r.Git(t, "rev-parse", "HEAD")
}

// Sync runs `ztpflow sync --wait`.
func (r *Repo) Sync(t testing.TB, args ...string) Result {
	t.Helper()
	return r.stack.Run(t, append([]string{"sync", "--wait"}, args...)...)
}

// Land adds the parts, pushes, and waits until every unit has taken the commit, which it returns.
func (r *Repo) Land(t testing.TB, parts ...Part) string {
	t.Helper()
	r.Add(t, parts...)
	commit := r.Push(t, "Change the fleet")
	// The API spares the start of a process, and this is the commonest step of all.
	answer := r.stack.Post(t, "/api/v1/sync", toJSON(contract.SyncRequest{Revision: commit, Wait: true})).Is(t, http.StatusOK)
	result := Decode[contract.SyncResult](t, answer.Body)
	require.Equal(t, commit, result.Commit, answer.Body)
	require.Empty(t, contract.Errors(result.Problems))
	for _, unit := range result.NotTaken {
		require.False(t, unit.Invalid, "%s: %s", unit, unit.Reason)
	}
	return commit
}

// without returns an environment that has no variable with the prefix.
func without(env []string, prefix string) []string {
	var kept []string
	for _, variable := range env {
		if !strings.HasPrefix(variable, prefix) {
			kept = append(kept, variable)
		}
	}
	return kept
}
