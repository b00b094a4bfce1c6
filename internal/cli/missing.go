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

// listedNames returns the names in a list of the API, such as "/sites".
func listedNames(ctx context.Context, api *apiclient.Client, route string) (names []string, err error) {
	list, err := apiclient.Get[[]listed](ctx, api, route)
	for _, entry := range list {
		names = append(names, entry.Name)
	}
	return names, err
}

// explainer adds what to do to the error about a name that the server does not know.
type explainer func(ctx context.Context, api *apiclient.Client, name string, err error) error

// explainMissing has each command of a group say what to do when the server does not know its first argument.
func explainMissing(group *cobra.Command, explain explainer) *cobra.Command {
	for _, sub := range group.Commands() {
		action := sub.RunE
		sub.RunE = func(cmd *cobra.Command, args []string) error {
			err := action(cmd, args)
			if len(args) == 0 || !apiclient.HasStatus(err, http.StatusNotFound) {
				return err
			}
			return explain(cmd.Context(), serverOf(cmd), args[0], err)
		}
	}
	return group
}

// explain adds the nearest known name to an error about an unknown one.
func (k unitKind) explain(ctx context.Context, api *apiclient.Client, name string, err error) error {
	if !apiclient.HasStatus(err, http.StatusNotFound) {
		return err
	}
	names, listErr := listedNames(ctx, api, k.route)
	if listErr != nil {
		return err
	}
	return k.unknown(name, names, err)
}

func (k unitKind) unknown(name string, names []string, err error) error {
	return fmt.Errorf("%w%s\nRun 'ztpflow %s list' for the names, or 'ztpflow sync --wait' if you have just pushed it",
		err, usage.DidYouMean(name, names), k.kind)
}

func explainMissingUpgrade(ctx context.Context, api *apiclient.Client, site string, err error) error {
	sites := unitKindOf(contract.KindSite)
	switch names, listErr := listedNames(ctx, api, sites.route); {
	case listErr != nil:
		return err
	case slices.Contains(names, site):
		return fmt.Errorf("%w; start one with 'ztpflow upgrade start %s --to VERSION'", err, site)
	default:
		return sites.unknown(site, names, err)
	}
}

func explainMissingRollout(ctx context.Context, api *apiclient.Client, name string, err error) error {
	switch names, listErr := listedNames(ctx, api, "/rollouts"); {
	case listErr != nil:
		return err
	case slices.Contains(names, name):
		return fmt.Errorf("%w; 'ztpflow rollout get %s' says how it ended", err, name)
	default:
		return fmt.Errorf("%w%s\nRun 'ztpflow rollout list' for the names", err, usage.DidYouMean(name, names))
	}
}
