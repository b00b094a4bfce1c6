package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestValidateAndDiffTakeTheServersHubs(t *testing.T) {
	t.Parallel()
	dir, flags := exampleCheckout(t)
	north, south := filepath.Join(dir, "north"), filepath.Join(dir, "south")
	for site, hub := range map[string]string{"oslo-12": north, "bergen-3": south} {
		require.NoError(t, os.CopyFS(filepath.Join(hub, site), os.DirFS(filepath.Join(dir, "sites", site))))
	}
	require.NoError(t, os.CopyFS(filepath.Join(north, "spare"), os.DirFS(folderWith(t, map[string]string{"n.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: spare}}"}))))
	for _, line := range []string{"add -A", "-c user.name=Test -c user.email=test@example.com commit -q -m Part"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(line)...)
		git.Dir, git.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		require.NoError(t, git.Run())
	}
	config := filepath.Join(folderWith(t, map[string]string{"ztpflow.yaml": "reference: " + flags[len(flags)-1] + `
hubs:
  - {name: north, kubeconfig: absent, path: ["north/*", policies]}
  - {name: south, kubeconfig: absent, path: ["south/*", policies]}`}), "ztpflow.yaml")
	command := func(args ...string) (int, string) {
		status, stdout, stderr := runOffline(t, append(args, dir, "--config", config)...)
		return status, stdout + stderr
	}
	status, output := command("validate", "--strict")
	require.Equal(t, exitDone, status, output)
	require.Contains(t, output, "2 sites")

	add := func(hub, name, manifest string) {
		require.NoError(t, os.CopyFS(filepath.Join(hub, "more"), os.DirFS(folderWith(t, map[string]string{name + ".yaml": manifest}))))
	}
	const rollout = "{apiVersion: ztpflow.io/v1, kind: Rollout, metadata: {name: up}, spec: {selectors: [ztpflow.io/hub=north], upgrade: {to: 4.19.3}, maxConcurrency: 1}}"
	const freeze = "{apiVersion: ztpflow.io/v1, kind: Freeze, metadata: {name: winter}, spec: {from: 2030-12-20T18:00:00Z, to: 2031-01-06T06:00:00Z, reason: snow}}"
	add(north, "up", rollout)
	add(north, "winter", freeze)
	_, output = command("diff", "--base", "HEAD")
	require.Contains(t, output, "Chooses 1 site (oslo-12)")
	add(south, "up", strings.ReplaceAll(rollout, "4.19.3", "4.19.4"))
	add(south, "winter", strings.ReplaceAll(freeze, "snow", "ice"))
	status, output = command("validate")
	require.Equal(t, exitFailed, status)
	require.Contains(t, output, `another hub reads a different freeze "winter"`)
	require.Contains(t, output, `the rollout "up"`)
	require.NoError(t, os.RemoveAll(filepath.Join(north, "more")))
	require.NoError(t, os.RemoveAll(filepath.Join(south, "more")))

	require.NoError(t, os.CopyFS(filepath.Join(south, "oslo-12"), os.DirFS(filepath.Join(north, "oslo-12"))))
	for _, args := range [][]string{{"validate"}, {"diff", "--base", "HEAD"}} {
		status, output = command(args...)
		require.Equal(t, exitFailed, status)
		require.Contains(t, output, "site oslo-12 is under hub south, and in north/oslo-12/siteconfig.yaml also under hub north")
	}

	require.NoError(t, os.RemoveAll(filepath.Join(north, "oslo-12")))
	status, output = command("diff", "--base", "HEAD")
	require.Equal(t, exitDone, status, output)
	require.Equal(t, 2, strings.Count(output, "it goes from hub north to hub south"), output)
	require.Contains(t, output, "# Hub south")

	require.NoError(t, os.CopyFS(filepath.Join(north, "copy"), os.DirFS(filepath.Join(south, "oslo-12"))))
	entries, err := os.ReadDir(filepath.Join(north, "copy"))
	require.NoError(t, err)
	for _, entry := range entries {
		file := filepath.Join(north, "copy", entry.Name())
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), "oslo-12", "oslo-13")), 0o600))
	}
	status, output = command("validate")
	require.Equal(t, exitFailed, status)
	require.Contains(t, output, "has the same MAC address")

	status, output = command("diff")
	require.Equal(t, exitFailed, status)
	require.Regexp(t, "(?s)hub north: cannot read.*hub south: cannot read", output)
	status, _ = command("validate", "--path", "north")
	require.Equal(t, exitUsage, status)
}
