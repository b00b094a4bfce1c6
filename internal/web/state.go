package web

import "github.com/ztpflow/ztpflow/contract"

// state is the one thing to know of a unit at a glance. Each has a shape and a word, besides a colour.
type state struct {
	// Key names it in a URL and in the style sheet.
	Key   string
	Label string
	// next says what to do. Only the states that need a person have it.
	next string
}

var (
	stateFailed     = &state{"failed", "Failed", "Fix the cause. If the hub does not take the install up again, reinstall the site."}
	stateTrouble    = &state{"trouble", "Needs repair", "It does not pass by itself."}
	stateOffline    = &state{"unavailable", "Unavailable", "The hub does not hear from the cluster. Check the site's power and uplink."}
	stateStalled    = &state{"stalled", "Stalled", "Past its deadline. The wait goes on, and a late success counts."}
	stateBlocked    = &state{"blocked", "Blocked", "Provide what is missing, and it goes on by itself."}
	stateRemoved    = &state{"removed", "Pending deprovision", "Put it back in Git, or open it and confirm."}
	stateElsewhere  = &state{"elsewhere", "Pending move", "Put it back in Git, or open it and confirm the move."}
	stateStale      = &state{"stale", "Error in Git", "Fix the file. What it last defined stays in force."}
	stateDiffers    = &state{"differs", "Differs", "This server only observes. Each page lists the differences."}
	stateHeld       = &state{"held", "Held or drifted", "Each page says what was not changed, and which command lets it through."}
	stateTracked    = &state{Key: "tracked", Label: "Not adopted yet"}
	statePaused     = &state{Key: "paused", Label: "Paused"}
	stateWorking    = &state{Key: "working", Label: "Under way"}
	stateUnverified = &state{Key: "unverified", Label: "Unverified"}
	stateReady      = &state{Key: "ready", Label: "Ready"}
	stateSame       = &state{Key: "identical", Label: "Identical"}
	stateGone       = &state{Key: "gone", Label: "Deprovisioned"}
)

// states are in order of urgency.
var states = []*state{
	stateFailed, stateTrouble, stateOffline, stateStalled, stateBlocked, stateRemoved, stateElsewhere, stateStale, stateDiffers,
	stateHeld, stateTracked, statePaused, stateWorking, stateUnverified, stateReady, stateSame, stateGone,
}

func (s *state) needsPerson() bool { return s.next != "" }

// adviceOf says what to do about a unit in a state.
func adviceOf(unit contract.Summary, s *state) string {
	switch {
	case s == stateTrouble && unit.Trouble == contract.TroubleHost:
		return s.next + " Check the BMC's address and credentials, or the host's console."
	case s == stateTrouble && unit.Trouble == contract.TroubleHalfUpgraded:
		return "Follow the update again, to learn what it waits for."
	case s == stateStalled && (unit.Phase == contract.Detaching || unit.Phase == contract.Deleting):
		return "Mend what holds the teardown up or, as a last resort, force it."
	default:
		return s.next
	}
}

// stateOf takes the upgrade that holds a site, which is zero if none does.
func stateOf(unit contract.Summary, upgrade contract.UpgradeSummary) *state {
	switch {
	case unit.Phase == contract.Failed:
		return stateFailed
	case unit.Trouble != "":
		return stateTrouble
	// A fleet may be adopted over weeks, and nothing is amiss meanwhile.
	case unit.Phase == contract.Blocked && unit.TrackedBy != "" && !unit.Stale:
		return stateTracked
	// Before stalled, or the units that lack one thing would be parted by how long they have lacked it.
	case unit.Phase == contract.Blocked:
		return stateBlocked
	case unit.Stalled || upgrade.Stalled:
		return stateStalled
	case unit.Phase == contract.PendingDeprovision:
		return stateRemoved
	case unit.Phase == contract.PendingMove:
		return stateElsewhere
	case unit.Phase == contract.Deprovisioned:
		return stateGone
	// An upgrade reboots the cluster, and has deadlines of its own.
	case unit.Unavailable && upgrade.Site == "":
		return stateOffline
	case unit.Stale:
		return stateStale
	case unit.Observation == contract.Identical && contract.Unverified(unit.Outages):
		return stateUnverified
	case unit.Observation == contract.Identical:
		return stateSame
	case unit.Phase == contract.Observed:
		return stateDiffers
	case unit.Paused:
		return statePaused
	case unit.Phase != contract.Ready || upgrade.Site != "":
		return stateWorking
	case unit.HeldBack > 0 || unit.Drifted > 0:
		return stateHeld
	case contract.Unverified(unit.Outages):
		return stateUnverified
	default:
		return stateReady
	}
}

// rolloutState is a rollout's phase as a state.
func rolloutState(phase contract.RolloutPhase) *state {
	switch phase {
	case contract.RolloutFailed, contract.RolloutTimedOut, contract.RolloutRefused:
		return stateFailed
	case contract.RolloutPaused, contract.RolloutAwaitingApproval:
		return statePaused
	case contract.RolloutCompleted:
		return stateReady
	case contract.RolloutAborted:
		return stateGone
	default:
		return stateWorking
	}
}

func upgradeState(s contract.UpgradeStatus) *state {
	switch {
	case s.Succeeded():
		return stateReady
	case s.Phase == contract.UpgradeRefused, s.Phase == contract.UpgradeFailed, s.Phase == contract.UpgradeRolledBack:
		return stateFailed
	case s.Phase.Ended():
		return stateGone
	case s.Stalled:
		return stateStalled
	case s.Paused:
		return statePaused
	default:
		return stateWorking
	}
}

func verdictState(verdict contract.Verdict) *state {
	switch verdict {
	case contract.VerdictCompliant:
		return stateReady
	case contract.VerdictNonCompliant:
		return stateFailed
	default:
		return stateUnverified
	}
}

// segment is a part of a stacked bar.
type segment struct {
	State    *state
	Label    string
	Count    int
	X, Width string
}

// stack lays segments end to end. What they leave of the whole stays empty.
func stack(whole int, segments ...segment) []segment {
	before := 0
	for i, s := range segments {
		segments[i].X, segments[i].Width = percent(before, whole), percent(s.Count, whole)
		before += s.Count
	}
	return segments
}

func rolloutBar(s contract.RolloutStatus) []segment {
	segments := []segment{
		{State: stateReady, Label: "succeeded", Count: s.Succeeded}, {State: stateFailed, Label: "failed", Count: s.Failed},
		{State: stateStalled, Label: "stalled", Count: s.Stalled}, {State: stateWorking, Label: "running", Count: s.Running},
	}
	if s.Skipped > 0 {
		segments = append(segments, segment{State: statePaused, Label: "skipped", Count: s.Skipped})
	}
	return stack(s.Total, segments...)
}

// complianceBar has no segment for those that do not comply: a status counts only the first few of them.
func complianceBar(c *contract.Compliance) []segment {
	return stack(c.Clusters, segment{State: stateReady, Label: "compliant", Count: c.Compliant})
}
