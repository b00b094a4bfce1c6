package handover

import (
	"cmp"
	"slices"

	commonpb "go.temporal.io/api/common/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// activityBegan notes the command that an activity is to carry out, since that proves it accepted.
func (r *reader) activityBegan(name string, input *commonpb.Payload) {
	switch name {
	case "Apply":
		request := decode[wire.ApplyRequest](input)
		r.askIf(request.Insist, contract.CommandRetry, wire.Request{})
		r.askIf(request.Prune != "", wire.RequestPrune, wire.Request{Target: request.Prune})
		r.Observed.Drift = wire.DriftCount{}
		for _, what := range request.Contested {
			r.Observed.Drift.Reverted = append(r.Observed.Drift.Reverted, wire.Reverted{What: what, Times: wire.RevertsAllowed, At: r.now})
		}
	case "Adopt":
		r.Desired.Ask(contract.CommandAdopt, wire.Request{})
	case "Force":
		r.Desired.Ask(contract.CommandForce, wire.Request{Names: decode[wire.Forcing](input).Finalizers})
	case "RemoveNode":
		r.Desired.Ask(contract.CommandRemoveNode, wire.RequestToRemove(decode[wire.NodeWait](input).Node))
	case "Revive":
		r.Desired.Ask(contract.CommandReprovision, wire.Request{})
	case "Entomb":
		confirmation := decode[wire.TombstoneRequest](input).Confirmation
		r.Confirm(confirmation)
		r.Desired.Confirmation, r.Observed.Teardown = &confirmation, wire.TeardownStep{}
	case "AwaitPolicies":
		wait := decode[wire.PolicyWait](input)
		if wait.Only != nil {
			r.beginOperation()
		}
		if op := r.Site.Operation; op != nil && wait.Only != nil {
			op.Step = wire.StepEnforcePolicies
		}
		r.Site.Policies = cmp.Or(r.Site.Policies, &wire.PolicyStep{})
		r.Site.Policies.Waves = wait.Known
	}
}

func (r *reader) activityEnded(name string, input, result *commonpb.Payload) {
	switch name {
	case "Apply":
		r.applied(decode[wire.ApplyRequest](input), decode[wire.Applied](result))
	case "Observe", "AwaitInstall":
		r.looked(decode[wire.Look](result))
	case "AwaitPolicies":
		if r.Site.Policies != nil {
			*r.Site.Policies = decode[wire.PolicyStep](result)
		}
	case "MarkConfigured":
		r.Site.Milestones.Configured, r.Site.Policies = true, nil
		r.looked(decode[wire.Look](result))
	case "Adopt":
		delete(r.Desired.Requests, contract.CommandAdopt)
		if adopted := decode[wire.Adopted](result); adopted.Refusal == "" {
			r.TakeAdoption(adopted)
		}
	case "Force":
		delete(r.Desired.Requests, contract.CommandForce)
	case "RemoveNode":
		if r.Site.Removal = decode[wire.TeardownStep](result); r.Site.Removal.Phase == contract.Deprovisioned {
			r.EndRemoval()
		}
	case "Detach", "Delete":
		r.Observed.Teardown = decode[wire.TeardownStep](result)
	case "Revive":
		delete(r.Desired.Requests, contract.CommandReprovision)
		if incarnation := decode[wire.Owner](result).Incarnation; incarnation != r.Observed.Incarnation {
			r.Observed.Retire()
			r.enterIncarnation(incarnation)
		}
		r.Desired.Confirmation, r.trailer = nil, nil
	}
}

func (r *reader) applied(request wire.ApplyRequest, applied wire.Applied) {
	// An apply that a deprovision overtook may end in a later incarnation.
	if request.Incarnation != r.Observed.Incarnation {
		return
	}
	if prune := r.Desired.Requests[wire.RequestPrune]; prune != nil && prune.Target == request.Prune {
		delete(r.Desired.Requests, wire.RequestPrune)
	}
	if request.Revision.Digest == r.Desired.Revision.Digest {
		r.Observed.Problems = contract.Listed(slices.Concat(request.Revision.Problems, applied.Problems))
	}
	if r.Observed.Take(applied); applied.Changes == nil {
		return
	}
	if request.Insist {
		delete(r.Desired.Requests, contract.CommandRetry)
	}
	if request.Revision.Digest != r.Observed.Good.Digest {
		r.Observed.Good = request.Revision
	}
	r.looked(applied.Look)
}

func (r *reader) looked(look wire.Look) {
	if r.Observed.Look = look; r.Observed.Applied.TrackedBy == "" {
		r.Site.See(look.Install)
	}
}
