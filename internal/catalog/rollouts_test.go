package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	ownRollout = `apiVersion: ztpflow.io/v1
kind: Rollout
metadata: {name: patch}
spec:
  sites: [007]
  policies: [a]
  maxConcurrency: 2
  failureBudget: 1
  expectedDuration: 1h
  window: {start: 01:00, end: 05:00, timeZone: UTC}
  onSuccess: {addLabels: {round: 4.10, done: true}}
`
	groupUpgrade = `apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: day2, namespace: ztp}
spec: {enable: false, clusters: [oslo], managedPolicies: [a], remediationStrategy: {maxConcurrency: 1}}
`
)

func TestARolloutIsNoObjectAndReadsAlikeHoweverItComes(t *testing.T) {
	t.Parallel()
	plain := files{"r.yaml": ownRollout, "u.yaml": groupUpgrade}.sound(t)
	require.Empty(t, plain.Units())
	require.Len(t, plain.Rollouts(), 2)
	require.True(t, plain.Rollout("day2").Request.Paused)
	want := plain.Rollout("patch").Request
	require.Equal(t, map[string]string{"round": "4.10", "done": "true"}, want.OnSuccess.AddLabels)
	require.Equal(t, []string{"007"}, want.Sites)

	for name, repo := range map[string]files{
		"windows":    {"r.yaml": "\uFEFF" + strings.ReplaceAll(ownRollout, "\n", "\r\n")},
		"twice":      {"r.yaml": ownRollout, "again.yaml": ownRollout},
		"kustomized": {"r.yaml": ownRollout, "kustomization.yaml": "{resources: [r.yaml], namespace: ztp, commonAnnotations: {a: b}}"},
		"patched": {
			"r.yaml":             strings.Replace(ownRollout, "  maxConcurrency: 2\n", "", 1),
			"kustomization.yaml": "{resources: [r.yaml], patches: [{path: p.yaml}]}",
			"p.yaml":             "{apiVersion: ztpflow.io/v1, kind: Rollout, metadata: {name: patch}, spec: {maxConcurrency: 2}}",
		},
	} {
		got := repo.sound(t).Rollout("patch")
		require.Empty(t, got.Problems, name)
		require.Equal(t, want, got.Request, name)
	}
}

func TestAFaultyRolloutIsNamedAndStopsNothingElse(t *testing.T) {
	t.Parallel()
	for want, text := range map[string]string{
		`r.yaml:7: spec.maxConcurency: unknown field`: strings.Replace(ownRollout, "maxConcurrency", "maxConcurency", 1),
		`did you mean "Rollout"`:                      strings.Replace(ownRollout, "Rollout", "Rolout", 1),
		`r.yaml:1: apiVersion`:                        strings.Replace(ownRollout, "ztpflow.io", "ztpflow.oi", 1),
		`ztpflow.io/run-by: talm`:                     strings.Replace(groupUpgrade, "enable: false", "backup: true", 1),
		`the rollout "day2" is also defined`:          docs(groupUpgrade, strings.Replace(groupUpgrade, "namespace: ztp", "namespace: b", 1)),
	} {
		c := files{"r.yaml": text, "n.yaml": namespace("ztp")}.sound(t)
		require.Len(t, c.Rollouts(), 1, want)
		require.False(t, c.Rollouts()[0].Valid(), want)
		require.Contains(t, contract.Errors(c.Rollouts()[0].Problems)[0].String(), want)
		require.Len(t, rendered(t, c, ids(c)[0]), 1, want)
	}
}

func TestWhatIsLeftToOthersStaysAnObject(t *testing.T) {
	t.Parallel()
	forTALM := strings.Replace(groupUpgrade, "ztp}", "ztp, annotations: {ztpflow.io/run-by: talm}}", 1)
	repo := files{"u.yaml": forTALM, "argo.yaml": "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web, namespace: a}}"}
	c := repo.sound(t)
	require.Empty(t, c.Rollouts())
	require.Len(t, rendered(t, c, ids(c)[0]), 2)

	next := c.Next(repo.with("u.yaml", groupUpgrade).tree(t))
	require.True(t, next.IsRollout(next.Rollout("day2").Object))
	require.Len(t, rendered(t, next, ids(next)[0]), 1)
}
