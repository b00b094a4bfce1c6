package policy

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// OnSite returns the policies that the hub has placed on a site, in wave order.
func OnSite(ctx context.Context, hub kube.Reader, site string) ([]contract.PolicyState, error) {
	cluster, err := hub.Get(ctx, kube.ClusterRef(site))
	var policies []wavePolicy
	if cluster != nil {
		policies, err = readWavePolicies(ctx, hub, nil, site, nil)
	}
	if kube.IgnoreMissingAPI(err) != nil {
		return nil, err
	}
	return policyStates(cluster, policies), nil
}

func policyStates(cluster *kube.Record, policies []wavePolicy) []contract.PolicyState {
	states := []contract.PolicyState{}
	for _, policy := range policies {
		// A replica with no root is on its way out.
		if policy.root != nil {
			states = append(states, policy.state(cluster))
		}
	}
	wave := func(s contract.PolicyState) int { return *cmp.Or(s.Wave, new(math.MaxInt)) }
	slices.SortFunc(states, func(a, b contract.PolicyState) int {
		return cmp.Or(cmp.Compare(wave(a), wave(b)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	states = states[:min(len(states), contract.MaxPolicies)]
	messages := 0
	for i := range states {
		if states[i].Message == "" {
			continue
		}
		if messages++; messages > contract.MaxListed {
			states[i].Message = ""
		}
	}
	return states
}

func (p wavePolicy) state(cluster *kube.Record) contract.PolicyState {
	state := contract.PolicyState{
		Namespace: p.Namespace, Name: p.Name, Unit: p.root.Owner, Enforced: p.replica.Enforces(), Verdict: contract.VerdictUnknown,
	}
	if wave, err := strconv.Atoi(p.root.Annotations[kube.AnnotationWave]); err == nil {
		state.Wave = &wave
	}
	switch obstacle := p.obstacle(cluster); {
	case obstacle != "":
		state.Message = obstacle
	case p.replica.Status.Compliant == kube.Compliant:
		state.Verdict = contract.VerdictCompliant
	default:
		if state.Message = contract.Clip(violationOf(p.replica)); p.replica.Status.Compliant == kube.NonCompliant {
			state.Verdict = contract.VerdictNonCompliant
		}
	}
	return state
}

// Unknown returns the names, as a rollout gives them, that no root policy has.
func Unknown(ctx context.Context, hub *kube.Client, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	roots, err := hub.ListMetadata(ctx, kube.Policy, "", "!"+kube.LabelRootPolicy)
	if kube.IgnoreMissingAPI(err) != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		named := func(r *kube.Record) bool { return wire.PolicyRef{Namespace: r.Namespace, Name: r.Name}.IsNamed(name) }
		return slices.ContainsFunc(roots, named)
	}), nil
}
