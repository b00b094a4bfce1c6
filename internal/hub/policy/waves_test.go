package policy

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func policyRecord(name, wave, content string) *kube.Record {
	r := &kube.Record{Kind: kube.Policy, Details: &kube.Details{}}
	r.Namespace, r.Name = "ztp", name
	r.Annotations = map[string]string{kube.AnnotationWave: wave, kube.AnnotationContent: "config=" + content}
	return r
}

// placed is a policy that is the same in Git, on the hub and on the site, where it has this verdict.
func placed(name, wave, verdict string) wavePolicy {
	p := wavePolicy{wire.PolicyRef{Namespace: "ztp", Name: name}, policyRecord(name, wave, "v1"), policyRecord(name, wave, "v1"), policyRecord(name, wave, "v1"), Doubt{}}
	report(p.replica, verdict, "first")
	return p
}

func report(r *kube.Record, verdict, event string) {
	if r.Status.Compliant = verdict; len(r.Status.Details) == 0 {
		r.Status.Details = make([]kube.TemplateStatus, 1)
	}
	detail := &r.Status.Details[0]
	detail.TemplateMeta.Name, detail.Compliant = "config", verdict
	detail.History = append([]kube.HistoryEntry{{EventName: event, Message: verdict + "; " + event}}, detail.History...)
	detail.Trim()
}

func clusterThatIs(available string) *kube.Record {
	r := &kube.Record{Kind: kube.ManagedCluster, Details: &kube.Details{}}
	r.Status.Conditions = []kube.Condition{{Type: "ManagedClusterConditionAvailable", Status: available}}
	return r
}

var online = clusterThatIs("True")

func judgeWaves(cluster *kube.Record, policies []wavePolicy, last wire.Waves, soaked bool) wire.Waves {
	return Walk{Cluster: cluster, Last: last, Soaked: soaked}.judge(slices.Clone(policies))
}

func TestARolloutTakesItsPoliciesInItsOrderAndTrustsOnlyNewVerdicts(t *testing.T) {
	foreign := placed("foreign", "", kube.Compliant)
	foreign.inGit, foreign.root.Annotations, foreign.replica.Annotations = nil, nil, nil
	policies := []wavePolicy{placed("a", "1", kube.Compliant), foreign, placed("unnamed", "1", kube.NonCompliant)}
	walk := Walk{Cluster: online, Only: []string{"ztp/foreign", "placed-elsewhere", "a", "other/unnamed"}}
	for _, policy := range []wavePolicy{foreign, policies[0]} {
		for range 2 {
			walk.Last = walk.judge(slices.Clone(policies))
			require.Equal(t, policy.PolicyRef, walk.Last.Current)
			require.True(t, walk.Last.Enforce)
		}
		report(policy.replica, kube.Compliant, "under enforcement")
	}
	require.True(t, walk.judge(policies).Done)

	walk.Cluster = clusterThatIs("Unknown")
	verdict := walk.judge(nil)
	require.True(t, verdict.Offline && !verdict.Done, "an offline site is never done, even with no policy on it")
}

func TestPoliciesGoOneAtATimeByWaveAsANumberThenByName(t *testing.T) {
	enforcing, unwaved, disabled := placed("enforcing", "1", kube.NonCompliant), placed("unwaved", "", kube.NonCompliant), placed("disabled", "1", kube.NonCompliant)
	enforcing.inGit.Spec.RemediationAction, disabled.inGit.Spec.Disabled = "Enforce", true
	delete(unwaved.inGit.Annotations, kube.AnnotationWave)
	policies := []wavePolicy{
		placed("a", "100", kube.NonCompliant), placed("c", "10", "Pending"), placed("b", "10", ""), placed("z", "2", kube.NonCompliant),
		placed("fine", "5", kube.Compliant), enforcing, unwaved, disabled,
	}
	var order []string
	for waves := judgeWaves(online, policies, wire.Waves{}, false); !waves.Done; waves = judgeWaves(online, policies, waves, false) {
		require.True(t, waves.Enforce)
		order = append(order, waves.Current.Name)
		for _, policy := range policies {
			if policy.PolicyRef == waves.Current {
				report(policy.replica, kube.Compliant, "fixed")
			}
		}
	}
	require.Equal(t, []string{"z", "b", "c", "a"}, order)
}

