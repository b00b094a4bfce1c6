package yamldoc_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

func TestSuggestNamesOnlyANearWord(t *testing.T) {
	right := []string{"role", "bootMode", "bootMACAddress", "apiVIP", "apiVIPs"}
	for word, want := range map[string]string{
		"rloe": `did you mean "role"?`, "bootMacAddress": `did you mean "bootMACAddress"?`, "apivips": `did you mean "apiVIPs"?`,
		"rack": "none", "": "none",
	} {
		require.Equal(t, want, yamldoc.Suggest(word, right, "none"), word)
	}
}

func TestDecoderReportsEveryMismatch(t *testing.T) {
	var (
		report yamldoc.Report
		target struct {
			Name  string `json:"name"`
			On    bool   `json:"on"`
			Items []struct {
				Size int32 `json:"size"`
			} `json:"items"`
		}
	)
	doc := parseOne(t, "name: [a]\non: maybe\nitems:\n-\n- size: 1.5\n- size: 9999999999\n- size: 3\n  sise: 1\n\"\\e[2J\": 1\nshared: &s {}\n")
	yamldoc.Decoder{Report: &report}.Decode(doc.Top(), &target)
	var lines []string
	for _, p := range report.Problems() {
		lines = append(lines, p.String())
	}
	require.Equal(t, []string{
		"f.yaml:1: name: the value is a list; write text here",
		"f.yaml:2: on: the value is text; write an unquoted true or false here",
		"f.yaml:5: items[1].size: the value is a number; write an unquoted whole number here",
		"f.yaml:6: items[2].size: the value is a number; write an unquoted whole number here",
		`f.yaml:8: items[3].sise: unknown field, which is ignored; did you mean "size"?`,
		`f.yaml:9: "\x1b[2J": unknown field, which is ignored; remove it`,
	}, lines)
	require.EqualValues(t, 3, target.Items[2].Size)
}
