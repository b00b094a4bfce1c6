package cli

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func newFreezeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "freeze --reason TEXT", Short: "Stop installs, enforcement and upgrades at once; list, end and override freezes",
		Long: `Freeze every site, or those that a selector chooses, at once and with no Git.

Nothing is installed, enforced or upgraded on them until the freeze ends, and rollouts wait.
An install or an update that a cluster has begun goes on. For a planned freeze, commit a Freeze.`,
		Example: `  ztpflow freeze --reason "core network incident"
  ztpflow freeze --selector region=north --for 12h --name storm --reason "storm warning"`,
	}
	r := freezing(cmd, contract.CommandFreeze, "/freezes/start")
	cmd.Flags().StringVar(&r.Name, "name", "", "the freeze's `NAME` (default: made from the time)")
	cmd.Flags().StringArrayVarP(&r.Selectors, "selector", "l", nil, "a label `SELECTOR`; repeat it for more (default: every site)")
	end := &cobra.Command{
		Use: "end FREEZE", Short: "End a freeze that is not in Git; whatever is paused stays so",
		Example: `  ztpflow freeze end storm --reason "all clear"`,
	}
	freezing(end, contract.CommandEndFreeze, "/freezes/{}/end")
	override := &cobra.Command{
		Use: "override SITE --for DURATION --reason TEXT", Short: "Let one site out of the freezes that hold it now",
		Example: `  ztpflow freeze override oslo-12 --for 4h --reason "incident 4711: replace the disk"`,
	}
	freezing(override, contract.CommandOverrideFreeze, "/sites/{}/override-freeze")
	list := &cobra.Command{
		Use: "list", Short: "List the freezes in force and to come, and their overrides", Example: "  ztpflow freeze list",
	}
	history := &cobra.Command{
		Use: "history", Short: "List the latest changes to freezes, with who and why", Example: "  ztpflow freeze history",
	}
	read := getting[contract.Freezes]("/freezes")
	cmd.AddCommand(end, override, asking(list, read, printFreezes(list)), asking(history, read, printFreezeEvents(history)))
	return explainMissing(cmd, unitKindOf(contract.KindSite).missing())
}

// freezing completes a command that posts to a path, with its argument in place of {}. It returns the request for further flags.
func freezing(cmd *cobra.Command, command, path string) *contract.FreezeRequest {
	request, until := &contract.FreezeRequest{}, ""
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	if command != contract.CommandEndFreeze {
		cmd.Flags().StringVar(&request.For, "for", "", "how long it lasts, as a `DURATION` such as 4h")
		cmd.Flags().StringVar(&until, "to", "", "the `TIME` at which it ends, such as 2030-12-20T18:00:00+01:00")
	}
	asking(cmd, func(ctx context.Context, api *apiclient.Client, args []string) (_ contract.Freezes, err error) {
		if request.By = auth.Self(); until != "" {
			request.To, err = freeze.ParseEnd(until)
		}
		target := strings.Join(args, "")
		if err = cmp.Or(err, freeze.Check(contract.FreezeInput{Command: command, Target: target, FreezeRequest: *request})); err != nil {
			return contract.Freezes{}, usage.Errorf("%s", asFlags.Replace(err.Error()))
		}
		return apiclient.Post[contract.Freezes](ctx, api, strings.Replace(path, "{}", escapeName(target), 1), *request)
	}, func(w io.Writer, record contract.Freezes) error {
		if n := len(record.Events); n > 0 {
			term.Printf(w, "Done: %s.\n", record.Events[n-1].Text)
		}
		return printFreezes(cmd)(w, record)
	})
	return request
}

var asFlags = strings.NewReplacer("`for`", "--for", "`to`", "--to", "the reason is missing", "--reason is missing")

func printFreezes(cmd *cobra.Command) func(io.Writer, contract.Freezes) error {
	headings := []string{"NAME", "STATE", "FROM", "TO", "SITES", "SOURCE", "REASON"}
	freezes := listing(cmd, "No freeze is in force or to come.", headings, freezeRow)
	return func(w io.Writer, record contract.Freezes) error {
		err := freezes(w, record.Freezes)
		for _, o := range record.Overrides {
			if len(record.Freezes) > 0 {
				term.Printf(w, "%s is let out until %s, by %s: %s\n", o.Site, utcOrEmpty(o.To), o.By, o.Reason)
			}
		}
		for _, hub := range record.Away {
			term.Printf(w, "The hub %s does not answer. It gets this list before it installs, enforces or upgrades anything.\n", hub)
		}
		return err
	}
}

func freezeRow(f contract.Freeze) []string {
	state, source := "in force", f.By
	if f.Repo != "" {
		source = f.Repo + ": " + f.File
	}
	if f.Repo != "" && f.From.After(time.Now()) {
		state = "to come"
	}
	if f.Stale {
		state += ", stale"
	}
	sites := cmp.Or(strings.Join(f.Selectors, " or "), "all")
	return []string{f.Name, state, utcOrEmpty(f.From), cmp.Or(utcOrEmpty(f.To), "-"), sites, source, cmp.Or(f.Reason, "-")}
}

func printFreezeEvents(cmd *cobra.Command) func(io.Writer, contract.Freezes) error {
	columns := []string{"TIME", "COMMIT", "BY", "WHAT", "REASON"}
	events := listing(cmd, "There has been no freeze.", columns, func(e contract.Event) []string {
		if e.SelfDeclared {
			e.By += contract.SelfDeclaredMark
		}
		return []string{utcOrEmpty(e.At), cmp.Or(shortCommit(e.Commit), "-"), e.By, e.Text, cmp.Or(e.Reason, "-")}
	})
	return func(w io.Writer, record contract.Freezes) error { return events(w, record.Events) }
}
