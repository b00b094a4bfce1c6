package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// pullRequest removes the site of its name, in a branch of that name.
type pullRequest struct {
	name, style string
	// text is what the form for merging holds below the title.
	text string
}

// merge opens and merges the pull request, and returns the new head of main.
func (p pullRequest) merge(t *testing.T, gitea *h.Gitea) string {
	t.Helper()
	opened := gitea.Call(t, "POST "+h.GiteaRepo+"/pulls", fmt.Sprintf(`{"base": "main", "head": %q, "title": "Close a site"}`, p.name))
	number := h.Decode[struct{ Number int }](t, opened.Is(t, http.StatusCreated).Body).Number
	h.Await(t, "Gitea to merge "+p.name, func() error {
		answer := gitea.Call(t, fmt.Sprintf("POST %s/pulls/%d/merge", h.GiteaRepo, number), fmt.Sprintf(`{"Do": %q, "MergeMessageField": %q}`, p.style, p.text))
		return h.Want(answer.Status == http.StatusOK, answer)
	})
	branch := gitea.Call(t, "GET "+h.GiteaRepo+"/branches/main", "").Is(t, http.StatusOK)
	return h.Decode[struct{ Commit struct{ ID string } }](t, branch.Body).Commit.ID
}

// awaitCommitStatus returns the description of a commit's final status.
func awaitCommitStatus(t *testing.T, gitea *h.Gitea, commit, want string) (description string) {
	t.Helper()
	h.Await(t, "the status "+want+" on "+commit, func() error {
		answer := gitea.Call(t, "GET "+h.GiteaRepo+"/statuses/"+commit, "").Is(t, http.StatusOK)
		for _, status := range h.Decode[[]struct{ Status, Context, Description string }](t, answer.Body) {
			if status.Status == want && status.Context == "ztpflow/default" {
				description = status.Description
				return nil
			}
		}
		return h.Want(false, answer.Body)
	})
	return description
}

// Until the restart nothing but Gitea's own webhook tells the server of a commit.
func TestGiteaIsFollowedThroughEveryKindOfMerge(t *testing.T) {
	t.Parallel()
	gitea, token := h.StartGitea(t), filepath.Join(t.TempDir(), "token")
	gitea.IssueToken(t, "first", token)
	// Gitea's form fills this in for a squash, after the pull request's description.
	const footer = "\n\nReviewed-on: https://git.example.com/ran/fleet/pulls/1"
	confirming := []pullRequest{
		{name: "forwarded", style: "fast-forward-only"},
		{name: "merged", style: "merge"},
		{name: "rebased", style: "rebase"},
		{name: "rebase-merged", style: "rebase-merge"},
		{name: "squashed", style: "squash", text: "The lease has ended.\n\nDeprovision: squashed" + footer},
	}
	buried := pullRequest{name: "buried", style: "squash", text: "Deprovision: buried\n\nThe lease has ended." + footer}
	all := append([]pullRequest{buried}, confirming...)
	e := h.Start(t, h.Options{
		Flags: []string{"--repo", gitea.HTTPS, "--git-ca-file", gitea.CAFile, "--git-secret-file", token, "--commit-status", "gitea", "--path", "sites/*"},
		Seed: func(r *h.Repo) {
			// With no secrets a site stays Blocked, which spares its install.
			for _, p := range append(all, pullRequest{name: "stays"}) {
				for name, text := range (h.Site{Name: p.name, NoSecrets: true}).Files() {
					r.Write(t, h.Files{"sites/" + name: text})
				}
			}
		},
		Before: func(s *h.Stack) {
			for _, p := range all {
				s.Repo.Git(t, "checkout", "-b", p.name, "main")
				s.Repo.Git(t, "rm", "-r", "sites/"+p.name)
				s.Repo.Git(t, "commit", "--message", "Close a site\n\nDeprovision: "+p.name)
			}
			gitea.Git(t, s.Repo, "push", "--all")
		},
	})
	awaitCommitStatus(t, gitea, e.Repo.Git(t, "rev-parse", "main"), "success")
	gitea.Call(t, "PATCH "+h.GiteaRepo, `{"has_pull_requests": true, "allow_fast_forward_only_merge": true}`).Is(t, http.StatusOK)
	hook := `{"type": "gitea", "active": true, "events": ["push"], "config": {"url": "%s/webhooks/git", "content_type": "json", "secret": %q}}`
	gitea.Call(t, "POST "+h.GiteaRepo+"/hooks", fmt.Sprintf(hook, e.URL, h.WebhookSecret)).Is(t, http.StatusCreated)

	// From here on both the fetch and the status need the new token.
	gitea.IssueToken(t, "second", token)
	gitea.Call(t, "DELETE /users/ran/tokens/first", "").Is(t, http.StatusNoContent)
	for _, p := range confirming {
		p.merge(t, gitea)
	}
	for _, p := range confirming {
		require.Equal(t, "trailer", e.Await(t, contract.Site(p.name), contract.Deprovisioned).Deprovision.Via, p.style)
	}
	head := buried.merge(t, gitea)
	require.Contains(t, awaitCommitStatus(t, gitea, head, "failure"), `"Deprovision: buried"`)
	e.Await(t, contract.Site(buried.name), contract.PendingDeprovision, func(s contract.Status) bool { return s.Refusal != nil })

	e.Stop(t)
	e.ServeWith(t, "--repo", gitea.SSH, "--git-ssh-key", gitea.KeyFile, "--git-known-hosts", gitea.KnownHostsFile, "--commit-status", "off")
	gitea.Call(t, "POST "+h.GiteaRepo+"/contents/README.md", `{"content": "RmxlZXQK", "branch": "main"}`).Is(t, http.StatusCreated)
	result := h.Decode[contract.SyncResult](t, e.Repo.Sync(t, "-o", "json").OK(t).Stdout)
	require.NotEqual(t, head, result.Commit)
	require.Equal(t, contract.Blocked, e.Status(t, contract.Site("stays")).Phase)
}
