package activities

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestASilentHubIsWaitedForOnlyIfTemporalHasLostItsPast(t *testing.T) {
	t.Parallel()
	const running = enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	north, south := contract.Hub{Name: "north"}, contract.Hub{Name: "south", Added: true}
	holder, machine := contract.Site("silent-holder"), wire.NewMachine("redfish://silent.example/1", "")
	hashes := wire.Hashes(machine.Lookups()...)
	bind := func(w *worker, hub contract.Hub, since time.Duration) {
		w.setRun(hub.WorkflowID("hub"), running, map[string]any{"note": contract.HubBinding{Since: time.Now().Add(since)}})
	}
	for name, c := range map[string]struct {
		arrange       func(*worker)
		unknown, held bool
	}{
		"a new fleet":           {arrange: func(w *worker) { bind(w, north, -time.Hour) }},
		"Temporal was lost":     {arrange: func(*worker) {}, unknown: true},
		"it has answered since": {arrange: func(w *worker) { bind(w, south, time.Hour) }},
		"its site has published": {held: true, arrange: func(w *worker) {
			bookmark := wire.Bookmark{Machines: wire.Hashes(machine.Keys()...)}
			w.setRun(holder.String(), running, map[string]any{contract.MemoStatus: contract.Summary{}, wire.MemoBookmark: bookmark})
			w.temporal.runs[holder.String()].TaskQueue = south.TaskQueue()
		}},
		"the worker has a cache": {held: true, arrange: func(w *worker) {
			ledger, err := store.Amend(w.Context(), w.Hub, wire.Owner{Unit: holder}, nil, func(l *store.Ledger) {
				l.Machines = []wire.Machine{machine}
			})
			require.NoError(w, err)
			require.NoError(w, ledger.Announce(w.Context(), w.Hub))
			_, err = store.Holders(w.Context(), w.Hub, hashes)
			require.NoError(w, err)
			w.Hubs.Local = func(contract.Hub) *Environment { return w.Environment }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorker(t)
			w.enrol(contract.Site(w.north), w.north)
			w.Self, w.Hubs = north, &Hubs{
				All:   func() []contract.FleetHub { return []contract.FleetHub{{Hub: north}, {Hub: south}} },
				Local: func(contract.Hub) *Environment { return nil },
				Outages: func(context.Context) []contract.Outage {
					return []contract.Outage{{Part: contract.PartHub, Hub: south.Name}}
				},
			}
			bind(w, north, time.Hour)
			c.arrange(w)

			hubs, err := w.machineAsker()(t.Context(), hashes)

			require.NoError(t, err)
			require.Len(t, hubs, 1)
			require.Contains(t, hubs[0].Silence, "hub south does not answer")
			require.Equal(t, c.unknown, hubs[0].Unknown)
			require.Equal(t, c.held, len(hubs[0].Holders) == 1 && hubs[0].Holders[0].Unit == holder)
		})
	}
}
