package unit

import (
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The jobs that every kind of unit has.
const (
	JobAwaitGit          = "await-git"
	JobReadLedger        = "read-ledger"
	JobAdopt             = "adopt"
	JobConverge          = "converge"
	JobLook              = "look"
	JobAwaitAdoption     = "await-adoption"
	JobHold              = "hold"
	JobTearDown          = "tear-down"
	JobStayDeprovisioned = "stay-deprovisioned"
	JobReprovision       = "reprovision"
)

// Next chooses among the shared jobs. It returns nothing once the hub has what Git defines, and was last
// seen as it is. The rest is up to the kind of unit.
func Next(desired *wire.Desired, observed *wire.Observed, now time.Time) string {
	tornDown := observed.Ledger == wire.LedgerTombstone && observed.Teardown.Phase == contract.Deprovisioned
	switch {
	case desired.Revision.Repo == "":
		return JobAwaitGit
	case desired.Asked(contract.CommandReprovision), tornDown && Reinstalling(desired, observed):
		return JobReprovision
	case tornDown:
		return JobStayDeprovisioned
	case desired.Confirmation != nil:
		return JobTearDown
	case observed.Ledger == "":
		return JobReadLedger
	case desired.Removed:
		return JobHold
	case desired.Asked(contract.CommandAdopt):
		return JobAdopt
	case observed.Applies != desired.Applies && !desired.Paused:
		return JobConverge
	case observed.Looks != desired.Looks:
		return JobLook
	case (observed.Look.NeedsChanged || driftIsDue(observed, now)) && !desired.Paused:
		return JobConverge
	case observed.Applied.TrackedBy != "":
		return JobAwaitAdoption
	default:
		return ""
	}
}

// endsTheUnit reports whether the workflow closes once the job has run to its end.
func endsTheUnit(job string) bool { return job == JobHold || job == JobStayDeprovisioned }

// Reinstalling is false for a reinstall that has been carried out already, and has come back with a backup of the hub.
func Reinstalling(desired *wire.Desired, observed *wire.Observed) bool {
	c := desired.Confirmation
	return c != nil && c.Mode == contract.ModeReinstall && !slices.Contains(observed.Former, c.Incarnation)
}
