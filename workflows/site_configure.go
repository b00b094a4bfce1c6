package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const readingPolicies = "working out which policies the site should get"

// configure enforces the site's policies one at a time, in wave order. It does so once: no edit
// of a policy enforces anything on a site that has been Ready.
func (s site) configure(ctx workflow.Context) error {
	reached := &s.Life.Site
	// A site that was configured before this workflow began has nothing of ours to withdraw.
	if reached.Configured = reached.Configured || s.install().Configured && reached.Waves.Deadline == 0; reached.Configured {
		return nil
	}
	if s.Status.Paused {
		s.enter(contract.Configuring, "paused, with no policy enforced")
		return inOrder(ctx, s.withdraw, s.park)
	}
	if err := s.walkPolicies(ctx, policyWalk{phase: contract.Configuring}); err != nil {
		return err
	}
	return s.markConfigured(ctx)
}

// policyWalk is a pass over a site's policies: all those with a wave, or only the named ones.
type policyWalk struct {
	phase contract.Phase
	// prefix starts each message.
	prefix string
	only   []string
}

// walkPolicies enforces one policy at a time, until all have passed.
func (s site) walkPolicies(ctx workflow.Context, walk policyWalk) error {
	step := &s.Life.Site.Waves
	// A verdict of done that was not acted on at once may no longer hold.
	for step.Waves.Done, step.Configured = false, false; !step.Waves.Done && !step.Configured; {
		known := step.Waves
		message := walk.prefix + cmp.Or(known.Message, readingPolicies)
		s.waitIn(walk.phase, "policy "+known.Current.String(), step.Deadline+known.Soak, message)
		if err := s.enforceCurrent(ctx, known); err != nil {
			return err
		}
		request := wire.PolicyWait{Claim: s.claim(), Only: walk.only, Known: known, Operation: s.Operations.operationRef()}
		next, err := wait(ctx, s.unit, message, units.AwaitPolicies, request)
		if err != nil {
			return err
		}
		*step = next
	}
	return nil
}

func (s site) enforceCurrent(ctx workflow.Context, waves wire.Waves) error {
	switch {
	case s.interrupted(ctx):
		return errAgain
	case waves.Message == "":
		return nil
	case !waves.Enforce:
		return s.enforce(ctx, noPolicy)
	}
	err := s.enforce(ctx, waves.Current)
	if err != nil {
		s.forgetCurrentPolicy()
	}
	return err
}

var noPolicy wire.PolicyRef

// enforce makes policy the only one that is enforced. noPolicy withdraws all.
func (s site) enforce(ctx workflow.Context, policy wire.PolicyRef) error {
	reached := &s.Life.Site
	if reached.Enforced != nil && *reached.Enforced == policy {
		return nil
	}
	summary := "Enforce policy " + policy.String()
	if policy == noPolicy {
		summary = "Withdraw enforcement"
	}
	reached.Enforced = nil
	request := wire.Enforcement{Owner: s.owner(), Policy: policy, Operation: s.Operations.operationRef()}
	enforced, err := errand(ctx, s.unit, summary, units.Enforce, request)
	if err == nil {
		reached.Enforced = &enforced
	}
	return err
}

func (s site) withdraw(ctx workflow.Context) error {
	if s.Life.Site.Configured {
		return nil
	}
	s.forgetCurrentPolicy()
	return s.enforce(ctx, noPolicy)
}

// forgetCurrentPolicy makes the site read its policies again before it enforces one.
func (s site) forgetCurrentPolicy() {
	s.Life.Site.Waves.Waves = s.Life.Site.Waves.Waves.Interrupted("")
}

func (s site) markConfigured(ctx workflow.Context) error {
	wakes := s.wakes
	s.Life.Site.Enforced = nil
	look, err := work(ctx, s.unit, "Withdraw enforcement, and label the cluster ztp-done", units.MarkConfigured,
		wire.ConfiguredSite{Owner: s.owner(), Watch: s.Life.Watch})
	if err != nil {
		return err
	}
	s.Life.Site.Configured, s.Life.Site.Waves = true, wire.PolicyStep{}
	s.saw(look, wakes)
	return errAgain
}
