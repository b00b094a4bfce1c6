package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnImageBasedRequestThatAPersonCanTypeIsValid(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		`{"to":"4.20.2","seed":{"image":"registry.example.com:5000/seeds/sno:4.20.2"}}`,
		`{"to":"4.20.2","action":"prepare","seed":{"image":"seed:1","pullSecret":"seeds/pull","backups":["openshift-adp/platform"]}}`,
		`{"to":"4.20.2","seed":{"image":"seed:1","pullSecret":"pull","agentTimeout":"1h","rollbackAfter":"45m","finalizeAfter":"72h"}}`,
		`{"to":"4.20.2","seed":{"image":"seed:1","annotations":{"auto-rollback-on-failure.lca.openshift.io/init-monitor":"Disabled"}}}`,
		`{"action":"rollback","confirm":"oslo-12"}`,
		`{"action":"finalize","to":"4.20.2","seed":{"image":"seed:1"}}`,
		`{"action":"discard"}`,
	} {
		require.NoError(t, validateUpgrade(t, text), text)
	}
}

func TestABadImageBasedRequestNamesItsField(t *testing.T) {
	t.Parallel()
	seeded := func(fields string) string { return `"seed":{"image":"seed:1",` + fields + `}` }
	for _, c := range [][2]string{
		{`"action":"Prep"`, "is not prepare, rollback, finalize or discard"},
		{`"action":"prepare"`, "nothing to prepare"},
		{`"action":"rollback","to":"4.20"`, "full version"},
		{`"action":"rollback","force":true`, "force: is not for an image-based upgrade"},
		{`"to":"","seed":{"image":"seed:1"}`, "to: is missing"},
		{`"seed":{}`, "seed.image: is missing"},
		{`"via":"4.19.9","seed":{"image":"seed:1"}`, "via: is not for an image-based upgrade"},
		{`"override":["stage"]`, "is not a check"},
		{`"deadlines":{"pivot":"soon"}`, "deadlines.pivot"},
		{seeded(`"pullSecret":"../a"`), "seed.pullSecret"},
		{seeded(`"backups":["platform"]`), "seed.backups[0]"},
		{seeded(`"extraManifests":["a/b","a/b"]`), "seed.extraManifests[1]: names the same"},
		{seeded(`"backups":["a/b"` + strings.Repeat(`,"a/b"`, 50) + `]`), "more than 50 entries"},
		{seeded(`"annotations":{"example.com/a":"b"}`), "seed.annotations"},
		{seeded(`"annotations":{"lca.openshift.io/a":"` + strings.Repeat("x", 9000) + `"}`), "8 KiB"},
		{seeded(`"finalizeAfter":"3d"`), "seed.finalizeAfter"},
		{seeded(`"agentTimeout":"10ms"`), "seed.agentTimeout"},
	} {
		require.ErrorContains(t, validateUpgrade(t, `{"to":"4.20.2",`+c[0]+`}`), c[1])
	}
}

func TestARollbackSucceedsOnlyWhereItWasTheRequest(t *testing.T) {
	t.Parallel()
	require.False(t, UpgradeStatus{Phase: UpgradeRolledBack}.Succeeded())
	require.False(t, UpgradeStatus{Phase: UpgradePrepared}.Succeeded())
	require.True(t, UpgradeStatus{Phase: UpgradeRolledBack, Request: UpgradeRequest{Action: UpgradeActionRollback}}.Succeeded())
	require.True(t, UpgradeStatus{Phase: UpgradePrepared, Request: UpgradeRequest{Action: UpgradeActionPrepare}}.Succeeded())
}

func TestRollbackAndFinalizeMustNameTheSite(t *testing.T) {
	t.Parallel()
	require.ErrorContains(t, UpgradeActionRollback.CheckConfirmed("oslo-12", ""), "set confirm to oslo-12")
	require.ErrorContains(t, UpgradeActionFinalize.CheckConfirmed("oslo-12", "oslo-13"), "ends the way back")
	require.NoError(t, UpgradeActionFinalize.CheckConfirmed("oslo-12", "oslo-12"))
	require.NoError(t, UpgradeActionDiscard.CheckConfirmed("oslo-12", ""))
}
