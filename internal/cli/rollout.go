package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

func init() { register(newRolloutCommand) }

func newRolloutCommand() *cobra.Command {
	return explainMissing(group("rollout", "Roll an upgrade or policies across the fleet",
		"  ztpflow rollout start -f rollout.yaml --dry-run\n  ztpflow rollout start -f rollout.yaml\n  ztpflow rollout watch spring-patch",
		rolloutStartCommand(), rolloutListCommand(), rolloutGetCommand(), rolloutWatchCommand(), rolloutReportCommand(),
		rolloutOrderCommand(contract.CommandPause, "Start no further site; those under way go on"),
		rolloutOrderCommand(contract.CommandResume, "Go on after a pause, and accept the failures so far"),
		rolloutOrderCommand(contract.CommandAbort, "Withdraw what is under way, and end the rollout"),
		rolloutOrderCommand(contract.CommandApprove, "Let a rollout go on after its canaries"),
		rolloutOrderCommand(contract.CommandRetryFailed, "Queue the failed sites again, and go on"),
		rolloutOrderCommand(contract.CommandSetConcurrency, "Change how many sites may be under way at once"),
	), explainMissingRollout)
}

func rolloutPath(name string) string { return "/rollouts/" + url.PathEscape(name) }

func rolloutListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the rollouts, running and ended", Aliases: []string{"ls"},
		Example: "  ztpflow rollout list\n  ztpflow rollout list -o json", Args: positional(),
	}
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		list, err := get[[]contract.RolloutStatus](cmd.Context(), api, "/rollouts")
		if err != nil {
			return err
		}
		if len(list) == 0 && *format == formatText {
			printf(cmd.ErrOrStderr(), "There are no rollouts.\n")
			return nil
		}
		return printAs(cmd.OutOrStdout(), *format, list, writeRolloutList)
	}
	return cmd
}

func rolloutGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Show a rollout's progress, and its failures by cause",
		Example: "  ztpflow rollout get spring-patch\n  ztpflow rollout get spring-patch -o json", Args: positional("NAME"),
	}
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := get[contract.RolloutStatus](cmd.Context(), api, rolloutPath(args[0]))
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, status, writeRolloutStatus)
	}
	return cmd
}

func rolloutOrderCommand(verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Example: "  ztpflow rollout " + verb + " spring-patch", Args: positional("NAME")}
	var command contract.RolloutCommand
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record")
	api, format, timeout := serverFlag(cmd), outputFlag(cmd), new(patience)
	switch verb {
	case contract.CommandAbort:
		timeout = timeoutFlag(cmd, 0)
	case contract.CommandSetConcurrency:
		cmd.Use, cmd.Example, cmd.Args = cmd.Use+" N", cmd.Example+" 50", positional("NAME", "N")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if command.By = auth.Self(); len(args) > 1 {
			if command.Concurrency, err = parseConcurrency(args[1]); err != nil {
				return err
			}
		}
		status, err := post[contract.RolloutStatus](cmd.Context(), api, rolloutPath(args[0])+"/"+verb, command)
		// Only at the end is it known that nothing is enforced any more.
		if err == nil && verb == contract.CommandAbort {
			status, err = newRolloutWatch(cmd, api, timeout, *format).untilEnded(cmd.Context(), status)
		}
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, status, writeRolloutSentence)
	}
	return cmd
}

func parseConcurrency(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > contract.MaxRolloutConcurrency {
		return 0, usageErrorf("%q is not a number from 1 to %d; to start no site, pause the rollout", text, contract.MaxRolloutConcurrency)
	}
	return n, nil
}

// rolloutOutcome returns an error for a rollout that has stopped short of completing.
func rolloutOutcome(s contract.RolloutStatus) error {
	switch {
	case s.Phase == contract.RolloutFailed:
		return fmt.Errorf("the rollout %s has run every site, and not all succeeded; see 'ztpflow rollout report %[1]s', then use retry-failed or abort", s.Name)
	case s.Phase.Ended() && s.Phase != contract.RolloutCompleted:
		return fmt.Errorf("the rollout %s ended as %s: %s; 'ztpflow rollout report %[1]s' lists each site", s.Name, s.Phase, cmp.Or(s.Message, rolloutCounts(s)))
	}
	return nil
}
