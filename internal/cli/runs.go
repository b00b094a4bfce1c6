package cli

import (
	"net/url"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
)

// runQuery asks for one run, unless its id is empty.
func runQuery(id string) string {
	if id == "" {
		return ""
	}
	return "?run=" + url.QueryEscape(id)
}

func rolloutRunsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runs NAME", Short: "List every rollout that has had a name, the newest first",
		Example: "  ztpflow rollout runs spring-patch\n  ztpflow rollout runs spring-patch -o json",
	}
	headings := []string{"RUN", "STARTED", "BY", "PHASE", "SITES", "MESSAGE"}
	table := listing(cmd, "It has no runs.", headings, func(s contract.RolloutStatus) []string {
		return []string{s.Run, utcOrEmpty(s.Started), s.By, string(s.Phase), rolloutCounts(s), s.Message}
	})
	return asking(cmd, getting[[]contract.RolloutStatus]("/rollouts/{}/runs"), table)
}

func upgradeRunsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runs SITE", Short: "List a site's upgrades, the newest first",
		Example: "  ztpflow upgrade runs oslo-12\n  ztpflow upgrade runs oslo-12 -o json",
	}
	headings := []string{"RUN", "STARTED", "BY", "TO", "PHASE", "MESSAGE"}
	table := listing(cmd, "It has no upgrades.", headings, func(s contract.UpgradeStatus) []string {
		return []string{s.ID, utcOrEmpty(s.Started), s.Request.By, upgradeAsked(s.Request), string(s.Phase), s.Message}
	})
	return asking(cmd, getting[[]contract.UpgradeStatus]("/upgrades/{}/runs"), table)
}
