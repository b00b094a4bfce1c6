package rolloutfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// ibguHead ends in plan, at line 7.
const ibguHead = `apiVersion: lcm.openshift.io/v1alpha1
kind: ImageBasedGroupUpgrade
metadata: {name: r}
spec:
  clusterLabelSelectors: [{matchLabels: {a: b}}]
  ibuSpec: {seedImageRef: {image: "seed:4.20.2", version: 4.20.2}}
  plan:
`

func ibgu(plan string, edits ...string) []byte {
	text := ibguHead
	for i, item := range strings.Split(plan, "/") {
		text += fmt.Sprintf("  - {actions: %s, rolloutStrategy: {maxConcurrency: %d}}\n", spell(item), 10-i)
	}
	return []byte(strings.NewReplacer(edits...).Replace(text))
}

func TestTheImageBasedExampleKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	text := example(t, "imagebasedgroupupgrade.yaml")
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, `"`, "")} {
		got, problems := Parse("f", []byte(saved))
		require.Empty(t, problems)
		require.Equal(t, contract.RolloutRequest{
			Name: "to-4.20", Selectors: []string{"common=true"}, MaxConcurrency: 10, FailureBudget: "100%",
			Upgrade: &contract.UpgradeRequest{To: "4.20.2", Seed: &contract.UpgradeSeed{
				Image: "registry.example.com/seeds/sno:4.20.2", PullSecret: "ztp-install/seed-pull-secret", AgentTimeout: "2400s",
				Backups:     []string{"openshift-adp/platform-backups"},
				Annotations: map[string]string{"lca.openshift.io/target-ocp-version-manifest-count": "2"},
			}},
			Plan: []contract.RolloutStep{
				{Action: contract.UpgradeActionPrepare, MaxConcurrency: 100, SiteTimeout: "240m"},
				{Action: contract.UpgradeActionDiscard, Only: contract.OnlyFailed, MaxConcurrency: 100, SiteTimeout: "10m", AfterAll: true},
				{Only: contract.OnlyPrepared, MaxConcurrency: 10, SiteTimeout: "60m", AfterAll: true},
			},
		}, got)
	}
}

func TestEachValidPlanIsReadAndKnowsItsBeginning(t *testing.T) {
	t.Parallel()
	require.Len(t, ibguPlans, 26)
	words := strings.NewReplacer("PU", "upgrade: ", "P", "prepare: ", "U", "upgrade:prepared ", "F", "finalize:upgraded ", "/", "then ",
		"R", "rollback:upgraded ", "G", "finalize:rolled-back ", "A", "discard:not-upgraded ", "X", "discard:failed ")
	for _, plan := range ibguPlans {
		request, problems := Parse("f", ibgu(plan))
		require.Empty(t, problems, plan)
		got := ""
		for _, step := range request.Plan {
			got += map[bool]string{true: "then "}[step.AfterAll] + step.Name() + ":" + string(step.Only) + " "
		}
		require.Equal(t, words.Replace(plan), got)
		for _, other := range ibguPlans {
			earlier, _ := Parse("f", ibgu(other))
			done, want := wire.StepsIn(request, wire.OriginOf(earlier).Content), 0
			// One that gains an action in its last item has grown too, unless the two are one step.
			if rest, grown := strings.CutPrefix(plan, other); grown && rest != "" && rest[0] != 'U' {
				want = len(earlier.Plan)
			}
			require.Equal(t, want, done, "%s after %s", plan, other)
		}
	}
}

func TestEveryOtherPlanIsRefusedAtItsItem(t *testing.T) {
	t.Parallel()
	for _, valid := range append([]string{""}, ibguPlans...) {
		for _, letter := range strings.Split("PUFRGAX", "") {
			for _, plan := range []string{valid + letter, strings.TrimPrefix(valid+"/"+letter, "/")} {
				if _, problems := Parse("f", ibgu(plan)); !slices.Contains(ibguPlans, plan) {
					item := strings.Count(plan, "/")
					require.Len(t, problems, 1, plan)
					require.Contains(t, problems[0].String(), fmt.Sprintf("f:%d: spec.plan[%d].actions: TALM has no plan", 8+item, item))
				}
			}
		}
	}
}

