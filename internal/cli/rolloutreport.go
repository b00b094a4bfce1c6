package cli

import (
	"encoding/csv"
	"io"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
)

const formatCSV = "csv"

func rolloutReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report NAME", Short: "List each site's result in a rollout, running or ended",
		Long: `List each site's result in a rollout, running or ended.

In CSV, an apostrophe goes before any cell that a spreadsheet would take for a formula,
a number, a date or a truth value.`,
		Example: "  ztpflow rollout report spring-patch\n  ztpflow rollout report spring-patch -o csv > spring-patch.csv",
	}
	api, format := serverFlag(cmd), outputFlag(cmd, formatText, formatJSON, formatCSV)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stop := showWork(cmd, "Listing the results")
		sites, err := apiclient.Get[[]contract.RolloutSite](cmd.Context(), api, rolloutPath(args[0])+"/report")
		stop()
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, sites, func(w io.Writer, sites []contract.RolloutSite) error {
			rows := [][]string{{"SITE", "CANARY", "RESULT", "CAUSE"}}
			for _, site := range sites {
				rows = append(rows, []string{site.Name, yesOrNo(site.Canary), string(site.Result), site.Cause})
			}
			if *format == formatCSV {
				return csv.NewWriter(w).WriteAll(mapped(rows, func(row []string) []string { return mapped(row, textCell) }))
			}
			return term.Table(w, rows)
		})
	}
	return cmd
}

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
