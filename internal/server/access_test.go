package server

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func checkedFlags(t *testing.T, args ...string) (*Settings, error) {
	cmd := &cobra.Command{}
	flags := AddFlags(cmd.Flags(), wholeServer)
	require.NoError(t, cmd.ParseFlags(append([]string{"--repo", ".", "--data-dir", "unused"}, args...)))
	return flags, flags.check()
}

func TestSettingsOfAccessAreCheckedTogether(t *testing.T) {
	const outside = " --temporal-address 127.0.0.1:1"
	long := strings.Repeat("k", 32)
	for _, c := range []struct {
		flags, keys, want string
		wantKeys          int
	}{
		{"--listen :8080", "", "give --token-file or --hub-tokens", 0},
		{"--listen :8080 --tls-cert process.go --tls-key process.go", "", "loopback only", 0},
		{"--listen :8080 --hub-tokens", "", "tokens would travel in the clear", 0},
		{"--listen :8080 --hub-tokens --allow-plain-http", "", "", 1},
		{"--listen :8080 --hub-tokens --tls-cert process.go --tls-key process.go", "", "", 1},
		{"--token-file process.go" + outside, "", "or give them all --require-approval=false", 0},
		{"--token-file process.go --require-approval=false" + outside, "", "", 0},
		{"--token-file process.go --observe" + outside, "", "", 0},
		{"--require-approval", long, "only for callers whom it knows", 0},
		{"--require-approval --hub-tokens" + outside, "", "needs ZTPFLOW_APPROVAL_KEY", 0},
		{"--require-approval --hub-tokens" + outside, long + "\r\n" + long + "2\n", "", 2},
		{"", "hunter2", "fewer than 32", 0},
		{"--hub-token-audience ztpflow", "", "needs --hub-tokens", 0},
		{"--tls-cert process.go", "", "give both", 0},
		{"--token-file nowhere", "", "--token-file: stat nowhere", 0},
		{"--git-signers nowhere", "", "--git-signers: stat nowhere", 0},
	} {
		t.Setenv(approvalKeyVariable, c.keys)
		flags, err := checkedFlags(t, strings.Fields(c.flags)...)
		if c.want != "" {
			require.ErrorContains(t, err, c.want, c.flags)
			continue
		}
		require.NoError(t, err, c.flags)
		require.Len(t, flags.access.approvalKeys, c.wantKeys, c.flags)
	}
}

func TestApprovalsAreRequiredWhereverAuthenticationShows(t *testing.T) {
	key, worker, api := strings.Repeat("k", 32), Parts{Worker: true}, Parts{API: true}
	for _, c := range []struct {
		parts      Parts
		flags, key string
		want       bool
	}{
		{wholeServer, "", "", false},
		{wholeServer, "", key, false},
		{wholeServer, "--hub-tokens", key, true},
		{wholeServer, "--hub-tokens --require-approval=false", key, false},
		{api, "--token-file process.go", key, true},
		{worker, "", "", false},
		{worker, "", key, true},
		{worker, "--require-approval=false", key, false},
	} {
		t.Setenv(approvalKeyVariable, c.key)
		flags, err := settingsOf(t, c.parts, strings.Fields("--repo . --data-dir unused --temporal-address 127.0.0.1:1 "+c.flags)...)
		require.NoError(t, err)
		require.Equal(t, c.want, flags.access.requireApproval, "%+v", c)
	}
}

func TestGitCredentialsStayOffTheNetwork(t *testing.T) {
	t.Setenv("ZTPFLOW_COMMIT_STATUS_TOKEN", "hunter2")
	for _, c := range []struct {
		flags, token string
		refused      bool
	}{
		{"--repo http://git.invalid/ran/fleet.git", "", false},
		{"--repo http://git.invalid/ran/fleet.git", "hunter2", true},
		{"--repo HTTP://git.invalid/ran/fleet.git", "hunter2", true},
		{"--repo http://hunter2@git.invalid/ran/fleet.git", "", true},
		{"--repo http://localhost:hunter2@git.invalid/ran/fleet.git", "", true},
		{"--repo http://git.invalid/ran/fleet.git?token=hunter2", "", true},
		{"--repo http://git.invalid/ran/fleet.git --commit-status gitea", "", true},
		{"--repo https://git.invalid/ran/fleet.git --commit-status gitea --commit-status-api http://git.invalid/api", "", true},
		{"--repo https://git.invalid/ran/fleet.git --commit-status gitea", "hunter2", false},
		{"--repo http://kari:hunter2@127.0.0.1:3000/ran/fleet.git --commit-status gitea", "hunter2", false},
	} {
		t.Setenv("ZTPFLOW_GIT_TOKEN", c.token)
		if _, err := checkedFlags(t, strings.Fields(c.flags)...); c.refused {
			require.ErrorContains(t, err, "in the clear", c.flags)
			require.NotContains(t, err.Error(), "hunter2")
		} else {
			require.NoError(t, err, c.flags)
		}
		_, err := checkedFlags(t, strings.Fields(c.flags+" --git-allow-plain-http")...)
		require.NoError(t, err, c.flags)
	}
}

func TestOneSourceOfTokensServesWhileTheOtherFails(t *testing.T) {
	errDown := errors.New("down")
	both := firstToKnow([]authenticator{
		func(context.Context, string) (contract.Caller, error) { return contract.Caller{}, errDown },
		func(_ context.Context, token string) (contract.Caller, error) {
			return contract.Caller{Name: token}, nil
		},
	})
	caller, err := both(t.Context(), "kari")
	require.NoError(t, err)
	require.Equal(t, "kari", caller.Name)
	_, err = both(t.Context(), "")
	require.ErrorIs(t, err, errDown)
}
