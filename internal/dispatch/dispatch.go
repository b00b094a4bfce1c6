// Package dispatch decides which units must hear of a commit, and which of them have taken it. It is pure.
package dispatch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Due has the revision that each unit must be told.
type Due map[contract.UnitID]contract.Revision

// Fleet has the units whose workflows are running.
type Fleet = map[contract.UnitID]wire.Running

// Changed returns the revisions of a plan that differ from those of the plan before.
func Changed(before, plan *gitrepo.Plan) Due {
	due := Due{}
	for id, revision := range plan.Revisions {
		if old, known := before.Revisions[id]; !known || !old.SaysTheSame(revision) {
			due[id] = revision
		}
	}
	return due
}

// RevisionOf returns what a plan says of a unit, also of one that it does not define.
func RevisionOf(plan *gitrepo.Plan, id contract.UnitID) contract.Revision {
	if revision, known := plan.Revisions[id]; known {
		return revision
	}
	return plan.Unknown(id)
}

// InOrder puts resources first: they hold the namespaces and image sets of the others.
func InOrder[T any](units map[contract.UnitID]T) []contract.UnitID {
	turns := []contract.Kind{contract.KindResources, contract.KindPolicySet, contract.KindSite}
	return slices.SortedFunc(maps.Keys(units), func(a, b contract.UnitID) int {
		return cmp.Or(slices.Index(turns, a.Kind)-slices.Index(turns, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// Findings are what an audit has found.
type Findings struct {
	Due Due
	// Behind are the units whose ledger knows more than their workflow, as after a restore of Temporal's data or of the hub.
	Behind []contract.UnitID
	// Upgrading are the sites that an upgrade holds.
	Upgrading []contract.UnitID
	// Again is true if a unit may be gone from Git. Only another audit can tell it so, once every file is readable.
	Again bool
}

// Audit finds what comparing commits cannot: a unit of the repository whose workflow was terminated
// or has another revision, and one that only Temporal or the hub still knows of.
func Audit(repo string, plan *gitrepo.Plan, fleet Fleet, ledgers []*wire.Ledger) Findings {
	found, alive := Findings{Due: Due{}}, map[contract.UnitID]bool{}
	for id, revision := range plan.Revisions {
		alive[id] = !revision.Removed
	}
	for id, unit := range fleet {
		alive[id] = alive[id] || unit.Repo == repo && !unit.Removed
		if unit.Repo == repo && unit.Upgrade != "" {
			found.Upgrading = append(found.Upgrading, id)
		}
	}
	for _, ledger := range ledgers {
		switch unit, running := fleet[ledger.Unit]; {
		case ledger.Repo != repo:
		case !running && !ledger.Finished:
			alive[ledger.Unit] = true
		case unit.Incarnation != "" && (unit.Incarnation != ledger.Incarnation || ledger.Tombstone != nil && !unit.Confirmed):
			found.Behind = append(found.Behind, ledger.Unit)
		}
	}
	maps.DeleteFunc(alive, func(_ contract.UnitID, is bool) bool { return !is })
	for id := range alive {
		revision := RevisionOf(plan, id)
		if fleet[id].Stamp != revision.Stamp() {
			found.Due[id] = revision
		}
		_, planned := plan.Revisions[id]
		found.Again = found.Again || !planned && !revision.Removed
	}
	return found
}
