package fleet

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"
)

func TestAFailedWorkflowsErrorIsOnlyWhatItsStepSaid(t *testing.T) {
	t.Parallel()
	const said = "read the history: connection refused"
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.ExecuteWorkflow(func(workflow.Context) error {
		return temporal.NewApplicationErrorWithCause(said, "wrapError", errors.New("connection refused"))
	})
	require.EqualError(t, translate(env.GetWorkflowError(), "history/1"), said)
}
