package cli

import (
	"cmp"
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
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// repoTimeout keeps a list from waiting long for a worker, which the list itself does not need.
const repoTimeout = 2 * time.Second

// filterFlags narrow a list or a report.
type filterFlags struct {
	phase                         *string
	hub, selector, state, version string
}

func addFilterFlags(cmd *cobra.Command, kind contract.Kind) *filterFlags {
	f, flags := &filterFlags{}, cmd.Flags()
	phases := mapped(contract.Phases(), func(phase contract.Phase) string { return string(phase) })
	f.phase = usage.ChoiceFlag(flags, "phase", "", "", "only one phase", phases...)
	flags.StringVar(&f.state, "state", "", "only those with any of these phases or `CONDITIONS`, such as Failed,stalled,unavailable")
	flags.StringVar(&f.hub, "hub", "", "only what is on the hub with this `NAME`")
	if kind == contract.KindSite {
		flags.StringVarP(&f.selector, "selector", "l", "", "only the sites with these `LABELS`, such as region=north,tier!=lab")
		flags.StringVar(&f.version, "version", "", "only the sites at this `VERSION`, such as 4.19 or 4.19.2")
	}
	return f
}

func (f *filterFlags) query() url.Values {
	query := url.Values{"phase": {*f.phase}, "hub": {f.hub}, "selector": {f.selector}, "state": {f.state}, "version": {f.version}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return query
}

func withQuery(path string, query url.Values) string {
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func labelColumnsFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSliceP("label-columns", "L", nil, "add a column for each of these `LABELS`")
}

func (k unitKind) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the " + k.plural + " and what each waits for", Aliases: []string{"ls"},
		Example: k.example("list", "list --phase Blocked -o json", "list --limit 50"),
	}
	filter, labels := addFilterFlags(cmd, k.kind), new([]string)
	if k.kind == contract.KindSite {
		labels = labelColumnsFlag(cmd)
		cmd.Example += "\n" + k.example("list -l region=north --version 4.19 -L tier -o csv")
	}
	limit := cmd.Flags().Int("limit", 0, "list one page of at most so many, up to 1000")
	page := cmd.Flags().String("page", "", "the `PAGE` that the last list named as next")
	api, format := serverFlag(cmd), outputFlag(cmd, formatText, formatJSON, formatCSV)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query, empty := filter.query(), "There are no "+k.plural+". They come from Git, under the server's --path folders."
		if len(query) == 1 && *filter.phase != "" {
			empty = fmt.Sprintf("No %s is %s.", k.noun, *filter.phase)
		} else if len(query) > 0 {
			empty = fmt.Sprintf("No %s matches.", k.noun)
		}
		var units []contract.Summary
		var err error
		if cmd.Flags().Changed("limit") || *page != "" {
			maps.Copy(query, url.Values{"kind": {string(k.kind)}, "limit": {strconv.Itoa(*limit)}, "page": {*page}})
			query.Set("phase", *filter.phase)
			units, err = k.listPage(cmd, api, query)
		} else {
			units, err = apiclient.Get[[]contract.Summary](cmd.Context(), api, withQuery(k.route, query))
		}
		if err != nil {
			return err
		}
		err = printUnits(cmd, *format, units, *labels, empty)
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

// printUnits has a column for the version, and one for the hub, only if any unit has such a thing.
func printUnits(cmd *cobra.Command, format string, units []contract.Summary, labels []string, empty string) error {
	if format == formatCSV {
		return report.UnitsCSV(cmd.OutOrStdout(), units, labels)
	}
	headings, cells := []string{"NAME", "PHASE", "SINCE", "COMMIT"}, []func(contract.Summary) string{}
	add := func(heading string, always bool, cell func(contract.Summary) string) {
		if always || slices.ContainsFunc(units, func(unit contract.Summary) bool { return cell(unit) != "" }) {
			headings, cells = append(headings, heading), append(cells, cell)
		}
	}
	add("VERSION", false, func(unit contract.Summary) string { return unit.Version })
	add("HUB", false, report.HubsOf)
	for _, label := range labels {
		add(strings.ToUpper(label), true, func(unit contract.Summary) string { return unit.Labels[label] })
	}
	headings = append(headings, "MESSAGE")
	return printAs(cmd.OutOrStdout(), format, units, listing(cmd, empty, headings, func(unit contract.Summary) []string {
		row := []string{unit.Name, phaseWithConditions(unit), ago(unit.Since), shortCommit(unit.Commit)}
		for _, cell := range cells {
			row = append(row, cmp.Or(cell(unit), "-"))
		}
		return append(row, unit.Message)
	}))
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
