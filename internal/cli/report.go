package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func newReportCommand() *cobra.Command {
	return group("report", "Report the fleet's compliance or versions", "  ztpflow report compliance\n  ztpflow report versions -o csv",
		newComplianceCommand(), newVersionsCommand())
}

// getSlowly is postSlowly for a request that only reads.
func getSlowly[T any](cmd *cobra.Command, what string, api *apiclient.Client, path string) (T, error) {
	defer showWork(cmd, what)()
	return apiclient.Get[T](cmd.Context(), api, path)
}

// printReport ends with status 1 if the report has gaps, so that no script takes a part for the whole.
func printReport[T any](cmd *cobra.Command, format string, value T, gaps []string, csv, text func(io.Writer, T) error) error {
	if format == formatCSV {
		text = csv
	}
	err := printAs(cmd.OutOrStdout(), format, value, text)
	for _, gap := range gaps {
		term.Printf(cmd.ErrOrStderr(), "incomplete: %s\n", gap)
	}
	return cmp.Or(err, reportedIf(len(gaps) > 0))
}

func newComplianceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "compliance", Short: "Say which site lacks which policy, and why",
		Long: `Say which site lacks which policy, and why. CSV has a row for each policy on each site.

It exits with status 1 if a hub gave no answer, and not for a violation.`,
		Example: "  ztpflow report compliance -l region=north\n  ztpflow report compliance --policyset ztp-common/common -o csv",
	}
	set := cmd.Flags().String("policyset", "", "only the policies of the set with this `NAME`")
	filter, api, format := addFilterFlags(cmd, contract.KindSite), serverFlag(cmd), outputFlag(cmd, formatText, formatJSON, formatCSV)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query := filter.query()
		if *set != "" {
			query.Set("policyset", *set)
		}
		found, err := getSlowly[contract.ComplianceReport](cmd, "Reading the verdicts", api, withQuery("/reports/compliance", query))
		if err != nil {
			return err
		}
		return printReport(cmd, *format, found, found.Gaps, report.ComplianceCSV, printCompliance)
	}
	return cmd
}

func printCompliance(w io.Writer, found contract.ComplianceReport) error {
	for _, policy := range found.Policies {
		total := len(policy.Compliant)
		for _, violation := range policy.Violations {
			total += len(violation.Sites)
		}
		term.Printf(w, "%s/%s: %d of %d comply\n", policy.Namespace, policy.Name, len(policy.Compliant), total)
		for _, violation := range policy.Violations {
			term.Printf(w, "  %s on %s: %s\n", violation.Verdict, countOf(len(violation.Sites), "site"), violation.Message)
			term.Printf(w, "    %s\n", someOf(violation.Sites, len(violation.Sites)))
		}
	}
	lacking := slices.DeleteFunc(slices.Clone(found.Sites), func(s contract.SiteCompliance) bool { return s.NonCompliant+s.Unknown == 0 })
	term.Printf(w, "Sites that comply with all their policies: %d of %d.\n", len(found.Sites)-len(lacking), len(found.Sites))
	return nil
}

