package site

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

var noPolicy wire.PolicyRef

// walkPolicies enforces one policy at a time, until all have passed: those of the site's rollout, or else all with a wave.
func (s *site) walkPolicies(ctx workflow.Context, phase contract.Phase) error {
	rollout := cmp.Or(s.rollout(), &contract.Operation{})
	s.Policies = cmp.Or(s.Policies, &wire.PolicyStep{})
	step := s.Policies
	// A verdict of done that was not acted on at once may no longer hold.
	step.Waves.Done, step.Configured, step.Changed, step.Frozen = false, false, false, false
	// This is nil until the walk has told the hub what to enforce.
	var enforced *wire.PolicyRef
	for !step.Waves.Done && !step.Configured && !step.Changed && !step.Frozen {
		known, reason := step.Waves, contract.ReasonReadingPolicies
		if known.Message != "" {
			reason = contract.ReasonAwaitingPolicy
		}
		wait := unit.Waiting{Phase: phase, For: "policy " + known.Current.String(), Timeout: step.Deadline + known.Soak}
		s.EnterWait(wait, reason, "rollout", rollout.Rollout, "policy", known.Current.Name, "detail", known.Message)
		if wanted := toEnforce(known); known.Message != "" && (enforced == nil || *enforced != wanted) {
			if err := s.Check(ctx); err != nil {
				return err
			}
			if err := s.enforce(ctx, wanted); err != nil {
				s.forgetCurrentPolicy()
				return err
			}
			enforced = &wanted
			s.noteEnforcement(wanted)
		}
		request := wire.PolicyWait{Claim: s.Claim(), Only: rollout.Policies, Known: known, Operation: s.operationRef(), Pin: rollout.Pin}
		next, err := unit.Wait(ctx, s.Unit, flow.Units.AwaitPolicies, request)
		if err != nil {
			return err
		}
		*step = next
	}
	return nil
}

// noteEnforcement puts a rollout's policy in the history once, however often the walk is taken up again.
func (s *site) noteEnforcement(policy wire.PolicyRef) {
	if s.rollout() == nil || policy == noPolicy || s.Operation.Noted == policy.String() {
		return
	}
	s.Operation.Noted = policy.String()
	s.noteForRollout(contract.Event{
		Type: contract.EventEnforcement, Text: "enforced policy " + policy.String(),
		Commit: s.Policies.Commit, Policies: s.Policies.Contents,
	})
}

// noteConfiguration records a new site's policies in one event, which reaches the hub along with its next phase.
func (s *site) noteConfiguration() {
	if step := s.Policies; step != nil && len(step.Contents) > 0 {
		const text = "configured with its policies"
		s.Note(contract.Event{Type: contract.EventEnforcement, Text: text, Commit: step.Commit, Policies: step.Contents})
	}
}

func toEnforce(waves wire.Waves) wire.PolicyRef {
	if waves.Enforce {
		return waves.Current
	}
	return noPolicy
}

// enforce makes policy the only one that is enforced. noPolicy withdraws all.
func (s *site) enforce(ctx workflow.Context, policy wire.PolicyRef) error {
	summary := "Withdraw enforcement"
	if policy != noPolicy {
		summary = "Enforce policy " + policy.String()
	}
	request := wire.Enforcement{Owner: s.Owner(), Policy: policy, Operation: s.operationRef()}
	if rollout := s.rollout(); rollout != nil {
		request.Only, request.Pin = rollout.Policies, rollout.Pin
	}
	_, err := unit.Local(ctx, s.Unit, summary, flow.Units.Enforce, request)
	return err
}

// withdrawUnlessConfigured leaves nothing enforced on a site that is paused, or gone from Git.
func (s *site) withdrawUnlessConfigured(ctx workflow.Context) error {
	if s.Milestones.Configured {
		return nil
	}
	s.forgetCurrentPolicy()
	return s.enforce(ctx, noPolicy)
}

// withdrawForRelease comes before the teardown, since the cluster stays on the hub, and so do its policies.
func (s *site) withdrawForRelease(ctx workflow.Context) error {
	if s.Policies == nil || s.Desired.Confirmation.Mode != contract.ModeRelease {
		return nil
	}
	return s.enforce(ctx, noPolicy)
}

// restartTALM is what a retry adds for a site that TALM has given up.
func (s *site) restartTALM(ctx workflow.Context) error {
	if s.Policies == nil || !s.Policies.TALMTimedOut || !s.Desired.Asked(contract.CommandRetry) {
		return nil
	}
	_, err := unit.Local(ctx, s.Unit, "Have TALM start again", flow.Units.RestartTALM, s.Owner())
	return err
}

// forgetCurrentPolicy makes the site read its policies again before it enforces one.
func (s *site) forgetCurrentPolicy() {
	if s.Policies != nil {
		s.Policies.Waves = s.Policies.Waves.Interrupted("")
	}
}
