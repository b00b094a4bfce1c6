package spoke

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// simulated returns a client of a new spoke, and a function that asks for an update and lets the spoke come to rest.
func simulated(t *testing.T, spec spokes.Spec) (*Client, func(to string) wire.Reading) {
	fleet, err := spokes.Start(spokes.Options{Step: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Close()) })
	require.NoError(t, fleet.Add("oslo", spec))
	config, _ := fleet.Kubeconfig("oslo")
	client, err := Connect(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client, func(to string) wire.Reading {
		require.NoError(t, client.RequestUpdate(t.Context(), contract.UpgradeRequest{To: to}, to))
		for fleet.Advance("oslo") {
		}
		reading, err := client.Read(t.Context(), wire.Query{Target: to})
		require.NoError(t, err)
		return reading
	}
}

func TestAnArbitersPoolIsNotHeld(t *testing.T) {
	client, update := simulated(t, spokes.Spec{Version: "4.18.5", ControlPlane: 2, Arbiters: 1, Workers: 1})
	require.NoError(t, client.HoldPools(t.Context(), "eus"))
	reading := update("4.19.3")
	require.True(t, reading.ControlPlaneDone(nil))
	require.Equal(t, []string{"worker"}, reading.HeldPools)
}

func TestAClusterThatHasMovedToMultiArchCanBeUpdated(t *testing.T) {
	client, update := simulated(t, spokes.Spec{Version: "4.18.5", ControlPlane: 3})
	moved := map[string]any{"desiredUpdate": map[string]string{"version": "4.18.5", "architecture": "Multi"}}
	require.NoError(t, patch(t.Context(), client, versionPath, mergePatch[any]{Spec: moved}))
	require.Equal(t, contract.UpgradeStateComplete, update("4.18.6").Report.State)
}
