package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func (k unitKind) moveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "move NAME --to HUB --confirm NAME", Short: "Move a site to the hub whose paths now define it",
		Long: `Move a site to the hub whose paths now define it. Its machines keep running.

It copies the live objects and secrets, switches the klusterlet, waits until the new hub
sees the cluster, and only then deletes the old objects. A failure before that rolls back.`,
		Example: k.example("move NAME --to south --dry-run", "move NAME --to south --confirm NAME --wait"),
	}
	r := k.newConfirmed(cmd, "the site's `NAME` once more")
	cmd.Flags().StringVar(&r.command.To, "to", "", "the `HUB` whose paths define the site")
	cmd.Flags().StringVar(&r.command.StepTimeout, "step-timeout", "", "roll back if a step waits longer than this `TIME` (default 15m)")
	cmd.Flags().BoolVar(&r.wait, "wait", false, "show the progress, and return when the site has moved or is back")
	dryRun := cmd.Flags().Bool("dry-run", false, "only run the checks, and list what would be copied")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		order := contract.MoveOrder{To: r.command.To, StepTimeout: r.command.StepTimeout}
		switch _, err := order.Timeout(); {
		case order.To == "":
			return usage.Errorf("--to is missing; it takes the hub whose paths define the site")
		case err != nil:
			return usage.Errorf("--step-timeout takes a time such as 90s, 10m or 2h")
		case *dryRun:
			return r.checkMove(cmd, args[0], order)
		}
		status, err := r.run(cmd, saying("Moving site %s to hub %s. Its machines keep running.", args[0], order.To),
			func(s contract.Status) bool {
				return s.Phase != contract.Moving && !s.Busy && !contract.Unverified(s.Outages) && s.Move != nil
			})
		if err != nil || !r.wait || status.Move.Step == contract.MoveDone {
			return err
		}
		return fmt.Errorf("site %s has not moved: %s", args[0], cmp.Or(status.Move.Failure, status.Message))
	}
	return cmd
}

func (r *confirmed) checkMove(cmd *cobra.Command, name string, order contract.MoveOrder) error {
	check, err := postSlowly[contract.MoveCheck](cmd, "Checking both hubs", r.api, r.path(name)+"/move/check", order)
	if err != nil {
		return err
	}
	if out := cmd.OutOrStdout(); *r.format == formatJSON {
		err = term.JSON(out, check)
	} else {
		printObjectList(out, fmt.Sprintf("These would be copied from hub %s to hub %s, in this order:", check.From, check.To), check.Copy)
		if printEach(out, "In the way:", check.Obstacles); len(check.Obstacles) == 0 {
			term.Printf(out, "This was a dry run. To go ahead, replace --dry-run with --confirm %s.\n", name)
		}
	}
	if err == nil && len(check.Obstacles) > 0 {
		return fmt.Errorf("site %s cannot move to hub %s now", name, order.To)
	}
	return err
}
