package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
)

func init() {
	register(newApproveCommand)
	register(newWhoAmICommand)
}

func newApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve COMMAND UNIT --confirm NAME",
		Short: "Get an approval of a destructive command, to send as a Temporal signal",
		Long: `Get an approval of a destructive command, to send as a Temporal signal.

COMMAND is one of ` + strings.Join(destructiveCommands(contract.KindSite), ", ") + `.
UNIT is a site's name, or a workflow id such as policyset/ztp-common/common.
This prints the signal's payload, and changes nothing.
The approval is good once, for ten minutes, for that command on that unit.`,
		Example: `  temporal workflow signal -w site/oslo-12 --name deprovision \
    --input "$(ztpflow approve deprovision oslo-12 --confirm oslo-12 --reason 'lease ended')"`,
		Args: positional("COMMAND", "UNIT"),
	}
	var command contract.Command
	cmd.Flags().StringVar(&command.Confirm, "confirm", "", "the unit's `NAME` again or, for remove-node, the node's")
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record")
	cmd.Flags().StringArrayVar(&command.Finalizers, "finalizer", nil, "for force, a finalizer that may be removed; repeat it for more")
	cmd.Flags().StringArrayVar(&command.Replaces, "replaces", nil, "for accept, a `SITE` whose machine is installed over; repeat it for more")
	mode := choiceFlag(cmd, "mode", "", "", "for deprovision, how far it goes", string(contract.ModeDelete), string(contract.ModeRelease), string(contract.ModePrune))
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		command.Mode = contract.Mode(*mode)
		verb := args[0]
		k, name, err := approvable(verb, args[1], command)
		if err != nil {
			return err
		}
		issued, err := post[contract.Approval](cmd.Context(), api, k.path(name)+"/approve-"+verb, command)
		if err != nil {
			return k.explain(cmd.Context(), api, name, err)
		}
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), issued)
		}
		printf(cmd.ErrOrStderr(), "Send this to the workflow %s as the signal %s, before %s:\n", clean(issued.Workflow), clean(issued.Signal), issued.Expires.Local().Format("15:04:05 MST"))
		return printJSONLine(cmd.OutOrStdout(), issued.Payload)
	}
	return cmd
}

func destructiveCommands(kind contract.Kind) []string {
	return slices.DeleteFunc(kind.Commands(), func(name string) bool { return !contract.Destructive(name) })
}

// approvable returns the kind and the name of the unit, if it takes such a command.
func approvable(verb, unit string, command contract.Command) (k unitKind, name string, err error) {
	id := contract.Site(unit)
	if strings.Contains(unit, "/") {
		if id, err = contract.ParseUnitID(unit); err != nil {
			return k, "", usageErrorf("%w; give a site's name, or an id such as policyset/ztp-common/common", err)
		}
	}
	k = unitKindOf(id.Kind)
	verbs := destructiveCommands(id.Kind)
	switch {
	case !slices.Contains(verbs, verb):
		err = usageErrorf("%q is not a destructive command of a %s; use one of %s", verb, k.noun, strings.Join(verbs, ", "))
	case command.Confirm == "":
		err = usageErrorf("--confirm is missing; repeat the name of the unit, or of the node to remove")
	case command.Mode != "" && verb != contract.CommandDeprovision:
		err = usageErrorf("--mode is only for %s", contract.CommandDeprovision)
	case len(command.Replaces) > 0 && verb != contract.CommandAccept:
		err = usageErrorf("--replaces is only for %s", contract.CommandAccept)
	case (len(command.Finalizers) > 0) != (verb == contract.CommandForce):
		err = usageErrorf("%s needs --finalizer, and no other command takes it", contract.CommandForce)
	}
	return k, id.Name, err
}

func newWhoAmICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "whoami", Short: "Show whom the server takes you for, and your role",
		Example: "  ZTPFLOW_TOKEN=$(oc whoami -t) ztpflow whoami", Args: positional(),
	}
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch caller, err := get[contract.Caller](cmd.Context(), api, "/whoami"); {
		case err != nil:
			return err
		case *format == formatJSON:
			return printJSON(cmd.OutOrStdout(), caller)
		case caller.Name == "":
			printf(cmd.OutOrStdout(), "The server has no authentication, and you may do everything.\n")
		default:
			printf(cmd.OutOrStdout(), "You are %s, with the role %s.\n", clean(caller.Name), clean(string(caller.Role)))
		}
		return nil
	}
	return cmd
}
