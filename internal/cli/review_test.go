package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/internal/review"
	"github.com/ztpflow/ztpflow/tests/need"
)

// exampleCheckout commits a copy of the examples, and returns it with the flags that read it.
func exampleCheckout(t *testing.T) (dir string, flags []string) {
	dir, examples := t.TempDir(), filepath.Join(need.Root(t), "examples")
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(examples, "repository"))))
	for _, line := range []string{"init -q", "add -A", "-c user.name=Test -c user.email=test@example.com commit -q -m Start"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(line)...)
		git.Dir, git.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		out, err := git.CombinedOutput()
		require.NoError(t, err, string(out))
	}
	return dir, []string{dir, "--path", "sites", "--path", "policies", "--reference", filepath.Join(examples, "reference")}
}

func replaceIn(t *testing.T, file, old, with string) {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Contains(t, string(text), old)
	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(string(text), old, with, 1)), 0o600))
}

func TestDiffAgainstACommitNeedsNoHub(t *testing.T) {
	t.Parallel()
	dir, flags := exampleCheckout(t)
	diff := func(more ...string) (int, string, string) {
		return runOffline(t, append(append([]string{"diff"}, flags...), more...)...)
	}
	status, stdout, stderr := diff("--base", "HEAD", "--exit-code")
	require.Equal(t, exitDone, status, stdout+stderr)

	replaceIn(t, filepath.Join(dir, "policies", "group-du.yaml"), "0-3", "0-1")
	status, stdout, _ = diff("--base", "HEAD", "-o", "markdown")
	require.Equal(t, exitDone, status)
	require.Contains(t, stdout, "`ztp-group/group-du-tuning`: changed. Reaches 1 site (`oslo-12`).")
	status, stdout, _ = diff("--base", "HEAD", "-o", "json", "--exit-code")
	require.Equal(t, exitFailed, status)
	var report review.Report
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	require.Equal(t, "spec.cpu.reserved", report.Policies[0].Objects[0].Fields[0].Path)

	status, _, stderr = diff("--base", "nowhere")
	require.Equal(t, exitFailed, status)
	require.Contains(t, stderr, `unknown commit "nowhere"`)
	for _, wrong := range [][]string{{"--base", ""}, {"-o", "markdown"}, {"--base", "HEAD", "--kubeconfig", "hub"}} {
		status, _, _ = diff(wrong...)
		require.Equal(t, exitUsage, status, wrong)
	}
}

func TestRenderTakesOneSite(t *testing.T) {
	t.Parallel()
	_, flags := exampleCheckout(t)
	status, stdout, _ := runOffline(t, append([]string{"render", "--site", "oslo-12"}, flags...)...)
	require.Equal(t, exitDone, status)
	require.Contains(t, stdout, "kind: BareMetalHost")
	require.NotRegexp(t, "bergen|kind: Policy|not-a-real-password", stdout)

	status, stdout, stderr := runOffline(t, append([]string{"render", "--site", "oslo12"}, flags...)...)
	require.Equal(t, exitFailed, status)
	require.Empty(t, stdout)
	require.Contains(t, stderr, `did you mean "oslo-12"?`)
}

func TestConvertedSitesTakeThePlaceOfTheirSiteConfigs(t *testing.T) {
	t.Parallel()
	dir, flags := exampleCheckout(t)
	convert := append([]string{"convert", "--out", filepath.Join(dir, "sites", "new")}, flags...)
	status, stdout, stderr := runOffline(t, convert...)
	require.Equal(t, exitDone, status, stdout+stderr)
	require.Contains(t, stdout, "The same: 2. Different: 0. Failed: 0.")
	status, _, stderr = runOffline(t, convert...)
	require.Equal(t, exitFailed, status)
	require.Contains(t, stderr, "nothing is overwritten")

	replaceIn(t, filepath.Join(dir, "sites", "kustomization.yaml"), "  - bergen-3\n", "  - bergen-3\n  - new\n")
	for _, site := range []string{"oslo-12", "bergen-3"} {
		replaceIn(t, filepath.Join(dir, "sites", site, "kustomization.yaml"), "generators:\n  - siteconfig.yaml\n", "")
	}
	status, stdout, _ = runOffline(t, append([]string{"validate", "--strict"}, flags...)...)
	require.Equal(t, exitDone, status, stdout)
	status, stdout, _ = runOffline(t, append([]string{"diff", "--base", "HEAD"}, flags...)...)
	require.Equal(t, exitDone, status)
	require.Contains(t, stdout, "Nothing acts at once on a live site")
	require.Contains(t, stdout, "0 added, 0 removed, 2 changed, 0 unchanged. Policies that change or move: 0. Units held: 0.")
}

func TestTheCommandsInThePipelinesParse(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"github-actions.yaml", "gitlab-ci.yaml"} {
		text, err := os.ReadFile(filepath.Join(need.Root(t), "examples", "review", name))
		require.NoError(t, err)
		_, err = yaml.YAMLToJSONStrict(text)
		require.NoError(t, err)
		commands := regexp.MustCompile(`(?m)^\s*(- |run: )?ztpflow (.*\\\n)*.*`).FindAllString(string(text), -1)
		require.Len(t, commands, 2, name)
		checkInvocations(t, strings.Join(commands, "\n"))
	}
}