func TestASiteIsNeverDoneOnWhatItDoesNotKnow(t *testing.T) {
	for says, spoil := range map[string]func(*wavePolicy, **kube.Record){
		"has not reached the hub":     func(p *wavePolicy, _ **kube.Record) { p.root, p.replica = nil, nil },
		"place it on the cluster":     func(p *wavePolicy, _ **kube.Record) { p.replica = nil },
		"latest content from Git":     func(p *wavePolicy, _ **kube.Record) { p.inGit = policyRecord("a", "1", "v2") },
		"until then no verdict":       func(_ *wavePolicy, cluster **kube.Record) { *cluster = clusterThatIs("Unknown") },
		`"one", which is not a whole`: func(p *wavePolicy, _ **kube.Record) { p.inGit.Annotations[kube.AnnotationWave] = "one" },
	} {
		policy, cluster := placed("a", "1", kube.Compliant), online
		spoil(&policy, &cluster)
		waves := judgeWaves(cluster, []wavePolicy{policy, placed("later", "2", kube.NonCompliant)}, wire.Waves{}, false)
		require.Contains(t, waves.Message, says)
		require.False(t, waves.Done || waves.Enforce, says)
	}
}

func TestAPolicyThatOnlyTheHubPlacesCountsAndNamesItsViolation(t *testing.T) {
	policy := placed("a", "1", kube.NonCompliant)
	policy.inGit = nil
	require.Equal(t, "policy ztp/a (1 of 1, wave 1): enforcing; NonCompliant; first", judgeWaves(online, []wavePolicy{policy}, wire.Waves{}, false).Message)
}

func TestAPassedPolicyIsLookedAtAgainOnlyIfItIsEdited(t *testing.T) {
	policies := []wavePolicy{placed("a", "1", kube.Compliant), placed("b", "2", kube.NonCompliant)}
	waves := judgeWaves(online, policies, wire.Waves{}, false)
	report(policies[0].replica, kube.NonCompliant, "reboot")
	require.Equal(t, "b", judgeWaves(online, policies, waves, false).Current.Name)
	policies[0].inGit = policyRecord("a", "1", "v2")
	require.Equal(t, "a", judgeWaves(online, policies, waves, false).Current.Name)
}

func TestAVerdictGivenWhileAnEditWasOnItsWayDoesNotCount(t *testing.T) {
	policy := placed("a", "1", kube.Compliant)
	policy.inGit, policy.root = policyRecord("a", "1", "v2"), policyRecord("a", "1", "v2")
	waves := judgeWaves(online, []wavePolicy{policy}, wire.Waves{}, false)
	policy.replica.Annotations = policy.root.Annotations
	waves = judgeWaves(online, []wavePolicy{policy}, waves, false)
	require.Contains(t, waves.Message, "predates")
	report(policy.replica, kube.Compliant, "second")
	require.True(t, judgeWaves(online, []wavePolicy{policy}, waves, false).Done)
}

func TestASoakIsOneUnbrokenSpell(t *testing.T) {
	policy := placed("a", "1", kube.NonCompliant)
	policy.inGit.Annotations[kube.AnnotationSoak] = "300"
	policies := []wavePolicy{policy}
	waves := judgeWaves(online, policies, wire.Waves{}, false)
	report(policy.replica, kube.Compliant, "fixed")
	waves = judgeWaves(online, policies, waves, true)
	require.Equal(t, 5*time.Minute, waves.Soak)
	require.True(t, waves.Enforce)
	require.True(t, judgeWaves(online, policies, waves, false).Same(waves))
	require.False(t, judgeWaves(clusterThatIs("Unknown"), policies, waves, true).Done)

	report(policy.replica, kube.NonCompliant, "unseen flap")
	report(policy.replica, kube.Compliant, "back")
	again := judgeWaves(online, policies, waves, true)
	require.False(t, again.Done || again.Same(waves))
	require.True(t, judgeWaves(online, policies, again, true).Done)

	policy.inGit.Annotations[kube.AnnotationSoak] = "5m"
	require.True(t, judgeWaves(online, policies, wire.Waves{}, false).Done, "a malformed soak is none")
}

