package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
)

func rolloutUndoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo NAME", Short: "Take a rollout's sites back to the policy content that they had",
		Long: `Start a rollout that takes the sites of another back to the policy content that they had.
Git must have that content again. Until it has, this names the commit to revert to, and exits with 1.
An upgrade cannot be undone.

The same as a file is a Rollout whose spec has 'undo: NAME' and a maxConcurrency.`,
		Example: "  ztpflow rollout undo new-ptp --dry-run\n  ztpflow rollout undo new-ptp --any-time --wait",
	}
	var request contract.RolloutRequest
	cmd.Flags().StringVar(&request.Name, "name", "", "call the new rollout `NAME`, and not the other's name with -undo")
	cmd.Flags().IntVar(&request.MaxConcurrency, "max-concurrency", 0, "run `N` sites at once, and not as many as the other did")
	cmd.Flags().BoolVar(&request.AnyTime, "any-time", false, "do not wait for the other's maintenance window")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	return starting(cmd, func(api *apiclient.Client, args []string) (contract.RolloutRequest, error) {
		request.Undo, request.Name = args[0], cmp.Or(request.Name, args[0]+"-undo")
		if request.MaxConcurrency != 0 {
			return request, nil
		}
		other, err := apiclient.Get[contract.RolloutStatus](cmd.Context(), api, rolloutPath(args[0]))
		request.MaxConcurrency = other.Concurrency
		return request, err
	})
}
