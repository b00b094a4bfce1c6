package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/internal/term"
)

// rolloutCounts returns such as "12 of 20 succeeded, 1 failed, 4 running".
func rolloutCounts(s contract.RolloutStatus) string {
	text := fmt.Sprintf("%d of %d succeeded", s.Succeeded, s.Total)
	for _, count := range []struct {
		n      int
		result contract.SiteResult
	}{
		{s.Failed, contract.SiteFailed}, {s.Skipped, contract.SiteSkipped},
		{s.Stalled, contract.SiteStalled}, {s.Running, contract.SiteRunning},
	} {
		if count.n > 0 {
			text += fmt.Sprintf(", %d %s", count.n, count.result)
		}
	}
	if len(s.Steps) > 1 && s.Steps[0].Name == string(contract.UpgradeActionPrepare) && s.Steps[1].Waiting > 0 {
		text += fmt.Sprintf(", %d prepared", s.Steps[1].Waiting)
	}
	return text
}

func stepLine(p contract.RolloutProgress) string {
	return fmt.Sprintf("%s: %d past it, %d under way, %d waiting; at most %d at once",
		p.Name, p.Past, p.UnderWay, p.Waiting, p.Concurrency)
}

// rolloutCauses returns lines such as "41 sites stalled on storage: <its message>".
func rolloutCauses(s contract.RolloutStatus) (lines []string) {
	for _, c := range s.Causes {
		line := countOf(c.Sites, "site") + " " + c.Cause
		if c.Sites == 1 {
			// A cause is worded for several sites.
			line = "1 of the sites " + c.Cause
		}
		if c.Message != "" {
			line += ": " + c.Message
		}
		lines = append(lines, line+" (as on "+c.Example+")")
	}
	return lines
}

func unmanagedNote(clusters int) string {
	if clusters == 0 {
		return ""
	}
	return countOf(clusters, "cluster") + " that a selector matches and ztpflow does not manage"
}

func undoNote(undo *contract.RolloutUndo) string {
	if undo == nil {
		return ""
	}
	return "the rollout " + undo.Rollout + ", back to the content of commit " + shortCommit(undo.Commit)
}

func pinnedLine(p contract.PinnedPolicy) string {
	if len(p.Hubs) > 0 {
		p.Policy += " (" + strings.Join(p.Hubs, ", ") + ")"
	}
	if p.Commit == "" {
		return p.Policy + " as on the hub"
	}
	return p.Policy + " as in commit " + shortCommit(p.Commit)
}

