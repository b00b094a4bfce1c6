package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

func init() {
	register(func() *cobra.Command {
		return group("hub", "Show which hub the fleet is bound to, and move it to a restored one", "  ztpflow hub get",
			newHubGetCommand(), newHubRebindCommand())
	})
}

func newHubGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get", Short: "Show the fleet's hub, and any other that a worker refuses",
		Example: "  ztpflow hub get\n  ztpflow hub get -o json", Args: positional(),
	}
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := get[contract.HubStatus](cmd.Context(), api, "/hub")
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, status, printHub)
	}
	return cmd
}

func newHubRebindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rebind --confirm UID", Short: "Move the fleet to a hub that was restored from its own",
		Long: `Move the fleet to a hub that was restored from its own.

First give the server the restored hub's kubeconfig. It refuses that hub, and 'ztpflow hub get'
shows its UID. After the rebind, all that Git defines is applied there, Secrets included.`,
		Example: `  ztpflow hub rebind --confirm 6f1c0c1e-5d0b-4a57-9d6e-0c6a4f6f2b11 --reason "restored from Monday's backup"`,
		Args:    positional(),
	}
	var request contract.RebindRequest
	cmd.Flags().StringVar(&request.Confirm, "confirm", "", "the restored hub's `UID`")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if request.Confirm == "" {
			return usageErrorf("give --confirm with the restored hub's UID, which 'ztpflow hub get' shows")
		}
		request.By = auth.Self()
		status, err := post[contract.HubStatus](cmd.Context(), api, "/hub/rebind", request)
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, status, printHub)
	}
	return cmd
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
	return writeTable(w, rows)
}
