package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// repoTimeout keeps a list from waiting long for a worker, which the list itself does not need.
const repoTimeout = 2 * time.Second

func (k unitKind) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the " + k.plural + " and what each waits for", Aliases: []string{"ls"},
		Example: k.example("list", "list --phase Blocked -o json", "list --limit 50"),
	}
	phases := mapped(contract.Phases(), func(phase contract.Phase) string { return string(phase) })
	phase := usage.ChoiceFlag(cmd.Flags(), "phase", "", "", "list only one phase", phases...)
	hub := cmd.Flags().String("hub", "", "list only what is on the hub with this `NAME`")
	limit := cmd.Flags().Int("limit", 0, "list one page of at most so many, up to 1000")
	page := cmd.Flags().String("page", "", "the `PAGE` that the last list named as next")
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query, empty := url.Values{}, "There are no "+k.plural+". They come from Git, under the server's --path folders."
		if *hub != "" {
			query["hub"], empty = []string{*hub}, fmt.Sprintf("No %s is on hub %s.", k.noun, *hub)
		}
		if *phase != "" {
			query["phase"], empty = []string{*phase}, fmt.Sprintf("No %s is %s.", k.noun, *phase)
		}
		var units []contract.Summary
		var err error
		if cmd.Flags().Changed("limit") || *page != "" {
			maps.Copy(query, url.Values{"kind": {string(k.kind)}, "phase": {*phase}, "limit": {strconv.Itoa(*limit)}, "page": {*page}})
			units, err = k.listPage(cmd, api, query)
		} else {
			units, err = apiclient.Get[[]contract.Summary](cmd.Context(), api, strings.TrimSuffix(k.route+"?"+query.Encode(), "?"))
		}
		if err != nil {
			return err
		}
		headings, row := unitHeadings, unitRow
		if slices.ContainsFunc(units, func(unit contract.Summary) bool { return hubsOf(unit) != "" }) {
			headings = slices.Insert(slices.Clone(headings), 1, "HUB")
			row = func(unit contract.Summary) []string { return slices.Insert(unitRow(unit), 1, hubsOf(unit)) }
		}
		err = printAs(cmd.OutOrStdout(), *format, units, listing(cmd, empty, headings, row))
		var outages []contract.Outage
		if api.Outage.Load() || slices.ContainsFunc(units, func(unit contract.Summary) bool { return len(unit.Outages) > 0 }) {
			// Failing that, the units still have their marks.
			outages, _ = apiclient.Get[[]contract.Outage](cmd.Context(), api, "/outages")
		}
		printOutages(cmd.ErrOrStderr(), outages)
		if *format != formatJSON && !slices.ContainsFunc(outages, contract.Outage.HaltsAll) {
			warnOfRepos(cmd.Context(), cmd.ErrOrStderr(), api)
		}
		return err
	}
	return cmd
}

func printOutages(w io.Writer, outages []contract.Outage) {
	for _, outage := range outages {
		term.Printf(w, "outage: %s\n", describeOutage(outage))
	}
}

func describeOutage(o contract.Outage) string {
	return "since " + timeAndAge(o.Since) + ", " + o.Message
}

func (k unitKind) listPage(cmd *cobra.Command, api *apiclient.Client, query url.Values) ([]contract.Summary, error) {
	page, err := apiclient.Get[contract.Page](cmd.Context(), api, "/units?"+query.Encode())
	if page.Next != "" {
		term.Printf(cmd.ErrOrStderr(), "For more %s, add --page %s\n", k.plural, page.Next)
	}
	return page.Units, err
}

var unitHeadings = []string{"NAME", "PHASE", "SINCE", "COMMIT", "MESSAGE"}

func unitRow(unit contract.Summary) []string {
	return []string{unit.Name, phaseWithConditions(unit), ago(unit.Since), shortCommit(unit.Commit), unit.Message}
}

func hubsOf(unit contract.Summary) string {
	return unit.Hub + strings.Join(mapped(unit.Hubs, func(on contract.OnHub) string { return on.Hub }), ",")
}

// warnOfRepos says why a list may not show what is in Git.
func warnOfRepos(ctx context.Context, w io.Writer, api *apiclient.Client) {
	ctx, cancel := context.WithTimeout(ctx, repoTimeout)
	defer cancel()
	repos, err := apiclient.Get[[]contract.RepoStatus](ctx, api, "/repos")
	if err != nil {
		term.Printf(w, "warning: the repository's workflow did not answer, so this list may be behind Git; run 'ztpflow sync'\n")
	}
	for _, repo := range repos {
		switch problems := contract.Errors(repo.Problems); {
		case slices.ContainsFunc(repo.Outages, func(o contract.Outage) bool { return o.Repo != "" }):
			// That has been said.
		case repo.Error != "":
			term.Printf(w, "warning: repository %s cannot be synced: %s\n", repo.Name, repo.Error)
		case len(problems) > 0:
			term.Printf(w, "warning: repository %s has problems, which 'ztpflow sync' lists; the first is %s\n",
				repo.Name, problems[0].String())
		case repo.Backlog > 0:
			term.Printf(w, "The last commit of repository %s has yet to reach about %s; 'ztpflow sync --wait' waits for that.\n",
				repo.Name, countOf(repo.Backlog, "unit"))
		case repo.Commit == "":
			term.Printf(w, "The first sync of repository %s is under way; 'ztpflow sync --wait' waits for it.\n", repo.Name)
		}
	}
}

// phaseWithConditions returns such as "Ready (paused, stale)".
func phaseWithConditions(unit contract.Summary) string {
	conditions := unit.Conditions()
	if len(conditions) == 0 {
		return string(unit.Phase)
	}
	return fmt.Sprintf("%s (%s)", unit.Phase, strings.Join(conditions, ", "))
}
