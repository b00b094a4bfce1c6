package policy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

func TestASitesPoliciesAreListedByWaveWithOnlyTheVerdictsThatCount(t *testing.T) {
	edited, orphan := placed("edited", "10", kube.Compliant), placed("orphan", "1", kube.Compliant)
	edited.root, edited.inGit, orphan.root = policyRecord("edited", "10", "v2"), nil, nil
	policies := []wavePolicy{placed("unwaved", "", "Pending"), edited, placed("bad", "100", kube.NonCompliant), placed("good", "2", kube.Compliant), orphan}
	listed := func(cluster *kube.Record) (lines []string) {
		for _, state := range policyStates(cluster, policies) {
			lines = append(lines, fmt.Sprint(state.Name, " ", state.Verdict))
		}
		return lines
	}
	require.Equal(t, []string{"good Compliant", "edited Unknown", "bad NonCompliant", "unwaved Unknown"}, listed(online))
	require.Equal(t, "NonCompliant; first", policyStates(online, policies)[2].Message)
	require.Equal(t, []string{"good Unknown", "edited Unknown", "bad Unknown", "unwaved Unknown"}, listed(clusterThatIs("Unknown")))
}

func TestTheListOfASitesPoliciesIsBounded(t *testing.T) {
	var policies []wavePolicy
	for i := range 2 * contract.MaxPolicies {
		policies = append(policies, placed(fmt.Sprint("p", i), "1", kube.NonCompliant))
	}
	states := policyStates(online, policies)
	require.Len(t, states, contract.MaxPolicies)
	require.NotEmpty(t, states[contract.MaxListed-1].Message)
	require.Empty(t, states[contract.MaxListed].Message)
}
