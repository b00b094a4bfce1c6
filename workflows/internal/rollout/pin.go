package rollout

import (
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// outdatedPin is that of an operation which was launched before the pin moved. No content has it.
const outdatedPin = "outdated"

// legacy reports whether the rollout began under an earlier release, whose decisions its history holds.
func (r *roller) legacy() bool { return r.Roster.Rules < wire.RolloutRules }

// pin returns the digest that the policies must have, or "".
func (r *roller) pin() string {
	if r.legacy() || len(r.request.Policies) == 0 {
		return ""
	}
	return r.Status.Policies.Digest()
}

// checkSoon has the policies compared with their pin.
func (r *roller) checkSoon() {
	if r.pin() != "" {
		r.CheckDue, r.woken = true, true
	}
}

// checkPolicies pauses the rollout if its policies have changed. Sites that are under way see that for themselves, and withdraw.
func (r *roller) checkPolicies(ctx workflow.Context) error {
	check, answered := wire.PinCheck{Names: r.request.Policies, Pin: r.Status.Policies, Hubs: r.Roster.Hubs}, false
	r.CheckDue = false
	err := call(ctx, r, "Compare the policies with their pin", flow.Rollouts.CheckPolicies, check, func(change wire.PinChange) {
		// A resume may have moved the pin while the question was out.
		if answered = check.Pin.Digest() == r.pin(); answered {
			r.Change, r.Paused = change, r.Paused || change.What != ""
		}
	})
	r.CheckDue = r.CheckDue || !answered
	return err
}

// repin takes the changed policies for the rollout's. No site has had them, so it starts over, from the canaries.
func (r *roller) repin() {
	r.Status.Policies, r.Change, r.Repinned = r.Change.Now, wire.PinChange{}, r.Launched
	r.Board.StartOver()
	r.PastCanaries, r.Approved, r.Status.Approved = r.Roster.Canaries == 0, false, nil
	r.Accepted, r.Waived = r.Status.Stalled, 0
	r.renewExamples()
	r.checkSoon()
}

// underPin returns what a report means for the content that is pinned now.
func (r *roller) underPin(site wire.ActiveSite, report contract.OperationReport) contract.OperationReport {
	if report.Changed {
		r.checkSoon()
	}
	if site.Number <= r.Repinned && report.Result != contract.SiteRunning && report.Result != contract.SiteStalled {
		report.Result = contract.SitePending
	}
	return report
}
