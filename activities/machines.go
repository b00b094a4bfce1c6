package activities

import (
	"context"
	"errors"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// maxMachineHashes are those of a thousand machines.
	maxMachineHashes = 3000
	// publishedLife spares Temporal a list of the fleet for each new site.
	publishedLife = 5 * time.Second
	// clockSlack allows for the hub's clock, whose timestamps are whole seconds.
	clockSlack = 2 * time.Second
)

var askHolders = newQuestion("MachineHolders", answerTime,
	func(e *Environment, ctx context.Context, hashes []string) ([]wire.MachineHolder, error) {
		return store.Holders(ctx, e.Hub, hashes)
	})

// machineAsker returns apply.Request.AskOtherHubs.
func (e *Environment) machineAsker() func(context.Context, []string) ([]apply.OtherHub, error) {
	if !e.Hubs.Several() {
		return nil
	}
	return e.askOtherHubs
}

func (e *Environment) askOtherHubs(ctx context.Context, hashes []string) (hubs []apply.OtherHub, err error) {
	others := e.Hubs.Where(func(hub contract.FleetHub) bool { return !hub.Is(e.Self) })
	for _, reply := range askHolders.AskEach(ctx, e.Hubs, others, hashes) {
		hub, err := apply.OtherHub{Name: reply.Hub.Name, Holders: reply.Answer}, reply.Err
		if errors.As(err, new(*SilentHubError)) {
			hub.Silence = err.Error()
			hub.Holders, hub.Unknown, err = e.lastKnownHolders(ctx, reply.Hub, hashes)
		}
		if err != nil {
			return nil, err
		}
		hubs = append(hubs, hub)
	}
	return hubs, nil
}

// lastKnownHolders stands in for a silent hub, with this worker's cache of it and with what its units have published.
func (e *Environment) lastKnownHolders(
	ctx context.Context, hub contract.Hub, hashes []string,
) (holders []wire.MachineHolder, unknown bool, err error) {
	published, err := e.published.Get(ctx, hub.Name, publishedLife, func(ctx context.Context) (publishedMachines, error) {
		return e.readPublished(ctx, hub)
	})
	if err != nil {
		return nil, false, err
	}
	cached := false
	if local := e.Hubs.Local(hub); local != nil {
		// A cache that is not filled cannot be now, so there is no waiting for it.
		atOnce, cancel := context.WithCancel(ctx)
		cancel()
		holders, err = store.CachedHolders(atOnce, local.Hub.Cache, hashes)
		cached = err == nil
	}
	for _, hash := range hashes {
		for _, unit := range published.byHash[hash] {
			holders = append(holders, wire.MachineHolder{Owner: wire.Owner{Unit: unit}, Hash: hash})
		}
	}
	return holders, published.lost && !cached, nil
}

// publishedMachines is what Temporal knows of a hub's machines.
type publishedMachines struct {
	byHash map[string][]contract.UnitID
	// lost is true if Temporal has never heard from the hub, and is younger than the fleet.
	lost bool
}

func (e *Environment) readPublished(ctx context.Context, hub contract.Hub) (publishedMachines, error) {
	published := publishedMachines{byHash: map[string][]contract.UnitID{}}
	fleet, err := Fleet(ctx, &Environment{Self: hub, Temporal: e.Temporal})
	for id, unit := range fleet {
		for _, hash := range unit.Machines {
			published.byHash[hash] = append(published.byHash[hash], id)
		}
	}
	if err != nil || len(published.byHash) > 0 {
		return published, err
	}
	if reached, _, err := health.ReadBinding(ctx, e.Temporal, hub); reached != nil || err != nil {
		return published, err
	}
	own, _, err := health.ReadBinding(ctx, e.Temporal, e.Self)
	if own != nil {
		published.lost, err = store.HasLedgerFrom(ctx, e.Hub, own.Since.Add(-clockSlack))
	}
	return published, err
}
