package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// adoption is what came of adopting one unit.
type adoption struct {
	contract.UnitID
	Adopted bool `json:"adopted"`
	// Pending is what managing the unit would change. With any, it is paused.
	Pending []string `json:"pending,omitempty"`
	Error   string   `json:"error,omitempty"`
}

func (k unitKind) adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "adopt (NAME... | --selector LABELS | --all)", Short: "Take " + k.plural + " over from Argo CD",
		Long: "Take " + k.plural + ` over from Argo CD or Flux. Only tracking marks and field ownership move.

It is refused while the application could still prune or self-heal the objects. Where
Git and the hub differ, the unit comes out paused, and 'resume' applies the difference.

A selector matches the labels of a site's ManagedCluster, or of a set's objects. The label
` + contract.LabelTracker + " has the application's name.",
		Example: k.example("adopt NAME", "adopt --selector "+contract.LabelTracker+"=clusters", `adopt --all --reason "leaving Argo CD"`),
		Args:    cobra.ArbitraryArgs,
	}
	all := cmd.Flags().Bool("all", false, "adopt all that another tool tracks")
	selector := cmd.Flags().StringP("selector", "l", "", "adopt those with these `LABELS`, such as region=north,tier!=lab")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what would be adopted, paused or refused")
	reason := cmd.Flags().String("reason", "", "why, for the record")
	timeout, api, format := timeoutFlag(cmd, 0), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		ways := []bool{len(names) > 0, *selector != "", *all}
		if len(slices.DeleteFunc(ways, func(given bool) bool { return !given })) != 1 {
			return usage.Errorf("say which %s to adopt in one way: by name, with --selector, or with --all", k.plural)
		}
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		if len(names) == 0 {
			if names, err = k.tracked(ctx, api, *selector); err != nil {
				return err
			}
		}
		if *dryRun {
			return k.tryAdoptions(cmd, api, *format, names)
		}
		results := k.adoptAll(ctx, api, names, *reason, progressOf(cmd, *format))
		if *format == formatJSON {
			err = term.JSON(cmd.OutOrStdout(), results)
		}
		if failed := slices.DeleteFunc(results, func(a adoption) bool { return a.Adopted }); len(failed) > 0 {
			return fmt.Errorf("%d of %s not adopted; fix what is named above, and try again", len(failed), countOf(len(names), k.noun))
		}
		return err
	}
	return cmd
}

// tracked returns the units that another tool tracks, and that the selector matches.
func (k unitKind) tracked(ctx context.Context, api *apiclient.Client, selector string) (names []string, err error) {
	matcher, err := labels.Parse(selector)
	if err != nil {
		return nil, usage.Errorf("--selector: %w; write it as kubectl takes it", err)
	}
	units, err := apiclient.Get[[]contract.Summary](ctx, api, k.route)
	for _, unit := range units {
		if unit.TrackedBy != "" && matcher.Matches(labels.Set(unit.Labels)) {
			names = append(names, unit.Name)
		}
	}
	return names, err
}

func (k unitKind) adoptAll(ctx context.Context, api *apiclient.Client, names []string, reason string, progress io.Writer) []adoption {
	if len(names) == 0 {
		term.Printf(progress, "No such %s is tracked by another tool.\n", k.noun)
	}
	return eachName(names, progress, func(name string) (adoption, string) {
		result := k.adopt(ctx, api, name, reason)
		return result, k.describeAdoption(result)
	})
}

func (k unitKind) tryAdoptions(cmd *cobra.Command, api *apiclient.Client, format string, names []string) (err error) {
	runs, refused := k.dryRunEach(cmd, api, progressOf(cmd, format), names, contract.Command{}, func(run contract.DryRun) string {
		line := countOf(run.Adopted, "object") + " would be adopted"
		if len(run.Pending) > 0 {
			line += ", and it would be paused: " + strings.Join(run.Pending, "; ")
		}
		return line
	})
	if format == formatJSON {
		err = term.JSON(cmd.OutOrStdout(), runs)
	}
	term.Printf(progressOf(cmd, format), "This was a dry run. It would be refused for %d of %s.\n", refused, countOf(len(names), k.noun))
	return cmp.Or(err, reportedIf(refused > 0))
}

func (k unitKind) adopt(ctx context.Context, api *apiclient.Client, name, reason string) adoption {
	result := adoption{UnitID: contract.UnitID{Kind: k.kind, Name: name}}
	status, err := k.carryOut(ctx, api, name, contract.CommandAdopt, contract.Command{Reason: reason})
	if err == nil && status.TrackedBy != "" {
		err = errors.New(status.Message)
	}
	if result.Adopted = err == nil; err != nil {
		result.Error = k.missing().explain(ctx, api, name, err).Error()
	} else if status.Paused {
		result.Pending = status.Drift
	}
	return result
}

func (k unitKind) describeAdoption(a adoption) string {
	switch {
	case !a.Adopted:
		return "not adopted: " + a.Error
	case len(a.Pending) > 0:
		return fmt.Sprintf("adopted, and paused: %s; 'ztpflow %s resume %s' lets that happen",
			strings.Join(a.Pending, "; "), k.kind, a.Name)
	default:
		return "adopted"
	}
}
