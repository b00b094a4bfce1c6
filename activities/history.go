package activities

import (
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Record adds events to the unit's history on the hub. It is brief, and does not heartbeat.
func (u *Units) Record(ctx context.Context, c wire.HistoryRequest) error {
	if c.Paused != nil {
		if err := install.SetPaused(ctx, u.Hub, c.Owner, *c.Paused); err != nil && !errors.Is(err, store.ErrFenced) {
			return err
		}
	}
	return store.RecordEvents(ctx, u.Hub, c.Unit, c.Events)
}

// ReadHistory returns a unit's history.
func (u *Units) ReadHistory(ctx context.Context, unit contract.UnitID) (contract.History, error) {
	defer keepAlive(ctx)()
	return store.History(ctx, u.Hub, unit)
}
