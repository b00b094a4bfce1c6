package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// end decides the outcome. The rollout reaches it once its sites have stopped.
func (r *roller) end(outcome contract.RolloutPhase, why string) {
	if r.Ending != "" {
		return
	}
	r.Ending, r.Why, r.woken, r.Checkpoints.Restored = outcome, why, true, false
	for i := range r.Active {
		r.Active[i].Tell = 0
	}
}

// review works out the phase from how the sites stand, and stops the rollout where it must.
func (r *roller) review() {
	if r.Status.Phase.Ended() {
		return
	}
	r.leaveCutSites()
	tally := r.Board.Marks.Count()
	r.Status.Total, r.Status.Unmanaged, r.Status.Budget = r.Roster.Sites, r.Roster.Unmanaged, max(0, r.request.Budget(r.Roster.Sites))
	r.Status.Pending, r.Status.Running, r.Status.Stalled = tally.Pending, tally.Running, tally.Stalled
	r.Status.Succeeded, r.Status.Failed, r.Status.Skipped = tally.Succeeded, tally.Failed, tally.Skipped
	switch {
	case r.Ending == contract.RolloutAborted && !r.legacy():
		// It stays so even if its last upgrades succeed, or the rollouts that come after it would start.
	case r.Roster.Sites > 0 && tally.Succeeded+tally.Skipped == r.Roster.Sites && len(r.Roster.Absent) == 0:
		if r.Ending != contract.RolloutCompleted {
			r.Ending, r.Why = contract.RolloutCompleted, completion(tally)
		}
	case r.root.Err() != nil:
		r.end(contract.RolloutAborted, "its workflow was cancelled")
	case !r.Expires.IsZero() && !r.clock().Before(r.Expires):
		r.end(contract.RolloutTimedOut, "its timeout of "+r.request.Timeout+" has passed")
	case len(r.Doubted) == 0:
		r.reviewFailures(tally)
	}
	if r.undecided() {
		tally.Pending++
	}
	phase, reason, params := r.phase(tally)
	// An outcome is shown only once no backup can undo it.
	if phase.Ended() && r.checkpointDue() {
		if reason = contract.ReasonRecordingOutcome; phase != contract.RolloutCompleted {
			phase = contract.RolloutAborting
		} else {
			phase = contract.RolloutRolling
		}
	}
	if phase != r.Status.Phase {
		r.Status.Since = r.clock()
		r.pickSoon()
	}
	r.Status.Phase, r.Status.Reason, r.Status.Away = phase, reason, r.away().Hubs
	params = append(params, r.awayParams()...)
	r.Status.Params = flow.Params(append(params, "restored", flow.Flag(r.Checkpoints.Restored))...)
}

func completion(tally wire.Tally) string {
	if tally.Skipped == 0 {
		return "every site has succeeded"
	}
	return fmt.Sprintf("every site has had its turn: %d succeeded, and %d skipped", tally.Succeeded, tally.Skipped)
}

// The values of Halted, beside that for the budget.
const (
	canaryFailed  = "a canary has failed or stalled"
	canarySkipped = "a canary was skipped, and so has not tested the rollout"
)

func (r *roller) canaries() wire.Tally { return r.Board.Marks[:r.Roster.Canaries].Count() }

func (r *roller) reviewFailures(tally wire.Tally) {
	r.Accepted, r.AcceptedCanaries = min(r.Accepted, tally.Bad()), min(r.AcceptedCanaries, r.canaries().Bad())
	// Other sites may be prepared, and fail, while the canaries run.
	onlyCanaries := !r.request.Course().Ahead(0)
	switch unaccepted := tally.Bad() - r.Accepted; {
	case r.Halted != "":
	case !r.PastCanaries && (onlyCanaries && unaccepted > 0 || !onlyCanaries && r.canaries().Bad() > r.AcceptedCanaries):
		r.Halted = canaryFailed
	case !r.PastCanaries && r.canaries().Skipped > r.Waived:
		r.Halted = canarySkipped
	case unaccepted > r.Status.Budget:
		r.Halted = fmt.Sprintf("more sites failed or stalled than the budget of %d allows", r.Status.Budget)
	case !r.PastCanaries && r.Roster.Sites > 0:
		canaries := r.canaries()
		r.PastCanaries = canaries.Pending+canaries.Running == 0
	}
	if r.Halted != "" && r.request.AbortOverBudget {
		r.end(contract.RolloutAborted, r.Halted)
	}
}

