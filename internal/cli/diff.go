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
	"github.com/ztpflow/ztpflow/internal/server"
	"github.com/ztpflow/ztpflow/internal/term"
)

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff DIR",
		Short: "Show what a checkout would change on the hub",
		Long: `Show what a checkout would change on the hub, unit by unit, with Secrets masked.

Every write is a server-side dry run, so it needs the rights of 'serve' and changes nothing. Give
the --path and --name that 'serve' has: a unit outside those paths shows as gone from the checkout.

It exits with status 1 if a file has an error, and with --exit-code also if anything differs.`,
		Example: `  ztpflow diff . --path sites --path policies --reference ./reference --kubeconfig hub.kubeconfig`,
	}
	format := outputFlag(cmd)
	kubeconfig := cmd.Flags().String("kubeconfig", "", "the hub's kubeconfig (default: KUBECONFIG, or ~/.kube/config)")
	repo := cmd.Flags().String("name", offlineRepo, "the repository's name, as given to serve")
	maxEnforced, operator := server.MaxEnforcedFlag(cmd.Flags()), server.OperatorFlag(cmd.Flags())
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with status 1 if anything would change or be held")
	return onCheckout(cmd, repo, func(checkout *catalog.Catalog) error {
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

var diffSigns = map[apply.Action]string{apply.Created: "+", apply.Configured: "~", apply.Deleted: "-"}

func printDiff(w io.Writer, report diff.Report) error {
	for _, unit := range report.Units {
		term.Printf(w, "%s\n", unit.String())
		for _, object := range unit.Objects {
			term.Printf(w, "  %s %s\n", diffSigns[object.Action], object.String())
			for _, field := range object.Fields {
				term.Printf(w, "      %s: %s -> %s\n", field.Path, cmp.Or(field.Before, "(none)"), cmp.Or(field.After, "(none)"))
			}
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
