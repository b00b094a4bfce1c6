package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

func newSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Fetch from Git now",
		Long: `Fetch from Git now, and tell the units that changed.

It fails if Git cannot be read, if the branch lacks --revision, and during an outage of the hub, a
disk or the workers. With --wait it returns once every unit has taken the commit or has said why
not, and also fails if the commit is at fault.
It does not wait for installs: use 'ztpflow site watch' for that.`,
		Example: `  git push && ztpflow sync --wait --revision "$(git rev-parse HEAD)"`,
	}
	var request contract.SyncRequest
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "wait until every unit has taken the commit, or has said why not")
	cmd.Flags().StringVar(&request.Revision, "revision", "", "commit `SHA` that the branch must hold")
	cmd.Flags().StringVar(&request.Repo, "repo", "", "`NAME` of the repository (default: the server's only one)")
	timeout, api, format := timeoutFlag(cmd, 10*time.Minute), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// An empty shell variable would otherwise pass for "any commit".
		if cmd.Flags().Changed("revision") && request.Revision == "" {
			return usage.Errorf("--revision is empty; give a commit, or leave the flag out")
		}
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		stop := showWork(cmd, "Syncing")
		result, err := apiclient.Post[contract.SyncResult](ctx, api, "/sync", request)
		stop()
		if err != nil && timedOut(ctx) {
			return fmt.Errorf("no result after %s, and the sync goes on; see 'ztpflow site list', or raise --timeout", timeout)
		}
		if err != nil {
			return err
		}
		if *format == formatJSON {
			if err := term.JSON(cmd.OutOrStdout(), result); err != nil {
				return err
			}
		} else if result.Error == "" {
			printSync(cmd.OutOrStdout(), result)
		}
		printOutages(cmd.ErrOrStderr(), result.Outages)
		return judgeSync(result, request.Wait)
	}
	return cmd
}

func judgeSync(result contract.SyncResult, wait bool) error {
	invalid := slices.ContainsFunc(result.NotTaken, func(unit contract.NotTaken) bool { return unit.Invalid })
	// A worker that takes no work is no reason to fail, since another has just done this.
	out := slices.IndexFunc(result.Outages, func(o contract.Outage) bool { return o.Part != contract.PartWorker })
	switch {
	case out >= 0 && (result.Error == "" || result.Error == result.Outages[out].String()):
		return fmt.Errorf("commit %s takes full effect only when the outage is over", shortCommit(result.Commit))
	case result.Error != "":
		return fmt.Errorf("nothing was synced: %s", result.Error)
	case wait && (invalid || len(contract.Errors(result.Problems)) > 0):
		return errors.New("the commit was not taken whole; fix what is listed and push again ('ztpflow validate' checks a checkout first)")
	}
	return nil
}

func printSync(w io.Writer, result contract.SyncResult) {
	term.Printf(w, "Repository %s is at %s, with %s.\n", result.Repo, shortCommit(result.Commit), countOf(result.Units, "unit"))
	for _, problem := range result.Problems {
		// A unit whose file is broken gives the same problem as its reason.
		repeats := func(unit contract.NotTaken) bool { return unit.Invalid && unit.Reason == problem.String() }
		if !slices.ContainsFunc(result.NotTaken, repeats) {
			term.Printf(w, "%s\n", describeProblem(problem))
		}
	}
	for _, unit := range result.NotTaken {
		label := "note"
		if unit.Invalid {
			label = "error"
		}
		term.Printf(w, "%s: %s: %s\n", label, unit.String(), unit.Reason)
	}
	if more := result.NotTakenCount - len(result.NotTaken); more > 0 {
		term.Printf(w, "and %d more that did not take it; 'ztpflow site list' says why\n", more)
	}
}
