package report

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
)

// CSV writes rows so that a spreadsheet changes no cell, and runs none.
func CSV(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			if !verbatim.MatchString(cell) {
				row[i] = textCell(cell)
			}
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// verbatim matches what programs read back as it is: a time, a version of three numbers, and a commit.
var verbatim = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT[\d:]{8}Z|\d+\.\d+\.\d+(-[a-z]+\.\d+)?|[0-9a-f]{40})$`)

// months begin the names of the months, in English and the larger languages of western Europe. A wider rule would put
// an apostrophe before names such as sno-1, which programs read from the same report.
const months = `jan|ene|gen|feb|fev|mar|mrz|mrt|apr|abr|avr|ma[yijg]|mei|ju[nli]|giu|lug|aug|ago|aou|se[pt]|o[ckut]t|nov|d[ei][czs]`

var (
	// notText matches what does not begin with a letter, a truth value, and a date such as mar-12.
	notText = regexp.MustCompile(`(?i)^(\PL|(true|false)\s*$|(` + months + `)\pL*[-./, ]*\d[-./,:\d ]*$)`)
	// Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
	afterSemicolon = regexp.MustCompile(`;([ "]*[-=+@])`)
)

// textCell returns a cell that a spreadsheet keeps as text. Quotes would not be enough.
func textCell(cell string) string {
	cell = afterSemicolon.ReplaceAllString(term.Clean(cell), ";'$1")
	if notText.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

func timeCell(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// HubsOf names the hub of a site, or those of a set.
func HubsOf(unit contract.Summary) string {
	names := []string{unit.Hub}
	for _, on := range unit.Hubs {
		names = append(names, on.Hub)
	}
	return strings.Trim(strings.Join(names, ","), ",")
}

// UnitsCSV writes a row for each unit, with a column for each of the labels.
func UnitsCSV(w io.Writer, units []contract.Summary, labels []string) error {
	rows := [][]string{slices.Concat(
		[]string{"name", "hub", "phase", "conditions", "since", "version", "versionInGit", "commit", "message"}, labels)}
	for _, u := range units {
		row := []string{
			u.Name, HubsOf(u), string(u.Phase), strings.Join(u.Conditions(), ", "), timeCell(u.Since), u.Version, u.VersionInGit,
			u.Commit, u.Message,
		}
		for _, label := range labels {
			row = append(row, u.Labels[label])
		}
		rows = append(rows, row)
	}
	return CSV(w, rows)
}

// ComplianceCSV writes a row for each policy on each cluster.
func ComplianceCSV(w io.Writer, report contract.ComplianceReport) error {
	hubs := map[string]string{}
	for _, site := range report.Sites {
		hubs[site.Name] = site.Hub
	}
	var rows [][]string
	for _, policy := range report.Policies {
		compliant := contract.Violation{Verdict: contract.VerdictCompliant, Sites: policy.Compliant}
		for _, group := range append(slices.Clip(policy.Violations), compliant) {
			for _, site := range group.Sites {
				rows = append(rows, []string{site, hubs[site], policy.Namespace + "/" + policy.Name, string(group.Verdict), group.Message})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	return CSV(w, slices.Insert(rows, 0, []string{"site", "hub", "policy", "verdict", "message"}))
}

// AuditCSV writes a row for each event.
func AuditCSV(w io.Writer, audit contract.Audit) error {
	rows := [][]string{{"time", "kind", "name", "hub", "event", "command", "by", "selfDeclared", "via", "reason", "commit", "text"}}
	for _, e := range audit.Events {
		selfDeclared := map[bool]string{true: "yes", false: "no"}[e.SelfDeclared]
		rows = append(rows, []string{
			timeCell(e.At), string(e.Kind), e.Name, e.Hub, string(e.Type), e.Command, e.By, selfDeclared, e.Via,
			e.Reason, e.Commit, e.Text,
		})
	}
	return CSV(w, rows)
}
