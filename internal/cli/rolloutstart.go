package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func rolloutStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start -f FILE", Short: "Start a rollout from a Rollout or a ClusterGroupUpgrade",
		Long: `Start a rollout from a Rollout or a ClusterGroupUpgrade, and wait until it has chosen its sites.
With --wait, follow it as 'ztpflow rollout watch' does.

With --dry-run, change nothing, and print the sites in their order, each with what would
make it fail now. The status is then 1 if any site has such a finding.`,
		Example: `  ztpflow rollout start -f rollout.yaml --dry-run
  ztpflow rollout start -f rollout.yaml --wait
  ztpflow rollout start -f - < cgu.yaml`,
	}
	file := cmd.Flags().StringP("file", "f", "", "read the rollout from this `FILE`, or from standard input if it is -")
	dryRun := cmd.Flags().Bool("dry-run", false, "print the plan, and change nothing")
	wait := cmd.Flags().Bool("wait", false, "follow the rollout until it ends or fails")
	timeout, api, format := timeoutFlag(cmd, 0), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *file == "":
			return usage.Errorf("-f FILE is missing")
		case *wait && *dryRun:
			return usage.Errorf("give --dry-run or --wait, not both")
		case *timeout != 0 && !*wait:
			return usage.Errorf("--timeout only bounds --wait; the rollout's own timeout is in its file")
		}
		request, err := parseFile(cmd, *file, rolloutfile.Parse)
		if err != nil {
			return err
		}
		request.By = cmp.Or(request.By, auth.Self())
		if *dryRun {
			return planRollout(cmd, api, request, *format)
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
	return cmp.Or(printAs(cmd.OutOrStdout(), format, plan, writeRolloutPlan), reportedIf(troubled))
}
