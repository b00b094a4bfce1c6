package hub

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func policyRecord(name, wave, content string) *Record {
	r := &Record{kind: kindPolicy}
	r.Namespace, r.Name = "ztp", name
	r.Annotations = map[string]string{annotationWave: wave, annotationContent: "config=" + content}
	return r
}

// placed is a policy that is the same in Git, on the hub and on the site, where it has this verdict.
func placed(name, wave, verdict string) wavePolicy {
	p := wavePolicy{wire.PolicyRef{Namespace: "ztp", Name: name}, policyRecord(name, wave, "v1"), policyRecord(name, wave, "v1"), policyRecord(name, wave, "v1")}
	p.replica.report(verdict, "first")
	return p
}

func (r *Record) report(verdict, event string) {
	if r.Status.Compliant = verdict; len(r.Status.Details) == 0 {
		r.Status.Details = make([]templateStatus, 1)
	}
	detail := &r.Status.Details[0]
	detail.TemplateMeta.Name, detail.Compliant = "config", verdict
	detail.History = append([]historyEntry{{EventName: event, Message: verdict + "; " + event}}, detail.History...)
	detail.trim()
}

func clusterThatIs(available string) *Record {
	r := &Record{kind: kindManagedCluster}
	r.Status.Conditions = []condition{{Type: "ManagedClusterConditionAvailable", Status: available}}
	return r
}

var online = clusterThatIs("True")

func judgeWaves(cluster *Record, policies []wavePolicy, last wire.Waves, soaked bool) wire.Waves {
	return Walk{Cluster: cluster, Last: last, Soaked: soaked}.judge(slices.Clone(policies))
}

func TestARolloutTakesItsPoliciesInItsOrderAndTrustsOnlyNewVerdicts(t *testing.T) {
	foreign := placed("foreign", "", compliant)
	foreign.inGit, foreign.root.Annotations, foreign.replica.Annotations = nil, nil, nil
	policies := []wavePolicy{placed("a", "1", compliant), foreign, placed("unnamed", "1", nonCompliant)}
	walk := Walk{Cluster: online, Only: []string{"ztp/foreign", "placed-elsewhere", "a", "other/unnamed"}}
	for _, policy := range []wavePolicy{foreign, policies[0]} {
		for range 2 {
			walk.Last = walk.judge(slices.Clone(policies))
			require.Equal(t, policy.PolicyRef, walk.Last.Current)
			require.True(t, walk.Last.Enforce)
		}
		policy.replica.report(compliant, "under enforcement")
	}
	require.True(t, walk.judge(policies).Done)

	walk.Cluster = clusterThatIs("Unknown")
	verdict := walk.judge(nil)
	require.True(t, verdict.Offline && !verdict.Done, "an offline site is never done, even with no policy on it")
}

func TestPoliciesGoOneAtATimeByWaveAsANumberThenByName(t *testing.T) {
	enforcing, unwaved, disabled := placed("enforcing", "1", nonCompliant), placed("unwaved", "", nonCompliant), placed("disabled", "1", nonCompliant)
	enforcing.inGit.Spec.RemediationAction, disabled.inGit.Spec.Disabled = "Enforce", true
	delete(unwaved.inGit.Annotations, annotationWave)
	policies := []wavePolicy{
		placed("a", "100", nonCompliant), placed("c", "10", "Pending"), placed("b", "10", ""), placed("z", "2", nonCompliant),
		placed("fine", "5", compliant), enforcing, unwaved, disabled,
	}
	var order []string
	for waves := judgeWaves(online, policies, wire.Waves{}, false); !waves.Done; waves = judgeWaves(online, policies, waves, false) {
		require.True(t, waves.Enforce)
		order = append(order, waves.Current.Name)
		for _, policy := range policies {
			if policy.PolicyRef == waves.Current {
				policy.replica.report(compliant, "mended")
			}
		}
	}
	require.Equal(t, []string{"z", "b", "c", "a"}, order)
}

func TestASiteIsNeverDoneOnWhatItDoesNotKnow(t *testing.T) {
	for says, spoil := range map[string]func(*wavePolicy, **Record){
		"has not reached the hub":     func(p *wavePolicy, _ **Record) { p.root, p.replica = nil, nil },
		"place it on the cluster":     func(p *wavePolicy, _ **Record) { p.replica = nil },
		"latest content from Git":     func(p *wavePolicy, _ **Record) { p.inGit = policyRecord("a", "1", "v2") },
		"until then no verdict":       func(_ *wavePolicy, cluster **Record) { *cluster = clusterThatIs("Unknown") },
		`"one", which is not a whole`: func(p *wavePolicy, _ **Record) { p.inGit.Annotations[annotationWave] = "one" },
	} {
		policy, cluster := placed("a", "1", compliant), online
		spoil(&policy, &cluster)
		waves := judgeWaves(cluster, []wavePolicy{policy, placed("later", "2", nonCompliant)}, wire.Waves{}, false)
		require.Contains(t, waves.Message, says)
		require.False(t, waves.Done || waves.Enforce, says)
	}
}

