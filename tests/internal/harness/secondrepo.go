package harness

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// FollowAlso gives the servers a second repository. Call it from Options.Before, and name the repository in each sync.
func (s *Stack) FollowAlso(t testing.TB, name string) *Repo {
	r := &Repo{Dir: s.path("work-" + name), remote: s.path(name + ".git"), stack: s}
	require.NoError(t, os.MkdirAll(r.Dir, 0o755))
	r.Git(t, "init", "--template=", "--initial-branch=main")
	r.Git(t, "init", "--template=", "--initial-branch=main", "--bare", r.remote)
	r.Add(t)
	r.Push(t, "Begin")

	config := s.path("repos.yaml")
	writeFile(t, config, fmt.Sprintf("repos: [{name: %s, repo: %q}, {name: %s, repo: %q}]\n", RepoName, s.Repo.remote, name, r.remote))
	i := slices.Index(s.serveArgs, "--repo")
	s.serveArgs = slices.Replace(s.serveArgs, i, i+2, "--config", config)
	return r
}
