package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
)

func (k unitKind) acceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "accept NAME --confirm NAME", Short: "Apply a " + k.noun + "'s held changes that could harm a live cluster",
		Long: fmt.Sprintf(`Apply the held changes that could harm a live cluster. '%s get' lists them.

It holds for what Git says now. A later commit is held again if it could do harm too.`, k.kind),
		Example: k.example("accept NAME --confirm NAME"),
	}
	r := k.newRepair(cmd, "the `NAME` once more")
	cmd.Flags().StringArrayVar(&r.command.Replaces, "replaces", nil, "the last `SITE` of a machine to install over; repeat it for more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r.wait = true
		_, err := r.runSaying(cmd, args[0], func(accepted contract.Status) []string {
			heading := fmt.Sprintf("Accepted for %s %s, at commit %s:", k.noun, args[0], shortCommit(accepted.Commit))
			return append([]string{heading}, accepted.Unaccepted...)
		}, func(_, now contract.Status) bool { return !now.Busy })
		return err
	}
	return cmd
}

func (k unitKind) reprovisionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reprovision NAME --confirm NAME", Short: "Let a deprovisioned " + k.noun + " be applied from Git again",
		Example: k.example("reprovision NAME --confirm NAME"),
	}
	outcome := "may be applied from Git again"
	if k.kind == contract.KindSite {
		outcome += ". An install wipes its machines"
	}
	r := k.newRepair(cmd, "the `NAME` once more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := r.run(cmd, args[0], fmt.Sprintf("The %s %s %s.", k.noun, args[0], outcome), nil)
		return err
	}
	return cmd
}
