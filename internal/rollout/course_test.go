package rollout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestASiteThatAStepIsNotForIsSkipped(t *testing.T) {
	t.Parallel()
	status := contract.UpgradeStatus{Phase: contract.UpgradeRefused, Request: contract.UpgradeRequest{Only: contract.OnlyPrepared}}
	status.Findings = status.Request.Only.Finding(nil)
	require.Equal(t, contract.OperationReport{Result: contract.SiteSkipped, Cause: "were not prepared"}, ReportOn(status))
}

func TestASeedTakesItsVersionFromGitButNoReleaseImage(t *testing.T) {
	t.Parallel()
	seeded := &contract.UpgradeRequest{To: contract.VersionInGit, Seed: &contract.UpgradeSeed{Image: "seed"}}
	steps := Site{Version: "4.20.2", Image: "release@sha256:1"}.Steps(contract.OperationSteps{Upgrade: seeded})
	require.Equal(t, &contract.UpgradeRequest{To: "4.20.2", Seed: seeded.Seed}, steps.Upgrade)
}

func TestAPreCacheIsNoUpgradeToPlacement(t *testing.T) {
	t.Parallel()
	steps := contract.OperationSteps{Upgrade: &contract.UpgradeRequest{Action: contract.UpgradeActionPrepare}, Policies: []string{"a", "b"}}
	onHub := map[string]string{"openshiftVersion": "4.18.20"}
	labels, _ := Foresee(steps, onHub, nil, nil)
	require.Equal(t, onHub, labels)
	require.Empty(t, ShortfallOf(steps, []string{"a"}).Skip)
}
