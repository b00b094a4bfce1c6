package freeze

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const winter = `apiVersion: ztpflow.io/v1
kind: Freeze
metadata: {name: winter}
spec:
  from: 2030-12-20T01:00:00+01:00
  to: 2030-12-29
  selectors: [region=north, name=rome]
  reason: 4.10
`

func day(n int) time.Time { return time.Date(2030, 12, n, 0, 0, 0, 0, time.UTC) }

func read(t *testing.T, edits ...string) File {
	docs, problems := yamldoc.Parse("winter.yaml", []byte(strings.NewReplacer(edits...).Replace(winter)))
	require.Empty(t, problems)
	require.True(t, Describes(docs[0]), edits)
	return Read(docs[0])
}

var north = map[string]string{"region": "north"}

func TestAFreezeReadsAlikeHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	want := contract.Freeze{
		Name: "winter", File: "winter.yaml", From: day(20), To: day(30), Selectors: []string{"region=north", "name=rome"}, Reason: "4.10",
	}
	for _, edits := range [][]string{
		nil, {"apiVersion", "\uFEFFapiVersion", "\n", "\r\n"}, {"T01:00:00+01:00", ""}, {"T01:00:00+01:00", " 00:00Z"},
		{"2030-12-29", `"2030-12-29T19:00:00-05:00"`},
	} {
		require.Equal(t, File{Freeze: want}, read(t, edits...), edits)
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	for says, edits := range map[string][]string{
		`winter.yaml:1: apiVersion: "ztpflow.oi/v1"`: {".io", ".oi"},
		`winter.yaml:1: apiVersion: "v1"`:            {"ztpflow.io/", ""},
		`winter.yaml:2: kind: "Frezee"`:              {"Freeze", "Frezee"},
		`winter.yaml:2: kind: "Blackout"`:            {"Freeze", "Blackout"},
		`winter.yaml:3: metadata.name: "Winter"`:     {"winter", "Winter"},
		"is not a time with its zone":                {"+01:00", ""},
		"winter.yaml:6: spec.to: the freeze ends":    {"12-29", "12-19"},
		"spec.to: the field is required":             {"2030-12-29", ""},
		`did you mean "selectors"`:                   {"selectors", "selector"},
		"spec.selectors[1]: the selector is empty":   {"name=rome", `" "`},
		`"a; b" is not a selector`:                   {"name=rome", `"a; b"`},
		"the selectors take over":                    {"name=rome", strings.Repeat("a=b, ", 400)},
	} {
		file := read(t, edits...)
		require.Len(t, file.Problems, 1, says)
		require.Contains(t, file.Problems[0].String(), says)
		require.Zero(t, file.To)
	}
}

func TestOnlyASoundCommitLiftsAFreeze(t *testing.T) {
	t.Parallel()
	follow := func(record *contract.Freezes, repo string, hides bool, files ...File) []contract.Event {
		return Follow(record, Commit{Repo: repo, Files: files, Hides: func(string) bool { return hides }}, day(21))
	}
	for name, c := range map[string]struct {
		repo          string
		hides         bool
		files         []File
		frozen, stale bool
	}{
		"unchanged":          {"a", true, []File{read(t)}, true, false},
		"broken":             {"a", false, []File{read(t, "to:", "too:")}, true, true},
		"renamed and broken": {"a", false, []File{read(t, "winter", "other", "to:", "too:")}, true, true},
		"unreadable":         {"a", true, nil, true, true},
		"another repository": {"b", false, nil, true, false},
		"removed":            {"a", false, nil, false, false},
		"cut short":          {"a", true, []File{read(t, "12-29", "12-20")}, false, false},
		"narrowed":           {"a", false, []File{read(t, "region=north, ", "")}, false, false},
	} {
		var record contract.Freezes
		require.Len(t, follow(&record, "a", false, read(t)), 1)
		events := follow(&record, c.repo, c.hides, c.files...)
		require.Equal(t, c.frozen, CalendarOf(record, day(22)).Of("oslo", north).At(day(22)) != nil, name)
		require.Equal(t, c.frozen, len(events) == 0, name)
		require.Equal(t, c.stale, c.frozen && record.Freezes[0].Stale, name)
	}
}

func TestCommandsAndOverrides(t *testing.T) {
	t.Parallel()
	var record contract.Freezes
	Follow(&record, Commit{Repo: "a", Files: []File{read(t)}}, day(1))
	obey := func(now time.Time, command, target string, request contract.FreezeRequest) error {
		request.Reason = "why"
		in := contract.FreezeInput{Command: command, Target: target, FreezeRequest: request}
		if err := Check(in); err != nil {
			return err
		}
		_, err := Obey(&record, in, "kari", now, north)
		return err
	}
	holder := func(site string, labels map[string]string, at time.Time) string {
		if span := CalendarOf(record, at).Of(site, labels).At(at); span != nil {
			return span.Name
		}
		return ""
	}
	require.Equal(t, []string{"", "winter", "winter", "", ""}, []string{
		holder("oslo", north, day(19)), holder("oslo", north, day(20)), holder("rome", nil, day(29)), holder("bari", nil, day(29)),
		holder("oslo", north, day(30)),
	})

	none, twoDays := contract.FreezeRequest{}, contract.FreezeRequest{For: "48h"}
	require.ErrorContains(t, obey(day(19), contract.CommandOverrideFreeze, "oslo", twoDays), "no freeze holds oslo")
	require.ErrorContains(t, obey(day(21), contract.CommandOverrideFreeze, "oslo", none), "needs an end")
	require.ErrorContains(t, obey(day(21), contract.CommandFreeze, "", contract.FreezeRequest{To: day(20)}), "has passed")
	require.ErrorContains(t, obey(day(21), contract.CommandFreeze, "", contract.FreezeRequest{Name: "winter"}), "already")
	require.ErrorContains(t, obey(day(21), contract.CommandEndFreeze, "winter", none), "winter.yaml")
	require.NoError(t, obey(day(21), contract.CommandOverrideFreeze, "oslo", twoDays))
	require.Equal(t, []string{"", "winter", "winter"},
		[]string{holder("oslo", north, day(22)), holder("oslo", north, day(23)), holder("bergen", north, day(22))})

	require.NoError(t, obey(day(22), contract.CommandFreeze, "", none))
	require.Equal(t, "emergency-1222-0000", holder("oslo", north, day(22)), "an override covers no later freeze")
	require.NoError(t, obey(day(22), contract.CommandFreeze, "", none))
	require.NoError(t, obey(day(22), contract.CommandEndFreeze, "emergency-1222-0000", none))
	require.Equal(t, "emergency-1222-0000-2", holder("bergen", north, day(25)), "the one that lasts longest is named")
	require.Len(t, Current(record, day(31)).Freezes, 1)
}
