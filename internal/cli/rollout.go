package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func newRolloutCommand() *cobra.Command {
	return explainMissing(group("rollout", "Roll an upgrade or policies across the fleet",
		"  ztpflow rollout start -f rollout.yaml --dry-run\n  ztpflow rollout start -f rollout.yaml\n  ztpflow rollout watch spring-patch",
		rolloutStartCommand(), rolloutListCommand(), rolloutGetCommand(), rolloutWatchCommand(), rolloutReportCommand(),
		rolloutRunsCommand(), rolloutUndoCommand(),
		rolloutOrderCommand(contract.CommandPause, "Start no further site; those under way go on"),
		rolloutOrderCommand(contract.CommandResume, "Go on after a pause, and accept the failures so far"),
		rolloutOrderCommand(contract.CommandAbort, "Withdraw what is under way, and end the rollout"),
		rolloutOrderCommand(contract.CommandApprove, "Let a rollout go on after its canaries"),
		rolloutOrderCommand(contract.CommandRetryFailed, "Queue the failed and the skipped sites again, and go on"),
		rolloutOrderCommand(contract.CommandSetConcurrency, "Change how many sites may be under way at once"),
	), missingRollout)
}

func rolloutPath(name string) string { return "/rollouts/" + escapeName(name) }

func rolloutListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the rollouts, running and ended", Aliases: []string{"ls"},
		Example: "  ztpflow rollout list\n  ztpflow rollout list -o json",
	}
	headings := []string{"NAME", "PHASE", "SINCE", "SITES", "MESSAGE"}
	table := listing(cmd, "There are no rollouts.", headings, func(s contract.RolloutStatus) []string {
		return []string{s.Name, string(s.Phase), ago(s.Since), rolloutCounts(s), s.Message}
	})
	return asking(cmd, getting[[]contract.RolloutStatus]("/rollouts"), table)
}

func rolloutGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Show a rollout's progress, and its failures by cause",
		Example: "  ztpflow rollout get spring-patch\n  ztpflow rollout get spring-patch -o json",
	}
	return asking(cmd, getting[contract.RolloutStatus]("/rollouts/{}"), writeRolloutStatus)
}

func rolloutOrderCommand(verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Example: "  ztpflow rollout " + verb + " spring-patch"}
	var command contract.RolloutCommand
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record")
	timeout := new(timeLimit)
	switch verb {
	case contract.CommandAbort:
		timeout = timeoutFlag(cmd, 0)
	case contract.CommandSetConcurrency:
		cmd.Use, cmd.Example = cmd.Use+" N", cmd.Example+" 50"
	}
	return asking(cmd, func(ctx context.Context, api *apiclient.Client, args []string) (status contract.RolloutStatus, err error) {
		if command.By = auth.Self(); len(args) > 1 {
			command.Concurrency, _ = strconv.Atoi(args[1]) // What is not a number is refused as 0.
			if command.Concurrency < 1 || command.Concurrency > contract.MaxRolloutConcurrency {
				return status, usage.Errorf("%q is not a number from 1 to %d; to start no site, pause the rollout",
					args[1], contract.MaxRolloutConcurrency)
			}
		}
		status, err = apiclient.Post[contract.RolloutStatus](ctx, api, rolloutPath(args[0])+"/"+verb, command)
		if err != nil || verb != contract.CommandAbort {
			return status, err
		}
		// This waits until nothing is enforced any more, and not for the upgrades that go on.
		w := newRolloutWatch(api, status, timeout, displayOf(cmd, formatText))
		w.show = w.showAbort
		return w.until(ctx, status, func(s contract.RolloutStatus) bool {
			return s.Phase.Ended() || s.Reason == contract.ReasonFollowingUpgrades
		})
	}, writeRolloutSentence)
}

// rolloutOutcome returns an error for a rollout that has stopped short of completing.
func rolloutOutcome(s contract.RolloutStatus) error {
	switch {
	case s.Phase == contract.RolloutFailed:
		return fmt.Errorf("the rollout %s has run every site, and not all succeeded; "+
			"see 'ztpflow rollout report %[1]s', then use retry-failed or abort", s.Name)
	case s.Phase.Ended() && s.Phase != contract.RolloutCompleted:
		return fmt.Errorf("the rollout %s ended as %s: %s; 'ztpflow rollout report %[1]s' lists each site",
			s.Name, s.Phase, cmp.Or(s.Message, rolloutCounts(s)))
	}
	return nil
}

func rolloutStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start -f FILE", Short: "Start a rollout from a file",
		Long: `Start a rollout from a Rollout, a ClusterGroupUpgrade or an ImageBasedGroupUpgrade, and wait
until it has chosen its sites. With --wait, follow it as 'ztpflow rollout watch' does.

With --dry-run, change nothing, and print the sites in their order, each with what would
make it fail now. The status is then 1 if any site has such a finding.`,
		Example: `  ztpflow rollout start -f rollout.yaml --dry-run
  ztpflow rollout start -f rollout.yaml --wait
  ztpflow rollout start -f - < cgu.yaml`,
	}
	file := cmd.Flags().StringP("file", "f", "", "read the rollout from this `FILE`, or from standard input if it is -")
	confirm := cmd.Flags().String("confirm", "", "the rollout's `NAME` again, if it moves sites to another hub")
	return starting(cmd, func(*apiclient.Client, []string) (contract.RolloutRequest, error) {
		if *file == "" {
			return contract.RolloutRequest{}, usage.Errorf("-f FILE is missing")
		}
		request, err := parseFile(cmd, *file, rolloutfile.Parse)
		request.Confirm = *confirm
		return request, err
	})
}

// starting makes a command start, or only plan, the rollout that describe returns.
func starting(cmd *cobra.Command, describe func(*apiclient.Client, []string) (contract.RolloutRequest, error)) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "print the plan, and change nothing")
	wait := cmd.Flags().Bool("wait", false, "follow the rollout until it ends or fails")
	timeout, api, format := timeoutFlag(cmd, 0), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *wait && *dryRun:
			return usage.Errorf("give --dry-run or --wait, not both")
		case *timeout != 0 && !*wait:
			return usage.Errorf("--timeout only bounds --wait; the rollout's own timeout is in its file")
		}
		request, err := describe(api, args)
		if err != nil {
			return err
		}
		request.By = cmp.Or(request.By, auth.Self())
		if *dryRun {
			return planRollout(cmd, api, request, *format)
		}
		if request.Unconfirmed() != "" {
			return usage.Errorf("this moves sites to hub %s; see them with --dry-run, and then give --confirm %s",
				request.Move.To, request.Name)
		}
		status, err := postSlowly[contract.RolloutStatus](cmd, "Choosing the sites", api, "/rollouts/start", request)
		if err != nil {
			return err
		}
		if *wait {
			return followRollout(cmd.Context(), api, status, timeout, displayOf(cmd, *format))
		}
		return cmp.Or(printAs(cmd.OutOrStdout(), *format, status, writeRolloutStart), rolloutOutcome(status))
	}
	return cmd
}

func planRollout(cmd *cobra.Command, api *apiclient.Client, request contract.RolloutRequest, format string) error {
	plan, err := postSlowly[contract.RolloutPlan](cmd, "Checking the sites", api, "/rollouts/plan", request)
	if err != nil {
		return err
	}
	troubled := slices.ContainsFunc(plan.Sites, func(s contract.PlannedSite) bool { return len(s.Findings) > 0 })
	return cmp.Or(printAs(cmd.OutOrStdout(), format, plan, writeRolloutPlan), reportedIf(troubled || len(plan.Away) > 0))
}
