package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// confirmed is a command that needs --confirm, such as reinstall.
type confirmed struct {
	unitKind
	command contract.Command
	wait    bool
	format  *string
	timeout *timeLimit
	api     *apiclient.Client
}

func (k unitKind) newConfirmed(cmd *cobra.Command, confirms string) *confirmed {
	r := &confirmed{unitKind: k, timeout: timeoutFlag(cmd, 0), api: serverFlag(cmd), format: outputFlag(cmd)}
	cmd.Flags().StringVar(&r.command.Confirm, "confirm", "", confirms)
	cmd.Flags().StringVar(&r.command.Reason, "reason", "", "why, for the record")
	return r
}

// run sends the command, and says what announce makes of the unit's answer. With wait it shows the unit until done says so.
func (r *confirmed) run(cmd *cobra.Command, announce announcer, done func(contract.Status) bool) (contract.Status, error) {
	if r.command.Confirm == "" {
		return contract.Status{}, usage.Errorf("--confirm is missing; it takes %s", cmd.Flags().Lookup("confirm").Usage)
	}
	name, progress := cmd.Flags().Arg(0), progressOf(cmd, *r.format)
	status, err := r.send(cmd.Context(), r.api, name, cmd.Name(), r.command)
	if err == nil && cmd.Name() == contract.CommandReinstall {
		status, err = r.awaitCheck(cmd.Context(), name, status)
	}
	if err != nil {
		return status, err
	}
	for _, line := range announce(status) {
		term.Printf(progress, "%s\n", line)
	}
	if r.wait {
		w := r.newWatch(r.api, name, r.timeout, newDisplay(progress, cmd.ErrOrStderr(), formatText))
		status, err = w.until(cmd.Context(), status, done)
	} else {
		term.Printf(progress, "Follow it with 'ztpflow %s watch %s'.\n", r.kind, name)
	}
	if err == nil && *r.format == formatJSON {
		err = term.JSON(cmd.OutOrStdout(), status)
	}
	return status, err
}

// awaitCheck waits until the site has asked the hub whether it could be installed again, or has failed to.
func (r *confirmed) awaitCheck(ctx context.Context, name string, status contract.Status) (contract.Status, error) {
	w := r.newWatch(r.api, name, r.timeout, newDisplay(io.Discard, io.Discard, formatText))
	answered := func(s contract.Status) bool { return s.Reason != contract.ReasonWritingTombstone || s.Error != "" }
	status, err := w.until(ctx, status, answered)
	return status, cmp.Or(err, r.refusalOf(name, contract.CommandReinstall, status))
}

func (k unitKind) refusalOf(name, verb string, status contract.Status) error {
	if status.Refusal == nil || status.Refusal.Command != verb {
		return nil
	}
	return fmt.Errorf("%s %s refused to %s: %s", k.noun, name, verb, status.Refusal.Reason)
}

// announcer returns the lines that say what a unit has accepted.
type announcer func(accepted contract.Status) []string

func saying(format string, args ...any) announcer {
	return func(contract.Status) []string { return []string{fmt.Sprintf(format, args...)} }
}

func idle(s contract.Status) bool { return !s.Busy }

func (k unitKind) reinstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reinstall NAME --confirm NAME", Short: "Tear a site down and install it again",
		Long: `Tear a site down and install it again, from what Git says now. Its machines are wiped.

The namespace and its secrets stay. This is the answer to a failed install, and to a
change that is held back because the hub would refuse it.`,
		Example: k.example("reinstall NAME --dry-run", `reinstall NAME --confirm NAME --reason "new disk" --wait`),
	}
	r := k.newConfirmed(cmd, "the site's `NAME` once more")
	cmd.Flags().BoolVar(&r.wait, "wait", false, "show the progress, and return when the site is Ready again")
	cmd.Flags().StringVar(&r.command.DowngradeTo, "downgrade-to", "", "the `VERSION` in Git, if the site last ran a higher one")
	cmd.Flags().BoolVar(&r.command.Reimaged, "reimaged", false, "for an image-based site, say that its disk has been prepared anew")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what would be deleted and wiped, or why it would be refused")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *dryRun {
			return r.tryReinstall(cmd, args[0])
		}
		status, err := r.run(cmd, saying("Reinstalling site %s: its machines will be wiped.", args[0]), settled)
		if err = cmp.Or(err, r.refusalOf(args[0], cmd.Name(), status)); err == nil && r.wait && status.Phase != contract.Ready {
			return fmt.Errorf("site %s is %s: %s; see 'ztpflow site get %[1]s'", args[0], status.Phase, status.Message)
		}
		return err
	}
	return cmd
}

