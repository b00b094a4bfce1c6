package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/diff"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/review"
	"github.com/ztpflow/ztpflow/internal/server"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/validate"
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
Give the --config, or the --path and --name, that 'serve' has: a unit outside those paths shows as gone from the checkout.

It exits with status 1 if a file has an error, and with --exit-code also if anything differs.`,
		Example: `  ztpflow diff . --base origin/main --path sites --path policies --reference ./reference -o markdown
  ztpflow diff . --path sites --path policies --reference ./reference --kubeconfig hub.kubeconfig
  ztpflow diff . --config ztpflow.yaml`,
	}
	format := outputFlag(cmd, formatText, formatJSON, formatMarkdown)
	base := cmd.Flags().String("base", "", "compare with the commit `REV`, such as origin/main or HEAD~1, and not with the hub")
	kubeconfig := cmd.Flags().String("kubeconfig", "", "the hub's kubeconfig (default: KUBECONFIG, or ~/.kube/config)")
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
	return onHubs(cmd, func(hubs hubCheckouts) error {
		// What is typed comes before what --config says.
		flags := cmd.Flags()
		if flags.Changed("max-enforced-sites") || !flags.Changed("config") {
			hubs.MaxEnforced = int(*maxEnforced)
		}
		if *kubeconfig != "" && len(hubs.Hubs) > 1 {
			return usage.Errorf("--kubeconfig cannot go with the hubs of --config, each of which has its own; leave one of them out")
		}
		for i, hub := range hubs.Hubs {
			if flags.Changed("siteconfig-operator") || !flags.Changed("config") {
				hubs.Hubs[i].SiteConfigOperator = *operator
			}
			hubs.Hubs[i].Kubeconfig = cmp.Or(*kubeconfig, hub.Kubeconfig)
		}
		compare := func() (comparison, error) { return diffWithHubs(cmd, hubs, *format) }
		if *base != "" {
			compare = func() (comparison, error) { return diffWithBase(cmd, hubs, *base, *format) }
		}
		result, err := compare()
		return cmp.Or(err, reportedIf(result.faulty || *exitCode && result.differs))
	})
}

// comparison is what decides the exit status.
type comparison struct{ faulty, differs bool }

func diffWithBase(cmd *cobra.Command, hubs hubCheckouts, base, format string) (result comparison, err error) {
	reports := make([]review.Report, len(hubs.Hubs))
	stop := showWork(cmd, "Comparing with "+base)
	for i := 0; err == nil && i < len(reports); i++ {
		settings := review.Settings{
			Repo: hubs.Repo, Hub: hubs.Hubs[i].Name, MaxEnforced: hubs.MaxEnforced,
			Operator: hubs.Hubs[i].SiteConfigOperator == kube.OperatorOn,
		}
		reports[i], err = review.Compare(cmd.Context(), hubs.from[i], hubs.loaded[i].Catalog, base, settings)
	}
	if stop(); err != nil {
		return result, fmt.Errorf("--base: %w", err)
	}
	review.HoldMoves(hubs.names(), reports)
	for _, clash := range validate.Mistakes(hubs.clashes()) {
		same := func(m validate.Mistake) bool { return m.Problem == clash.Problem }
		if !slices.ContainsFunc(reports, func(r review.Report) bool { return slices.ContainsFunc(r.Problems, same) }) {
			reports[0].Problems = append(reports[0].Problems, clash)
		}
	}
	for _, report := range reports {
		printMistakes(cmd.ErrOrStderr(), report.Problems)
		result = comparison{result.faulty || len(report.Problems) > 0, result.differs || report.Differs()}
	}
	if format == formatMarkdown {
		return result, printByHub(cmd.OutOrStdout(), format, hubs.names(), reports, review.WriteMarkdown)
	}
	return result, printByHub(cmd.OutOrStdout(), format, hubs.names(), reports, review.WriteText)
}

// diffWithHubs shows what it can, and then fails for each hub that gave no answer.
func diffWithHubs(cmd *cobra.Command, hubs hubCheckouts, format string) (result comparison, err error) {
	reports, failures := make([]diff.Report, len(hubs.Hubs)), make([]error, len(hubs.Hubs))
	stop := showWork(cmd, "Comparing with the hub")
	var comparing sync.WaitGroup
	for i := range reports {
		comparing.Go(func() { reports[i], failures[i] = diffWithHub(cmd.Context(), hubs, i) })
	}
	comparing.Wait()
	stop()
	diff.HoldMoves(hubs.loaded, reports)
	var (
		names    []string
		answered []diff.Report
		problems []contract.Problem
	)
	for i, name := range hubs.names() {
		if failures[i] != nil && name != "" {
			failures[i] = fmt.Errorf("hub %s: %w", name, failures[i])
		}
		if failures[i] == nil {
			names, answered = append(names, name), append(answered, reports[i])
			problems, result.differs = append(problems, reports[i].Problems...), result.differs || len(reports[i].Units) > 0
		}
	}
	if len(answered) > 0 {
		clashes := slices.DeleteFunc(hubs.clashes(), func(p contract.Problem) bool { return slices.Contains(problems, p) })
		answered[0].Problems, problems = append(answered[0].Problems, clashes...), render.Distinct(append(problems, clashes...))
		printProblemLines(cmd.ErrOrStderr(), problems)
		err = printByHub(cmd.OutOrStdout(), format, names, answered, printDiff)
	}
	result.faulty = len(problems) > 0
	return result, cmp.Or(errors.Join(failures...), err)
}

func diffWithHub(ctx context.Context, hubs hubCheckouts, i int) (report diff.Report, err error) {
	config, err := server.HubConfig(hubs.Hubs[i].Kubeconfig)
	if err != nil {
		return report, err
	}
	target, err := kube.New(ctx, config)
	if err != nil {
		return report, err
	}
	target.SiteConfigOperator = hubs.Hubs[i].SiteConfigOperator
	if report, err = diff.Compare(ctx, target, hubs.Repo, hubs.loaded[i].Catalog, hubs.MaxEnforced); err != nil {
		err = fmt.Errorf("%w; check the kubeconfig, and that the hub can be reached", err)
	}
	return report, err
}

// printByHub prints the one report of a hub with no name as it is. Otherwise each has a heading or, in JSON, is under "hubs" by name.
func printByHub[Report any](w io.Writer, format string, hubs []string, reports []Report, text func(io.Writer, Report) error) error {
	if hubs[0] == "" {
		return printAs(w, format, reports[0], text)
	}
	byName := map[string]Report{}
	for i, hub := range hubs {
		if byName[hub] = reports[i]; format == formatJSON {
			continue
		}
		if i > 0 {
			term.Printf(w, "\n")
		}
		term.Printf(w, "# Hub %s\n\n", hub)
		if err := text(w, reports[i]); err != nil {
			return err
		}
	}
	if format == formatJSON {
		return term.JSON(w, map[string]map[string]Report{"hubs": byName})
	}
	return nil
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
