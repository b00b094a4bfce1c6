package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

func checkedSettings(t *testing.T, line string) (*Settings, error) {
	t.Helper()
	cmd := &cobra.Command{}
	flags := AddFlags(cmd.Flags(), wholeServer)
	require.NoError(t, cmd.ParseFlags(strings.Fields(line)))
	return flags, flags.check()
}

func TestBadSettingsForAnnouncementsAreRefusedWithoutQuotingASecret(t *testing.T) {
	const secret, repo = "fake-secret-9c1e", "--repo https://git.example.com/ran/fleet.git "
	for line, want := range map[string]string{
		repo + "--commit-status bitbucket":                                                      "is not github, gitlab or gitea",
		repo + "--commit-status gitea":                                                          "set ZTPFLOW_COMMIT_STATUS_TOKEN",
		repo + "--commit-status-api https://git.example.com":                                    "needs --commit-status",
		repo + "--commit-status gitea --commit-status-api https://" + secret + "@example.com/x": "with no credentials",
		"--repo ./fleet --commit-status gitea":                                                  "give --commit-status-api",
		repo + "--notify-interval 0s":                                                           "a second or more",
		repo + "--report-as a/b":                                                                "letters, digits",
	} {
		_, err := checkedSettings(t, line)
		require.ErrorContains(t, err, want, line)
		require.NotContains(t, err.Error(), secret)
	}
	t.Setenv("ZTPFLOW_NOTIFY_URL", "hooks.example.com/"+secret)
	_, err := checkedSettings(t, repo)
	require.EqualError(t, err, "ZTPFLOW_NOTIFY_URL: this is not an http or https URL")
}

func TestEachListedRepositoryNeedsATokenOfItsOwnForCommitStatuses(t *testing.T) {
	config := filepath.Join(t.TempDir(), "ztpflow.yaml")
	require.NoError(t, os.WriteFile(config, []byte(`commit-status: gitlab
repos:
  - {name: sites, repo: "git@git.example.com:ran/sites.git"}
  - {name: lab, repo: ./lab, commit-status: off}
`), 0o600))
	t.Setenv("ZTPFLOW_COMMIT_STATUS_TOKEN", "fake")
	_, err := checkedSettings(t, "--config "+config)
	require.ErrorContains(t, err, "set ZTPFLOW_COMMIT_STATUS_TOKEN_SITES")

	t.Setenv("ZTPFLOW_COMMIT_STATUS_TOKEN_SITES", "fake")
	flags, err := checkedSettings(t, "--config "+config)
	require.NoError(t, err)
	require.Equal(t, []string{"fake", ""}, []string{flags.worker.Repos[0].CommitStatusToken, flags.worker.Repos[1].CommitStatusToken})
}
