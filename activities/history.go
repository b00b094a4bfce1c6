package activities

import (
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Record adds events to the unit's history on the hub. It is brief, and does not heartbeat.
func (u *Units) Record(ctx context.Context, c wire.HistoryRequest) error {
	if c.Paused != nil {
		if err := u.Hub.SetPaused(ctx, c.Owner, *c.Paused); err != nil && !errors.Is(err, hub.ErrFenced) {
			return err
		}
	}
	return u.Hub.Record(ctx, c.Unit, c.Events)
}

// ReadHistory returns a unit's history.
func (u *Units) ReadHistory(ctx context.Context, unit contract.UnitID) (contract.History, error) {
	defer keepAlive(ctx)()
	return u.Hub.History(ctx, unit)
}
