package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func settingsOf(t *testing.T, parts Parts, args ...string) (*Settings, error) {
	t.Helper()
	cmd := &cobra.Command{}
	flags := AddFlags(cmd.Flags(), parts)
	require.NoError(t, cmd.ParseFlags(args))
	return flags, flags.check()
}

func configFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "ztpflow.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

var wholeServer = Parts{Worker: true, API: true}

func TestFlagComesBeforeVariableAndVariableBeforeFile(t *testing.T) {
	t.Setenv("ZTPFLOW_CONFIG", configFile(t, "repo: file\nbranch: file\nname: file\npath: [file]\ntalm: off\nlog-level: warn\n"))
	t.Setenv("ZTPFLOW_REPO", "variable")
	t.Setenv("ZTPFLOW_BRANCH", "variable\n")
	t.Setenv("ZTPFLOW_PATH", "sites/*, policies")
	t.Setenv("ZTPFLOW_LOG_LEVEL", "")
	flags, err := settingsOf(t, wholeServer, "--repo", "flag")
	require.NoError(t, err)
	repo := flags.worker.Repos[0]
	require.Equal(t, []string{"flag", "variable", "file", "off", "warn"}, []string{repo.URL, repo.Branch, repo.Name, *flags.hub.talm, *flags.logLevel})
	require.Equal(t, []string{"sites/*", "policies"}, repo.Paths)
}

func TestNoFlagsVariableIsASecretsOrAClients(t *testing.T) {
	AddFlags(&pflag.FlagSet{}, wholeServer).set.VisitAll(func(f *pflag.Flag) {
		require.NotRegexp(t, `^ZTPFLOW_(GIT_TOKEN.*|COMMIT_STATUS_TOKEN.*|NOTIFY_URL|NOTIFY_SECRET|WEBHOOK_SECRET|APPROVAL_KEY|TOKEN|SERVER)$`, variableOf(f.Name))
	})
}

func TestEachRepositoryHasItsOwnSettingsAndToken(t *testing.T) {
	const text = `poll: 5m
path: sites
repos:
  - name: north-1
    repo: https://git.example.com/north.git
    branch: 4.10
    path: [a, b]
  - {name: south, repo: https://elsewhere.example.com/south.git, poll: 90s}
`
	t.Setenv("ZTPFLOW_GIT_TOKEN", "for-neither")
	t.Setenv("ZTPFLOW_GIT_TOKEN_NORTH_1", "for-north\n")
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "---\n"} {
		flags, err := settingsOf(t, wholeServer, "--config", configFile(t, saved))
		require.NoError(t, err)
		require.Equal(t, []string{"north-1", "south"}, flags.repoNames())
		north, south := flags.worker.Repos[0], flags.worker.Repos[1]
		require.Equal(t, []string{"4.10", "for-north", "", ""}, []string{north.Branch, north.Token, south.Branch, south.Token})
		require.Equal(t, [][]string{{"a", "b"}, {"sites"}}, [][]string{north.Paths, south.Paths})
		require.Equal(t, []time.Duration{5 * time.Minute, 90 * time.Second}, []time.Duration{north.Poll, south.Poll})
	}
}

func TestBadConfigurationIsRefusedWithItsFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"repo: .\ndata_dir: x":                                 `:2: data_dir: unknown key; did you mean "data-dir"?`,
		"repo: .\nconfig: other.yaml":                          ":2: config: unknown key",
		"repos:\n- name: a\n  repo: .\n  brnach: x":            `:4: repos[0].brnach: unknown key; did you mean "branch"?`,
		"repos:\n- {name: a, repo: ., listen: x}":              ":2: repos[0].listen: unknown key",
		"repos:\n- {name: a, repo: .}\n- {name: a, repo: b}":   `:3: repos[1].name: "a" is used twice`,
		"repos:\n- {repo: .}":                                  ":2: repos[0].name",
		"repos:\n- {name: A, repo: .}":                         `:2: --name "A"`,
		"repos:\n- name: a\n  repo: .\n  git-ca-file: nowhere": ":4: --git-ca-file",
		"repos:\n- north":                                      ":2: repos[0]: this is not a map",
		"repo: .\nrepos:":                                      ":2: repos: this is not a list",
		"repo: .\nrepos: [{name: a, repo: .}]":                 ":1: --repo cannot go with the repos",
		"repo: .\npoll: 60":                                    `:2: poll: "60" is not valid; give a time`,
		"repo: .\nstall-policy: 0s":                            ":2: --stall-policy 0s: give a time above zero",
		"repo: .\ntalm: maybe":                                 `:2: talm: "maybe" is not valid; use one of auto, on, off`,
		"repo: .\ntemporal-tls:":                               ":2: temporal-tls: the value is empty",
		"repo: [a, b]":                                         ":1: repo: this is a list or a map",
		"repo: a\nrepo: b":                                     ":2: ",
		"repo: a\n---\nbranch: b":                              ":3: a second document",
		strings.Repeat("#", maxConfigBytes+1):                  " is larger than 1 MiB",
	} {
		path := configFile(t, text)
		_, err := settingsOf(t, wholeServer, "--config", path)
		require.ErrorContains(t, err, path+want)
	}
}

func TestAPINeedsOnlyTheNamesOfTheRepositories(t *testing.T) {
	file := configFile(t, "temporal-address: temporal.invalid:7233\nreference: nowhere\nrepos: [{name: a, repo: x, git-ssh-key: nowhere}]")
	flags, err := settingsOf(t, Parts{API: true}, "--config", file)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, flags.repoNames())
	_, err = settingsOf(t, Parts{Worker: true}, "--config", file)
	require.ErrorContains(t, err, "--git-ssh-key")
}