func TestAClusterCompliesOnlyWithEveryPolicyAtItsCurrentContent(t *testing.T) {
	a, b := policyRecord("a", "1", "v1"), policyRecord("b", "1", "v1")
	replica := func(cluster, content, verdict string) *kube.Record {
		r := policyRecord("", "1", content)
		r.Namespace, r.Status.Compliant = cluster, verdict
		return r
	}
	replicas := map[string][]*kube.Record{
		"ztp.a": {replica("fine", "v1", kube.Compliant), replica("half", "v1", kube.Compliant), replica("silent", "v1", ""), replica("behind", "v0", kube.Compliant)},
		"ztp.b": {replica("fine", "v1", kube.Compliant), replica("half", "v1", kube.NonCompliant), replica("silent", "v1", kube.Compliant)},
	}
	require.Equal(t, wire.Propagation{
		Waiting:    "waiting for the hub to copy Policy ztp/a to its clusters",
		Compliance: &contract.Compliance{Clusters: 4, Compliant: 1, NonCompliant: []string{"half"}, Unknown: []string{"behind", "silent"}},
	}, judgePropagation([]*kube.Record{a, b}, nil, replicas, among()))
	require.Equal(t, &contract.Compliance{Clusters: 4, Unknown: []string{"behind", "fine", "half", "silent"}},
		judgePropagation([]*kube.Record{a, b}, nil, replicas, among("fine", "half", "other")).Compliance, "offline")

	binding := &kube.Record{Details: &kube.Details{}}
	binding.Namespace, binding.Subjects = "ztp", []kube.Subject{{Kind: "Policy", Name: "a"}}
	require.Contains(t, judgePropagation([]*kube.Record{a}, []*kube.Record{binding}, nil, among()).Waiting, "place Policy ztp/a")
	require.Empty(t, judgePropagation([]*kube.Record{b}, []*kube.Record{binding}, nil, among()).Waiting, "an unbound policy has nowhere to go")
}

func TestAnEditInMidRolloutDistrustsOnlyTheTemplateThatChanged(t *testing.T) {
	policy := placed("a", "1", kube.NonCompliant)
	walk := Walk{Cluster: online, Only: []string{"a"}}
	walk.Last = walk.judge([]wavePolicy{policy})
	report(policy.replica, kube.Compliant, "under enforcement")
	for _, record := range []*kube.Record{policy.inGit, policy.root, policy.replica} {
		record.Annotations[kube.AnnotationContent] += " added=v1"
		walk.Last = walk.judge([]wavePolicy{policy})
		require.False(t, walk.Last.Done)
	}
	policy.replica.Status.Details = append(policy.replica.Status.Details, kube.TemplateStatus{History: []kube.HistoryEntry{{EventName: "first"}}})
	policy.replica.Status.Details[1].TemplateMeta.Name = "added"
	require.True(t, walk.judge([]wavePolicy{policy}).Done)
}

func TestTheHubGetsTimeForWhatGitCannotTell(t *testing.T) {
	for name, c := range map[string]struct {
		doubt              Doubt
		before, after, all bool
	}{
		"CEL selects":             {Doubt{HubDecides: true}, false, true, true},
		"CEL does not":            {Doubt{HubDecides: true}, false, false, false},
		"a late label rules out":  {Doubt{NoLonger: true}, true, false, false},
		"another binding selects": {Doubt{NoLonger: true}, true, true, true},
	} {
		look := func(onSite bool, last wire.Waves, soaked bool) wire.Waves {
			doubted := placed("doubted", "1", kube.NonCompliant)
			if doubted.Doubt = c.doubt; !onSite {
				doubted.replica = nil
			}
			return judgeWaves(online, []wavePolicy{doubted, placed("later", "2", kube.NonCompliant)}, last, soaked)
		}
		waves := look(c.before, wire.Waves{}, true)
		require.False(t, waves.Enforce || waves.Done, name)
		require.Equal(t, decisionTime, waves.Soak, name)
		waves = look(c.after, waves, true)
		require.Equal(t, map[bool]string{true: "doubted", false: "later"}[c.all], waves.Current.Name, name)
		require.True(t, look(c.after, waves, false).Same(waves), "%s: it is given that time once", name)
	}
}

func TestOnlyAPolicyThatWouldBeEnforcedIsWorthWaitingForALabel(t *testing.T) {
	policy := placed("a", "1", kube.Compliant)
	policy.Awaits = "the label vendor"
	require.Contains(t, judgeWaves(online, []wavePolicy{policy}, wire.Waves{}, false).Message, "the label vendor")
	delete(policy.inGit.Annotations, kube.AnnotationWave)
	require.True(t, judgeWaves(online, []wavePolicy{policy}, wire.Waves{}, false).Done)
}

func among(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}
