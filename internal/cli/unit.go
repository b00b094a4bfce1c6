package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/term"
)

// unitKind holds the words and the route of one kind of unit. All kinds have the same commands.
type unitKind struct {
	kind contract.Kind
	// noun and plural are for sentences.
	noun, plural string
	route        string
	// sample is the name that examples use.
	sample string
}

var unitKinds = []unitKind{
	{contract.KindSite, "site", "sites", "/sites", "oslo-12"},
	{contract.KindPolicySet, "policy set", "policy sets", "/policysets", "ztp-common/common"},
	{contract.KindResources, "resource folder", "resource folders", "/resources", "default/policies"},
}

func unitKindOf(kind contract.Kind) unitKind {
	return unitKinds[slices.IndexFunc(unitKinds, func(k unitKind) bool { return k.kind == kind })]
}

func (k unitKind) command() *cobra.Command {
	cmd := group(string(k.kind), "Show and command "+k.plural, k.example("list", "watch NAME"),
		k.listCommand(), k.getCommand(), k.watchCommand(), k.deprovisionCommand(), k.adoptCommand(), k.forceCommand(),
		k.simpleCommand(contract.CommandRetry, "Render and apply a %s's current revision again", "will be applied again"),
		k.simpleCommand(contract.CommandPause, "Stop a %s from changing the hub",
			"is paused, and changes nothing on the hub until you resume it"),
		k.simpleCommand(contract.CommandResume, "Let a paused %s go on", "is resumed"),
		k.reprovisionCommand(), k.acceptCommand(),
	)
	if k.kind == contract.KindSite {
		cmd.AddCommand(k.reinstallCommand(), k.removeNodeCommand(), k.historyCommand(), k.policiesCommand(), k.bundleCommand())
		cmd.AddCommand(k.moveCommand(),
			k.simpleCommand(contract.CommandAbortMove, "Roll a %s's move back", "goes back, unless the new hub has seen it by now"))
	}
	for _, sub := range cmd.Commands() {
		if k.kind != contract.KindSite && sub.Name() != "list" {
			withHubFlag(sub, "only on the hub with this `NAME` (default each that has it)")
		}
	}
	if alias := strings.TrimPrefix(k.route, "/"); alias != cmd.Use {
		cmd.Aliases = []string{alias}
	}
	return explainMissing(cmd, k.missing())
}

// example returns command lines of this kind, with its sample in place of NAME.
func (k unitKind) example(lines ...string) string {
	for i, line := range lines {
		lines[i] = fmt.Sprintf("  ztpflow %s %s", k.kind, strings.ReplaceAll(line, "NAME", k.sample))
	}
	return strings.Join(lines, "\n")
}

func (k unitKind) path(name string) string { return k.route + "/" + escapeName(name) }

func (k unitKind) send(ctx context.Context, api *apiclient.Client, name, verb string, command contract.Command) (contract.Status, error) {
	command.By = auth.Self()
	status, err := apiclient.Post[contract.Status](ctx, api, k.path(name)+"/"+verb, command)
	if apiclient.HasStatus(err, http.StatusConflict) {
		return status, fmt.Errorf("%s %s refused to %s: %w", k.noun, name, verb, err)
	}
	return status, err
}

func (k unitKind) getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Show all that a " + k.noun + " says about itself",
		Example: k.example("get NAME", "get NAME -o json"),
	}
	return asking(cmd, getting[contract.Status](k.route+"/{}"), func(w io.Writer, s contract.Status) error {
		return term.Table(w, statusRows(s))
	})
}