func TestAPolicyThatOnlyTheHubPlacesCountsAndNamesItsViolation(t *testing.T) {
	policy := placed("a", "1", nonCompliant)
	policy.inGit = nil
	require.Equal(t, "policy ztp/a (1 of 1, wave 1): enforcing; NonCompliant; first", judgeWaves(online, []wavePolicy{policy}, wire.Waves{}, false).Message)
}

func TestAPassedPolicyIsLookedAtAgainOnlyIfItIsEdited(t *testing.T) {
	policies := []wavePolicy{placed("a", "1", compliant), placed("b", "2", nonCompliant)}
	waves := judgeWaves(online, policies, wire.Waves{}, false)
	policies[0].replica.report(nonCompliant, "reboot")
	require.Equal(t, "b", judgeWaves(online, policies, waves, false).Current.Name)
	policies[0].inGit = policyRecord("a", "1", "v2")
	require.Equal(t, "a", judgeWaves(online, policies, waves, false).Current.Name)
}

func TestAVerdictGivenWhileAnEditWasOnItsWayDoesNotCount(t *testing.T) {
	policy := placed("a", "1", compliant)
	policy.inGit, policy.root = policyRecord("a", "1", "v2"), policyRecord("a", "1", "v2")
	waves := judgeWaves(online, []wavePolicy{policy}, wire.Waves{}, false)
	policy.replica.Annotations = policy.root.Annotations
	waves = judgeWaves(online, []wavePolicy{policy}, waves, false)
	require.Contains(t, waves.Message, "predates")
	policy.replica.report(compliant, "second")
	require.True(t, judgeWaves(online, []wavePolicy{policy}, waves, false).Done)
}

func TestASoakIsOneUnbrokenSpell(t *testing.T) {
	policy := placed("a", "1", nonCompliant)
	policy.inGit.Annotations[annotationSoak] = "300"
	policies := []wavePolicy{policy}
	waves := judgeWaves(online, policies, wire.Waves{}, false)
	policy.replica.report(compliant, "mended")
	waves = judgeWaves(online, policies, waves, true)
	require.Equal(t, 5*time.Minute, waves.Soak)
	require.True(t, waves.Enforce)
	require.True(t, judgeWaves(online, policies, waves, false).Same(waves))
	require.False(t, judgeWaves(clusterThatIs("Unknown"), policies, waves, true).Done)

	policy.replica.report(nonCompliant, "unseen flap")
	policy.replica.report(compliant, "back")
	again := judgeWaves(online, policies, waves, true)
	require.False(t, again.Done || again.Same(waves))
	require.True(t, judgeWaves(online, policies, again, true).Done)

	policy.inGit.Annotations[annotationSoak] = "5m"
	require.True(t, judgeWaves(online, policies, wire.Waves{}, false).Done, "a malformed soak is none")
}

func TestAClusterCompliesOnlyWithEveryPolicyAtItsCurrentContent(t *testing.T) {
	a, b := policyRecord("a", "1", "v1"), policyRecord("b", "1", "v1")
	replica := func(cluster, content, verdict string) *Record {
		r := policyRecord("", "1", content)
		r.Namespace, r.Status.Compliant = cluster, verdict
		return r
	}
	replicas := map[string][]*Record{
		"ztp.a": {replica("fine", "v1", compliant), replica("half", "v1", compliant), replica("silent", "v1", ""), replica("behind", "v0", compliant)},
		"ztp.b": {replica("fine", "v1", compliant), replica("half", "v1", nonCompliant), replica("silent", "v1", compliant)},
	}
	require.Equal(t, wire.Propagation{
		Waiting:    "waiting for the hub to copy Policy ztp/a to its clusters",
		Compliance: &contract.Compliance{Clusters: 4, Compliant: 1, NonCompliant: []string{"half"}, Unknown: []string{"behind", "silent"}},
	}, judgePropagation([]*Record{a, b}, nil, replicas))

	binding := &Record{body: body{Subjects: []subject{{Kind: "Policy", Name: "a"}}}}
	binding.Namespace = "ztp"
	require.Contains(t, judgePropagation([]*Record{a}, []*Record{binding}, nil).Waiting, "place Policy ztp/a")
	require.Empty(t, judgePropagation([]*Record{b}, []*Record{binding}, nil).Waiting, "an unbound policy has nowhere to go")
}

func TestAnEditInMidRolloutDistrustsOnlyTheTemplateThatChanged(t *testing.T) {
	policy := placed("a", "1", nonCompliant)
	walk := Walk{Cluster: online, Only: []string{"a"}}
	walk.Last = walk.judge([]wavePolicy{policy})
	policy.replica.report(compliant, "under enforcement")
	for _, record := range []*Record{policy.inGit, policy.root, policy.replica} {
		record.Annotations[annotationContent] += " added=v1"
		walk.Last = walk.judge([]wavePolicy{policy})
		require.False(t, walk.Last.Done)
	}
	policy.replica.Status.Details = append(policy.replica.Status.Details, templateStatus{History: []historyEntry{{EventName: "first"}}})
	policy.replica.Status.Details[1].TemplateMeta.Name = "added"
	require.True(t, walk.judge([]wavePolicy{policy}).Done)
}
