package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestAnOutageOfOneHubHaltsNoOther(t *testing.T) {
	now := time.Now()
	late := now.Add(-time.Minute)
	hubs := []contract.FleetHub{{Hub: contract.Hub{Name: "north"}}, {Hub: contract.Hub{Name: "south", Added: true}}}
	refused := []contract.Outage{{Part: contract.PartHub, Hub: "south", Since: late}}
	for name, c := range map[string]struct {
		board Board
		want  []string
	}{
		"both are served":      {Board{{Hub: "north", At: now}, {Hub: "south", At: now}}, nil},
		"one has no worker":    {Board{{Hub: "north", At: now}}, []string{"worker/south"}},
		"one's worker is gone": {Board{{Hub: "north", At: late}, {Hub: "south", At: now}}, []string{"worker/north"}},
		"one is the wrong one": {Board{{Hub: "north", At: now}, {Hub: "south", At: now, Idle: true, Outages: refused}}, []string{"hub/south"}},
	} {
		var keys []string
		for _, outage := range c.board.outages(late, now, hubs...) {
			keys = append(keys, outage.Key())
			require.True(t, outage.Halts && !outage.HaltsAll(), name)
		}
		require.Equal(t, c.want, keys, name)
	}
	require.True(t, Board{{Hub: "north", At: late}}.outages(late, now, hubs...)[0].HaltsAll())
}
