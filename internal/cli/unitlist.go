package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
)

// repoPatience keeps a list from waiting long for a worker, which the list itself does not need.
const repoPatience = 2 * time.Second

func (k unitKind) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the " + k.plural + " and what each waits for", Aliases: []string{"ls"},
		Example: k.example("list", "list --phase Blocked -o json", "list --limit 50"), Args: positional(),
	}
	var phases []string
	for _, phase := range contract.Phases() {
		phases = append(phases, string(phase))
	}
	phase := choiceFlag(cmd, "phase", "", "", "list only one phase", phases...)
	limit := cmd.Flags().Int("limit", 0, "list one page of at most so many, up to 1000")
	page := cmd.Flags().String("page", "", "the `PAGE` that the last list named as next")
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, empty := k.route, "There are no "+k.plural+". They come from Git, under the server's --path folders."
		if *phase != "" {
			path, empty = path+"?phase="+*phase, fmt.Sprintf("No %s is %s.", k.noun, *phase)
		}
		var units []contract.Summary
		var err error
		if cmd.Flags().Changed("limit") || *page != "" {
			units, err = k.listPage(cmd, api, url.Values{"kind": {string(k.kind)}, "phase": {*phase}, "limit": {strconv.Itoa(*limit)}, "page": {*page}})
		} else {
			units, err = get[[]contract.Summary](cmd.Context(), api, path)
		}
		switch {
		case err != nil:
			return err
		case *format == formatJSON:
			err = printJSON(cmd.OutOrStdout(), units)
		case len(units) == 0:
			printf(cmd.ErrOrStderr(), "%s\n", empty)
		default:
			err = writeTable(cmd.OutOrStdout(), k.listRows(units))
		}
		var outages []contract.Outage
		if api.outage.Load() || slices.ContainsFunc(units, func(unit contract.Summary) bool { return len(unit.Outages) > 0 }) {
			outages, _ = get[[]contract.Outage](cmd.Context(), api, "/outages") // Failing that, the units still have their marks.
		}
		printOutages(cmd.ErrOrStderr(), outages)
		if *format != formatJSON && !slices.ContainsFunc(outages, func(o contract.Outage) bool { return o.Halts }) {
			warnOfRepos(cmd.Context(), cmd.ErrOrStderr(), api)
		}
		return err
	}
	return cmd
}

func printOutages(w io.Writer, outages []contract.Outage) {
	for _, outage := range outages {
		printf(w, "outage: %s\n", clean(describeOutage(outage)))
	}
}

func describeOutage(o contract.Outage) string {
	return "since " + timeAndAge(o.Since) + ", " + o.Message
}

func (k unitKind) listPage(cmd *cobra.Command, api *remote, query url.Values) ([]contract.Summary, error) {
	page, err := get[contract.Page](cmd.Context(), api, "/units?"+query.Encode())
	if page.Next != "" {
		printf(cmd.ErrOrStderr(), "For more %s, add --page %s\n", k.plural, clean(page.Next))
	}
	return page.Units, err
}

func (k unitKind) listRows(units []contract.Summary) [][]string {
	rows := [][]string{{"NAME", "PHASE", "SINCE", "COMMIT", "MESSAGE"}}
	for _, unit := range units {
		rows = append(rows, []string{unit.Name, phaseWithConditions(unit), ago(unit.Since), shortCommit(unit.Commit), unit.Message})
	}
	return rows
}

// warnOfRepos says why a list may not show what is in Git.
func warnOfRepos(ctx context.Context, w io.Writer, api *remote) {
	ctx, cancel := context.WithTimeout(ctx, repoPatience)
	defer cancel()
	repos, err := get[[]contract.RepoStatus](ctx, api, "/repos")
	if err != nil {
		printf(w, "warning: the repository's workflow did not answer, so this list may be behind Git; run 'ztpflow sync'\n")
	}
	for _, repo := range repos {
		switch problems := contract.Errors(repo.Problems); {
		case slices.ContainsFunc(repo.Outages, func(o contract.Outage) bool { return o.Repo != "" }):
			// That has been said.
		case repo.Error != "":
			printf(w, "warning: repository %s cannot be synced: %s\n", clean(repo.Name), clean(repo.Error))
		case len(problems) > 0:
			printf(w, "warning: repository %s has problems, which 'ztpflow sync' lists; the first is %s\n", clean(repo.Name), clean(problems[0].String()))
		case repo.Backlog > 0:
			printf(w, "Repository %s has yet to tell about %s of its last commit; 'ztpflow sync --wait' waits for that.\n", clean(repo.Name), countOf(repo.Backlog, "unit"))
		case repo.Commit == "":
			printf(w, "The first sync of repository %s is under way; 'ztpflow sync --wait' waits for it.\n", clean(repo.Name))
		}
	}
}

// phaseWithConditions returns such as "Ready (paused, stale)".
func phaseWithConditions(unit contract.Summary) string {
	var conditions []string
	for _, condition := range []struct {
		holds bool
		word  string
	}{
		{contract.Unverified(unit.Outages), "unverified"},
		{unit.Paused, "paused"}, {unit.Stalled, "stalled"}, {unit.Stale, "stale"}, {unit.Unavailable, "unavailable"},
		{unit.HeldBack > 0, fmt.Sprintf("%d held", unit.HeldBack)},
		{unit.Drifted > 0 && unit.Phase != contract.Observed, "drifted"},
	} {
		if condition.holds {
			conditions = append(conditions, condition.word)
		}
	}
	if len(conditions) == 0 {
		return string(unit.Phase)
	}
	return fmt.Sprintf("%s (%s)", unit.Phase, strings.Join(conditions, ", "))
}
