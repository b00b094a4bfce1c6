package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
)

// repair is a confirmed command that takes a while, such as reinstall.
type repair struct {
	unitKind
	command contract.Command
	wait    bool
	format  *string
	timeout *patience
	api     *remote
}

func (k unitKind) newRepair(cmd *cobra.Command, confirms string) *repair {
	cmd.Args = positional("NAME")
	r := &repair{unitKind: k, timeout: timeoutFlag(cmd, 0), api: serverFlag(cmd), format: outputFlag(cmd)}
	cmd.Flags().StringVar(&r.command.Confirm, "confirm", "", confirms)
	cmd.Flags().StringVar(&r.command.Reason, "reason", "", "why, for the record")
	return r
}

// run sends the command, and with --wait shows the unit until done says so.
func (r *repair) run(cmd *cobra.Command, name, announcement string, done func(accepted, now contract.Status) bool) (contract.Status, error) {
	return r.runSaying(cmd, name, func(contract.Status) []string { return []string{announcement} }, done)
}

// runSaying is run for an announcement that depends on the unit's answer.
func (r *repair) runSaying(
	cmd *cobra.Command, name string, announce func(accepted contract.Status) []string, done func(accepted, now contract.Status) bool,
) (contract.Status, error) {
	if r.command.Confirm == "" {
		return contract.Status{}, usageErrorf("--confirm is missing; it takes %s", cmd.Flags().Lookup("confirm").Usage)
	}
	accepted, err := r.send(cmd.Context(), r.api, name, cmd.Name(), r.command)
	if err != nil {
		return accepted, err
	}
	status, progress := accepted, cmd.OutOrStdout()
	if *r.format == formatJSON {
		progress = cmd.ErrOrStderr()
	}
	for _, line := range announce(accepted) {
		printf(progress, "%s\n", clean(line))
	}
	if r.wait {
		w := watch{unitKind: r.unitKind, api: r.api, name: name, timeout: r.timeout, display: newDisplay(progress, cmd.ErrOrStderr(), formatText)}
		status, err = w.until(cmd.Context(), accepted, func(now contract.Status) bool { return done(accepted, now) })
	} else {
		printf(progress, "Follow it with 'ztpflow %s watch %s'.\n", r.kind, clean(name))
	}
	if err == nil && *r.format == formatJSON {
		err = printJSON(cmd.OutOrStdout(), status)
	}
	return status, err
}

func (k unitKind) reinstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reinstall NAME --confirm NAME", Short: "Tear a site down and install it again",
		Long: `Tear a site down and install it again, from what Git says now. Its machines are wiped.

The namespace and its secrets stay. This is the answer to a failed install, and to a
change that is held back because the hub would refuse it.`,
		Example: k.example(`reinstall NAME --confirm NAME --reason "new disk" --wait`),
	}
	r := k.newRepair(cmd, "the site's `NAME` once more")
	cmd.Flags().BoolVar(&r.wait, "wait", false, "show the progress, and return when the site is Ready again")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := r.run(cmd, args[0], fmt.Sprintf("Reinstalling site %s: its machines will be wiped.", args[0]), func(_, now contract.Status) bool { return settled(now) })
		if err == nil && r.wait && status.Phase != contract.Ready {
			return fmt.Errorf("site %s is %s: %s; see 'ztpflow site get %[1]s'", args[0], status.Phase, status.Message)
		}
		return err
	}
	return cmd
}

func (k unitKind) removeNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove-node NAME --confirm NODE", Short: "Drain, wipe and delete a worker that Git no longer defines",
		Long: `Drain, wipe and delete a worker that Git no longer defines.

Removing a node from Git alone deletes nothing: 'site get' lists it as held.`,
		Example: k.example("remove-node NAME --confirm worker-2.NAME.example.com --wait"),
	}
	r := k.newRepair(cmd, "the host name of the `NODE`")
	cmd.Flags().BoolVar(&r.wait, "wait", false, "show the progress, and return when the node is gone")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := r.run(cmd, args[0], fmt.Sprintf("Removing node %s: it will be drained and wiped.", r.command.Confirm),
			func(_, now contract.Status) bool { return now.Removing == "" && !now.Busy })
		return err
	}
	return cmd
}

func (k unitKind) forceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "force NAME --confirm NAME --finalizer FINALIZER", Short: "Remove finalizers from a teardown that hangs",
		Long: `Remove the named finalizers from what a teardown, or a node's removal, is deleting now.

Whatever their controller had yet to clean up is left undone. The status names the
finalizers. They are removed once: an object that is deleted later keeps its own.`,
		Example: k.example(`force NAME --confirm NAME --finalizer baremetalhost.metal3.io --reason "the BMC is dead"`),
	}
	r := k.newRepair(cmd, "the `NAME` once more")
	cmd.Flags().StringSliceVar(&r.command.Finalizers, "finalizer", nil, "a `FINALIZER` to remove; repeat it for more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if r.command.Confirm == "" || len(r.command.Finalizers) == 0 {
			return usageErrorf("give --confirm with the name once more, and --finalizer with each one to remove, as 'ztpflow %s get' names them", k.kind)
		}
		ctx, cancel := r.timeout.bound(cmd.Context())
		defer cancel()
		status, err := k.carryOut(ctx, r.api, args[0], contract.CommandForce, r.command)
		if err != nil {
			return err
		}
		if *r.format == formatJSON {
			return printJSON(cmd.OutOrStdout(), status)
		}
		printf(cmd.OutOrStdout(), "The finalizers were removed. Follow the rest with 'ztpflow %s watch %s'.\n", k.kind, clean(args[0]))
		return nil
	}
	return cmd
}

// carryOut sends a command that the hub may yet refuse, and waits until the unit has acted on it.
func (k unitKind) carryOut(ctx context.Context, api *remote, name, verb string, command contract.Command) (contract.Status, error) {
	status, err := k.send(ctx, api, name, verb, command)
	if err != nil {
		return status, err
	}
	w := watch{unitKind: k, api: api, name: name, timeout: new(patience), display: newDisplay(io.Discard, io.Discard, formatText)}
	status, err = w.until(ctx, status, func(s contract.Status) bool { return !s.Busy })
	if err == nil && status.Refusal != nil && status.Refusal.Command == verb {
		err = fmt.Errorf("%s %s refused to %s: %s", k.noun, name, verb, status.Refusal.Reason)
	}
	return status, err
}
