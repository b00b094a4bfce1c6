package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

const parallelUnits = 8

// several lets a command take several names or, for sites, the filters of a list.
type several struct {
	unitKind
	filter *filterFlags
}

func (k unitKind) takeSeveral(cmd *cobra.Command) several {
	s := several{unitKind: k}
	if cmd.Args, cmd.Use = cobra.ArbitraryArgs, cmd.Use+" NAME..."; k.kind == contract.KindSite {
		cmd.Use, s.filter = cmd.Name()+" (NAME... | --selector LABELS)", addFilterFlags(cmd, k.kind)
	}
	return s
}

// names returns the units that a command line means. A filter leaves out those that are deprovisioned.
func (s several) names(cmd *cobra.Command, api *apiclient.Client, args []string) ([]string, error) {
	filtered := s.filter != nil && len(s.filter.query()) > 0
	switch {
	case filtered && len(args) > 0:
		return nil, usage.Errorf("give names or a filter, and not both")
	case !filtered && (len(args) == 0 || slices.Contains(args, "")):
		return nil, usage.Errorf("NAME is missing; the form is '%s %s'", cmd.Parent().CommandPath(), cmd.Use)
	case !filtered:
		return render.Distinct(args), nil
	}
	units, err := apiclient.Get[[]contract.Summary](cmd.Context(), api, withQuery(s.route, s.filter.query()))
	units = slices.DeleteFunc(units, func(unit contract.Summary) bool { return unit.Phase == contract.Deprovisioned })
	if err == nil && len(units) == 0 {
		err = fmt.Errorf("no %s matches; 'ztpflow %s list' takes the same filters", s.noun, s.kind)
	}
	return mapped(units, func(unit contract.Summary) string { return unit.Name }), err
}

// eachName works on the units side by side, and prints a line for each, in their order.
func eachName[Result any](names []string, progress io.Writer, work func(name string) (Result, string)) []Result {
	var (
		results  = make([]Result, len(names))
		lines    = make([]*string, len(names))
		group    errgroup.Group
		printing sync.Mutex
		printed  int
	)
	group.SetLimit(parallelUnits)
	for i, name := range names {
		group.Go(func() error {
			result, line := work(name)
			printing.Lock()
			defer printing.Unlock()
			for results[i], lines[i] = result, &line; printed < len(names) && lines[printed] != nil; printed++ {
				term.Printf(progress, "[%d/%d] %s: %s\n", printed+1, len(names), names[printed], *lines[printed])
			}
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its result.
	return results
}

// commanded is what came of a command to one of several units.
type commanded struct {
	contract.UnitID
	Accepted bool   `json:"accepted"`
	Error    string `json:"error,omitempty"`
}

// sendEach goes on past a unit that refuses, and fails at the end.
func (k unitKind) sendEach(
	cmd *cobra.Command, api *apiclient.Client, format string, names []string, send func(context.Context, string) error,
) (err error) {
	results := eachName(names, progressOf(cmd, format), func(name string) (commanded, string) {
		result := commanded{UnitID: contract.UnitID{Kind: k.kind, Name: name}, Accepted: true}
		if err := send(cmd.Context(), name); err != nil {
			result.Accepted, result.Error = false, k.missing().explain(cmd.Context(), api, name, err).Error()
			return result, result.Error
		}
		return result, "accepted"
	})
	if format == formatJSON {
		err = term.JSON(cmd.OutOrStdout(), results)
	}
	if failed := slices.DeleteFunc(results, func(c commanded) bool { return c.Accepted }); len(failed) > 0 {
		which := someOf(mapped(failed, func(c commanded) string { return c.Name }), len(failed))
		return fmt.Errorf("%d of %s did not take it: %s", len(failed), countOf(len(names), k.noun), which)
	}
	return err
}

func (k unitKind) simpleCommand(verb, short, outcome string) *cobra.Command {
	cmd := &cobra.Command{Use: verb, Short: fmt.Sprintf(short, k.noun), Example: k.example(verb + " NAME")}
	chosen, reason := k.takeSeveral(cmd), cmd.Flags().String("reason", "", "why, for the record")
	if k.kind == contract.KindSite {
		cmd.Example += "\n" + k.example(verb+" -l region=north")
	}
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names, err := chosen.names(cmd, api, args)
		if err != nil {
			return err
		}
		if len(args) != 1 {
			return k.sendEach(cmd, api, *format, names, func(ctx context.Context, name string) error {
				_, err := k.send(ctx, api, name, verb, contract.Command{Reason: *reason})
				return err
			})
		}
		status, err := k.send(cmd.Context(), api, args[0], verb, contract.Command{Reason: *reason})
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, status, func(w io.Writer, _ contract.Status) error {
			term.Printf(w, "The %s %s %s.\n", k.noun, args[0], outcome)
			return nil
		})
	}
	return cmd
}

// dryRun asks what a command would do.
func (k unitKind) dryRun(ctx context.Context, api *apiclient.Client, name, verb string, c contract.Command) (contract.DryRun, error) {
	return apiclient.Post[contract.DryRun](ctx, api, k.path(name)+"/dry-run-"+verb, c)
}

// dryRunEach takes whatever keeps a unit from answering for a refusal.
func (k unitKind) dryRunEach(
	cmd *cobra.Command, api *apiclient.Client, progress io.Writer, names []string, c contract.Command,
	describe func(contract.DryRun) string,
) (runs []contract.DryRun, refused int) {
	runs = eachName(names, progress, func(name string) (contract.DryRun, string) {
		run, err := k.dryRun(cmd.Context(), api, name, cmd.Name(), c)
		if run.UnitID = (contract.UnitID{Kind: k.kind, Name: name}); err != nil {
			run.Refusal = k.missing().explain(cmd.Context(), api, name, err).Error()
		}
		if run.Refusal != "" {
			return run, "would be refused: " + run.Refusal
		}
		return run, describe(run)
	})
	return runs, len(slices.DeleteFunc(slices.Clone(runs), func(run contract.DryRun) bool { return run.Refusal == "" }))
}
