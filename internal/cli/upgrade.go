package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/term"
)

func newUpgradeCommand() *cobra.Command {
	return explainMissing(group("upgrade", "Upgrade a site's OpenShift, and see which operator it waits on",
		"  ztpflow upgrade check oslo-12 --to 4.19.3\n  ztpflow upgrade start oslo-12 --to 4.19.3\n  ztpflow upgrade watch oslo-12",
		upgradeCheckCommand(), upgradeStartCommand(), upgradeListCommand(), upgradeGetCommand(), upgradeWatchCommand(),
		upgradeRunsCommand(),
		upgradeOrderCommand(contract.CommandPause, "Make no further change to the cluster; an update that has started goes on"),
		upgradeOrderCommand(contract.CommandResume, "Go on after a pause"),
		upgradeOrderCommand(contract.CommandAbort, "Withdraw a request that has not started, and end the upgrade"),
		upgradeOrderCommand(contract.CommandSkipOperator, "Stop waiting for a ClusterOperator, or for a subscription as NAMESPACE/NAME"),
		upgradeActionCommand(contract.UpgradeActionRollback, "Reboot a site into the system from before its image-based upgrade"),
		upgradeActionCommand(contract.UpgradeActionFinalize, "Delete the old system of an image-based upgrade, which ends the way back"),
		upgradeActionCommand(contract.UpgradeActionDiscard, "Delete a preparation, or what a failed image-based upgrade left"),
	), missingUpgrade)
}

func upgradePath(site string) string { return "/upgrades/" + escapeName(site) }

func upgradeStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start SITE --to VERSION", Short: "Start an upgrade, and wait for its preflight",
		Long: `Start an upgrade, and wait for its preflight. The status is 1 if that refuses it.
With --wait, follow it to its end as 'ztpflow upgrade watch' does.`,
		Example: `  ztpflow upgrade start oslo-12 --to 4.18.21 --wait
  ztpflow upgrade start oslo-12 --to 4.20.2 --via 4.19.9 --channel eus-4.20
  ztpflow upgrade start oslo-12 --to 4.19.3 --override recommended --reason "no PTP here"
  ztpflow upgrade start oslo-12 --to 4.19.3 --deadline operator=20m --deadline storage=1h
  ztpflow upgrade start oslo-12 --to 4.20.2 --seed-image registry.example.com/seed:4.20.2 --backups openshift-adp/platform`,
	}
	flags := addUpgradeFlags(cmd)
	flags.addWaits(cmd)
	return startingUpgrade(cmd, "start", flags.request)
}

// startingUpgrade completes a command that posts a request to a route of the site's upgrade, and waits for its preflight.
func startingUpgrade(cmd *cobra.Command, route string, requested func() (contract.UpgradeRequest, error)) *cobra.Command {
	wait := cmd.Flags().Bool("wait", false, "follow the upgrade until it ends")
	timeout, api, format := timeoutFlag(cmd, 0), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := requested()
		if err != nil {
			return err
		}
		request.By = auth.Self()
		status, err := apiclient.Post[contract.UpgradeStatus](cmd.Context(), api, upgradePath(args[0])+"/"+route, request)
		if err != nil {
			return err
		}
		d := displayOf(cmd, *format)
		if *wait {
			status, err = newUpgradeWatch(api, status, timeout, d).until(cmd.Context(), status, upgradeEnded)
			// A running upgrade that takes a rollback has failed, but the rollback has not.
			if err != nil || status.Phase == request.Goal() {
				return err
			}
			return upgradeOutcome(status)
		}
		w := newUpgradeWatch(api, status, timeout, d)
		w.show = func(_, s contract.UpgradeStatus) error {
			d.redraw("Waiting for the preflight (" + ago(s.Started) + ")")
			return nil
		}
		// A cluster that does not answer is waited for by the upgrade, and not by this command.
		checked := func(s contract.UpgradeStatus) bool {
			return s.Phase != contract.UpgradePreflight || s.Unreachable != ""
		}
		if status, err = w.until(cmd.Context(), status, checked); err != nil {
			return err
		}
		return reportUpgradeStart(cmd, request, status, *format)
	}
	return cmd
}

func reportUpgradeStart(cmd *cobra.Command, request contract.UpgradeRequest, s contract.UpgradeStatus, format string) error {
	out := cmd.OutOrStdout()
	if format == formatJSON {
		if err := term.JSON(out, s); err != nil {
			return err
		}
	} else if s.Phase != contract.UpgradeRefused {
		term.Printf(out, "The %s is under way: %s.\nFollow it with 'ztpflow upgrade watch %s'.\n",
			request.Title(s.Site), s.Message, s.Site)
		writeUpgradeFindings(out, s.Findings)
	}
	return upgradeOutcome(s)
}

