package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// end decides the outcome. The rollout reaches it once its sites have stopped.
func (r *roller) end(outcome contract.RolloutPhase, why string) {
	if r.Ending != "" {
		return
	}
	r.Ending, r.Why, r.news, r.Checkpoints.Restored = outcome, why, true, false
	for i := range r.Flights {
		r.Flights[i].Tell = 0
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
		r.Ending, r.Why = contract.RolloutCompleted, "every site has succeeded"
	case r.root.Err() != nil:
		r.end(contract.RolloutAborted, "its workflow was cancelled")
	case !r.Expires.IsZero() && !r.clock().Before(r.Expires):
		r.end(contract.RolloutTimedOut, "its timeout of "+r.request.Timeout+" has passed")
	default:
		r.reviewFailures(tally)
	}
	phase, message := r.phase(tally)
	if r.Checkpoints.Restored {
		message += restoredNote
	}
	// An outcome is shown only once no backup can undo it.
	if phase.Ended() && r.checkpointDue() {
		if message += "; recording that on the hub"; phase != contract.RolloutCompleted {
			phase = contract.RolloutAborting
		} else {
			phase = contract.RolloutRolling
		}
	}
	if phase != r.Status.Phase {
		r.Status.Since = r.clock()
		r.pickSoon()
	}
	r.Status.Phase, r.Status.Message = phase, contract.Clip(message)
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

func (r *roller) phase(tally wire.Tally) (contract.RolloutPhase, string) {
	switch {
	// A stalled site must hear of the end too, or it would enforce once its upgrade recovers.
	case r.Ending != "" && (tally.Running > 0 || slices.ContainsFunc(r.Flights, func(f flight) bool { return f.Tell == 0 })):
		return contract.RolloutAborting, fmt.Sprintf("%s; waiting for %d sites to withdraw", r.Why, len(r.Flights))
	case r.Ending != "" && tally.Stalled > 0:
		return r.Ending, fmt.Sprintf("%s; %d sites are in upgrades that cannot be undone, and go on", r.Why, tally.Stalled)
	case r.Ending != "":
		return r.Ending, r.Why
	case r.Roster.Sites == 0:
		return contract.RolloutPlanning, "choosing the sites"
	case tally.Pending+tally.Running == 0:
		return contract.RolloutFailed, fmt.Sprintf("%d sites have failed and %d are stalled; `retry-failed` runs the failed ones again, and `abort` closes the rollout", tally.Failed, tally.Stalled)
	case r.Halted != "":
		return contract.RolloutPaused, r.Halted + "; `retry-failed` runs the failed sites again, and `resume` goes on without them"
	case r.Paused:
		return contract.RolloutPaused, "no site starts until `resume`"
	case !r.Unblocked:
		return contract.RolloutBlocked, cmp.Or(r.Blocker, "looking at the rollouts that come first")
	case !r.PastCanaries:
		return contract.RolloutCanaries, r.progress(tally)
	case r.request.Approval && !r.Approved:
		return contract.RolloutAwaitingApproval, "the canaries are done; `approve` starts the rest"
	default:
		return contract.RolloutRolling, r.progress(tally)
	}
}

func (r *roller) progress(tally wire.Tally) string {
	parts := []string{fmt.Sprintf("%d sites are under way", len(r.Flights))}
	if tally.Pending > 0 && len(r.Flights) < r.Status.Concurrency {
		if opens := r.Picked.NextOpening; !opens.IsZero() {
			parts = append(parts, "the next window opens at "+opens.UTC().Format(timeLayout))
		}
		if r.Picked.Capped > 0 {
			parts = append(parts, fmt.Sprintf("%d wait for a neighbour", r.Picked.Capped))
		}
		if tally.Deferred > 0 {
			parts = append(parts, fmt.Sprintf("%d are busy with another rollout or an upgrade", tally.Deferred))
		}
	}
	return strings.Join(parts, "; ")
}

func (r *roller) status() contract.RolloutStatus {
	s := r.Status
	s.Causes = r.Board.Largest()
	for _, f := range contract.Listed(r.Flights) {
		s.Active = append(s.Active, f.Name)
	}
	if s.Phase == contract.RolloutCanaries || s.Phase == contract.RolloutRolling {
		s.EstimatedEnd = r.Picked.End
		if typical := r.typical(); s.Pending == 0 && len(r.Flights) > 0 && typical > 0 {
			s.EstimatedEnd = r.at(r.Flights[len(r.Flights)-1].Began).Add(typical)
		}
		s.EstimatedEnd = s.EstimatedEnd.Truncate(time.Second)
	}
	if r.trouble != "" && !s.Phase.Ended() {
		s.Message += "; trying again after an error: " + r.trouble
	}
	return s
}

func (r *roller) publish(ctx workflow.Context) error {
	s := r.status()
	text, err := json.Marshal(s)
	if err != nil || string(text) == r.shown {
		return err
	}
	r.shown = string(text)
	paragraphs := []string{
		fmt.Sprintf("**%s** since %s: %s.", s.Phase, s.Since.UTC().Format(timeLayout), markdown(s.Message)),
		fmt.Sprintf("Of %d sites, %d have succeeded, %d have failed, %d are stalled, %d are running and %d are pending.", s.Total, s.Succeeded, s.Failed, s.Stalled, s.Running, s.Pending),
	}
	for _, cause := range s.Causes {
		paragraphs = append(paragraphs, markdown(fmt.Sprintf("%d sites %s: %s", cause.Sites, cause.Cause, cause.Message)))
	}
	workflow.SetCurrentDetails(ctx, strings.Join(paragraphs, "\n\n"))
	return cmp.Or(
		workflow.UpsertMemo(ctx, map[string]any{contract.MemoStatus: s}),
		index(ctx, contract.Summary{UnitID: contract.UnitID{Kind: contract.KindRollout}, Phase: contract.Phase(s.Phase), Stalled: s.Stalled > 0}),
	)
}
