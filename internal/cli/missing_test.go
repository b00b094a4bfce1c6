package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestEveryCommandThatTakesANameSuggestsTheNearest(t *testing.T) {
	names := []any{[]map[string]string{{"name": "oslo-12"}}}
	fakeServer(t, fakeScript{"GET /sites": names, "GET /policysets": names, "GET /resources": names, "GET /hubs": names, "GET /rollouts": names})
	values := strings.NewReplacer("(SITE | --from-file FILE)", "oslo12", "(NAME... | --selector LABELS | --all)", "oslo12",
		"(NAME... | --selector LABELS)", "oslo12", "NAME...", "oslo12", "NAME", "oslo12", "SITE", "oslo12",
		"UNIT", "oslo12", "COMMAND", contract.CommandDeprovision, "VERSION", "4.19.3", "DURATION", "1h", " N", " 5")
	tried := 0
	for _, cmd := range everyCommand(newRoot())[1:] {
		if line := cmd.Parent().CommandPath() + " " + values.Replace(strings.ReplaceAll(strings.ReplaceAll(cmd.Use, " NAME", "\tNAME"), " NODE", " node")); strings.Contains(line, "oslo12") {
			got := execute(t, strings.Fields(line)[1:]...)
			require.Equal(t, exitFailed, got.status, line)
			require.Contains(t, got.stdout+got.stderr, `did you mean "oslo-12"?`, line)
			require.Contains(t, got.stdout+got.stderr, " list' for the names", line)
			tried++
		}
	}
	require.Greater(t, tried, 40)
}

func TestAnErrorSaysWhatToDoNext(t *testing.T) {
	names := []any{[]map[string]string{{"name": "a"}}}
	fakeServer(t, fakeScript{"GET /sites": names, "GET /rollouts": names})
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"upgrade watch a":                         "start one with 'ztpflow upgrade start a --to VERSION'",
		"rollout pause a":                         "'ztpflow rollout get a' says how it ended",
		"rollout start -f none.yaml":              "cannot read none.yaml: no such file or directory; give the path of a file",
		"upgrade check --from-file . --to 4.19.3": "cannot read .: is a directory; give the path of a file",
		"validate none":                           "must be folders",
	} {
		got := execute(t, strings.Fields(line)...)
		require.Equal(t, exitFailed, got.status, line)
		require.Contains(t, got.stderr, want, line)
	}
}
