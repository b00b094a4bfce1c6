package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/diff"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/review"
	"github.com/ztpflow/ztpflow/internal/server"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

const formatMarkdown = "markdown"

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff DIR",
		Short: "Show what a checkout would change, against a commit or on the hub",
		Long: `Show what a checkout would change, with Secrets masked.

With --base it compares with a commit, and needs no hub. It shows what would act at once on live
sites, what would be held, which sites change, and each policy's objects and sites.

Otherwise every write is a server-side dry run, so it needs the rights of 'serve' and changes nothing.
Give the --path and --name that 'serve' has: a unit outside those paths shows as gone from the checkout.

It exits with status 1 if a file has an error, and with --exit-code also if anything differs.`,
		Example: `  ztpflow diff . --base origin/main --path sites --path policies --reference ./reference -o markdown
  ztpflow diff . --path sites --path policies --reference ./reference --kubeconfig hub.kubeconfig`,
	}
	format := outputFlag(cmd, formatText, formatJSON, formatMarkdown)
	base := cmd.Flags().String("base", "", "compare with the commit `REV`, such as origin/main or HEAD~1, and not with the hub")
	kubeconfig := cmd.Flags().String("kubeconfig", "", "the hub's kubeconfig (default: KUBECONFIG, or ~/.kube/config)")
	repo := cmd.Flags().String("name", offlineRepo, "the repository's name, as given to serve")
	maxEnforced, operator := server.MaxEnforcedFlag(cmd.Flags()), server.OperatorFlag(cmd.Flags())
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with status 1 if anything would change or be held")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case *base == "" && cmd.Flags().Changed("base"):
			return usage.Errorf("--base is empty; give a branch, a tag or a hash")
		case *base == "" && *format == formatMarkdown:
			return usage.Errorf("-o markdown needs --base")
		case *base != "" && *kubeconfig != "":
			return usage.Errorf("--base compares with a commit and --kubeconfig with a hub; give one of them")
		}
		return nil
	}
	return onCheckout(cmd, repo, func(from catalog.Checkout, checkout *catalog.Catalog) error {
		if *base != "" {
			settings := review.Settings{Repo: *repo, MaxEnforced: int(*maxEnforced), Operator: *operator == kube.OperatorOn}
			stop := showWork(cmd, "Comparing with "+*base)
			report, err := review.Compare(cmd.Context(), from, checkout, *base, settings)
			stop()
			if err != nil {
				return fmt.Errorf("--base: %w", err)
			}
			return cmp.Or(printReview(cmd, *format, report), reportedIf(len(report.Problems) > 0 || *exitCode && report.Differs()))
		}
		config, err := server.HubConfig(*kubeconfig)
		if err != nil {
			return err
		}
		target, err := kube.New(cmd.Context(), config)
		if err != nil {
			return err
		}
		target.SiteConfigOperator = *operator
		stop := showWork(cmd, "Comparing with the hub")
		report, err := diff.Compare(cmd.Context(), target, *repo, checkout, int(*maxEnforced))
		stop()
		if err != nil {
			return fmt.Errorf("%w; check the kubeconfig, and that the hub can be reached", err)
		}
		printProblemLines(cmd.ErrOrStderr(), report.Problems)
		failed := len(report.Problems) > 0 || *exitCode && len(report.Units) > 0
		return cmp.Or(printAs(cmd.OutOrStdout(), *format, report, printDiff), reportedIf(failed))
	})
}

func printReview(cmd *cobra.Command, format string, report review.Report) error {
	printMistakes(cmd.ErrOrStderr(), report.Problems)
	if format == formatMarkdown {
		return review.WriteMarkdown(cmd.OutOrStdout(), report)
	}
	return printAs(cmd.OutOrStdout(), format, report, review.WriteText)
}

var diffSigns = map[apply.Action]string{apply.Created: "+", apply.Configured: "~", apply.Deleted: "-"}

func printDiff(w io.Writer, report diff.Report) error {
	for _, unit := range report.Units {
		term.Printf(w, "%s\n", unit.String())
		for _, object := range unit.Objects {
			term.Printf(w, "  %s %s\n", diffSigns[object.Action], object.String())
			printFields(w, object.Fields)
		}
		printEach(w, "  gains policy", unit.PoliciesAdded)
		printEach(w, "  loses policy", unit.PoliciesRemoved)
		printEach(w, "  ! waits:", unit.Waiting)
		printEach(w, "  ! held:", unit.Held)
		term.Printf(w, "\n")
	}
	term.Printf(w, "Units that differ: %d. Unchanged: %d.\n", len(report.Units), report.Unchanged)
	return nil
}

func printFields(w io.Writer, fields []apply.FieldChange) {
	for _, field := range fields {
		term.Printf(w, "      %s: %s -> %s\n", field.Path, cmp.Or(field.Before, "(none)"), cmp.Or(field.After, "(none)"))
	}
}
