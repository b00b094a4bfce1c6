package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func newHubCommand() *cobra.Command {
	return group("hub", "Show which hub the fleet is bound to, and move it to a restored one", "  ztpflow hub get",
		newHubGetCommand(), newHubRebindCommand())
}

func newHubGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get", Short: "Show the fleet's hub, and any other that a worker refuses",
		Example: "  ztpflow hub get\n  ztpflow hub get -o json",
	}
	return asking(cmd, getting[contract.HubStatus]("/hub"), printHub)
}

func newHubRebindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rebind --confirm UID", Short: "Move the fleet to a hub that was restored from its own",
		Long: `Move the fleet to a hub that was restored from its own.

First give the server the restored hub's kubeconfig. It refuses that hub, and 'ztpflow hub get'
shows its UID. After the rebind, all that Git defines is applied there, Secrets included.`,
		Example: `  ztpflow hub rebind --confirm 6f1c0c1e-5d0b-4a57-9d6e-0c6a4f6f2b11 --reason "restored from Monday's backup"`,
	}
	var request contract.RebindRequest
	cmd.Flags().StringVar(&request.Confirm, "confirm", "", "the restored hub's `UID`")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	return asking(cmd, func(ctx context.Context, api *apiclient.Client, _ []string) (contract.HubStatus, error) {
		if request.Confirm == "" {
			return contract.HubStatus{}, usage.Errorf("give --confirm with the restored hub's UID, which 'ztpflow hub get' shows")
		}
		request.By = auth.Self()
		return apiclient.Post[contract.HubStatus](ctx, api, "/hub/rebind", request)
	}, printHub)
}

func printHub(w io.Writer, status contract.HubStatus) error {
	var rows labelled
	if bound := status.Bound; bound == nil {
		rows.add("Bound to", "no hub yet")
	} else {
		rows.add("Bound to", bound.String())
		rows.add("Since", timeAndAge(bound.Since))
		rows.add("Rebound by", bound.By)
		rows.add("Reason", bound.Reason)
	}
	for _, refused := range status.Refused {
		rows.add("Refused", refused.String())
	}
	return term.Table(w, rows)
}
