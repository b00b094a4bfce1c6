package cli

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/util/cert"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter"
)

func checkedFlags(t *testing.T, args ...string) (*serveFlags, error) {
	cmd := &cobra.Command{}
	flags := addServeFlags(cmd)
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
		{"--listen :8080 --tls-cert serve.go --tls-key serve.go", "", "loopback only", 0},
		{"--listen :8080 --hub-tokens", "", "tokens would travel in the clear", 0},
		{"--listen :8080 --hub-tokens --allow-plain-http", "", "", 1},
		{"--listen :8080 --hub-tokens --tls-cert serve.go --tls-key serve.go", "", "", 1},
		{"--token-file serve.go" + outside, "", "or give them all --require-approval=false", 0},
		{"--token-file serve.go --require-approval=false" + outside, "", "", 0},
		{"--token-file serve.go --observe" + outside, "", "", 0},
		{"--require-approval", long, "only for callers whom it knows", 0},
		{"--require-approval --hub-tokens" + outside, "", "needs ZTPFLOW_APPROVAL_KEY", 0},
		{"--require-approval --hub-tokens" + outside, long + "\r\n" + long + "2\n", "", 2},
		{"", "hunter2", "fewer than 32", 0},
		{"--hub-token-audience ztpflow", "", "needs --hub-tokens", 0},
		{"--tls-cert serve.go", "", "give both", 0},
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
	key, worker, api := strings.Repeat("k", 32), serverParts{worker: true}, serverParts{api: true}
	for _, c := range []struct {
		parts      serverParts
		flags, key string
		want       bool
	}{
		{wholeServer, "", "", false},
		{wholeServer, "", key, false},
		{wholeServer, "--hub-tokens", key, true},
		{wholeServer, "--hub-tokens --require-approval=false", key, false},
		{api, "--token-file serve.go", key, true},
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

func TestAClientSendsItsTokenInTheClearOnlyWhenAllowed(t *testing.T) {
	remote := &url.URL{Scheme: "http", Host: "ztpflow.invalid:8080"}
	require.ErrorContains(t, checkPlainServer(remote, false), "--allow-plain-http")
	require.NoError(t, checkPlainServer(remote, true))
	require.NoError(t, checkPlainServer(&url.URL{Scheme: "https", Host: remote.Host}, false))
	require.NoError(t, checkPlainServer(&url.URL{Scheme: "http", Host: "[::1]:8080"}, false))
	t.Setenv("ZTPFLOW_ALLOW_PLAIN_HTTP", "true")
	require.NoError(t, checkPlainServer(remote, false))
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

func TestAClientTrustsItsAuthorityAndTheServerTakesUpANewCertificate(t *testing.T) {
	dir := t.TempDir()
	save := func(name string, data []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	oldCert, oldKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	newCert, newKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	const token = "the-token-of-kari"
	flags, err := checkedFlags(t, "--listen", "127.0.0.1:0", "--token-file", save("tokens", []byte("kari operate "+token)),
		"--tls-cert", save("cert", oldCert), "--tls-key", save("key", oldKey))
	require.NoError(t, err)
	options := starter.HandlerOptions{Log: zap.NewNop()}
	options.Authenticate, err = flags.authenticator(options.Log)
	require.NoError(t, err)
	web, err := listenHTTP(t.Context(), flags, options.Log, starter.NewHandler(starter.NewClient(nil), options), nil)
	require.NoError(t, err)
	defer web.stop()
	web.ready.Store(true)

	t.Setenv("ZTPFLOW_SERVER", web.url(web.api))
	t.Setenv("ZTPFLOW_TOKEN", "")
	trustOld, trustNew := "--ca-file="+save("old", oldCert), "--ca-file="+save("new", newCert)
	require.Contains(t, execute(t, "whoami", trustOld).stderr, "set ZTPFLOW_TOKEN")
	t.Setenv("ZTPFLOW_TOKEN", token)
	const welcome = "You are kari, with the role operate.\n"
	require.Equal(t, welcome, execute(t, "whoami", trustOld).stdout)
	require.Contains(t, execute(t, "whoami").stderr, "give its authority with --ca-file")
	require.Contains(t, execute(t, "whoami", "--ca-file", filepath.Join(dir, "key")).stderr, "holds no certificate")
	require.Contains(t, execute(t, "whoami", "--server", web.api.String()).stderr, "begin its URL with https://")

	save("cert", newCert)
	require.Equal(t, welcome, execute(t, "whoami", trustOld).stdout, "half a renewal changes nothing")
	save("key", newKey)
	require.Equal(t, welcome, execute(t, "whoami", trustNew).stdout)
	require.Equal(t, exitFailed, execute(t, "whoami", trustOld).status)
}

func TestAServerWithNoSchemeIsPlainOnlyOnLoopback(t *testing.T) {
	for server, want := range map[string]string{"localhost:8080": "http", "[::1]:8080/ztp": "http", "ztpflow.example.com:8080": "https", "http://ztpflow.example.com": "http"} {
		base, err := (&remote{server: server}).base()
		require.NoError(t, err)
		require.Equal(t, want, base.Scheme, server)
	}
}

func TestApprovePrintsOnlyThePayload(t *testing.T) {
	issued := contract.Approval{Workflow: "policyset/ns/common", Signal: "deprovision", Payload: contract.Command{Confirm: "ns/common", Approval: "abc"}}
	posted := fakeServer(t, fakeScript{
		"POST /policysets/ns%2Fcommon/approve-deprovision": {issued},
		"POST /sites/oslo/approve-accept":                  {issued},
		"POST /sites/oslo/approve-reinstall":               {apiError{http.StatusForbidden, "this needs the role deprovision"}},
	})
	got := execute(t, "approve", "deprovision", "policyset/ns/common", "--confirm", "ns/common", "--mode", "prune")
	require.Equal(t, `{"confirm":"ns/common","approval":"abc"}`+"\n", got.stdout, got.stderr)
	require.Equal(t, exitDone, execute(t, "approve", "accept", "oslo", "--confirm", "oslo", "--replaces", "bergen").status)
	require.Equal(t, []string{`{"confirm":"ns/common","mode":"prune"}`, `{"confirm":"oslo","replaces":["bergen"]}`}, posted())

	for args, want := range map[string]string{
		"pause oslo --confirm oslo":                         "use one of deprovision, reprovision, force, accept, reinstall, remove-node",
		"reinstall policyset/ns/common --confirm ns/common": "not a destructive command of a policy set",
		"deprovision ns/common --confirm ns/common":         "an id such as policyset/",
		"reprovision oslo --confirm oslo --replaces bergen": "--replaces is only for accept",
		"deprovision oslo":                                  "--confirm is missing",
		"force oslo --confirm oslo":                         "force needs --finalizer",
		"reinstall oslo --confirm oslo --mode release":      "--mode is only for deprovision",
		"reinstall oslo --confirm oslo":                     "needs the role deprovision",
	} {
		got := execute(t, strings.Fields("approve "+args)...)
		require.Contains(t, got.stderr, want)
		require.Empty(t, got.stdout)
		require.NotZero(t, got.status)
	}
}
