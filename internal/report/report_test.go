package report

import (
	"encoding/csv"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestClustersAreGroupedByTheirViolation(t *testing.T) {
	site := func(name string, verdict contract.Verdict, message string) SiteOnHub {
		return SiteOnHub{"north", wire.SitePolicies{Site: name, Policies: []contract.PolicyState{{Namespace: "ztp", Name: "ptp", Verdict: verdict, Message: message}}}}
	}
	report := Compliance([]SiteOnHub{
		site("d", contract.VerdictNonCompliant, "=no config"), site("a", contract.VerdictUnknown, "offline"),
		site("c", contract.VerdictNonCompliant, "=no config"), site("b", contract.VerdictCompliant, ""),
	})
	require.Equal(t, []string{"b"}, report.Policies[0].Compliant)
	require.Equal(t, []contract.Violation{
		{Verdict: contract.VerdictNonCompliant, Message: "=no config", Sites: []string{"c", "d"}},
		{Verdict: contract.VerdictUnknown, Message: "offline", Sites: []string{"a"}},
	}, report.Policies[0].Violations)
	var text strings.Builder
	require.NoError(t, ComplianceCSV(&text, report))
	require.Equal(t, "site,hub,policy,verdict,message\na,north,ztp/ptp,Unknown,offline\nb,north,ztp/ptp,Compliant,\n"+
		"c,north,ztp/ptp,NonCompliant,'=no config\nd,north,ztp/ptp,NonCompliant,'=no config\n", text.String())
}

func TestOnlyATimeAVersionAndACommitBeginWithADigit(t *testing.T) {
	var text strings.Builder
	commit := strings.Repeat("1a", 20)
	require.NoError(t, CSV(&text, [][]string{{"2027-03-01T08:00:00Z", "4.19.2", commit, "4.10", "4.19.2+cmd", "2027-03-01"}}))
	rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	require.NoError(t, err)
	require.Equal(t, [][]string{{"2027-03-01T08:00:00Z", "4.19.2", commit, "'4.10", "'4.19.2+cmd", "'2027-03-01"}}, rows)
}

func TestVersionsAreCountedNewestFirst(t *testing.T) {
	report := Versions([]contract.Summary{{Version: "4.9.1"}, {}, {Version: "4.10.0"}, {Version: "4.9.1"}})
	require.Equal(t, []contract.VersionCount{{Version: "4.10.0", Sites: 1}, {Version: "4.9.1", Sites: 2}, {Sites: 1}}, report.Versions)
}

func TestAnAuditSaysAtWhichCommitAndWhatItLacks(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2027, 3, n, 0, 0, 0, 0, time.UTC) }
	oslo, history := contract.Site("oslo"), contract.History{Events: []contract.Event{
		{At: day(2), Type: contract.EventCommit, Commit: "abc"},
		{At: day(3), Type: contract.EventPhase},
		{At: day(4), Type: contract.EventCommand, Command: contract.CommandPause},
		{At: day(5), Type: contract.EventCommand, Command: contract.CommandReinstall},
	}}
	require.Len(t, EventsOf(oslo, history, nil, contract.AuditRequest{Since: day(3)}).Events, 2)
	found := EventsOf(oslo, history, nil, contract.AuditRequest{Destructive: true})
	require.Equal(t, []contract.Event{{At: day(5), Type: contract.EventCommand, Command: contract.CommandReinstall, Commit: "abc"}}, found.Events)

	history.Omitted = 1
	require.Contains(t, EventsOf(oslo, history, nil, contract.AuditRequest{Since: day(1)}).Gap, "before 2027-03-02")
	require.Empty(t, EventsOf(oslo, history, nil, contract.AuditRequest{Since: day(2)}).Gap)
	require.Empty(t, EventsOf(oslo, history, nil, contract.AuditRequest{Destructive: true}).Gap)
	require.Equal(t, "damaged", EventsOf(oslo, history, errors.New("damaged"), contract.AuditRequest{}).Gap)

	for text, want := range map[string]time.Time{"30d": day(1), "2w": day(17), "24h": day(30), "2027-03-04": day(4), "2027-03-04T01:00:00+01:00": day(4)} {
		since, err := ParseSince(text, day(31))
		require.NoError(t, err)
		require.True(t, want.Equal(since), text)
	}
	for _, text := range []string{"", "30", "-1h", "03/04/2027"} {
		_, err := ParseSince(text, day(31))
		require.Error(t, err, text)
	}
}
