package server

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachHubHasItsOwnSettingsAndPaths(t *testing.T) {
	const text = `repo: https://git.example.com/fleet.git
talm: off
hubs:
  - {name: north, kubeconfig: north.kubeconfig, path: [sites/north, policies], max-concurrent-installs: 20}
  - name: 2
    path: 4.10
    talm: on
`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		flags, err := settingsOf(t, wholeServer, "--config", configFile(t, saved), "--hub", "north")
		require.NoError(t, err)
		north, other := flags.hubs[0], flags.hubs[1]
		require.Equal(t, map[string][]string{"default": {"sites/north", "policies"}}, north.reads)
		require.Equal(t, map[string][]string{"default": {"4.10"}}, other.reads)
		require.Equal(t, []any{"north.kubeconfig", "off", uint16(20), true}, []any{north.kubeconfig, *north.talm, north.maxInstalls, flags.serves(north)})
		require.Equal(t, []any{"", "on", uint16(500), false}, []any{other.kubeconfig, *other.talm, other.maxInstalls, flags.serves(other)})
	}
}

func TestAWorkerNeedsNothingOfAnotherHubsRepository(t *testing.T) {
	config := configFile(t, `hubs: [{name: north}, {name: south}]
repos:
  - {name: policies, repo: ., hub: [north, south]}
  - {name: rome, repo: ., hub: south, path: sites, git-ssh-key: /nowhere}
`)
	flags, err := settingsOf(t, wholeServer, "--config", config, "--hub", "north")
	require.NoError(t, err)
	require.Equal(t, map[string][]string{"policies": nil, "rome": {"sites"}}, flags.hubs[1].reads)
	_, err = settingsOf(t, wholeServer, "--config", config)
	require.ErrorContains(t, err, ":4: --git-ssh-key")

	_, err = ReadLayout(config, "")
	require.ErrorContains(t, err, "--name")
	layout, err := ReadLayout(config, "rome")
	require.NoError(t, err)
	require.Equal(t, []HubLayout{{Name: "south", SiteConfigOperator: "auto", Paths: []string{"sites"}}}, layout.Hubs)
}

func TestBadHubsAreRefusedWithTheirLine(t *testing.T) {
	const two = "hubs:\n- name: a\n- name: b\n"
	for text, want := range map[string]string{
		"repo: .\nhubs: north":                                      ":2: hubs: this is not a list of hubs",
		"repo: .\nhubs:\n- path: x":                                 "hubs[0].name",
		"repo: .\nhubs:\n- name: North":                             `:3: hubs[0].name: "North" is not a name`,
		"repo: .\nhubs:\n- name: a\n- name: a":                      `:4: hubs[1].name: "a" is used twice`,
		"repo: .\nhubs:\n- {name: a, paths: x}":                     `:3: hubs[0].paths: unknown key; did you mean "path"?`,
		"repo: .\nkubeconfig: k\n" + two:                            ":2: --kubeconfig cannot go with the hubs",
		"repo: .\nhub: c\n" + two:                                   `:2: --hub "c" is not in`,
		"repo: .\nhub: a":                                           ":2: --hub names an entry of `hubs`",
		two + "repos:\n- {name: r, repo: .}":                        ":5: repos[0]: this names no hub",
		two + "repos:\n- {name: r, repo: ., hub: west}":             `:5: repos[0].hub: there is no hub "west"`,
		"hubs:\n- {name: a, path: x}\nrepos:\n- {name: r, repo: .}": ":2: hubs[0].path: this cannot go with repos",
	} {
		_, err := settingsOf(t, wholeServer, "--config", configFile(t, text))
		require.ErrorContains(t, err, want, text)
	}
}
