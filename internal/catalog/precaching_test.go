package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPreCachingConfigBelongsToTheRolloutThatNamesIt(t *testing.T) {
	t.Parallel()
	const config = "{apiVersion: ran.openshift.io/v1alpha1, kind: PreCachingConfig, metadata: {name: c, namespace: ztp}, spec: {spaceRequired: 9GiB}}"
	naming := strings.Replace(groupUpgrade, "enable: false", "preCaching: true, preCachingConfigRef: {name: c}", 1)
	require.Equal(t, "ztp/c", files{"u.yaml": naming}.sound(t).Rollout("day2").Request.Upgrade.PreCache.Config)
	require.Len(t, files{"u.yaml": groupUpgrade, "c.yaml": config}.sound(t).Units(), 1, "one that nothing names is a plain object")

	repo := files{"u.yaml": naming, "c.yaml": config}
	c := repo.sound(t)
	require.Empty(t, c.Units())
	require.Equal(t, "9GiB", c.Rollout("day2").Request.Upgrade.PreCache.Space)
	require.Empty(t, c.Rollout("day2").Request.Upgrade.PreCache.Config)

	forTALM := strings.NewReplacer("ztp}", "ztp, annotations: {ztpflow.io/run-by: talm}}", "9GiB", "8GiB").Replace(config)
	c = c.Next(repo.with("c.yaml", forTALM).tree(t))
	require.Len(t, c.Units(), 1)
	c = c.Next(repo.with("c.yaml", strings.Replace(forTALM, "8GiB", "7GiB", 1)).tree(t))
	require.Equal(t, "7GiB", c.Rollout("day2").Request.Upgrade.PreCache.Space)
	require.False(t, c.Next(repo.with("c.yaml", strings.Replace(config, "9GiB", "much", 1)).tree(t)).Rollout("day2").Valid())
}