// phase also returns the reason, and its parameters as names and values in turn.
func (r *roller) phase(tally wire.Tally) (contract.RolloutPhase, contract.Reason, []string) {
	switch {
	case r.Ending != "":
		return r.endingPhase(tally)
	case r.Roster.Sites == 0:
		return contract.RolloutPlanning, contract.ReasonChoosingSites, nil
	case r.Change.What != "":
		params := []string{"detail", r.Change.What, "canaries", flow.Flag(r.Roster.Canaries > 0)}
		return contract.RolloutPaused, contract.ReasonPoliciesChanged, params
	case tally.Pending+tally.Running+tally.Failed == 0 && !r.legacy():
		return contract.RolloutRolling, contract.ReasonAwaitingStalled, []string{"stalled", strconv.Itoa(tally.Stalled)}
	case tally.Pending+tally.Running == 0 && slices.ContainsFunc(r.Active, func(f wire.ActiveSite) bool { return f.Cleaning }):
		return contract.RolloutRolling, contract.ReasonRunningSites, r.progress(tally)
	case tally.Pending+tally.Running == 0:
		counts := []string{"failed", strconv.Itoa(tally.Failed), "stalled", strconv.Itoa(tally.Stalled)}
		return contract.RolloutFailed, contract.ReasonSitesFailed, counts
	case r.Halted != "":
		return contract.RolloutPaused, contract.ReasonRolloutHalted, []string{"detail", r.whyHalted(tally), "retry", toRetry(tally)}
	case r.Paused:
		return contract.RolloutPaused, contract.ReasonRolloutPaused, []string{"preparing", flow.Flag(r.request.Prepare.WhilePaused)}
	case !r.Unblocked:
		return contract.RolloutBlocked, contract.ReasonAwaitingRollouts, []string{"detail", r.Blocker}
	case !r.PastCanaries:
		return contract.RolloutCanaries, contract.ReasonRunningSites, r.progress(tally)
	case r.request.Approval && !r.Approved:
		unproven := r.Roster.Canaries - r.canaries().Succeeded
		params := []string{"unproven", unlessZero(unproven), "byOther", flow.Flag(r.request.ApprovalByOther)}
		return contract.RolloutAwaitingApproval, contract.ReasonCanariesDone, params
	default:
		return contract.RolloutRolling, contract.ReasonRunningSites, r.progress(tally)
	}
}

// endingPhase follows every site to its end, so that the last counts are true.
func (r *roller) endingPhase(tally wire.Tally) (contract.RolloutPhase, contract.Reason, []string) {
	// A stalled site must hear of the end too, or it would enforce once its upgrade recovers.
	withdrawing := slices.ContainsFunc(r.Active, func(f wire.ActiveSite) bool { return f.Tell == 0 || !r.legacy() && !f.Finishing })
	switch why, sites := contract.Clip(r.Why), strconv.Itoa(len(r.Active)); {
	case withdrawing || r.legacy() && tally.Running > 0:
		return contract.RolloutAborting, contract.ReasonWithdrawing, []string{"detail", why, "sites", sites}
	case len(r.Active) > 0 && !r.legacy():
		return contract.RolloutAborting, contract.ReasonFollowingUpgrades, []string{"detail", why, "sites", sites}
	default:
		return r.Ending, contract.ReasonEnded, []string{"detail", why, "stalled", unlessZero(tally.Stalled)}
	}
}

