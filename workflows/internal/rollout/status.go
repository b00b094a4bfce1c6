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
	tally := r.Board.Marks.Count()
	r.Status.Total, r.Status.Unmanaged, r.Status.Budget = r.Roster.Sites, r.Roster.Unmanaged, max(0, r.request.Budget(r.Roster.Sites))
	r.Status.Pending, r.Status.Running, r.Status.Stalled = tally.Pending, tally.Running, tally.Stalled
	r.Status.Succeeded, r.Status.Failed = tally.Succeeded, tally.Failed
	switch {
	case r.Roster.Sites > 0 && tally.Succeeded == r.Roster.Sites:
		if r.Ending != contract.RolloutCompleted {
			r.Ending, r.Why = contract.RolloutCompleted, "every site has succeeded"
		}
	case r.root.Err() != nil:
		r.end(contract.RolloutAborted, "its workflow was cancelled")
	case !r.Expires.IsZero() && !r.clock().Before(r.Expires):
		r.end(contract.RolloutTimedOut, "its timeout of "+r.request.Timeout+" has passed")
	default:
		r.reviewFailures(tally)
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
	r.Status.Phase, r.Status.Reason = phase, reason
	r.Status.Params = flow.Params(append(params, "restored", flow.Flag(r.Checkpoints.Restored))...)
}

func (r *roller) reviewFailures(tally wire.Tally) {
	r.Accepted = min(r.Accepted, tally.Bad())
	switch unaccepted := tally.Bad() - r.Accepted; {
	case r.Halted != "":
	case unaccepted > 0 && !r.PastCanaries:
		r.Halted = "a canary has failed or stalled"
	case unaccepted > r.Status.Budget:
		r.Halted = fmt.Sprintf("%d sites have failed or stalled, and the budget is %d", tally.Bad(), r.Status.Budget)
	case !r.PastCanaries && r.Roster.Sites > 0:
		canaries := r.Board.Marks[:r.Roster.Canaries].Count()
		r.PastCanaries = canaries.Pending+canaries.Running == 0
	}
	if r.Halted != "" && r.request.AbortOverBudget {
		r.end(contract.RolloutAborted, r.Halted)
	}
}

// phase also returns the reason, and its parameters as names and values in turn.
func (r *roller) phase(tally wire.Tally) (contract.RolloutPhase, contract.Reason, []string) {
	// A stalled site must hear of the end too, or it would enforce once its upgrade recovers.
	withdrawing := tally.Running > 0 || slices.ContainsFunc(r.Active, func(f wire.ActiveSite) bool { return f.Tell == 0 })
	switch why := contract.Clip(r.Why); {
	case r.Ending != "" && withdrawing:
		return contract.RolloutAborting, contract.ReasonWithdrawing, []string{"detail", why, "sites", strconv.Itoa(len(r.Active))}
	case r.Ending != "":
		return r.Ending, contract.ReasonEnded, []string{"detail", why, "stalled", unlessZero(tally.Stalled)}
	case r.Roster.Sites == 0:
		return contract.RolloutPlanning, contract.ReasonChoosingSites, nil
	case tally.Pending+tally.Running == 0:
		counts := []string{"failed", strconv.Itoa(tally.Failed), "stalled", strconv.Itoa(tally.Stalled)}
		return contract.RolloutFailed, contract.ReasonSitesFailed, counts
	case r.Halted != "":
		return contract.RolloutPaused, contract.ReasonRolloutHalted, []string{"detail", r.Halted}
	case r.Paused:
		return contract.RolloutPaused, contract.ReasonRolloutPaused, nil
	case !r.Unblocked:
		return contract.RolloutBlocked, contract.ReasonAwaitingRollouts, []string{"detail", r.Blocker}
	case !r.PastCanaries:
		return contract.RolloutCanaries, contract.ReasonRunningSites, r.progress(tally)
	case r.request.Approval && !r.Approved:
		return contract.RolloutAwaitingApproval, contract.ReasonCanariesDone, nil
	default:
		return contract.RolloutRolling, contract.ReasonRunningSites, r.progress(tally)
	}
}

func (r *roller) progress(tally wire.Tally) []string {
	params := []string{"sites", strconv.Itoa(len(r.Active))}
	if tally.Pending == 0 || len(r.Active) >= r.Status.Concurrency {
		return params
	}
	if opens := r.Picked.NextOpening; !opens.IsZero() {
		params = append(params, "nextWindow", flow.TimeText(opens))
	}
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
	s.Causes = r.Board.Largest()
	for _, f := range contract.Listed(r.Active) {
		s.Active = append(s.Active, f.Name)
	}
	if s.Phase == contract.RolloutCanaries || s.Phase == contract.RolloutRolling {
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
	// The wording has no say in whether there is an event.
	compared := s
	compared.Message = ""
	text, err := json.Marshal(compared)
	if err != nil || string(text) == r.shown {
		return err
	}
	r.shown = string(text)
	var page flow.Details
	page.Add(true, "**%s** since %s: %s.", s.Phase, s.Since, s.Message)
	page.Add(true, "Of %s sites, %s have succeeded, %s have failed, %s are stalled, %s are running and %s are pending.",
		s.Total, s.Succeeded, s.Failed, s.Stalled, s.Running, s.Pending)
	for _, cause := range s.Causes {
		page.Add(true, "%s sites %s: %s", cause.Sites, cause.Cause, cause.Message)
	}
	workflow.SetCurrentDetails(ctx, page.String())
	return cmp.Or(
		workflow.UpsertMemo(ctx, map[string]any{contract.MemoStatus: s}),
		flow.Index(ctx, flow.Attributes{Kind: contract.KindRollout, Phase: string(s.Phase), Stalled: s.Stalled > 0}),
	)
}
