package unit

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// AwaitGit holds a unit that has yet to get its first revision.
func (u *Unit) AwaitGit(ctx workflow.Context) error { return u.Sleep(ctx, time.Time{}) }

// ReadLedger asks the hub who the unit is, since the hub outlives any workflow.
func (u *Unit) ReadLedger(ctx workflow.Context) error {
	if u.Shown.Phase == contract.Pending {
		u.Enter(contract.Pending, contract.ReasonReadingLedger)
	}
	found, err := Local(ctx, u, "Read the ledger on the hub", flow.Units.Enrol, u.Claim())
	if err == nil {
		u.follow(found)
	}
	return err
}

// rereadLedger is for when the hub knows better than this run, as after a reset or a restore. A confirmation
// is put to it again: a ledger that was lost takes it, and one of a later incarnation refuses it.
func (u *Unit) rereadLedger() {
	u.Observed.Ledger, u.Observed.Teardown = "", wire.TeardownStep{}
	u.StartOver()
}

// follow takes the ledger's word for the unit's incarnation and its tombstone.
func (u *Unit) follow(found wire.Enrolment) {
	isNew := found.Incarnation != u.Observed.Incarnation
	if isNew {
		u.Begin(found.Incarnation)
		u.Desired.Paused = u.Desired.Paused || found.Paused
	}
	u.Observed.Ledger = wire.LedgerLive
	if found.Tombstone != nil {
		u.Observed.Ledger, u.Desired.Confirmation = wire.LedgerTombstone, found.Tombstone
	}
	if found.Finished {
		u.Observed.Teardown.Phase = contract.Deprovisioned
	}
	u.kind.Enrolled(found, isNew)
}