// upgradeOutcome returns an error for an upgrade that has ended short of its target.
func upgradeOutcome(s contract.UpgradeStatus) error {
	if !s.Phase.Ended() || s.Succeeded() {
		return nil
	}
	message := s.Message + "\nRun 'ztpflow upgrade get " + s.Site + "' to see how the cluster stands."
	if s.Phase == contract.UpgradeRefused && len(s.Findings) > 0 {
		message = "preflight refused it, and nothing was changed"
		for _, f := range s.Findings {
			if f.Blocks() {
				message += "\n  " + f.Check + ": " + f.Message
			}
		}
		message += "\nFix these, or accept those of one check with --override CHECK."
	}
	return fmt.Errorf("the %s ended as %s: %s", s.Request.Title(s.Site), s.Phase, message)
}

func upgradeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the upgrades that are running", Aliases: []string{"ls"},
		Example: "  ztpflow upgrade list\n  ztpflow upgrade list -o json",
	}
	columns := []string{"SITE", "PHASE", "STALLED", "TO", "STUCK"}
	table := listing(cmd, "No upgrade is running.", columns, func(u contract.UpgradeSummary) []string {
		return []string{u.Site, string(u.Phase), yesOrNo(u.Stalled), u.To, strings.Join(u.Stuck, ",")}
	})
	return asking(cmd, getting[[]contract.UpgradeSummary]("/upgrades"), table)
}

func upgradeGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get SITE", Short: "Show a site's latest upgrade, operator by operator",
		Example: "  ztpflow upgrade get oslo-12\n  ztpflow upgrade get oslo-12 -o json",
	}
	run := cmd.Flags().String("run", "", "show the upgrade with this `ID`, from 'ztpflow upgrade runs'")
	return asking(cmd, func(ctx context.Context, api *apiclient.Client, args []string) (contract.UpgradeStatus, error) {
		return apiclient.Get[contract.UpgradeStatus](ctx, api, upgradePath(args[0])+runQuery(*run))
	}, writeUpgradeStatus)
}

func upgradeOrderCommand(verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " SITE", Short: short, Example: "  ztpflow upgrade " + verb + " oslo-12"}
	var command contract.UpgradeCommand
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for the record")
	timeout := new(timeLimit)
	switch verb {
	case contract.CommandAbort:
		timeout = timeoutFlag(cmd, 0)
	case contract.CommandSkipOperator:
		cmd.Use, cmd.Example = cmd.Use+" OPERATOR", cmd.Example+" insights"
	}
	return asking(cmd, func(ctx context.Context, api *apiclient.Client, args []string) (contract.UpgradeStatus, error) {
		command.By, command.Operator = auth.Self(), cmd.Flags().Arg(1)
		status, err := apiclient.Post[contract.UpgradeStatus](ctx, api, upgradePath(args[0])+"/"+verb, command)
		if err != nil || verb != contract.CommandAbort {
			return status, err
		}
		return awaitUpgradeAbort(ctx, newUpgradeWatch(api, status, timeout, displayOf(cmd, formatText)), status)
	}, func(w io.Writer, s contract.UpgradeStatus) error {
		outcome := map[string]string{
			contract.CommandPause:        "is paused, and makes no further change. An update already requested goes on",
			contract.CommandResume:       "goes on",
			contract.CommandSkipOperator: "no longer waits for " + command.Operator + ". The cluster itself may still do so",
			contract.CommandAbort:        fmt.Sprintf("ended as %s: %s", s.Phase, s.Message),
		}
		term.Printf(w, "The upgrade of %s %s.\n", s.Site, outcome[verb])
		return nil
	})
}

// awaitUpgradeAbort waits for the end, since only then is it known what became of the request.
func awaitUpgradeAbort(ctx context.Context, w watch[contract.UpgradeStatus], s contract.UpgradeStatus) (contract.UpgradeStatus, error) {
	told := false
	w.show = func(_, s contract.UpgradeStatus) error {
		if s.Phase == contract.UpgradeAborting && len(s.Waits) > 0 && !told {
			told = true
			term.Printf(w.notices, "Aborting, and still trying: %s\n", s.Message)
		}
		return nil
	}
	return w.until(ctx, s, upgradeEnded)
}
