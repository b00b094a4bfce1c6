package activities

import (
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub"
)

// Chronicle is what has happened to a unit since it last said.
type Chronicle struct {
	hub.Owner
	Events []contract.Event `json:"events"`
	// Paused is set if the events include a pause or its end.
	Paused *bool `json:"paused,omitempty"`
}

// Record adds events to the unit's history on the hub. It is brief, and does not heartbeat.
func (u *Units) Record(ctx context.Context, c Chronicle) error {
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
