package cli

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func newHubCommand() *cobra.Command {
	hubs := group("hub", "Show the fleet's hubs, and bind one to a restored cluster", "  ztpflow hub list\n  ztpflow hub get",
		newHubListCommand(), newHubGetCommand(), newHubRebindCommand(), newHubRemoveCommand())
	return explainMissing(hubs, explainer{"/hubs", func(name string, known []string) string {
		return usage.DidYouMean(name, known) + "\nRun 'ztpflow hub list' for the names"
	}})
}

func newHubListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the hubs, and name those that are out", Aliases: []string{"ls"}, Example: "  ztpflow hub list",
	}
	return asking(cmd, getting[[]contract.HubStatus]("/hubs"), hubTable(cmd))
}

func hubTable(cmd *cobra.Command) func(io.Writer, []contract.HubStatus) error {
	return listing(cmd, "There is no hub.", []string{"NAME", "SERVER", "UID", "OUTAGE"}, func(hub contract.HubStatus) []string {
		bound := cmp.Or(hub.Bound, &contract.HubBinding{})
		return []string{cmp.Or(hub.Name, "-"), bound.Server, bound.UID, strings.Join(mapped(hub.Outages, describeOutage), "; ")}
	})
}

func newHubRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME --confirm NAME", Short: "Forget a hub that has no sites and no worker",
		Long: `Forget a hub that has no sites and no worker, and end the workflows of its policy sets.

First take it out of every --config, and restart. Nothing on the hub itself is changed.`,
		Example: "  ztpflow hub remove north --confirm north",
	}
	confirm := cmd.Flags().String("confirm", "", "the hub's `NAME` again")
	return asking(cmd, func(ctx context.Context, api *apiclient.Client, args []string) ([]contract.HubStatus, error) {
		if *confirm != args[0] {
			return nil, usage.Errorf("repeat the hub's name with --confirm")
		}
		command := contract.Command{Confirm: *confirm, By: auth.Self()}
		return apiclient.Post[[]contract.HubStatus](ctx, api, "/hubs/"+escapeName(args[0])+"/remove", command)
	}, hubTable(cmd))
}

// withHubFlag adds --hub to a command whose requests are about a policy set or resources.
func withHubFlag(cmd *cobra.Command, help string) *cobra.Command {
	hub, action := cmd.Flags().String("hub", "", help), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cmd.SetContext(apiclient.OnHub(cmd.Context(), *hub))
		return action(cmd, args)
	}
	return cmd
}

func newHubGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get", Short: "Show the cluster that a hub is bound to, and any other that a worker refuses",
		Example: "  ztpflow hub get\n  ztpflow hub get --hub south -o json",
	}
	return withHubFlag(asking(cmd, getting[contract.HubStatus]("/hub"), printHub), "the hub's `NAME` (default the fleet's first)")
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
	cmd.Flags().StringVar(&request.Hub, "hub", "", "the hub's `NAME`, if several refuse that cluster")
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
	rows.add("Name", status.Name)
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
	rows.add("Outage", mapped(status.Outages, describeOutage)...)
	return term.Table(w, rows)
}
