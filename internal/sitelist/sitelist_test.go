package sitelist

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAListIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		"oslo-12\n007\n",
		"\ufeff# Leases that end\r\n oslo-12 # the depot\r\n\r\n007\r\noslo-12",
		"name,hub,message\noslo-12,north,\"installed, and\navailable\"\n'007,south,\n",
		"Sites to close;;\r\n;;\r\nRegion;Site;Why\r\nnorth;oslo-12;a, b\r\n;;\r\nsouth;\"007\";\r\n",
		"sep=;\nwhy\tName\nlease\toslo-12\nflood\t007\n",
		"\"Cluster\"\noslo-12\n007",
	} {
		names, problems := Parse("list", []byte(text))
		require.Empty(t, problems, text)
		require.Equal(t, []string{"oslo-12", "007"}, names, text)
	}
}

func TestADoubtfulListIsRefusedWithItsLine(t *testing.T) {
	var long strings.Builder
	for i := range Max + 1 {
		fmt.Fprintln(&long, "site-"+fmt.Sprint(i))
	}
	for text, want := range map[string]string{
		"oslo-12\nOslo 13":            `list:2: "Oslo 13" is not a site's name`,
		"oslo-12,bergen-3":            "list:1: the columns do not show",
		"oslo-12;bergen-3":            `list:1: "oslo-12;bergen-3" is not`,
		"Closing\nhub,name\nnorth,\n": `list:3: "" is not`,
		"oslo-12\nsite\nbergen-3":     `list:2: "oslo-12" stands above the heading`,
		"name\n\"oslo-12\nbergen-3":   "list:3: ",
		"# none\n":                    "it lists no site",
		long.String():                 "more than 1000",
	} {
		_, problems := Parse("list", []byte(text))
		require.Len(t, problems, 1, text)
		require.Contains(t, problems[0].String(), want)
	}
}
