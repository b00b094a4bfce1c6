package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

var modes = []string{string(contract.ModeDelete), string(contract.ModeRelease), string(contract.ModePrune)}

const machinesKeepRunning = "The machines keep running: no installed machine is powered off or wiped."

func (k unitKind) deprovisionCommand() *cobra.Command {
	long := fmt.Sprintf(`Take a %s off the hub. Removing it from Git alone deletes nothing.

Modes:
  delete    detach it, then delete its objects from the hub
  release   stop managing it, and leave its objects on the hub
  prune     delete only the held objects that Git no longer defines, and go on
`, k.noun)
	cmd := &cobra.Command{
		Use: "deprovision NAME --confirm NAME", Short: "Take a " + k.noun + " off the hub",
		Long: long + "\nAn installed cluster's machines keep running, unless a site is given --wipe." +
			"\nAfter delete or release it stays deprovisioned, whatever Git says, until 'reprovision'.",
		Example: k.example("deprovision NAME --dry-run", `deprovision NAME --confirm NAME --reason "no longer needed" --wait`),
	}
	r := k.newConfirmed(cmd, "the `NAME` once more")
	cmd.Flags().BoolVar(&r.wait, "wait", false, "show the progress, and return when it is done")
	dryRun := cmd.Flags().Bool("dry-run", false, "only list what would be deleted")
	mode := usage.ChoiceFlag(cmd.Flags(), "mode", "", string(contract.ModeDelete), "how far to go", modes...)
	wipe, list := func() *bool { return nil }, new(string)
	if k.kind == contract.KindSite {
		wipe = wipeFlag(cmd, "wipe the machines and power them off")
		list = takeList(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r.command.Wipe = wipe()
		switch r.command.Mode = contract.Mode(*mode); {
		case *list != "":
			return r.closeList(cmd, *list, *dryRun)
		case *dryRun:
			return r.preview(cmd, args[0])
		case r.command.Confirm == "":
			return usage.Errorf("--confirm is missing; repeat the %s's name in it to go ahead, "+
				"or use --dry-run to see what would be deleted", k.noun)
		default:
			return r.deprovision(cmd, args[0])
		}
	}
	return cmd
}

// wipeFlag returns what reads --wipe, which is nil unless it was given.
func wipeFlag(cmd *cobra.Command, meaning string) func() *bool {
	wipe := cmd.Flags().Bool("wipe", false, meaning+"; --wipe=false keeps them running though a host asks for a wipe")
	return func() *bool {
		if cmd.Flags().Changed("wipe") {
			return wipe
		}
		return nil
	}
}

func (r *confirmed) wipes() bool { return r.command.Wipe != nil && *r.command.Wipe }

func (r *confirmed) deprovision(cmd *cobra.Command, name string) error {
	machines := machinesKeepRunning
	if r.wipes() {
		machines = "Its machines will be wiped and powered off."
	}
	announce := saying("Deprovisioning %s %s: its objects will be deleted from the hub. %s", r.noun, name, machines)
	switch r.command.Mode {
	case contract.ModeRelease:
		announce = saying("Releasing %s %s: its objects stay on the hub. %s", r.noun, name, machinesKeepRunning)
	case contract.ModePrune:
		_, err := r.run(cmd, saying("Pruning %s %s: the held objects that Git no longer defines will be deleted.", r.noun, name), idle)
		return err
	}
	// A workflow drops a confirmation that turns out to be for an earlier provisioning.
	status, err := r.run(cmd, announce, func(s contract.Status) bool { return s.Phase == contract.Deprovisioned || s.Deprovision == nil })
	if err != nil || !r.wait || status.Phase == contract.Deprovisioned {
		return err
	}
	reason := "somebody has reprovisioned it"
	if status.Refusal != nil {
		reason = status.Refusal.Reason
	}
	return fmt.Errorf("%s %s is %s: %s; see 'ztpflow %s get %[2]s'", r.noun, name, status.Phase, reason, r.kind)
}

func (r *confirmed) preview(cmd *cobra.Command, name string) error {
	if r.command.Confirm != "" && r.command.Confirm != name {
		return fmt.Errorf("this would be refused: --confirm is %q, and must repeat %q", r.command.Confirm, name)
	}
	request := contract.Command{Mode: r.command.Mode}
	preview, err := postSlowly[contract.Preview](cmd, "Listing what would go", r.api, r.path(name)+"/preview", request)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if *r.format == formatJSON {
		return term.JSON(out, preview)
	}
	if len(preview.Delete) == 0 {
		term.Printf(out, "Nothing would be deleted from the hub.\n")
	}
	printObjectList(out, "These would be deleted from the hub, in this order:", preview.Delete)
	printObjectList(out, "These are not ztpflow's, but would go with them or with their namespace:", preview.Others)
	printEach(out, "Note:", preview.Notes)
	r.printFates(out, preview.Machines)
	term.Printf(out, "This was a dry run. To go ahead, replace --dry-run with --confirm %s.\n", name)
	return nil
}

func (r *confirmed) printFates(out io.Writer, machines []contract.MachinePreview) {
	var lines []string
	for _, machine := range machines {
		fate := machine.Fate
		if r.wipes() {
			fate = machine.FateWithWipe
		}
		switch {
		case machine.WipeAsked && r.command.Wipe == nil && r.kind == contract.KindSite:
			lines = append(lines, fmt.Sprintf("%s asks to be wiped; the confirmation needs --wipe, or --wipe=false.", machine.Host))
		case fate != contract.FateUntouched:
			lines = append(lines, fmt.Sprintf("The machine of %s would be %s.", machine.Host, fate))
		case r.wipes():
			lines = append(lines, fmt.Sprintf("The machine of %s cannot be wiped, since metal3 has not provisioned it.", machine.Host))
		}
	}
	if len(lines) == 0 {
		lines = append(lines, machinesKeepRunning)
	}
	for _, line := range lines {
		term.Printf(out, "%s\n", line)
	}
}

func printObjectList(w io.Writer, heading string, objects []contract.ObjectRef) {
	if len(objects) > 0 {
		term.Printf(w, "%s\n", heading)
	}
	for _, object := range objects {
		term.Printf(w, "  %s\n", object.String())
	}
}
