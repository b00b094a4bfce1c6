package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
)

// rolloutCounts returns such as "12 of 20 succeeded, 1 failed, 4 running".
func rolloutCounts(s contract.RolloutStatus) string {
	text := fmt.Sprintf("%d of %d succeeded", s.Succeeded, s.Total)
	for _, count := range []struct {
		n      int
		result contract.SiteResult
	}{{s.Failed, contract.SiteFailed}, {s.Stalled, contract.SiteStalled}, {s.Running, contract.SiteRunning}} {
		if count.n > 0 {
			text += fmt.Sprintf(", %d %s", count.n, count.result)
		}
	}
	return text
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
	rows.add("Estimated end", utcOrEmpty(s.EstimatedEnd))
	rows.add("Sites", fmt.Sprintf("%s, %d pending", rolloutCounts(s), s.Pending))
	rows.add("Left out", unmanagedNote(s.Unmanaged))
	rows.add("Concurrency", fmt.Sprint(s.Concurrency))
	rows.add("Failure budget", countOf(s.Budget, "site"))
	rows.add("Under way", strings.Join(s.Active, ", "))
	rows.add("Failures", rolloutCauses(s)...)
	rows.addRefusal(s.Refusal)
	return term.Table(w, rows)
}

func writeRolloutPlan(w io.Writer, plan contract.RolloutPlan) error {
	rows, troubled := [][]string{{"SITE", "CANARY", "TIME ZONE", "EARLIEST START", "FINDINGS"}}, 0
	for _, site := range plan.Sites {
		findings := []string{"-"}
		if len(site.Findings) > 0 {
			findings = site.Findings
			troubled++
		}
		zone, start := cmp.Or(site.TimeZone, "-"), cmp.Or(utcOrEmpty(site.EarliestStart), "-")
		rows = append(rows, []string{site.Name, yesOrNo(site.Canary), zone, start, findings[0]})
		for _, finding := range findings[1:] {
			rows = append(rows, []string{"", "", "", "", finding})
		}
	}
	err := term.Table(w, rows)
	term.Printf(w, "\n%s, %d with findings. Nothing was changed.\n", countOf(plan.Total, "site"), troubled)
	if plan.Unmanaged > 0 {
		term.Printf(w, "Left out: %s.\n", unmanagedNote(plan.Unmanaged))
	}
	return err
}
