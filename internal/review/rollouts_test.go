package review

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARolloutListsItsSitesByTheLabelsOfTheSameChange(t *testing.T) {
	t.Parallel()
	const path = "policies/ptp.yaml"
	const file = "{apiVersion: ztpflow.io/v1, kind: Rollout, metadata: {name: ptp}, " +
		"spec: {selectors: [group=du], canaries: [s2], policies: [du-config], maxConcurrency: 5}}"
	repo := newRepo(t, 3, files{"policies/du.yaml": template("du", "group: du", "inform")})

	r := repo.after(files{path: file, "sites/s1.yaml": with(site("s1"), "group: du", "group: cu")})
	want := Rollout{Name: "ptp", Path: path, Change: Added, Policies: []string{"du-config"}, Sites: []string{"s2", "s0"}, Canaries: []string{"s2"}}
	require.Equal(t, []Rollout{want}, r.Rollouts)
	var text strings.Builder
	require.NoError(t, WriteText(&text, r))
	require.Contains(t, text.String(), "ptp starts. Chooses 2 sites (s2, s0), first s2. Enforces du-config.")

	repo.commit("Roll out")
	require.False(t, repo.after(files{path: "# moved\n" + file}).Differs())
	for change, edited := range map[Change]string{Steered: with(file, "5}", "6}"), Changed: with(file, "[s2]", "[s0]"), Removed: ""} {
		r := repo.after(files{path: edited})
		require.True(t, r.Differs())
		require.Equal(t, change, r.Rollouts[0].Change)
	}
	broken := repo.after(files{path: with(file, "maxConcurrency", "maxConcurency")})
	require.Empty(t, broken.Rollouts)
	require.Len(t, broken.Problems, 1)
}

func TestAPlanThatGrowsShowsOnlyItsNewSteps(t *testing.T) {
	t.Parallel()
	const path = "sites/seed.yaml"
	const file = `apiVersion: lcm.openshift.io/v1alpha1
kind: ImageBasedGroupUpgrade
metadata: {name: seed, namespace: ztp}
spec:
  clusterLabelSelectors: [{matchLabels: {group: du}}]
  ibuSpec: {seedImageRef: {image: seed, version: 4.20.2}}
  plan:
  - {actions: [Prep], rolloutStrategy: {maxConcurrency: 100}}
`
	repo := newRepo(t, 2, files{path: file})
	r := repo.after(files{path: file + "  - {actions: [Upgrade], rolloutStrategy: {maxConcurrency: 1}}\n"})
	require.Equal(t, []Rollout{{
		Name: "seed", Path: path, Change: Extended, Version: "4.20.2", Steps: []string{"upgrade"}, Sites: []string{"s0", "s1"},
	}}, r.Rollouts)
}