// someOf lists the first names of so many.
func someOf(names []string, count int) string {
	names = contract.Listed(names)
	if more := count - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

func newVersionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "versions", Short: "Say which site runs which version",
		Example: "  ztpflow report versions\n  ztpflow report versions -L region -o csv",
	}
	filter, labels := addFilterFlags(cmd, contract.KindSite), labelColumnsFlag(cmd)
	api, format := serverFlag(cmd), outputFlag(cmd, formatText, formatJSON, formatCSV)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		found, err := apiclient.Get[contract.VersionReport](cmd.Context(), api, withQuery("/reports/versions", filter.query()))
		if err != nil {
			return err
		}
		defer printOutages(cmd.ErrOrStderr(), found.Outages)
		csv := func(w io.Writer, found contract.VersionReport) error { return report.UnitsCSV(w, found.Sites, *labels) }
		return printReport(cmd, *format, found, nil, csv, func(w io.Writer, found contract.VersionReport) error {
			names, behind := map[string][]string{}, map[string]int{}
			for _, site := range found.Sites {
				if names[site.Version] = append(names[site.Version], site.Name); site.VersionDiffers() {
					behind[site.Version]++
				}
			}
			headings := []string{"VERSION", "SITES", "ANOTHER IN GIT", "NAMES"}
			return listing(cmd, "No site matches.", headings, func(v contract.VersionCount) []string {
				some := someOf(names[v.Version], v.Sites)
				return []string{cmp.Or(v.Version, "none yet"), strconv.Itoa(v.Sites), strconv.Itoa(behind[v.Version]), some}
			})(w, found.Versions)
		})
	}
	return cmd
}

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "List who did what to which unit, why, and at which commit",
		Long: `List who did what to which unit, why, and at which commit, across the fleet.

It exits with status 1 if a hub gave no answer, or a history lacks events of that time.`,
		Example: "  ztpflow audit --since 30d --destructive\n  ztpflow audit --since 2027-03-01 -l region=north -o csv",
	}
	since := cmd.Flags().String("since", "30d", "a `SPAN` such as 30d or 12h, a date, or a time")
	destructive := cmd.Flags().Bool("destructive", false, "only the commands that can delete, wipe or cut off something")
	filter, api, format := addFilterFlags(cmd, contract.KindSite), serverFlag(cmd), outputFlag(cmd, formatText, formatJSON, formatCSV)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := report.ParseSince(*since, time.Now()); err != nil {
			return usage.Errorf("--since: %w", err)
		}
		query := filter.query()
		query["since"], query["destructive"] = []string{*since}, []string{strconv.FormatBool(*destructive)}
		audit, err := getSlowly[contract.Audit](cmd, "Reading the histories", api, withQuery("/audit", query))
		if err != nil {
			return err
		}
		headings := []string{"TIME", "UNIT", "EVENT", "COMMIT", "BY", "WHAT"}
		table := listing(cmd, "Nothing is on record for that time.", headings, func(e contract.AuditEvent) []string {
			return slices.Insert(historyRow(e.Event), 1, strings.TrimSuffix(e.String(), "/"))
		})
		text := func(w io.Writer, audit contract.Audit) error { return table(w, audit.Events) }
		return printReport(cmd, *format, audit, audit.Gaps, report.AuditCSV, text)
	}
	return cmd
}

func (k unitKind) bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bundle NAME", Short: "Write an archive about a site, for a vendor",
		Long: `Write an archive with a site's status, history, hub objects, conditions and events and, if its
cluster answers, its operators. No value of a Secret is in it. With -o json the files are printed instead.`,
		Example: k.example("bundle NAME", "bundle NAME --file case-1234.tar.gz"),
	}
	file := cmd.Flags().StringP("file", "f", "", "the archive's `PATH`, which must not exist (default NAME-TIME.tar.gz)")
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		bundle, err := getSlowly[contract.Bundle](cmd, "Collecting", api, k.path(args[0])+"/bundle")
		if err != nil {
			return err
		}
		for _, gap := range bundle.Gaps {
			term.Printf(cmd.ErrOrStderr(), "warning: %s\n", gap)
		}
		return printAs(cmd.OutOrStdout(), *format, bundle, func(w io.Writer, bundle contract.Bundle) error {
			path := cmp.Or(*file, args[0]+bundle.At.UTC().Format("-20060102-150405")+".tar.gz")
			if err := writeArchive(path, bundle); err != nil {
				return fmt.Errorf("%w; choose another path with --file", err)
			}
			term.Printf(w, "Wrote %s, with %s.\n", path, countOf(len(bundle.Files), "file"))
			return nil
		})
	}
	return cmd
}

func writeArchive(path string, bundle contract.Bundle) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(report.Archive(out, bundle), out.Close())
}