func statusRows(s contract.Status) [][]string {
	var rows labelled
	rows.add("Name", s.Name)
	rows.add("Phase", phaseWithConditions(s.Summary))
	for _, outage := range s.Outages {
		rows.add("Outage", describeOutage(outage))
	}
	rows.add("Since", timeAndAge(s.Since))
	rows.add("Message", s.Message)
	rows.add("Waiting since", timeAndAge(s.WaitingSince))
	if s.Percent != nil {
		rows.add("Progress", fmt.Sprintf("%d%%", *s.Percent))
	}
	rows.add("Version", s.Version)
	if s.VersionDiffers() {
		rows.add("Version in Git", s.VersionInGit+" (only a rollout or an upgrade changes the cluster's)")
	}
	rows.add("Upgrade", s.Upgrade)
	rows.add("Rollout", s.Rollout)
	if c := s.Compliance; c != nil {
		rows.add("Compliant", fmt.Sprintf("%d of %s", c.Compliant, countOf(c.Clusters, "cluster")))
		rows.add("Not compliant", strings.Join(c.NonCompliant, ", "))
		rows.add("No verdict", strings.Join(c.Unknown, ", "))
		if more := c.Clusters - c.Compliant - len(c.NonCompliant) - len(c.Unknown); more > 0 {
			rows.add("Not named", fmt.Sprintf("%d more; 'ztpflow report compliance --policyset %s' has them all", more, s.Name))
		}
	}
	rows.add("Hub", s.Hub)
	rows.add("Hubs", mapped(s.Hubs, describeOnHub)...)
	rows.add("Repository", s.Repo)
	if s.Removed {
		s.Path = strings.TrimSpace(s.Path + " (gone from Git)")
	}
	rows.add("Path", s.Path)
	rows.add("Commit", s.Commit)
	if c := s.Changes; c != nil {
		rows.add("Last apply", fmt.Sprintf("%d created, %d configured, %d unchanged, %d deleted, %d skipped",
			c.Created, c.Configured, c.Unchanged, c.Deleted, c.Skipped))
	}
	rows.add("Problems", mapped(s.Problems, describeProblem)...)
	rows.add("Held back", s.Held...)
	rows.add("Differs", s.Drift...)
	rows.add("Tracked by", s.TrackedBy)
	rows.addRefusal(s.Refusal)
	if d := s.Deprovision; d != nil {
		by := whoAndHow(d.By, d.SelfDeclared, d.Via)
		rows.add("Deprovision", fmt.Sprintf("mode %s, confirmed by %s", d.Mode, by), timeAndAge(d.At), d.Reason)
	}
	return rows
}

func describeOnHub(on contract.OnHub) string {
	return fmt.Sprintf("%s: %s; %s", on.Hub, strings.Join(append([]string{string(on.Phase)}, on.Conditions...), ", "), on.Message)
}

func (k unitKind) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history NAME", Short: "List a site's commits, phases, upgrades and confirmations",
		Long: `List a site's commits, phases, upgrades and confirmations, with who and why.

The record is on the hub, so it outlives the site, its workflow and Temporal's database.`,
		Example: k.example("history NAME", "history NAME -o json"),
	}
	return asking(cmd, func(ctx context.Context, api *apiclient.Client, args []string) ([]contract.Event, error) {
		history, err := apiclient.Get[contract.History](ctx, api, k.path(args[0])+"/history")
		if history.Omitted > 0 {
			omitted := countOf(history.Omitted, "older event")
			term.Printf(cmd.ErrOrStderr(), "%s made room for newer ones; the server's log has them as audit lines.\n", omitted)
		}
		return history.Events, err
	}, listing(cmd, "The site has no history yet.", []string{"TIME", "EVENT", "COMMIT", "BY", "WHAT"}, historyRow))
}

func historyRow(e contract.Event) []string {
	kind, what := string(e.Type), e.Text
	if e.Phase != "" {
		kind = string(e.Phase)
	}
	if e.Reason != "" {
		what += " (" + e.Reason + ")"
	}
	return []string{e.At.UTC().Format(time.RFC3339), kind, shortCommit(e.Commit), whoAndHow(e.By, e.SelfDeclared, e.Via), what}
}

func whoAndHow(by string, selfDeclared bool, via string) string {
	if selfDeclared && by != "" {
		by += contract.SelfDeclaredMark
	}
	// An update is the usual way, through the API.
	if how := map[string]string{"signal": "by a Temporal signal", "trailer": "by a commit's trailer"}[via]; how != "" {
		by += " (" + how + ")"
	}
	return strings.TrimSpace(by)
}

func (k unitKind) policiesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "policies NAME", Short: "List the policies on a site, in wave order, with their verdicts",
		Example: k.example("policies NAME", "policies NAME -o json"),
	}
	headings := []string{"POLICY", "WAVE", "VERDICT", "ENFORCED", "MESSAGE"}
	table := listing(cmd, "The hub has placed no policy on this site.", headings, func(p contract.PolicyState) []string {
		wave := "-"
		if p.Wave != nil {
			wave = strconv.Itoa(*p.Wave)
		}
		return []string{p.Namespace + "/" + p.Name, wave, string(p.Verdict), yesOrNo(p.Enforced), p.Message}
	})
	return asking(cmd, getting[[]contract.PolicyState](k.route+"/{}/policies"), table)
}
