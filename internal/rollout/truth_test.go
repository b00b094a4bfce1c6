package rollout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func version(policy, content string) contract.PinnedPolicy {
	return contract.PinnedPolicy{Policy: policy, Content: content, Commit: "c-" + content}
}

func TestOnlyContentCountsAsAChange(t *testing.T) {
	t.Parallel()
	pinned := contract.Pin{version("ns/p", "a")}
	for want, now := range map[string]contract.Pin{
		"": {{Policy: "ns/p", Content: "a", Commit: "later"}},
		"policy ns/p has changed between the commits c-a and c-b": {version("ns/p", "b")},
		"policy ns/p has changed on the hub":                      {{Policy: "ns/p", Content: "b"}},
		"policy ns/p is gone, and policy other/p is new":          {version("other/p", "a")},
	} {
		require.Equal(t, want, Changes(pinned, now))
		require.Equal(t, want == "", pinned.Digest() == now.Digest())
	}
}

func TestASiteIsLeftAloneUnlessItGetsSomePolicyAndNoUpgrade(t *testing.T) {
	t.Parallel()
	steps := contract.OperationSteps{Policies: []string{"a", "b"}}
	require.Zero(t, ShortfallOf(steps, nil))
	require.Contains(t, ShortfallOf(steps, steps.Policies).Skip, "a, b")
	partly := ShortfallOf(steps, []string{"b"})
	require.Empty(t, partly.Skip)
	require.Contains(t, partly.Finding, "skipped")
	steps.Upgrade = &contract.UpgradeRequest{To: "4.20.2"}
	require.NotEmpty(t, ShortfallOf(steps, []string{"b"}).Skip)
}

func TestPlacementIsForeseenWithTheLabelsOfLater(t *testing.T) {
	t.Parallel()
	steps := contract.OperationSteps{
		Upgrade: &contract.UpgradeRequest{To: "4.20.2"},
		OnStart: contract.ClusterMarks{AddLabels: map[string]string{"new": "x"}, RemoveLabels: []string{"old"}},
	}
	labels, claims := Foresee(steps, map[string]string{"old": "", "du": "4.19", "vendor": "OpenShift"},
		map[string]string{"du": "4.20", "vendor": "auto-detect"}, nil)
	require.Equal(t, map[string]string{
		"new": "x", "du": "4.20", "vendor": "OpenShift",
		"openshiftVersion": "4.20.2", "openshiftVersion-major": "4", "openshiftVersion-major-minor": "4.20",
	}, labels)
	require.Equal(t, map[string]string{"version.openshift.io": "4.20.2"}, claims)
}

func TestALabelThatGitSetsIsRefused(t *testing.T) {
	t.Parallel()
	clusters := []Cluster{{Name: "a", Managed: true}, {Name: "b", Managed: true, LabelsFromGit: []string{"du"}}}
	add, remove := contract.ClusterMarks{AddLabels: map[string]string{"du": "4.20"}}, contract.ClusterMarks{RemoveLabels: []string{"du"}}
	_, err := Choose(contract.RolloutRequest{Sites: []string{"a", "b"}, OnStart: add}, clusters)
	require.ErrorContains(t, err, "onStart changes the label du, which Git sets for the site b")
	_, err = Choose(contract.RolloutRequest{Sites: []string{"b"}, OnSuccess: remove}, clusters)
	require.ErrorContains(t, err, "onSuccess changes")
	_, err = Choose(contract.RolloutRequest{Sites: []string{"a"}, OnStart: add}, clusters)
	require.NoError(t, err)
}

func TestWhatASiteHadIsWhatWasLastEnforcedBeforeTheRun(t *testing.T) {
	t.Parallel()
	event := func(run, policy, content string) contract.Event {
		return contract.Event{Rollout: "r", Run: run, Commit: "c-" + content, Policies: map[string]string{policy: content}}
	}
	events := []contract.Event{
		{Commit: "c-a", Policies: map[string]string{"ns/p": "a", "ns/same": "a"}}, event("1", "ns/p", "b"),
		event("2", "ns/same", "a"), event("2", "ns/p", "c"), event("2", "ns/new", "c"), event("2", "ns/p", "d"),
	}
	replaced, enforced := ReplacedBy(events, "r", "2")
	require.True(t, enforced)
	require.Equal(t, []Replaced{{version("ns/p", "b"), version("ns/p", "c")}, {After: version("ns/new", "c")}}, replaced)
	_, enforced = ReplacedBy(events, "r", "3")
	require.False(t, enforced)
}

func TestAnUndoWaitsForGitAndSkipsSitesThatHadSomethingElse(t *testing.T) {
	t.Parallel()
	had := map[string][]contract.PinnedPolicy{
		"a": {version("ns/p", "old")}, "b": {version("ns/p", "good")}, "c": {version("ns/p", "good")}, "d": nil,
	}
	_, err := PlanUndo("r", had, contract.Pin{version("ns/p", "bad")})
	require.ErrorContains(t, err, "revert policy ns/p to commit c-good")
	_, err = PlanUndo("r", map[string][]contract.PinnedPolicy{"d": nil}, nil)
	require.ErrorContains(t, err, "nothing to undo")

	undo, err := PlanUndo("r", had, contract.Pin{version("ns/p", "good")})
	require.NoError(t, err)
	require.Equal(t, "c-good", undo.Commit)
	for site, skipped := range map[string]bool{"a": true, "b": false, "c": false, "d": true} {
		require.Equal(t, skipped, undo.Sites[site] != "", site)
	}

	undo.Pace = Pace{Window: &contract.RolloutWindow{Start: "01:00", End: "05:00"}, ExpectedDuration: "1h"}
	request := undo.Complete(contract.RolloutRequest{})
	require.Equal(t, []string{"ns/p"}, request.Policies)
	require.Equal(t, undo.Pace.Window, request.Window)
	require.Nil(t, undo.Complete(contract.RolloutRequest{AnyTime: true}).Window)
}

func TestTwoOperatorsAreTwoCauses(t *testing.T) {
	t.Parallel()
	var status contract.UpgradeStatus
	status.Phase, status.Findings = contract.UpgradeRefused, []contract.UpgradeFinding{{Check: "operators", Operator: "dns"}}
	require.Equal(t, "failed the preflight check operators on dns", ReportOn(status).Cause)
}
