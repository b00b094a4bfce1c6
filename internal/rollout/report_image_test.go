package rollout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestAnActionSucceedsOnlyByItsOwnOutcome(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		action contract.UpgradeAction
		phase  contract.UpgradePhase
		cause  string
	}{
		{"", contract.UpgradeCompleted, ""},
		{"", contract.UpgradeRolledBack, "were rolled back"},
		{"", contract.UpgradeFailed, "failed the stage Prep"},
		{contract.UpgradeActionPrepare, contract.UpgradePrepared, ""},
		{contract.UpgradeActionRollback, contract.UpgradeRolledBack, ""},
		{contract.UpgradeActionFinalize, contract.UpgradeCompleted, ""},
		{contract.UpgradeActionDiscard, contract.UpgradeAborted, "had their upgrade aborted"},
	} {
		s := contract.UpgradeStatus{Phase: c.phase, Message: "why", Request: contract.UpgradeRequest{Action: c.action}}
		s.Stages = []contract.UpgradeStage{{Name: "Prep"}}
		want := contract.OperationReport{Result: contract.SiteSucceeded, Message: "why"}
		if c.cause != "" {
			want.Result, want.Cause = contract.SiteFailed, c.cause
		}
		require.Equal(t, want, ReportOn(s), c)
	}
}