func TestAFaultOfAnImageBasedGroupUpgradeHasItsPlace(t *testing.T) {
	t.Parallel()
	const seed = `seedImageRef: {image: "seed:4.20.2", version: 4.20.2}`
	for want, text := range map[string][]byte{
		"f:9: spec.plan[1].actions: TALM has no plan with [Abort] here; write [FinalizeRollback]": ibgu("R/A"),
		"f:9: spec.plan[1].actions: TALM has no plan with [Prep] here; nothing may follow":        ibgu("F/P"),
		`f:8: spec.plan[0].actions[0]: "Prepp" is not an action; did you mean "Prep"?`:            ibgu("P", "Prep", "Prepp"),
		"f:8: spec.plan[0].actions: the item has no action":                                       ibgu("P", "[Prep]", "[]"),
		"f:7: spec.plan: there is nothing to do":                                                  []byte(ibguHead),
		"f:8: spec.plan[0].rolloutStrategy.maxConcurrency: must be 1":                             ibgu("P", "10", "0"),
		"f:8: spec.plan[0].rolloutStrategy.timeout: must be from 1":                               ibgu("P", "10", "1, timeout: 0"),
		"f:5: spec.clusterLabelSelectors: no site":                                                ibgu("P", "{matchLabels: {a: b}}", ""),
		"f:5: spec.clusterLabelSelectors[0]: the selector has a label":                            ibgu("F", "a: b", ibguLabels+"prep-completed: b"),
		"f:6: spec.ibuSpec.seedImageRef.image: the field is required":                             ibgu("U", seed, ""),
		`f:6: spec.ibuSpec.seedImageRef.version: "4.20" is not`:                                   ibgu("P/U", "version: 4.20.2", "version: 4.20"),
		"f:6: spec.ibuSpec.seedImageRef.image: ":                                                  ibgu("P/U", "seed:4", "a seed:4"),
		"f:6: spec.ibuSpec.oadpContent[0].namespace: the field is required":                       ibgu("P", seed, seed+", oadpContent: [{name: a}]"),
		"f:6: spec.ibuSpec.extraManifests[0]: ":                                                   ibgu("P", seed, seed+", extraManifests: [{name: A, namespace: b}]"),
		"f:3: metadata.namespace: ":                                                               ibgu("P", "{name: r}", "{name: r, namespace: Å}", "4.20.2}", "4.20.2, pullSecretRef: {name: a}}"),
		"f:3: metadata.annotations: ":                                                             ibgu("P", "{name: r}", "{name: r, annotations: {lca.openshift.io: a}}"),
	} {
		_, problems := Parse("f", text)
		require.Len(t, problems, 1, want)
		require.Contains(t, problems[0].String(), want)
	}
	request, problems := Parse("f", ibgu("R/G", seed, ""))
	require.Empty(t, problems, "what follows an upgrade needs no seed")
	require.Nil(t, request.Upgrade.Seed)
}

func TestAnImageBasedGroupUpgradeInGitIsARolloutUnlessItIsLeftToTALM(t *testing.T) {
	t.Parallel()
	for runBy, ours := range map[string]bool{"ztpflow": true, "talm": false} {
		docs, _ := yamldoc.Parse("f", ibgu("P", "{name: r}", "{name: r, annotations: {ztpflow.io/run-by: "+runBy+"}}"))
		require.Equal(t, ours, Describes(docs[0]))
		require.Empty(t, Read(docs[0]).Problems)
	}
}

func TestAFaultInThePacingOrThePlanOfARolloutHasItsPlace(t *testing.T) {
	t.Parallel()
	const seeded = "  upgrade: {to: 4.20.2, seed: {image: seed}}\n"
	for want, spec := range map[string]string{
		"f:7: spec.prepare: is for":                 "  upgrade: {to: 4.20.2}\n  prepare: {maxConcurrency: 2}\n",
		"f:7: spec.prepare.maxConcurrency: must be": seeded + "  prepare: {maxConcurrency: 251}\n",
		"f:7: spec.prepare.siteTimeout: ":           seeded + "  prepare: {siteTimeout: 5}\n",
		"f:7: spec.plan: needs an upgrade":          "  policies: [p]\n  plan: [{}]\n",
		"f:7: spec.plan[1].action: ":                seeded + "  plan: [{}, {action: finalise}]\n",
		"f:7: spec.plan[0].only: ":                  seeded + "  plan: [{only: ready}]\n",
		"f:7: spec.plan[1].only: can be failed":     seeded + "  plan: [{}, {action: rollback, only: failed}]\n",
	} {
		_, problems := Parse("f", []byte(own("  policies: [p]\n", spec)))
		require.Len(t, problems, 1, want)
		require.Contains(t, problems[0].String(), want)
	}
}
