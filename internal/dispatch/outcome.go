package dispatch

import (
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
)

// Unconfirmed returns the units of a repository whose memos do not plainly show that they have taken its plan.
func Unconfirmed(repo string, plan *gitrepo.Plan, fleet Fleet) []contract.UnitID {
	ask := map[contract.UnitID]bool{}
	for id, revision := range plan.Revisions {
		unit := fleet[id]
		fine := !unit.Stale && !unit.Paused && unit.HeldBack == 0 && unit.Phase == contract.Ready
		if unit.Digest != revision.Digest || unit.Stamp != revision.Stamp() || !fine {
			ask[id] = true
		}
	}
	for id, unit := range fleet {
		if _, defined := plan.Revisions[id]; !defined && unit.Repo == repo && !unit.Removed {
			ask[id] = true
		}
	}
	return InOrder(ask)
}

// HasAnswered reports whether a unit has acted on all that it was told, or has failed to.
func HasAnswered(s contract.Status) bool { return !s.Busy || s.Error != "" }

// ReasonNotTaken says why a unit has not taken its repository's commit. The reason is empty if it has.
func ReasonNotTaken(s contract.Status, repo string) contract.NotTaken {
	switch {
	case s.Repo != repo:
		return contract.NotTaken{Reason: "it belongs to repository " + s.Repo, Invalid: true}
	case s.Removed:
		return contract.NotTaken{}
	case s.Deprovision != nil:
		return contract.NotTaken{Reason: NotAppliedAfter(s.Deprovision)}
	case len(s.Problems) > 0:
		return contract.NotTaken{Reason: s.Problems[0].String(), Invalid: true}
	case s.Paused:
		return contract.NotTaken{Reason: "it is paused"}
	case s.Busy || s.Phase == contract.Blocked:
		return contract.NotTaken{Reason: s.Message}
	case len(s.Held) > 0:
		return contract.NotTaken{Reason: s.Held[0]}
	default:
		return contract.NotTaken{}
	}
}

// NotAppliedAfter says why a unit takes no commit, once its teardown has been confirmed.
func NotAppliedAfter(c *contract.Confirmation) string {
	if c.Mode == contract.ModeReinstall {
		return "it is being torn down for a reinstall, and is installed from the newest commit after that"
	}
	return "it has been deprovisioned, and only `reprovision` applies it again"
}

// Reasons says of each unit why it has not taken a commit.
type Reasons map[contract.UnitID]contract.NotTaken

// InvalidFirst keeps the cut of the list from hiding that the commit is at fault.
func InvalidFirst(reasons Reasons) []contract.NotTaken {
	var invalid, waiting []contract.NotTaken
	for _, id := range InOrder(reasons) {
		if reason := reasons[id]; reason.Invalid {
			invalid = append(invalid, reason)
		} else {
			waiting = append(waiting, reason)
		}
	}
	return contract.Listed(append(invalid, waiting...))
}

// HeadIsDealtWith reports whether every unit has been told of the head, or a sync of it has failed.
func HeadIsDealtWith(before, now contract.RepoStatus) bool {
	if now.Commit == now.Head {
		return now.Backlog == 0
	}
	// The error of an earlier sync stays in the status until this one ends.
	return now.Error != "" && (now.Error != before.Error || now.Served > before.Served)
}
