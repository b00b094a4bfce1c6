package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

const upgradeStuckFile = `kind: List
items:
- kind: ClusterVersion
  metadata: {name: version}
  status:
    desired: {version: 4.19.3}
    history: [{version: 4.19.3, state: Partial}, {version: 4.18.5, state: Completed}]
    conditions: [{type: Progressing, status: "True", message: "Working towards 4.19.3, waiting on storage"}]
- kind: ClusterOperator
  metadata: {name: dns}
  status: &behind
    versions: [{name: operator, version: 4.18.5}]
    conditions: [{type: Available, status: "True", message: "fine \e[31m"}, {type: Degraded, status: "False"}]
- {kind: ClusterOperator, metadata: {name: storage}, status: *behind}
- {kind: MachineConfigPool, metadata: {name: master}, status: {conditions: [{type: Updated, status: "True"}]}}
`

func TestUpgradeCheckOfAFileShowsTheCauseFirst(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cluster.yaml")
	require.NoError(t, os.WriteFile(file, []byte(upgradeStuckFile), 0o600))
	text := execute(t, "upgrade", "check", "--from-file", file, "--to", "4.19.3")
	require.Equal(t, 0, text.status, text.stderr)
	require.Regexp(t, `MESSAGE\nstorage +cause +4.18.5 +True .*fine \\x1b\[31m\ndns +waiting `, text.stdout)

	blocked := execute(t, "upgrade", "check", "--from-file", file, "--to", "4.19.4", "-o", "json")
	require.Equal(t, 1, blocked.status)
	var report contract.UpgradeReport
	require.NoError(t, json.Unmarshal([]byte(blocked.stdout), &report))
	require.Equal(t, contract.UpgradeStateBlocked, report.State)

	require.Contains(t, execute(t, "upgrade", "check", "--from-file", file+"x", "--to", "4.19.4").stderr, "cluster.yamlx")
}

func TestUpgradeUsageErrorsSendNothing(t *testing.T) {
	posted := fakeServer(t, fakeScript{})
	for line, want := range map[string]string{
		"check --to 4.19.3":                        "SITE or --from-file is missing",
		"check a --from-file f --to 4.19.3":        "not both",
		"start a":                                  "--to is missing",
		"start a --to 4.19":                        "full version",
		"start a --to 4.19.3 --override all":       "the checks are",
		"start a --to 4.19.3 --deadline 10m":       "NAME=DURATION",
		"start a --to 4.19.3 --deadline pool=soon": "deadlines.pool",
		"start a --to 4.19.3 --gate storage":       "gates[0].api",
		"start a --to 4.19.3 --subscription ptp":   "NAMESPACE/NAME",
		"skip-operator a":                          "OPERATOR is missing",
	} {
		result := execute(t, strings.Fields("upgrade "+line)...)
		require.Equal(t, 2, result.status, line)
		require.Contains(t, result.stderr, want)
	}
	require.Empty(t, posted())
}

func fakeUpgrade(phase contract.UpgradePhase, message string, finished ...contract.UpgradeFinish) contract.UpgradeStatus {
	return contract.UpgradeStatus{ID: "one", Site: "oslo-12", Phase: phase, Message: message, Finished: finished}
}

func TestUpgradeStartSpellsTheWholeRequest(t *testing.T) {
	posted := fakeServer(t, fakeScript{"POST /upgrades/oslo-12/start": {fakeUpgrade(contract.UpgradeRequesting, "about to request")}})
	result := execute(t, strings.Fields(`upgrade start oslo-12 --to 4.20.1 --via 4.19.9 --override pools,offered --deadline operator=1h --deadline dns=5m
		--gate dns:Progressing=False --gate widgets.example.com/v1 --subscription timing/ptp:stable=ptp.v2.0.0`)...)
	require.Equal(t, 0, result.status, result.stderr)
	var request contract.UpgradeRequest
	require.NoError(t, json.Unmarshal([]byte(posted()[0]), &request))
	require.NotEmpty(t, request.By)
	require.Equal(t, contract.UpgradeRequest{
		To: "4.20.1", Via: "4.19.9", Override: []string{"pools", "offered"}, By: request.By,
		Deadlines:     contract.UpgradeDeadlines{Operator: "1h", Operators: map[string]string{"dns": "5m"}},
		Gates:         []contract.UpgradeGate{{Operator: "dns", Condition: "Progressing", Status: "False"}, {API: "widgets.example.com/v1"}},
		Subscriptions: []contract.UpgradeSubscription{{Namespace: "timing", Name: "ptp", Channel: "stable", CSV: "ptp.v2.0.0"}},
	}, request)
}

func TestUpgradeWatchShowsEachFinishOnceAndOutlastsARestart(t *testing.T) {
	etcd := contract.UpgradeFinish{Kind: contract.UpgradeOfOperator, Name: "etcd", Target: "4.19.3", Seconds: 252.4}
	fakeServer(t, fakeScript{"GET /upgrades/oslo-12": {
		fakeUpgrade(contract.UpgradeOperators, "waiting on dns", etcd), fakeHangUp{}, fakeUpgrade(contract.UpgradeAborted, "aborted by kari", etcd),
	}})
	result := execute(t, "upgrade", "watch", "oslo-12")
	require.Equal(t, 1, result.status)
	require.Regexp(t, `^\S+  ✓ etcd is at 4.19.3, after 4m12s\n\S+  Operators: waiting on dns\n\S+  Aborted: aborted by kari\n$`, result.stdout)
}

func TestUpgradeWatchTurnsOperatorsGreenOnATerminal(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	var out strings.Builder
	s := fakeUpgrade(contract.UpgradeOperators, "waiting", contract.UpgradeFinish{Kind: contract.UpgradeOfOperator, Name: "etcd", Target: "4.19.3"})
	s.Operators = []contract.UpgradeOperator{{Role: contract.UpgradeRoleCause}, {Role: contract.UpgradeRoleWaiting}, {Role: contract.UpgradeRoleDone}}
	w := &display{out: &out, columns: func() int { return 80 }}
	require.NoError(t, w.showUpgrade(contract.UpgradeStatus{}, s))
	require.Contains(t, out.String(), "\x1b[32m✓ etcd is at 4.19.3\x1b[0m\n")
	require.Contains(t, out.String(), "[\x1b[32m#\x1b[0m\x1b[33m>\x1b[0m-]")
}

func TestRunningUpgradesAreATable(t *testing.T) {
	outline := contract.UpgradeOutline{To: "4.19.3", Stuck: []string{"worker"}}
	fakeServer(t, fakeScript{"GET /upgrades": {[]contract.UpgradeSummary{{Site: "oslo-12", Phase: contract.UpgradePools, Stalled: true, UpgradeOutline: outline}}}})
	require.Regexp(t, `STALLED +TO +STUCK\noslo-12 +Pools +yes +4.19.3 +worker\n`, execute(t, "upgrade", "list").stdout)
}