// whyHalted goes by the counts of now: sites go on failing, and stalled ones recover, while the rollout is paused.
func (r *roller) whyHalted(tally wire.Tally) string {
	switch bad := tally.Bad(); {
	case r.Halted == canarySkipped || r.Halted == canaryFailed && bad > r.Accepted:
		return r.Halted
	case r.Halted == canaryFailed:
		return "a canary had stalled, and has recovered"
	case bad-r.Accepted <= r.Status.Budget:
		return "it went over its failure budget, and stalled sites have recovered since"
	case bad == 1:
		return fmt.Sprintf("1 site has failed or stalled, and the budget is %d", r.Status.Budget)
	default:
		return fmt.Sprintf("%d sites have failed or stalled, and the budget is %d", bad, r.Status.Budget)
	}
}

// toRetry names the sites that retry-failed would queue, if there are any.
func toRetry(tally wire.Tally) string {
	switch {
	case tally.Failed > 0 && tally.Skipped > 0:
		return "failed and the skipped"
	case tally.Failed > 0:
		return "failed"
	case tally.Skipped > 0:
		return "skipped"
	default:
		return ""
	}
}

func (r *roller) progress(tally wire.Tally) []string {
	params := []string{"sites", strconv.Itoa(len(r.Active))}
	if tally.Pending == 0 || r.inTurn() >= r.Status.Concurrency {
		return params
	}
	if opens := r.Picked.NextOpening; !opens.IsZero() {
		params = append(params, "nextWindow", flow.TimeText(opens))
	}
	params = append(params, "frozen", unlessZero(r.Picked.Frozen), "freeze", r.Picked.Freeze)
	return append(params, "capped", unlessZero(r.Picked.Capped), "busy", unlessZero(tally.Deferred))
}

func unlessZero(count int) string {
	if count == 0 {
		return ""
	}
	return strconv.Itoa(count)
}

func (r *roller) status() contract.RolloutStatus {
	s := r.Status
	s.Run, s.Purpose, s.Causes = r.id(), contract.Clip(r.request.Reason), r.Board.Largest()
	if r.request.Upgrade != nil {
		s.Version, s.Steps = r.request.Upgrade.To, r.stepProgress()
	}
	for _, f := range contract.Listed(r.Active) {
		s.Active = append(s.Active, f.Name)
	}
	// One step of a plan says nothing of how long the others take.
	if len(r.request.Plan) < 2 && len(s.Away) == 0 && (s.Phase == contract.RolloutCanaries || s.Phase == contract.RolloutRolling) {
		s.EstimatedEnd = r.Picked.End
		if typical := r.typical(); s.Pending == 0 && len(r.Active) > 0 && typical > 0 {
			s.EstimatedEnd = r.at(r.Active[len(r.Active)-1].Began).Add(typical)
		}
		s.EstimatedEnd = s.EstimatedEnd.Truncate(time.Second)
	}
	if !s.Phase.Ended() {
		s.Params = flow.WithError(s.Params, r.lastError)
	}
	s.Message = message.Of(s.Reason, s.Params)
	return s
}

func (r *roller) publish(ctx workflow.Context) error {
	s := r.status()
	// The wording has no say in whether there is an event, nor has a command that changes nothing.
	compared := s
	compared.Message, compared.Commands = "", nil
	text, err := json.Marshal(compared)
	if err != nil || string(text) == r.shown {
		return err
	}
	r.shown = string(text)
	var page flow.Details
	page.Add(true, "**%s** since %s: %s.", s.Phase, s.Since, s.Message)
	page.Add(true, "Sites: %s in all, %s succeeded, %s failed, %s skipped, %s stalled, %s running and %s pending.",
		s.Total, s.Succeeded, s.Failed, s.Skipped, s.Stalled, s.Running, s.Pending)
	for _, cause := range s.Causes {
		page.Add(true, "Sites that %s: %s. For example %s: %s", cause.Cause, cause.Sites, cause.Example, cause.Message)
	}
	if r := s.Refusal; r != nil {
		page.Add(true, "**Refused** %s at %s: %s", r.Command, r.At, r.Reason)
	}
	workflow.SetCurrentDetails(ctx, page.String())
	return cmp.Or(
		workflow.UpsertMemo(ctx, map[string]any{contract.MemoStatus: s}),
		flow.Index(ctx, flow.Attributes{Kind: contract.KindRollout, Phase: string(s.Phase), Stalled: s.Stalled > 0}),
	)
}
