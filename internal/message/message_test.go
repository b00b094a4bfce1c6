package message

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestEveryReasonHasASentenceAndIsInTheManual(t *testing.T) {
	source, err := os.ReadFile("../../contract/reason.go")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../docs/api.md")
	require.NoError(t, err)
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllSubmatch(source, -1)
	require.Len(t, sentences, len(reasons))
	for _, reason := range reasons {
		require.NotEmpty(t, sentences[contract.Reason(reason[1])], "%s", reason[1])
		require.Contains(t, string(manual), "`"+string(reason[1])+"`")
	}
}

func TestAClauseNeedsItsParameters(t *testing.T) {
	require.Equal(t, "deleted from the hub", Of(contract.ReasonDeleted, nil))
	require.Equal(t, "deleted from the hub; one is kept; Git still defines it, and only `reprovision` applies it again",
		Of(contract.ReasonDeleted, contract.Params{"detail": "one is kept", "inGit": "true"}))
	require.Equal(t, "not applied yet; trying again after an error: no hub", Of(contract.ReasonNotApplied, contract.Params{"error": "no hub"}))
}

func TestAParameterStaysText(t *testing.T) {
	require.Equal(t, "${error} $HOME %s", Of(contract.ReasonInstalling, contract.Params{"detail": "${error} $HOME %s"}))
}

func TestACountHasTheWordsThatSuitIt(t *testing.T) {
	require.Equal(t, "1 site is under way; 2 wait for a neighbour", Of(contract.ReasonRunningSites, contract.Params{"sites": "1", "capped": "2"}))
	require.Equal(t, "2 sites are under way; 1 waits for a neighbour", Of(contract.ReasonRunningSites, contract.Params{"sites": "2", "capped": "1"}))
	for reason, clauses := range sentences {
		for _, clause := range clauses {
			require.NotRegexp(t, `\$\{(sites|failed|stalled|clusters)\} (sites|clusters|are|have)`, clause, reason)
		}
	}
}
