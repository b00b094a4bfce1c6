package render_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

func TestAddressesAreChecked(t *testing.T) {
	checkBMC := func(r *yamldoc.Report, fields ...yamldoc.Field) { render.CheckBMC(r, fields[0]) }
	for name, c := range map[string]struct {
		check     func(*yamldoc.Report, ...yamldoc.Field)
		good, bad []string
	}{
		"MAC":  {render.CheckMAC, []string{"02:aa:BB:00:00:01", ""}, []string{"b4:96:91", "02-aa-bb-00-00-01", "02:aa:bb:00:00:0g"}},
		"CIDR": {render.CheckCIDR, []string{"10.0.0.0/8", "fd00::/48"}, []string{"10.0.0.0", "10.0.0.0/33", "10.0.0.1/8"}},
		"IP":   {render.CheckIP, []string{"192.0.2.1", "fd00::1"}, []string{"192.0.2", "192.0.2.0/24"}},
		"BMC": {
			checkBMC,
			[]string{"redfish-virtualmedia+https://[fd00::1]:443/redfish/v1/Systems/1", "ipmi://bmc.example.com", "192.0.2.1:623"},
			[]string{"redfish://fd00::1/redfish", "redfish:///redfish", "https://192.0.2.1", "redfish://192.0.2.300/x", "redfish:/192.0.2.1/x", "ipmi://root:hunter2@192.0.2.1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			problemsOf := func(text string) []contract.Problem {
				var report yamldoc.Report
				c.check(&report, parseOne(t, "v: "+strconv.Quote(text)).Top().Get("v"))
				require.False(t, report.Failed())
				return report.Problems()
			}
			for _, text := range c.good {
				require.Empty(t, problemsOf(text), text)
			}
			for _, text := range c.bad {
				require.Len(t, problemsOf(text), 1, text)
				require.NotContains(t, fmt.Sprint(problemsOf(text)), "hunter2")
			}
		})
	}
}

func TestInstallConfigKeepsTheGeneratorsText(t *testing.T) {
	for _, c := range []struct{ overrides, partitioning, want string }{
		{``, "", `{"networking":{"networkType":"N"}}`},
		{`{}`, "None", `{"networking":{"networkType":"N"}}`},
		{` {"z": 1, "a": 2}`, "", `{"networking":{"networkType":"N"},"z": 1, "a": 2}`},
		{`{"z": 12345678901234567890, "cpuPartitioningMode": "None"}`, "AllNodes", `{"networking":{"networkType":"N"},"cpuPartitioningMode":"AllNodes","z":12345678901234567890}`},
		{`{"networking": {"networkType": "old", "mtu": 1}, "a": 1}`, "", `{"a":1,"networking":{"mtu":1,"networkType":"N"}}`},
		{`[1]`, "", ""}, {`null`, "", ""}, {`{"a":1} x`, "", ""}, {`{"networking":3}`, "", ""},
	} {
		var report yamldoc.Report
		f := parseOne(t, "v: "+strconv.Quote(c.overrides)).Top().Get("v")
		require.Equal(t, c.want, render.NewInstallConfig(f, "N", c.partitioning, &report).Whole)
		require.Equal(t, c.want == "", report.Failed(), c.overrides)
	}
}

func parseOne(t testing.TB, text string) yamldoc.Document {
	t.Helper()
	docs, problems := yamldoc.Parse("f.yaml", []byte(text))
	require.Empty(t, problems)
	require.Len(t, docs, 1)
	return docs[0]
}

func TestObjectNeedsAnIdentity(t *testing.T) {
	_, problems := render.ObjectOf(parseOne(t, "kind: Note\nmetadata:\n  labels: [a]\n"))
	require.Len(t, problems, 3)
	require.Equal(t, "f.yaml:3: metadata.labels: the value is a list; write a map here", problems[2].String())
}
