package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/sitelist"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// takeList lets a site's deprovision take a file in place of the name.
func takeList(cmd *cobra.Command) *string {
	file := cmd.Flags().StringP("from-file", "f", "", "close the sites that this `FILE` lists; --dry-run prints what --confirm then takes")
	cmd.Example += "\n  ztpflow site deprovision --from-file closing.txt --dry-run"
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case *file != "" && len(args) > 0:
			return usage.Errorf("give a name or --from-file, and not both")
		case *file != "":
			return nil
		case len(args) > 1:
			return usage.Errorf("unexpected argument %q; to close several sites, list them in a file for --from-file", args[1])
		default:
			return positional("NAME")(cmd, args)
		}
	}
	return file
}

// closing is the preview of a list.
type closing struct {
	Sites []contract.DryRun `json:"sites"`
	// Confirm is missing if any would be refused.
	Confirm string `json:"confirm,omitempty"`
}

func (r *confirmed) closeList(cmd *cobra.Command, file string, dryRun bool) error {
	switch {
	case r.command.Mode == contract.ModePrune:
		return usage.Errorf("--from-file closes whole sites; prune each site by itself")
	case !dryRun && r.command.Confirm == "":
		return usage.Errorf("--confirm is missing; run this with --dry-run, which prints what to give there")
	}
	names, err := parseFile(cmd, file, sitelist.Parse)
	if err != nil {
		return err
	}
	trial := r.command
	if trial.Confirm = ""; dryRun {
		return r.previewList(cmd, names, trial)
	}
	// Nothing is sent unless all is still as it was previewed.
	stop := showWork(cmd, "Checking the list")
	runs, refused := r.dryRunEach(cmd, r.api, io.Discard, names, trial, r.describeClosing)
	stop()
	if refused > 0 {
		first := runs[slices.IndexFunc(runs, func(run contract.DryRun) bool { return run.Refusal != "" })]
		return fmt.Errorf("nothing was sent, since it would be refused for %s, such as %s: %s",
			countOf(refused, "site"), first.Name, first.Refusal)
	}
	if r.command.Confirm != r.codeOf(runs) {
		return errors.New("nothing was sent: --confirm is not that of this list, with this --mode and --wipe, " +
			"and of these sites as they are now; run it with --dry-run again, and review what it shows")
	}
	err = r.sendEach(cmd, r.api, *r.format, names, func(ctx context.Context, name string) error {
		command := r.command
		command.Confirm = name
		_, err := r.send(ctx, r.api, name, contract.CommandDeprovision, command)
		return err
	})
	if err != nil || !r.wait {
		return err
	}
	closed := func(s contract.Summary) bool { return s.Phase == contract.Deprovisioned }
	shown := newDisplay(progressOf(cmd, *r.format), cmd.ErrOrStderr(), formatText)
	_, err = r.watchSeveral(cmd.Context(), r.api, names, r.timeout, shown, closed)
	return err
}

func (r *confirmed) previewList(cmd *cobra.Command, names []string, trial contract.Command) (err error) {
	progress := progressOf(cmd, *r.format)
	runs, refused := r.dryRunEach(cmd, r.api, progress, names, trial, r.describeClosing)
	preview := closing{Sites: runs}
	if refused == 0 {
		preview.Confirm = r.codeOf(runs)
		term.Printf(progress, "This was a dry run for %s. To go ahead, replace --dry-run with --confirm %s.\n",
			countOf(len(runs), "site"), preview.Confirm)
	} else {
		term.Printf(progress, "It would be refused for %d of %s. Fix that, or take them off the list.\n",
			refused, countOf(len(runs), "site"))
	}
	if *r.format == formatJSON {
		err = term.JSON(cmd.OutOrStdout(), preview)
	}
	return cmp.Or(err, reportedIf(refused > 0))
}

func (r *confirmed) describeClosing(run contract.DryRun) string {
	preview := cmp.Or(run.Preview, &contract.Preview{})
	var fates strings.Builder
	r.printFates(&fates, preview.Machines)
	return strings.Join(slices.Concat(
		[]string{fmt.Sprintf("%s would be deleted, and %d more with them.", countOf(len(preview.Delete), "object"), len(preview.Others))},
		strings.Split(strings.TrimSpace(fates.String()), "\n"),
		mapped(preview.Notes, func(note string) string { return "Note: " + note + "." }),
	), " ")
}

// codeOf binds a confirmation to the sites, to this provisioning of each, and to what is to be done to them.
func (r *confirmed) codeOf(runs []contract.DryRun) string {
	sites := mapped(runs, func(run contract.DryRun) string { return run.Name + " " + run.Incarnation })
	slices.Sort(sites)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %s %t %t", sites, r.command.Mode, r.command.Wipe != nil, r.wipes()))
	return fmt.Sprintf("%d-sites-%x", len(runs), sum[:6])
}
