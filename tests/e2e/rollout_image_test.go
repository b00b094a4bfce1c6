package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// imageGroupUpgrade is an ImageBasedGroupUpgrade with one action in each item of its plan.
func imageGroupUpgrade(name, label string, actions ...string) h.Plain {
	text := fmt.Sprintf(`apiVersion: lcm.openshift.io/v1alpha1
kind: ImageBasedGroupUpgrade
metadata: {name: %s, namespace: default}
spec:
  clusterLabelSelectors: [{matchLabels: {%s}}]
  ibuSpec: {seedImageRef: {image: %q, version: %s}}
  plan:
`, name, label, seedImage, seedVersion)
	for _, action := range actions {
		text += fmt.Sprintf("  - {actions: [%s], rolloutStrategy: {maxConcurrency: 10}}\n", action)
	}
	return h.Plain{Folder: name, YAML: text}
}

func TestTwentySitesArePreparedByDayAndPivotInTheirWindows(t *testing.T) {
	// Twenty sites need the machine to themselves, or a wait outlasts the harness's patience.
	perSide := 10
	if testing.Short() {
		perSide = 3
		t.Parallel()
	}
	f := rolloutFleet{Env: h.Start(t, h.Options{})}
	offerSeed(t, f.Env)
	var sites []h.Site
	for side, zone := range map[string]string{"east": "UTC", "west": "Etc.GMT-12"} {
		for i := range perSide {
			labels := map[string]string{"fleet": "seeded", "side": side, contract.KeyTimeZone: zone}
			sites = append(sites, h.Site{Name: fmt.Sprintf("%s-%d", side, i), Labels: labels})
		}
	}
	for site, fault := range map[string][2]string{"east-0": {"pivot", "upgrade-completion"}, "west-0": {"prep", "fips"}} {
		f.Hub.Apply(t, h.Namespace(site))
		spokeFault(t, f.Env, site, fault[0], fault[1])
	}
	f.Ready(t, sites...)
	// inWindow has a window of four hours, which began an hour ago where the clocks are that far ahead of UTC.
	inWindow := func(selector string, ahead time.Duration) h.Rollout {
		now := time.Now().UTC().Add(ahead)
		return h.Rollout{Name: "seeded", Concurrency: 10, Budget: "2", Spec: fmt.Sprintf(
			"selectors: [%s], upgrade: %s, prepare: {maxConcurrency: 20}, expectedDuration: 30m, window: {start: %q, end: %q}",
			selector, seedRequest, now.Add(-time.Hour).Format("15:04"), now.Add(3*time.Hour).Format("15:04"))}
	}
	const started, prepared, pivoted = "prep started", "prep completed", "pivoted to " + seedVersion

	f.Repo.Land(t, inWindow("fleet=seeded", 0))
	day := f.AwaitRollout(t, "seeded", contract.RolloutRolling, func(s contract.RolloutStatus) bool {
		return s.Succeeded == perSide-1 && s.Failed == 2 && s.Steps[1].Waiting == perSide-1
	})
	require.Equal(t, contract.RolloutProgress{Name: "prepare", Concurrency: 20, Past: 2*perSide - 1}, day.Steps[0])
	report := f.Run(t, "rollout", "report", "seeded").OK(t).Stdout
	require.Regexp(t, `east-0 +no +failed +were rolled back +upgrade\n`, report)
	require.Regexp(t, `west-0 +no +failed +failed the stage Prep +prepare\nwest-1 +no +pending +upgrade\n`, report)
	require.Contains(t, f.Run(t, "rollout", "get", "seeded").OK(t).Stdout, fmt.Sprintf("upgrade: %d past it, 0 under way, %[1]d waiting", perSide-1))
	require.Contains(t, f.Get(t, "/rollouts/seeded").Is(t, http.StatusOK).Body, `id="steps"`)
	awaitAgent(t, f.Env, "west-0", started, "prep failed")
	awaitAgent(t, f.Env, "west-1", started, prepared)

	// No test can wait for the night, so the window moves instead. The preparation is not repeated.
	f.Repo.Land(t, inWindow("side=west", 12*time.Hour))
	f.AwaitRollout(t, "seeded", contract.RolloutFailed, hasSucceeded(perSide-1))
	awaitAgent(t, f.Env, "west-1", started, prepared, pivoted)

	f.Repo.Land(t, imageGroupUpgrade("back", "name: east-1", "Rollback"))
	f.AwaitRollout(t, "back", contract.RolloutCompleted, hasSucceeded(1))
	f.Repo.Land(t, imageGroupUpgrade("back", "name: east-1", "Rollback", "FinalizeRollback"))
	f.AwaitRollout(t, "back", contract.RolloutCompleted, hasSucceeded(1), func(s contract.RolloutStatus) bool {
		return len(s.Steps) == 1 && s.Steps[0].Name == "finalize"
	})
	awaitAgent(t, f.Env, "east-1", started, prepared, pivoted, "rolled back to 4.18.20", "finalized")

	keep := rolloutFile(t, imageGroupUpgrade("keep", "fleet: seeded", "FinalizeUpgrade").YAML)
	plan := f.Run(t, "rollout", "start", "-f", keep, "--dry-run").Exits(t, 1).Stdout
	require.Equal(t, 3, strings.Count(plan, "it would pass over"), plan)
	f.Run(t, "rollout", "start", "-f", keep).OK(t)
	require.Equal(t, 3, f.await(t, "keep", contract.RolloutCompleted, 2*perSide-3, 0).Skipped)
	awaitAgent(t, f.Env, "west-2", started, prepared, pivoted, "finalized")
	awaitAgent(t, f.Env, "east-0", started, prepared, pivoted, "rolled back to 4.18.20")
}
