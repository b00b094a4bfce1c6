package cli

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func newApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve COMMAND UNIT --confirm NAME",
		Short: "Get an approval of a destructive command, to send as a Temporal signal",
		Long: `Get an approval of a destructive command, to send as a Temporal signal.

COMMAND is one of ` + strings.Join(destructiveCommands(contract.KindSite), ", ") + `.
UNIT is a site's name, or a workflow id such as policyset/ztp-common/common.
This prints the signal's payload, and changes nothing. To let a rollout go on, see 'ztpflow rollout approve'.
The approval is good once, for ten minutes, for that command on that unit.`,
		Example: `  temporal workflow signal -w site/oslo-12 --name deprovision \
    --input "$(ztpflow approve deprovision oslo-12 --confirm oslo-12 --reason 'lease ended')"`,
	}
	var command contract.Command
	cmd.Flags().StringVar(&command.Confirm, "confirm", "", "the unit's `NAME` again or, for remove-node, the node's")
	cmd.Flags().StringVar(&command.To, "to", "", "for move, the `HUB`")
	cmd.Flags().StringVar(&command.StepTimeout, "step-timeout", "", "for move, how long a step may wait, as a `TIME`")
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record")
	cmd.Flags().StringArrayVar(&command.Finalizers, "finalizer", nil, "for force, a finalizer that may be removed; repeatable")
	cmd.Flags().StringArrayVar(&command.Replaces, "replaces", nil, "for accept, a `SITE` whose machine is installed over; repeatable")
	mode := usage.ChoiceFlag(cmd.Flags(), "mode", "", "", "for deprovision, how far it goes", modes...)
	cmd.Flags().BoolVar(&command.Reimaged, "reimaged", false, "for reinstall, say that an image-based site's disk has been prepared anew")
	wipe := wipeFlag(cmd, "for deprovision, wipe the machines")
	cmd = asking(cmd, func(ctx context.Context, api *apiclient.Client, args []string) (issued contract.Approval, err error) {
		command.Mode, command.Wipe = contract.Mode(*mode), wipe()
		k, name, err := approvable(args[0], args[1], command)
		if err != nil {
			return issued, err
		}
		issued, err = apiclient.Post[contract.Approval](ctx, api, k.path(name)+"/approve-"+args[0], command)
		return issued, k.missing().explain(ctx, api, name, err)
	}, func(w io.Writer, issued contract.Approval) error {
		term.Printf(cmd.ErrOrStderr(), "Send this to the workflow %s as the signal %s, before %s:\n",
			issued.Workflow, issued.Signal, issued.Expires.Local().Format("15:04:05 MST"))
		return term.JSONLine(w, issued.Payload)
	})
	return withHubFlag(cmd, "for a policy set or resources on several hubs, the hub's `NAME`")
}

func destructiveCommands(kind contract.Kind) []string {
	return slices.DeleteFunc(kind.Commands(), func(name string) bool { return !contract.Destructive(name) })
}

// approvable returns the kind and the name of the unit, if it takes such a command.
func approvable(verb, unit string, command contract.Command) (k unitKind, name string, err error) {
	id := contract.Site(unit)
	if strings.Contains(unit, "/") {
		if id, err = contract.ParseUnitID(unit); err != nil {
			return k, "", usage.Errorf("%w; give a site's name, or an id such as policyset/ztp-common/common", err)
		}
	}
	k = unitKindOf(id.Kind)
	verbs := destructiveCommands(id.Kind)
	switch {
	case !slices.Contains(verbs, verb):
		err = usage.Errorf("%q is not a destructive command of a %s; use one of %s", verb, k.noun, strings.Join(verbs, ", "))
	case command.Confirm == "":
		err = usage.Errorf("--confirm is missing; repeat the name of the unit, or of the node to remove")
	case command.Mode != "" && verb != contract.CommandDeprovision:
		err = usage.Errorf("--mode is only for %s", contract.CommandDeprovision)
	case command.Wipe != nil && verb != contract.CommandDeprovision:
		err = usage.Errorf("--wipe is only for %s", contract.CommandDeprovision)
	case command.Reimaged && verb != contract.CommandReinstall:
		err = usage.Errorf("--reimaged is only for %s", contract.CommandReinstall)
	case len(command.Replaces) > 0 && verb != contract.CommandAccept:
		err = usage.Errorf("--replaces is only for %s", contract.CommandAccept)
	case (len(command.Finalizers) > 0) != (verb == contract.CommandForce):
		err = usage.Errorf("%s needs --finalizer, and no other command takes it", contract.CommandForce)
	}
	return k, id.Name, err
}

func newWhoAmICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "whoami", Short: "Show whom the server takes you for, and your role",
		Example: "  ZTPFLOW_TOKEN=$(oc whoami -t) ztpflow whoami",
	}
	return asking(cmd, getting[contract.Caller]("/whoami"), func(w io.Writer, caller contract.Caller) error {
		if caller.Name == "" {
			term.Printf(w, "The server has no authentication, and you may do everything.\n")
		} else {
			term.Printf(w, "You are %s, with %s.\n", caller.Name, auth.RolesOf(caller))
		}
		return nil
	})
}
