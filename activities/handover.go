package activities

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/handover"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ReadPredecessor returns what a run of an earlier release knew. If Temporal no longer has its history,
// the unit starts from Git and its ledger, like one whose workflow was lost.
func (u *Units) ReadPredecessor(ctx context.Context, of wire.Predecessor) (wire.Inheritance, error) {
	defer keepAlive(ctx)()
	events, err := handover.Events(ctx, u.Temporal, of)
	if err != nil && !visibility.IsNotFound(err) {
		return wire.Inheritance{}, err
	}
	var recorded contract.History
	if handover.NeedsRecord(events) {
		if recorded, err = u.ReadHistory(ctx, of.Unit); err != nil {
			return wire.Inheritance{}, err
		}
	}
	return handover.Read(events, recorded.Events), nil
}
