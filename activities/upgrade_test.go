package activities

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestUpgradeWatchWaitsOutAnOutageAndReadsTheKubeconfigAnew(t *testing.T) {
	fleet, err := spokes.Start(spokes.Options{Step: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Close()) })
	require.NoError(t, fleet.Add("oslo", spokes.Spec{Version: "4.18.5"}))
	good, _ := fleet.Kubeconfig("oslo")
	var answers [][]byte
	upgrades := &Upgrades{Dial: func(context.Context, string) (*spoke.Client, error) {
		kubeconfig := answers[0]
		if answers = answers[1:]; kubeconfig == nil {
			return nil, errors.New("the hub is away")
		}
		return spoke.Connect(kubeconfig)
	}}
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment().SetTestTimeout(time.Minute)
	env.RegisterActivity(upgrades)
	watch := func(known wire.Fingerprint, kubeconfigs ...[]byte) (reading wire.Reading) {
		answers = kubeconfigs
		result, err := env.ExecuteActivity(upgrades.UpgradeWatch, wire.Query{Site: "oslo", Target: "4.18.6", Known: known})
		require.NoError(t, err)
		require.NoError(t, result.Get(&reading))
		require.Empty(t, answers)
		return reading
	}

	away := watch(wire.Fingerprint{}, nil)
	require.Equal(t, "the hub is away", away.Unreachable)
	back := watch(away.Fingerprint, nil, []byte("not a kubeconfig"), good)
	require.Equal(t, contract.UpgradeStateIdle, back.Report.State)

	answers = [][]byte{nil}
	_, err = env.ExecuteActivity(upgrades.UpgradeCheck, contract.UpgradeCheckRequest{Site: "oslo"})
	require.ErrorContains(t, err, "cannot read the cluster oslo: the hub is away")
}
