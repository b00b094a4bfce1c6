package cli

import (
	"encoding/csv"
	"io"
	"regexp"
	"time"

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

var (
	// notText matches what does not begin with a letter, and a truth value.
	notText = regexp.MustCompile(`(?i)^(\PL|(true|false)\s*$)`)
	// wordAndNumber has the form of a date such as mar-12.
	wordAndNumber = regexp.MustCompile(`^(\pL{3})(\pL*)[-./, ]*\d[-./,:\d ]*$`)
	// Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
	afterSemicolon = regexp.MustCompile(`;([ "]*[-=+@])`)
)

// textCell returns a cell that a spreadsheet keeps as text. Quotes would not be enough.
func textCell(cell string) string {
	cell = afterSemicolon.ReplaceAllString(term.Clean(cell), ";'$1")
	if notText.MatchString(cell) || mayBeDate(cell) {
		return "'" + cell
	}
	return cell
}

// mayBeDate takes any three letters for a month in some language, and a longer word if it begins as an English month does.
func mayBeDate(cell string) bool {
	parts := wordAndNumber.FindStringSubmatch(cell)
	if parts == nil {
		return false
	}
	_, notMonth := time.Parse("Jan", parts[1])
	return parts[2] == "" || notMonth == nil
}
