package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTakesTheSitesThatStandSo(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][]UpgradeOnly{
		"":                                 {OnlyNotUpgraded},
		"Prep:running":                     {OnlyNotUpgraded},
		"Prep:failed":                      {OnlyNotUpgraded, OnlyFailed},
		"Prep:completed":                   {OnlyPrepared, OnlyNotUpgraded},
		"Prep:completed Idle:running":      {OnlyNotUpgraded},
		"Prep:completed Upgrade:failed":    {OnlyNotUpgraded, OnlyFailed},
		"Prep:completed Upgrade:completed": {OnlyPrepared, OnlyUpgraded},
		"Prep:completed Upgrade:completed Idle:failed":     {OnlyUpgraded},
		"Prep:completed Upgrade:failed Rollback:completed": {OnlyNotUpgraded, OnlyRolledBack},
	} {
		var stages []UpgradeStage
		for _, stage := range strings.Fields(text) {
			name, state, _ := strings.Cut(stage, ":")
			stages = append(stages, UpgradeStage{Name: name, State: UpgradeStageState(state)})
		}
		var met []UpgradeOnly
		for _, only := range []UpgradeOnly{"", OnlyPrepared, OnlyUpgraded, OnlyNotUpgraded, OnlyRolledBack, OnlyFailed} {
			if only.Finding(stages) == nil {
				met = append(met, only)
			}
		}
		require.Equal(t, append([]UpgradeOnly{""}, want...), met, text)
	}
}
