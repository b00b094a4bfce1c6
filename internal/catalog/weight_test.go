package catalog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
)

// swollen is a small file whose aliases make an object of 25 MiB.
func swollen(namespace string, i int) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Pool, metadata: {name: p%d, namespace: %s}, spec: [&a %s%s]}",
		i, namespace, strings.Repeat("x", 64<<10), strings.Repeat(", *a", 399))
}

func TestFilesThatAreTooMuchTogetherFailOnlyTheirFolder(t *testing.T) {
	defer func(usual int) { maxWeight = usual }(maxWeight)
	require.Equal(t, 512<<20, maxWeight)
	maxWeight = 32 << 20
	repo := files{"b/oslo.yaml": site("oslo")}
	before := repo.with("a/bergen.yaml", site("bergen"))
	after := before
	for i := range 200 {
		after = after.with(fmt.Sprintf("a/pool-%d.yaml", i), swollen("lab", i))
	}
	c := after.load(t, "*")
	require.Len(t, c.Unreadable(), 1)
	require.Regexp(t, `^a/pool-\d+.yaml: .*limit of 32 MiB`, c.Unreadable()[0].String())
	require.Len(t, c.Units(), 1)
	bergen, _ := before.sound(t, "*").Unit(contract.Site("bergen"))
	require.NotEmpty(t, c.Hiding(bergen), "it must not look removed")
}

func TestASitesPlainObjectsHaveALimit(t *testing.T) {
	repo := files{"oslo.yaml": site("oslo"), "p1.yaml": swollen("oslo", 1), "p2.yaml": swollen("oslo", 2), "p3.yaml": swollen("oslo", 3)}
	objects, problems := repo.sound(t).Units()[0].Render(RenderOptions{})
	require.Empty(t, objects)
	require.Regexp(t, `^p3.yaml:1: .*limit of 64 MiB`, contract.Errors(problems)[0].String())
}

func TestOnePatchListedManyTimesHasALimit(t *testing.T) {
	c := files{
		kust:         "resources: [s.yaml]\npatches:" + strings.Repeat("\n- path: patch.yaml", 50_000),
		"s.yaml":     secret("lab", "s"),
		"patch.yaml": strings.Repeat("---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: lab}}\n", 5000),
	}.load(t)
	require.Regexp(t, `^kustomization.yaml:\d+: .*limit of 8 MiB`, c.Unreadable()[0].String())
}

func TestWhatKustomizeAddsHasALimit(t *testing.T) {
	defer func(usual int) { maxGrowth = usual }(maxGrowth)
	maxGrowth = 1 << 20
	var objects strings.Builder
	for i := range 40 {
		fmt.Fprintf(&objects, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: n%d}}\n", i)
	}
	c := files{
		"a/" + kust: "resources: [c.yaml]\npatches: [{path: p.yaml, target: {kind: ConfigMap}}]", "a/c.yaml": objects.String(),
		"a/p.yaml":  "- {op: add, path: /data, value: {a: " + strings.Repeat("x", 128<<10) + "}}",
		"b/" + kust: "resources: [s.yaml]\nnamespace: other", "b/s.yaml": secret("lab", "s"),
	}.load(t, "*")
	require.Len(t, c.Unreadable(), 1)
	require.Regexp(t, `^a/kustomization.yaml: .*limit of 1 MiB`, c.Unreadable()[0].String())
	_, goesOn := c.Unit(contract.Resources("lab", "b"))
	require.True(t, goesOn)
}

func TestARenderPastALimitNamesItsFileAndIsNotFinal(t *testing.T) {
	doubling := "patches:\n- target: {kind: Namespace}\n  patch: |\n"
	for i := range 30 {
		doubling += fmt.Sprintf("    - {op: copy, from: /metadata, path: /metadata/copy%d}\n", i)
	}
	const generator = "{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, metadata: {name: g}, " +
		"policyDefaults: {namespace: lab}, policies: [{name: p, manifests: [{path: app}]}]}"
	for file, repo := range map[string]files{
		kust: {kust: "generators: [oslo.yaml]\n" + doubling, "oslo.yaml": site("oslo")},
		"g.yaml": {
			kust: "generators: [g.yaml]", "g.yaml": generator,
			"app/" + kust: "resources: [ns.yaml]\n" + doubling, "app/ns.yaml": sourceCR("n"),
		},
	} {
		c := repo.sound(t)
		c.budget.Limits = kustomize.Limits{Time: time.Hour, Memory: 100 << 20}
		c.expires = c.expires.Add(-provisionalLife)
		require.False(t, c.Expired())

		objects, problems := c.Units()[0].Render(RenderOptions{})
		require.Empty(t, objects)
		require.Regexp(t, "^"+file+":.*limit of 100 MiB", contract.Errors(problems)[0].String())
		require.True(t, contract.AnyProvisional(problems))
		require.True(t, c.Expired())
	}
}

func TestATemplateThatCannotBeBuiltIsNotTakenForAbsent(t *testing.T) {
	c := files{
		"sites/" + kust: "resources: [oslo.yaml]", "sites/oslo.yaml": instance("oslo"),
		"templates/" + kust: `configMapGenerator:
- {name: ai-node-templates-v1, namespace: open-cluster-management, files: [Note=note], options: {disableNameSuffixHash: true}}`,
		"templates/note": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: oslo}}",
	}.sound(t, "*")
	require.Contains(t, names(rendered(t, c, "site/oslo")), "ConfigMap oslo/note")

	c.budget = kustomize.Budget{Limits: kustomize.Limits{Memory: kustomize.MaxMemory}}
	objects, problems := unit(t, c, "site/oslo").Render(RenderOptions{})
	require.Empty(t, objects, "the built-in templates must not stand in")
	require.True(t, contract.AnyProvisional(problems))
}

func TestASlowLoadIsRepeatedRarely(t *testing.T) {
	require.WithinDuration(t, time.Now().Add(provisionalLife), expiry(time.Second), 10*time.Second)
	require.WithinDuration(t, time.Now().Add(20*time.Minute), expiry(2*time.Minute), 10*time.Second)
}
