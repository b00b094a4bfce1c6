package starter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"

	"github.com/ztpflow/ztpflow/contract"
)

func TestListSortsEveryPageAndKeepsEachUnitsNewestRun(t *testing.T) {
	unborn := &workflow.WorkflowExecutionInfo{Execution: &common.WorkflowExecution{WorkflowId: "site/b"}}
	fake := &fakeTemporal{pages: [][]*workflow.WorkflowExecutionInfo{
		{listedSite("c", contract.Ready), unborn},
		{listedSite("c", contract.Installing), listedSite("a", contract.Blocked)},
	}}
	units, err := NewClient(fake).List(t.Context(), Filter{})
	require.NoError(t, err)
	require.Equal(t, []contract.Summary{
		{UnitID: contract.Site("a"), Phase: contract.Blocked},
		{UnitID: contract.Site("b"), Phase: contract.Pending, Since: time.Unix(0, 0).UTC(), Reason: contract.ReasonReadingLedger, Message: "waiting to read its ledger on the hub"},
		{UnitID: contract.Site("c"), Phase: contract.Ready},
	}, units)
}

func TestListRefusesAKindThatIsNoUnit(t *testing.T) {
	_, err := NewClient(&fakeTemporal{}).List(t.Context(), Filter{Kind: "site') OR ('1"})
	require.ErrorIs(t, err, ErrInvalid)
}

func TestGetOverlaysOnlyLiveProgress(t *testing.T) {
	const own = "from the workflow"
	for name, c := range map[string]struct {
		activity *workflow.PendingActivityInfo
		percent  *int
		message  string
	}{
		"no heartbeat yet": {&workflow.PendingActivityInfo{}, nil, own},
		"a cursor":         {&workflow.PendingActivityInfo{HeartbeatDetails: encoded(17)}, nil, own},
		"zero percent":     {&workflow.PendingActivityInfo{HeartbeatDetails: encoded(contract.Progress{Percent: new(0)})}, new(0), own},
		"a message":        {&workflow.PendingActivityInfo{HeartbeatDetails: encoded(contract.Progress{Message: "newer"})}, nil, "newer"},
		"a cancelled wait": {&workflow.PendingActivityInfo{
			State: enums.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED, HeartbeatDetails: encoded(contract.Progress{Percent: new(5), Message: "old"}),
		}, nil, own},
	} {
		fake := &fakeTemporal{pending: []*workflow.PendingActivityInfo{c.activity}}
		status, err := NewClient(fake).Get(t.Context(), contract.Site("oslo"))
		require.NoError(t, err, name)
		require.Equal(t, c.percent, status.Percent, name)
		require.Equal(t, c.message, status.Message, name)
	}
}
