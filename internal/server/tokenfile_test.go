package server

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATokenFileIsCheckedAndGoesOnlyToItsOwnRepositoryAndNeverInTheClear(t *testing.T) {
	const repo = "--repo https://git.example.com/ran/fleet.git "
	token := configFile(t, "fake-token\n")
	listed := configFile(t, "repos:\n- {name: north, repo: ./north, git-secret-file: "+token+"}\n- {name: south, repo: ./south}\n")
	for line, want := range map[string]string{
		repo + "--git-secret-file fake-token":                                    "--git-secret-file: cannot read the token file",
		repo + "--commit-status-secret-file " + configFile(t, "\n"):              "--commit-status-secret-file: the token file is empty",
		"--repo http://git.example.com/ran/fleet.git --git-secret-file " + token: "in the clear",
		"--config " + listed + " --git-secret-file " + token:                     "put it in each entry",
		"--config " + listed + " --commit-status-secret-file " + token:           "put it in each entry",
	} {
		_, err := checkedSettings(t, line)
		require.ErrorContains(t, err, want, line)
		require.NotContains(t, err.Error(), "fake-token")
	}
	_, err := checkedSettings(t, repo+"--commit-status github --git-secret-file "+token)
	require.NoError(t, err)
	flags, err := checkedSettings(t, "--config "+listed)
	require.NoError(t, err)
	require.Equal(t, []string{token, ""}, []string{flags.worker.Repos[0].Remote().TokenFile, flags.worker.Repos[1].Remote().TokenFile})
}

func TestTheWebhooksURLTravelsInTheClearOnlyWhenAllowed(t *testing.T) {
	t.Setenv("ZTPFLOW_NOTIFY_URL", "http://chat.example.com/hooks/fake-token")
	_, err := checkedSettings(t, "--repo .")
	require.ErrorContains(t, err, "--notify-allow-plain-http")
	require.NotContains(t, err.Error(), "fake-token")
	_, err = checkedSettings(t, "--repo . --notify-allow-plain-http --notify-format Discord")
	require.NoError(t, err)

	t.Setenv("ZTPFLOW_NOTIFY_URL", "http://localhost:8065/hooks/fake-token")
	_, err = checkedSettings(t, "--repo .")
	require.NoError(t, err)
	_, err = checkedSettings(t, "--repo . --notify-format irc")
	require.ErrorContains(t, err, "use one of json, slack")
}
