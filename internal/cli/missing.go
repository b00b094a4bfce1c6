package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// listed is an entry of any list of the API.
type listed struct{ Name, Phase string }

// explainer adds what to do to the error about a name that the server does not know.
type explainer struct {
	// route lists the names that advise is given.
	route  string
	advise func(name string, known []string) string
}

// explain leaves any other error as it is.
func (e explainer) explain(ctx context.Context, api *apiclient.Client, name string, err error) error {
	if !apiclient.HasStatus(err, http.StatusNotFound) {
		return err
	}
	list, listErr := apiclient.Get[[]listed](ctx, api, e.route)
	if listErr != nil {
		return err
	}
	known := mapped(list, func(entry listed) string { return entry.Name })
	return fmt.Errorf("%w%s", err, e.advise(name, known))
}

// explainMissing has each command of a group say what to do when the server does not know its first argument.
func explainMissing(group *cobra.Command, e explainer) *cobra.Command {
	for _, sub := range group.Commands() {
		action := sub.RunE
		sub.RunE = func(cmd *cobra.Command, args []string) error {
			err := action(cmd, args)
			if len(args) == 0 {
				return err
			}
			return e.explain(cmd.Context(), serverOf(cmd), args[0], err)
		}
	}
	return group
}

func (k unitKind) missing() explainer {
	return explainer{k.route, func(name string, known []string) string {
		return fmt.Sprintf("%s\nRun 'ztpflow %s list' for the names, or 'ztpflow sync --wait' if you have just pushed it",
			usage.DidYouMean(name, known), k.kind)
	}}
}

var missingUpgrade = explainer{"/sites", func(site string, known []string) string {
	if slices.Contains(known, site) {
		return "; start one with 'ztpflow upgrade start " + site + " --to VERSION'"
	}
	return unitKindOf(contract.KindSite).missing().advise(site, known)
}}

var missingRollout = explainer{"/rollouts", func(name string, known []string) string {
	if slices.Contains(known, name) {
		return "; 'ztpflow rollout get " + name + "' says how it ended"
	}
	return usage.DidYouMean(name, known) + "\nRun 'ztpflow rollout list' for the names"
}}
