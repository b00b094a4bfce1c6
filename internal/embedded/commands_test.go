package embedded

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
)

func TestOnlyWhatNoAuditCanMakeUpForWaitsForTheDisk(t *testing.T) {
	const signal = workflowservice.WorkflowService_SignalWorkflowExecution_FullMethodName
	require.True(t, isCommand(signal, &workflowservice.SignalWorkflowExecutionRequest{SignalName: contract.CommandPause}))
	require.True(t, isCommand(workflowservice.WorkflowService_UpdateWorkflowExecution_FullMethodName, &workflowservice.UpdateWorkflowExecutionRequest{}))
	require.False(t, isCommand(signal, &workflowservice.SignalWorkflowExecutionRequest{SignalName: contract.SignalWake}))
	require.False(t, isCommand(workflowservice.WorkflowService_QueryWorkflow_FullMethodName, &workflowservice.QueryWorkflowRequest{}))
}
