package conformance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/tests/need"
)

func recordedCluster(t *testing.T, dir string) (upgrade.Snapshot, string, []byte) {
	expected, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	require.NoError(t, err)
	var want contract.UpgradeVerdict
	require.NoError(t, json.Unmarshal(expected, &want))
	data, err := os.ReadFile(filepath.Join(dir, "cluster.yaml"))
	require.NoError(t, err)
	snapshot, problems := upgrade.ParseSnapshot("cluster.yaml", data)
	require.Empty(t, contract.Errors(problems))
	return snapshot, want.Target, expected
}

func TestEveryClusterIsJudgedAsRecorded(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(need.Shared(t, "conformance"), "upgrade", "*", "cluster.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, cases)
	for _, file := range cases {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			snapshot, target, expected := recordedCluster(t, filepath.Dir(file))
			reading := upgrade.Seal(upgrade.Read(snapshot, wire.Query{Target: target}))
			require.Empty(t, reading.Unreachable, "a real cluster's reading fits in history")
			got, err := json.Marshal(reading.Report.UpgradeVerdict)
			require.NoError(t, err)
			require.JSONEq(t, string(expected), string(got))
		})
	}
}

func TestTheCauseIsToldFromItsVictimsInRecordedClusters(t *testing.T) {
	for name, want := range map[string][]string{
		"real-degraded-past-grace":              {"etcd", "kube-apiserver"},
		"real-single-node-early":                {"kube-apiserver"}, // The cluster still names etcd, which is done.
		"real-pools-updating":                   {"machine-config"},
		"real-steady-complete":                  nil,
		"report4-minor-refused":                 {"storage"},
		"report4-snapshot-controller-degraded":  {"csi-snapshot-controller"},
		"report4-storage-never-reports-version": {"storage"},
		"report4-storage-stuck-current-cvo":     {"storage"},
		"report5-missing-api-early":             {"machine-config"},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot, target, _ := recordedCluster(t, filepath.Join(need.Shared(t, "conformance"), "upgrade", name))
			var causes []string
			for _, o := range upgrade.Report(snapshot, contract.UpgradeRequest{To: target}, target).Operators {
				if o.Role != contract.UpgradeRoleCause {
					break
				}
				causes = append(causes, o.Name)
			}
			require.Equal(t, want, causes)
		})
	}
}