func (r *confirmed) tryReinstall(cmd *cobra.Command, name string) error {
	stop := showWork(cmd, "Checking")
	run, err := r.dryRun(cmd.Context(), r.api, name, contract.CommandReinstall, r.command)
	if stop(); err != nil {
		return err
	}
	err = printAs(cmd.OutOrStdout(), *r.format, run, func(w io.Writer, run contract.DryRun) error {
		if run.Preview == nil {
			return nil
		}
		printObjectList(w, "These would be deleted from the hub, and then made again from Git:", run.Preview.Delete)
		printObjectList(w, "These are not ztpflow's, but would go with them:", run.Preview.Others)
		printEach(w, "Note:", run.Preview.Notes)
		for _, machine := range run.Preview.Machines {
			term.Printf(w, "The machine of %s would be installed over.\n", machine.Host)
		}
		term.Printf(w, "This was a dry run. To go ahead, replace --dry-run with --confirm %s.\n", name)
		return nil
	})
	if run.Refusal != "" {
		return fmt.Errorf("this would be refused: %s", run.Refusal)
	}
	return err
}

func (k unitKind) removeNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove-node NAME --confirm NODE", Short: "Drain, wipe and delete a worker that Git no longer defines",
		Long: `Drain, wipe and delete a worker that Git no longer defines.

Removing a node from Git alone deletes nothing: 'site get' lists it as held.`,
		Example: k.example("remove-node NAME --confirm worker-2.NAME.example.com --wait"),
	}
	r := k.newConfirmed(cmd, "the host name of the `NODE`")
	cmd.Flags().BoolVar(&r.wait, "wait", false, "show the progress, and return when the node is gone")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := r.run(cmd, saying("Removing node %s: it will be drained and wiped.", r.command.Confirm),
			func(now contract.Status) bool { return now.Removing == "" && !now.Busy })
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
	r := k.newConfirmed(cmd, "the `NAME` once more")
	cmd.Flags().StringSliceVar(&r.command.Finalizers, "finalizer", nil, "a `FINALIZER` to remove; repeat it for more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if r.command.Confirm == "" || len(r.command.Finalizers) == 0 {
			return usage.Errorf("give --confirm with the name once more, and --finalizer with each one to remove, "+
				"as 'ztpflow %s get' names them", k.kind)
		}
		ctx, cancel := r.timeout.bound(cmd.Context())
		defer cancel()
		status, err := k.carryOut(ctx, r.api, args[0], contract.CommandForce, r.command)
		if err != nil {
			return err
		}
		if *r.format == formatJSON {
			return term.JSON(cmd.OutOrStdout(), status)
		}
		term.Printf(cmd.OutOrStdout(), "The finalizers were removed. Follow the rest with 'ztpflow %s watch %s'.\n", k.kind, args[0])
		return nil
	}
	return cmd
}

// carryOut sends a command that the hub may yet refuse, and waits until the unit has acted on it.
func (k unitKind) carryOut(ctx context.Context, api *apiclient.Client, name, verb string, c contract.Command) (contract.Status, error) {
	status, err := k.send(ctx, api, name, verb, c)
	if err != nil {
		return status, err
	}
	w := k.newWatch(api, name, new(timeLimit), newDisplay(io.Discard, io.Discard, formatText))
	status, err = w.until(ctx, status, idle)
	return status, cmp.Or(err, k.refusalOf(name, verb, status))
}

func (k unitKind) acceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "accept NAME --confirm NAME", Short: "Apply a " + k.noun + "'s held changes that could harm a live cluster",
		Long: fmt.Sprintf(`Apply the held changes that could harm a live cluster. '%s get' lists them.

It holds for what Git says now. A later commit is held again if it could do harm too.`, k.kind),
		Example: k.example("accept NAME --confirm NAME"),
	}
	r := k.newConfirmed(cmd, "the `NAME` once more")
	cmd.Flags().StringArrayVar(&r.command.Replaces, "replaces", nil, "the last `SITE` of a machine to install over; repeat it for more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r.wait = true
		_, err := r.run(cmd, func(accepted contract.Status) []string {
			heading := fmt.Sprintf("Accepted for %s %s, at commit %s:", k.noun, args[0], shortCommit(accepted.Commit))
			return append([]string{heading}, accepted.Unaccepted...)
		}, idle)
		return err
	}
	return cmd
}

func (k unitKind) reprovisionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reprovision NAME --confirm NAME", Short: "Let a deprovisioned " + k.noun + " be applied from Git again",
		Example: k.example("reprovision NAME --confirm NAME"),
	}
	outcome := "may be applied from Git again"
	if k.kind == contract.KindSite {
		outcome += ". An install wipes its machines"
	}
	r := k.newConfirmed(cmd, "the `NAME` once more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := r.run(cmd, saying("The %s %s %s.", k.noun, args[0], outcome), nil)
		return err
	}
	return cmd
}