func utcOrEmpty(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func writeRolloutSentence(w io.Writer, s contract.RolloutStatus) error {
	term.Printf(w, "The rollout %s is %s (%s, at most %d at once): %s\n", s.Name, s.Phase, rolloutCounts(s), s.Concurrency, s.Message)
	return nil
}

func writeRolloutStart(w io.Writer, s contract.RolloutStatus) error {
	err := writeRolloutSentence(w, s)
	if s.Unmanaged > 0 {
		term.Printf(w, "Left out: %s.\n", unmanagedNote(s.Unmanaged))
	}
	if s.Undoes != nil {
		term.Printf(w, "It undoes %s.\n", undoNote(s.Undoes))
	}
	term.Printf(w, "Follow it with 'ztpflow rollout watch %s'.\n", s.Name)
	return err
}

func writeRolloutStatus(w io.Writer, s contract.RolloutStatus) error {
	var rows labelled
	rows.add("Name", s.Name)
	rows.add("Phase", string(s.Phase))
	rows.add("Since", timeAndAge(s.Since))
	rows.add("Message", s.Message)
	rows.add("Started", timeAndAge(s.Started))
	rows.add("Started by", s.By)
	rows.add("Reason", s.Purpose)
	if a := s.Approved; a != nil {
		rows.add("Approved", strings.TrimSuffix(timeAndAge(a.At)+" by "+cmp.Or(a.By, "unknown")+": "+a.Reason, ": "))
	}
	rows.add("Undoes", undoNote(s.Undoes))
	if s.Move != nil {
		rows.add("Moves to hub", s.Move.To)
	}
	if len(s.Steps) == 0 {
		rows.add("Upgrade to", s.Version)
	} else {
		rows.add("Version", s.Version)
		rows.add("Steps", mapped(s.Steps, stepLine)...)
	}
	rows.add("Policies", mapped(s.Policies, pinnedLine)...)
	rows.add("Estimated end", utcOrEmpty(s.EstimatedEnd))
	rows.add("Sites", fmt.Sprintf("%s, %d pending", rolloutCounts(s), s.Pending))
	rows.add("Left out", unmanagedNote(s.Unmanaged))
	rows.add("Concurrency", fmt.Sprint(s.Concurrency))
	rows.add("Failure budget", countOf(s.Budget, "site"))
	rows.add("Under way", strings.Join(s.Active, ", "))
	if s.Skipped > 0 {
		rows.add("Causes", rolloutCauses(s)...)
	} else {
		rows.add("Failures", rolloutCauses(s)...)
	}
	rows.addRefusal(s.Refusal)
	return term.Table(w, rows)
}

func writeRolloutPlan(w io.Writer, plan contract.RolloutPlan) error {
	rows, troubled := [][]string{{"SITE", "CANARY", "TIME ZONE", "EARLIEST START", "FINDINGS"}}, 0
	hubs := []string{"HUB"}
	for _, site := range plan.Sites {
		findings := []string{"-"}
		if len(site.Findings) > 0 {
			findings = site.Findings
			troubled++
		}
		zone, start := cmp.Or(site.TimeZone, "-"), cmp.Or(utcOrEmpty(site.EarliestStart), "-")
		if site.Version != "" {
			site.Name += " (to " + site.Version + ")"
		}
		rows = append(rows, []string{site.Name, yesOrNo(site.Canary), zone, start, findings[0]})
		for _, finding := range findings[1:] {
			rows = append(rows, []string{"", "", "", "", finding})
		}
		hubs = append(append(hubs, site.Hub), make([]string, len(findings)-1)...)
	}
	if strings.Join(hubs[1:], "") != "" {
		for i := range rows {
			rows[i] = slices.Insert(rows[i], 1, hubs[i])
		}
	}
	err := term.Table(w, rows)
	term.Printf(w, "\n%s, %d with findings. Nothing was changed.\n", countOf(plan.Total, "site"), troubled)
	for _, hub := range plan.Away {
		term.Printf(w, "The hub %s does not answer, so its sites are not listed. They would join the rollout when it does.\n", hub)
	}
	if len(plan.Steps) > 0 {
		term.Printf(w, "Each site's steps: %s.\n", strings.Join(plan.Steps, ", "))
	}
	if plan.Undoes != nil {
		term.Printf(w, "It would undo %s.\n", undoNote(plan.Undoes))
	}
	if plan.Unmanaged > 0 {
		term.Printf(w, "Left out: %s.\n", unmanagedNote(plan.Unmanaged))
	}
	return err
}

func rolloutReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report NAME", Short: "List each site's result in a rollout, running or ended",
		Long: `List each site's result in a rollout, running or ended.

In CSV, an apostrophe goes before any cell that a spreadsheet would take for a formula,
a number, a date or a truth value.`,
		Example: "  ztpflow rollout report spring-patch\n  ztpflow rollout report spring-patch -o csv > spring-patch.csv",
	}
	run := cmd.Flags().String("run", "", "report on the earlier rollout with this `ID`, from 'ztpflow rollout runs'")
	api, format := serverFlag(cmd), outputFlag(cmd, formatText, formatJSON, formatCSV)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stop := showWork(cmd, "Listing the results")
		sites, err := apiclient.Get[[]contract.RolloutSite](cmd.Context(), api, rolloutPath(args[0])+"/report"+runQuery(*run))
		stop()
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, sites, func(w io.Writer, sites []contract.RolloutSite) error {
			rows := [][]string{{"SITE", "CANARY", "RESULT", "CAUSE"}}
			for _, site := range sites {
				rows = append(rows, []string{site.Name, yesOrNo(site.Canary), string(site.Result), site.Cause})
			}
			if len(sites) > 0 && sites[0].Step != "" {
				rows[0] = append(rows[0], "STEP")
				for i, site := range sites {
					rows[i+1] = append(rows[i+1], site.Step)
				}
			}
			if slices.ContainsFunc(sites, func(site contract.RolloutSite) bool { return site.Hub != "" }) {
				rows[0] = append(rows[0], "HUB")
				for i, site := range sites {
					rows[i+1] = append(rows[i+1], site.Hub)
				}
			}
			if *format == formatCSV {
				return report.CSV(w, rows)
			}
			return term.Table(w, rows)
		})
	}
	return cmd
}
