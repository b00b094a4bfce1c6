package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
)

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
	if via != "" {
		by += " (" + via + ")"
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
