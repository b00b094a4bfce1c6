package rolloutfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

// preCachingHead ends in the spec of its PreCachingConfig, at line 14.
const preCachingHead = talmHead + "  preCaching: true\n  preCachingConfigRef: {name: c}\n---\n" +
	"apiVersion: ran.openshift.io/v1alpha1\nkind: PreCachingConfig\nmetadata: {name: c}\nspec:\n"

func TestPreCachingBecomesAPreparationByThePolicies(t *testing.T) {
	t.Parallel()
	request, problems := Parse("f", []byte(talmHead+"  preCaching: true\n  preCachingConfigRef: {name: c, namespace: n}"))
	require.Empty(t, problems)
	require.True(t, request.Upgrade.OnlyPreCaches())
	require.Equal(t, &contract.UpgradePreCache{Policies: []string{"p"}, Config: "n/c"}, request.Upgrade.PreCache)
	require.Equal(t, "240m", request.Upgrade.Deadlines.Prepare)
	require.True(t, request.Prepare.WhilePaused)
	require.Equal(t, []string{"p"}, request.Policies)
}

func TestAPreCachingConfigInTheFileIsReadIn(t *testing.T) {
	t.Parallel()
	text := preCachingHead + "  additionalImages: [app:1]\n  excludePrecachePatterns: [aws, 4.10]\n  spaceRequired: 40 GiB\n" +
		"  overrides: {operatorsPackagesAndChannels: ['ptp:stable']}\n"
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		request, problems := Parse("f", []byte(saved))
		require.Empty(t, problems)
		require.Equal(t, &contract.UpgradePreCache{
			Policies: []string{"p"}, Images: []string{"app:1"}, Exclude: []string{"aws", "4.10"}, Space: "40 GiB", Operators: []string{"ptp:stable"},
		}, request.Upgrade.PreCache)
	}
}

func TestWhatIsWrongOrIdleInPreCachingIsNamedAtItsLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]struct {
		problem string
		refused bool
	}{
		preCachingHead + "  spaceRequired: plenty":                             {"f:15: spec.spaceRequired", true},
		preCachingHead + "  additionalImages:\n  - a:1\n  - b c":               {"f:17: spec.additionalImages[1]", true},
		preCachingHead + "  additionalImage: [a]":                              {"f:15: spec.additionalImage: unknown field", true},
		talmHead + "  preCaching: true\n  preCachingConfigRef: {namespace: n}": {"f:9: spec.preCachingConfigRef: it has no name", true},
		preCachingHead + "  overrides: {preCacheImage: a}":                     {"this is ignored, as it is by TALM", false},
		talmHead + "  preCachingConfigRef: {name: c}":                          {"has no effect", false},
		strings.Replace(preCachingHead, "name: c", "name: d", 1):               {"does not use this PreCachingConfig", false},
	} {
		request, problems := Parse("f", []byte(text))
		require.Contains(t, fmt.Sprint(problems), want.problem)
		require.Equal(t, want.refused, request.Name == "", want.problem)
	}
}
